"""What commands, outputs, moves, history, companions and content hashes cost."""

import os
import subprocess
import time
from pathlib import Path

from measure import (Bench, Line, cpu_seconds, memory_bytes, read_lines, require, running)

BACKLOGS = (200_000, 20_000)


def commands(bench: Bench) -> None:
    spool = bench.flat(2000)
    (names := bench.place / "names").write_text("".join(f"{it}\n" for it in spool.iterdir()))
    bench.compare(Line("2,000 commands, two at a time", "ms", "1.2"),
                  lambda it: trivial_commands(bench, it), "xargs",
                  lambda: bench.time_of(["xargs", "-a", names, "-P2", "-n1", "true"], 0))


def trivial_commands(bench: Bench, dirwatch: str, *options: object) -> float:
    return bench.time_of([dirwatch, "--scan-only", bench.flat(2000), "-f", "", *options,
                          "-j", "2", "-x", "true"], 2000)


def history(bench: Bench) -> None:
    """Only a state has a history, so the cost of the whole state is an upper bound."""
    bench.compare(Line("The same with a state and its history", "ms", "1.1"),
                  lambda it: trivial_commands(bench, it, "--state", bench.empty("state") / "s.db"),
                  "no state", lambda: trivial_commands(bench, bench.dirwatch))


def output_dir(bench: Bench) -> None:
    source = bench.flat(3000, 4096)

    def copy(command: list, lines: int) -> float:
        out = bench.empty("out")
        os.sync()
        seconds = bench.time_of([*command, out], lines)
        require(len(os.listdir(out)), 3000, command)
        return seconds
    bench.compare(Line("3,000 files of 4 KB through --output-dir", "ms", "0.5"),
                  lambda it: copy([it, "--scan-only", source, "--output-dir"], 3000),
                  "rsync -a --fsync", lambda: copy(["rsync", "-a", "--fsync", f"{source}/"], 0))


def content(bench: Bench) -> None:
    def first_run(dirwatch: str, source: Path, files: int) -> float:
        return bench.time_of([dirwatch, "--scan-only", source, "--compare", "content",
                              "--state", bench.empty("state") / "s.db"], files)

    for work, files, size in (("100 files of 4 MB", 100, 4 << 20),
                              ("10,000 files of 16 KB", 10_000, 16 << 10)):
        source = bench.flat(files, size)
        bench.compare(Line(f"First --compare content of {work}", "ms", "1.2"),
                      lambda it: first_run(it, source, files), "xxhsum -H2",
                      lambda: bench.time_of(["xxhsum", "-q", "-H2", *source.iterdir()], files))


def linked_backlog(bench: Bench, files: int) -> Path:
    """Hard links to old files, which are quicker to make than files."""
    inbox = bench.empty()
    subprocess.run(["cp", "-al", f"{bench.flat(files)}/.", inbox], check=True)
    return inbox


def work_off(bench: Bench, dirwatch: str, files: int, command: list,
             with_moves: bool) -> tuple[float, float]:
    """dirwatch's own CPU time and peak memory for each file, without those of its commands."""
    inbox = linked_backlog(bench, files) if with_moves else bench.flat(files)
    moves = ["--settle", "0", "--move-done", bench.empty("done")] if with_moves else []
    with running([dirwatch, "-q", inbox, "-f", "", *moves, *command],
                 has_ready_line=False) as watcher:
        read_lines(watcher, files)
        return cpu_seconds(watcher.pid) / files, memory_bytes(watcher.pid, "VmHWM") / files


def compare_backlogs(bench: Bench, work: str, command: list, with_moves: bool) -> None:
    large, small = BACKLOGS
    bench.compare([Line(f"Backlog of {small:,}, {work}: CPU per file", "µs"),
                   Line("Its memory per file", "B")],
                  lambda it: work_off(bench, it, small, command, with_moves), is_long=True)
    bench.compare([Line(f"Of {large:,}: CPU per file", "µs", "1.3"),
                   Line("Its memory per file", "B", "1.3")],
                  lambda it: work_off(bench, it, large, command, with_moves), f"{small:,}",
                  lambda: work_off(bench, bench.dirwatch, small, command, with_moves),
                  is_new=True, is_long=True)


EACH = ["-j", "2", "-x", "true"]
# The command copies its records to stdout, where they are counted.
BATCHES = ["--batch-count", "100", "-X", "cat"]


def backlog_each(bench: Bench) -> None:
    compare_backlogs(bench, "-x", EACH, False)


def backlog_each_moved(bench: Bench) -> None:
    compare_backlogs(bench, "-x and moves", EACH, True)


def backlog_batches(bench: Bench) -> None:
    compare_backlogs(bench, "-X", BATCHES, False)


def backlog_batches_moved(bench: Bench) -> None:
    compare_backlogs(bench, "-X and moves", BATCHES, True)


def companions(bench: Bench) -> None:
    def hold(dirwatch: str, files: int) -> tuple[float, float, float]:
        with running([dirwatch, bench.flat(files), "--with", "{}.sha256"]) as watcher:
            busy = -1.0
            while busy < (busy := cpu_seconds(watcher.pid)) - 0.001:
                time.sleep(0.7)  # Until the files are held, and spare memory is given back.
            time.sleep(2)
            idle = (cpu_seconds(watcher.pid) - busy) / 2
            return busy / files, memory_bytes(watcher.pid, "VmHWM") / files, idle
    bench.compare([Line("Holding 100,000 files for companions: CPU per file", "µs", "1.0"),
                   Line("Its memory per file", "B", "1.0"),
                   Line("Its CPU while idle", "cores", "0 cores")],
                  lambda it: hold(it, 100_000), "10,000", lambda: hold(bench.dirwatch, 10_000),
                  is_long=True)


ROWS = [commands, history, output_dir, content, backlog_each, backlog_each_moved, backlog_batches,
        backlog_batches_moved, companions]
