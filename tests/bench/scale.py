"""How time and memory grow with the job."""

import os
import time
from pathlib import Path

from measure import (Bench, memory_bytes, print_header, print_row, read_lines, running, write_byte)

CHURN_ROUNDS = 1000
CHURN_FILES = 1000


def compare_sizes(bench: Bench, name: str, *shapes: tuple[int, int]) -> None:
    """Each shape is a number of directories, and of files in each."""
    peaks = {}

    def scan(shape: tuple[int, int]) -> float:
        files = shape[0] * shape[1]
        peak = bench.place / "peak"
        seconds = bench.time_of(["time", "-f", "%M", "-o", peak, bench.dirwatch, "--scan-only",
                                 "-r", "-f", "%t %s %p", bench.tree(*shape)], files)
        peaks[shape] = 1024 * int(peak.read_text()) / files
        return seconds / files

    small, large = shapes
    times = bench.medians(lambda: scan(small), lambda: scan(large))
    print_row(name, f"{times[0] * 1e6:.2f} to {times[1] * 1e6:.2f} µs",
              f"{times[1] / times[0]:.2f}", f"{peaks[small]:.0f} to {peaks[large]:.0f} bytes",
              f"{peaks[large] / peaks[small]:.2f}")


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


def report(bench: Bench) -> None:
    print_header("Scan", "Time per file", "Growth", "Peak memory per file", "Growth")
    compare_sizes(bench, "Tree, 200,000 to 2,000,000 files", (20_000, 10), (200_000, 10))
    compare_sizes(bench, "One directory, 100,000 to 1,000,000", (1, 100_000), (1, 1_000_000))
    churn(bench)
