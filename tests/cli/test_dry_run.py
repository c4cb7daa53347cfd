"""--dry-run with actions: each is named on stdout, and nothing changes."""

import os
import re
from pathlib import Path

from delivery_case import CONTROL, STATE, ask, contents, put, sh, wait_for_status
from harness import write
from loading import DONE, FAILED, LoadCase

MARK = sh(": > ran")


def snapshot():
    """Making and removing a file shows too, in the times of its directory."""
    return {str(path): (info.st_ino, info.st_size, info.st_ctime_ns)
            for path in (Path(), *Path().rglob("*")) for info in [path.lstat()]}


class DryRun(LoadCase):
    def preview(self, *args):
        """The lines, with paths from the working directory on."""
        before = snapshot()
        run = self.complete("--dry-run", "in", *args)
        self.assertEqual((snapshot(), run.err.text), (before, ""))
        return [line.replace(f"{self.dir}/", "") for line in run.lines]

    def assert_lines(self, lines, *patterns):
        self.assertEqual(len(lines), len(patterns), lines)
        for line, pattern in zip(lines, patterns):
            self.assertRegex(line, pattern)

    def test_each_command_is_shown_with_its_arguments(self):
        put("a.txt", "b.txt")
        self.assert_lines(self.preview("-x", "cp", "{}", "{/.}.bak"),
                          r"^would run.*cp in/a\.txt a\.bak", r"^would run.*cp in/b\.txt b\.bak")

    def test_each_file_is_shown_with_its_batch(self):
        put(*"abc")
        self.assert_lines(self.preview("--batch-count", 2, "-X", *MARK), "^would run.*000001.*in/a",
                          "^would run.*000001.*in/b", "^would run.*000002.*in/c")

    def test_no_batch_is_named_if_none_was_asked_for(self):
        put("a")
        self.assertEqual(self.preview("-X", "cat"), ["would run cat with in/a"])

    def test_moves_are_shown_and_their_destinations_are_not_made(self):
        put("d/a")
        for way in "-x", "-X":
            self.assertRegex("\n".join(self.preview("-r", *DONE, *FAILED, way, *MARK)),
                             r"(?s)^would run.*\nwould move.*in/d/a.*done/d/a$")

    def test_a_move_is_shown_under_the_name_that_it_would_get(self):
        put("a.txt")
        write("done/old/a.txt")
        self.assert_lines(self.preview(*DONE, "--move-name", "old/{/}", "-x", "true"),
                          "^would run", r"^would move.*done/old/a\.1\.txt$")

    def test_deletion_is_shown_for_a_file_and_its_companion(self):
        put("d/a", "d/a.sum", "d/alone")
        lines = self.preview("-r", "--with", "{}.sum", "--delete-done", "--prune", "-x", *MARK)
        self.assertCountEqual(re.findall(r"^would delete.*(in/\S*)", "\n".join(lines), re.M),
                              ["in/d/a", "in/d/a.sum"])

    def test_the_directories_that_a_real_run_prunes_are_shown(self):
        put("d/x/a", "d/x/a.sum", "d/y/b", "d/y/b.sum", "e/c", "e/c.sum", "e/alone")
        os.mkdir("in/empty")
        args = ("-r", "--with", "{}.sum", *DONE, "--prune", "-x", "true")
        pruned = re.findall(r"^would prune (.*)", "\n".join(self.preview(*args)), re.M)
        self.assertEqual((sorted(pruned[:2]), pruned[2:]), (["in/d/x", "in/d/y"], ["in/d"]))
        self.scan(*args)
        self.assertEqual(sorted(os.listdir("in")), ["e", "empty"])

    def test_outputs_are_shown(self):
        put("a.gz")
        args = ("--output-dir", "out", "--output-name", "{/.}")
        self.assert_lines(self.preview(*args), r"^would make.*out/a\b")
        self.assert_lines(self.preview(*args, "-x", *MARK), "^would run", r"^would make.*out/a\b")

    def test_no_log_and_no_state_are_made(self):
        put("a")
        self.assert_lines(self.preview(*STATE, "-o", "log", "-x", *MARK), "^would run")

    def test_what_a_crash_left_is_not_cleared(self):
        put("a")
        watcher = self.spawn("in", "--output-dir", "out", "-x", *sh("kill -9 $PPID"))
        watcher.wait()
        self.assertEqual(len(contents("out")), 1)
        self.assert_lines(self.preview("--output-dir", "out"), "^would make")

    def test_only_what_the_state_of_a_running_dirwatch_lacks_is_shown(self):
        put("known")
        self.start("in", *STATE, *CONTROL, "-x", "true")
        wait_for_status(delivered=1)
        ask("stop")
        ask("checkpoint")
        put("fresh")
        self.assert_lines(self.preview(*STATE, "-x", "echo"), "^would run.*in/fresh")

    def test_a_name_stays_on_one_line_and_is_quoted_as_one_word(self):
        put("a b\nwould delete everything")
        self.assert_lines(self.preview("--delete-done", "-x", "echo"),
                          r"^would run.*'in/a b\\nwould", "^would delete")

    def test_a_real_run_afterwards_does_it_all(self):
        put("a")
        args = (*STATE, *DONE, *self.load())
        self.preview(*args)
        self.scan(*args)
        self.assertEqual((self.loads(), os.listdir("done")), (["a=a"], ["a"]))
