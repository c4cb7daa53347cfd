"""Every file system, as the owner of the files and as another user. matrix_cell.py runs a cell."""

import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import matrix_cell

CELLS = [(file_system, user) for file_system in matrix_cell.FILE_SYSTEMS
         for user in matrix_cell.USERS]


def run_cell(cell):
    return subprocess.run([sys.executable, "-B", matrix_cell.__file__, *cell], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


class Matrix(unittest.TestCase):
    def test_finished_files_recursion_and_moves(self):
        # Most of a cell's time is waiting.
        with ThreadPoolExecutor(5) as pool:
            for cell, run in zip(CELLS, pool.map(run_cell, CELLS)):
                with self.subTest(" as ".join(cell)):
                    if run.returncode == matrix_cell.SKIPPED:
                        print(f"{' as '.join(cell)} was skipped: {run.stdout.strip()}")
                        self.skipTest(run.stdout.strip())
                    self.assertEqual(run.returncode, 0, run.stdout)
                    print(f"{' as '.join(cell)}: {run.stdout.splitlines()[-3]}")
