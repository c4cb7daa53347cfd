"""How time and memory grow with the job."""

import os
import time
from pathlib import Path

from measure import Bench, Line, memory_bytes, read_lines, running, write_byte

CHURN_ROUNDS = 1000
CHURN_FILES = 1000


def compare_sizes(bench: Bench, work: str, large: tuple[int, int], small: tuple[int, int]) -> None:
    """Each shape is a number of directories, and of files in each."""
    def scan(dirwatch: str, shape: tuple[int, int]) -> tuple[float, float]:
        files = shape[0] * shape[1]
        peak = bench.place / "peak"
        seconds = bench.time_of(["time", "-f", "%M", "-o", peak, dirwatch, "--scan-only",
                                 "-r", "-f", "%t %s %p", bench.tree(*shape)], files)
        return seconds / files, 1024 * int(peak.read_text()) / files

    bench.compare([Line(f"{work}: time per file", "µs", "1.3"),
                   Line("Its memory per file", "B", "1.3")],
                  lambda it: scan(it, large), "a tenth of it", lambda: scan(bench.dirwatch, small))


def large_tree(bench: Bench) -> None:
    compare_sizes(bench, "Scan of a tree of 2,000,000 files", (200_000, 10), (20_000, 10))


def large_directory(bench: Bench) -> None:
    compare_sizes(bench, "Scan of 1,000,000 files in one directory", (1, 1_000_000), (1, 100_000))


def footprint(pid: int) -> str:
    time.sleep(1)  # Memory is given back after a lull.
    descriptors = Path(f"/proc/{pid}/fdinfo").iterdir()
    watches = sum(it.read_text().count("inotify wd:") for it in descriptors)
    return f"{memory_bytes(pid, 'VmRSS') / 1e6:.1f} MB and {watches} watches"


def churn(bench: Bench) -> None:
    top = bench.empty()
    with running([bench.dirwatch, "-r", "-e", "both", top]) as watcher:
        before = footprint(watcher.pid)
        for number in range(CHURN_ROUNDS):
            paths = [f"{top}/{number}/{file}" for file in range(CHURN_FILES)]
            os.mkdir(f"{top}/{number}")
            for path in paths:
                write_byte(path)
            read_lines(watcher, CHURN_FILES)
            for path in paths:
                os.unlink(path)
            os.rmdir(f"{top}/{number}")
            read_lines(watcher, CHURN_FILES + 1)
        print(f"\nBefore and after {CHURN_ROUNDS * CHURN_FILES:,} files came and went: "
              f"{before}, then {footprint(watcher.pid)}.")


ROWS = [large_tree, large_directory, churn]
