"""How time and memory grow with the job."""

import os
import time
from pathlib import Path

from measure import Bench, Line, cpu_seconds, fill, memory_bytes, read_lines, running, write_byte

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


def line_wait_churn(bench: Bench) -> None:
    def memory(dirwatch: str, files: int) -> float:
        top = bench.empty()
        with running([dirwatch, "-r", "--until", "line=never", top]) as watcher:
            for first in range(0, files, 100):
                paths = [top / f"{number}.log" for number in range(first, first + 100)]
                for path in paths:
                    path.write_text("a line\n")
                time.sleep(0.01)
                for path in paths:
                    path.unlink()
            time.sleep(1)
            return memory_bytes(watcher.pid, "VmRSS") / 1e6
    bench.compare(Line("Memory of `--until line=` after 30,000 files came and went", "MB", "1.3"),
                  lambda it: memory(it, 30_000), "3,000", lambda: memory(bench.dirwatch, 3000),
                  is_long=True)


def idle_with_young_files(bench: Bench) -> None:
    def cpu(dirwatch: str, files: int) -> float:
        fill(top := bench.empty(), files)
        with running([dirwatch, "--min-age", "1h", "--idle", "1h", top]) as watcher:
            time.sleep(1)
            before = cpu_seconds(watcher.pid)
            for number in range(200):
                write_byte(f"{top}/new{number}")
                time.sleep(0.005)
            return cpu_seconds(watcher.pid) - before
    bench.compare(Line("200 arrivals under `--idle`, beside 50,000 young files", "ms", "1.3"),
                  lambda it: cpu(it, 50_000), "5,000", lambda: cpu(bench.dirwatch, 5000),
                  is_long=True)


def glob_for_each_file(bench: Bench) -> None:
    def wait(dirwatch: str, files: int) -> float:
        top = bench.flat(files)
        globs = [word for name in os.listdir(top) for word in ("-g", name)]
        return bench.time_of([dirwatch, "-q", "--until", "ready", top, *globs], files) / files
    bench.compare(Line("`--until ready` with a `-g` for each of 3,000 files", "µs", "1.3"),
                  lambda it: wait(it, 3000), "300", lambda: wait(bench.dirwatch, 300))


ROWS = [large_tree, large_directory, churn, line_wait_churn, idle_with_young_files,
        glob_for_each_file]
