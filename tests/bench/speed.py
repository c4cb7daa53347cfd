"""Time and memory, as ratios to a peer in the same run."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import (INOTIFYWAIT, Bench, Line, fd, memory_bytes, read_lines, running,
                     write_byte)

DIRECTORIES = 20_000
FILES = 10 * DIRECTORIES


def closes_to_lines(directory: Path, command: list) -> list[float]:
    delays = []
    with running([*command, directory]) as watcher:
        for number in range(100):
            # The gaps vary, or each close would come at the same point of a watcher's pause.
            time.sleep(0.001 * (number % 16))
            file = os.open(f"{directory}/{number}", os.O_WRONLY | os.O_CREAT)
            os.write(file, b"x")
            time.sleep(0.005)
            start = time.perf_counter()
            os.close(file)
            read_lines(watcher, 1)
            delays.append(time.perf_counter() - start)
    return delays


def close_to_line(bench: Bench, command: list) -> float:
    return statistics.median(closes_to_lines(bench.empty(), command))


def time_to_ready(command: list) -> float:
    start = time.perf_counter()
    with running(command) as watcher:
        seconds = time.perf_counter() - start
        write_byte(last := f"{command[-1]}/g0199/d019999/last")
        read_lines(watcher, 1)
        os.unlink(last)
    return seconds


def time_to_exit(bench: Bench, command: list) -> float:
    directory = bench.empty()
    delays = []
    for number in range(15):
        with running([*command, directory]) as watcher:
            time.sleep(0.03)
            start = time.perf_counter()
            write_byte(f"{directory}/{number}")
            watcher.wait()
            delays.append(time.perf_counter() - start)
            read_lines(watcher, 1)
        os.unlink(f"{directory}/{number}")
    return statistics.median(delays)


def short_run(bench: Bench, command: list) -> float:
    lines = subprocess.run(command, stdout=subprocess.PIPE).stdout.count(b"\n")
    return statistics.median(bench.time_of(command, lines) for _ in range(50))


def scan_command(bench: Bench, dirwatch: str, *options: object) -> list:
    return [dirwatch, "--scan-only", "-r", "-f", "%t %s %p", bench.tree(DIRECTORIES, 10), *options]


def time_of_find(bench: Bench) -> float:
    tree = bench.tree(DIRECTORIES, 10)
    return bench.time_of(["find", tree, "-type", "f", "-printf", r"%T@ %s %p\n"], FILES)


def latency(bench: Bench) -> None:
    bench.compare(Line("Close to printed line", "µs", "1.2"), lambda it: close_to_line(bench, [it]),
                  "inotifywait", lambda: close_to_line(bench, INOTIFYWAIT))


def latency_beside_upload(bench: Bench) -> None:
    def longest(dirwatch: str) -> float:
        directory = bench.empty()
        rewrite = ("import os, sys\nfile = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)\n"
                   "while True: os.pwrite(file, bytes(4096), 0)")
        with running([sys.executable, "-c", rewrite, directory / "upload"], has_ready_line=False):
            return max(closes_to_lines(directory, [dirwatch, "-g", "[0-9]*"]))
    bench.compare(Line("The same beside a long write, at worst", "ms", "25 ms"), longest)


def ready(bench: Bench) -> None:
    tree = bench.tree(DIRECTORIES, 10)
    bench.compare(Line("Ready on the tree", "ms", "0.8"),
                  lambda it: time_to_ready([it, "-r", "--no-initial-scan", tree]),
                  "inotifywait -r", lambda: time_to_ready([*INOTIFYWAIT, "-r", tree]))


def scan_find(bench: Bench) -> None:
    bench.compare(Line("Scan of the tree", "ms", "0.7"),
                  lambda it: bench.time_of(scan_command(bench, it), FILES),
                  "find", lambda: time_of_find(bench))


def scan_fd(bench: Bench) -> None:
    tree = bench.tree(DIRECTORIES, 10)
    for work, target, options in (("Scan of the tree", "0.7", ["-f", "%t %s %p"]),
                                  ("The same with `--json`", "1.2", ["--json"]),
                                  ("The same with `-l`", "1.2", ["-l"])):
        bench.compare(Line(work, "ms", target),
                      lambda it: bench.time_of([it, "--scan-only", "-r", *options, tree], FILES),
                      "fd", lambda: bench.time_of(fd(tree), FILES))


def scan_young(bench: Bench) -> None:
    tree = bench.tree(DIRECTORIES // 4, 10)
    subprocess.run(["chmod", "-R", "u+r", tree], check=True)
    bench.young_trees.discard(tree)
    bench.compare(Line("Scan of 50,000 files with a recent ctime", "ms", "1.8"),
                  lambda it: bench.time_of([it, "--scan-only", "-r", "-f", "%t %s %p", tree],
                                           FILES // 4),
                  "fd", lambda: bench.time_of(fd(tree), FILES // 4))


def follow(bench: Bench) -> None:
    bench.compare(Line("Scan of the tree with -L", "ms", "1.05"),
                  lambda it: bench.time_of(scan_command(bench, it, "-L"), FILES), "without it",
                  lambda: bench.time_of(scan_command(bench, bench.dirwatch), FILES), is_new=True)


def follow_links(bench: Bench) -> None:
    """A link to each of 2,000 directories of the tree, and to each file of 2,000 more."""
    links = bench.empty()
    directories = sorted(bench.tree(DIRECTORIES, 10).glob("*/*"))
    for directory in directories[:2000]:
        (links / directory.name).symlink_to(directory)
    for directory in directories[2000:4000]:
        (links / directory.name).mkdir()
        for file in directory.iterdir():
            (links / directory.name / file.name).symlink_to(file)
    bench.compare(Line("Scan of 40,000 files behind links", "ms", "1.0"),
                  lambda it: bench.time_of([it, "--scan-only", "-rL", "-f", "%t %s %p", links],
                                           40_000),
                  "fd -L", lambda: bench.time_of(fd(links, "-L"), 40_000), is_new=True)


def scan_state(bench: Bench) -> None:
    states = bench.empty("state")
    commands = {it: scan_command(bench, it, "--state", states / f"{number}.db")
                for number, it in enumerate(filter(None, [bench.dirwatch, bench.baseline]))}
    for command in commands.values():
        bench.time_of(command, FILES)
    bench.compare(Line("Scan with an unchanged state", "ms", "0.9"),
                  lambda it: bench.time_of(commands[it], 0), "find", lambda: time_of_find(bench))


def arrival(bench: Bench) -> None:
    once = [it for it in INOTIFYWAIT if it != "-m"]
    bench.compare(Line("Arrival to exit", "ms", "1.0"),
                  lambda it: time_to_exit(bench, [it, "-n", "1"]),
                  "one-shot inotifywait", lambda: time_to_exit(bench, once))


def empty_scan(bench: Bench) -> None:
    directory = bench.empty()
    bench.compare(Line("Scan of an empty directory", "ms", "1.5"),
                  lambda it: short_run(bench, [it, "--scan-only", directory]),
                  "find", lambda: short_run(bench, ["find", directory, "-type", "f"]))


def memory(bench: Bench) -> None:
    def peak(dirwatch: str) -> float:
        with running([dirwatch, "-r", tree], has_ready_line=False) as watcher:
            read_lines(watcher, FILES)
            return memory_bytes(watcher.pid, "VmHWM") / FILES
    tree = bench.tree(DIRECTORIES, 10)
    bench.compare(Line("Peak memory per file of the tree", "B", "160 B"), peak)


ROWS = [latency, latency_beside_upload, ready, scan_find, scan_fd, scan_young, follow, follow_links,
        scan_state, arrival, empty_scan, memory]
