"""Time and memory, as ratios to a peer in the same run."""

import os
import statistics
import subprocess
import time

from measure import (INOTIFYWAIT, Bench, cpu_seconds, memory_bytes, print_header, print_row,
                     read_lines, require, running, wait_for_lull, write_byte)

DIRECTORIES = 20_000
FILES = 10 * DIRECTORIES
STORM = 50_000


def storm_cpu(bench: Bench, command: list) -> float:
    directory = bench.empty()
    log = bench.place / "output"
    with open(log, "wb") as output, running([*command, directory], output) as watcher:
        before = cpu_seconds(watcher.pid)
        for number in range(STORM):
            write_byte(f"{directory}/{number}")
        wait_for_lull(log, 0.6)
        seconds = cpu_seconds(watcher.pid) - before
    require(log.read_bytes().count(b"\n"), STORM, command)
    return seconds / STORM


def latency(bench: Bench, command: list) -> float:
    directory = bench.empty()
    delays = []
    with running([*command, directory]) as watcher:
        for number in range(100):
            time.sleep(0.005)
            file = os.open(f"{directory}/{number}", os.O_WRONLY | os.O_CREAT)
            os.write(file, b"x")
            time.sleep(0.005)
            start = time.perf_counter()
            os.close(file)
            read_lines(watcher, 1)
            delays.append(time.perf_counter() - start)
    return statistics.median(delays)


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


def peak_memory(bench: Bench) -> float:
    command = [bench.dirwatch, "-r", bench.tree(DIRECTORIES, 10)]
    with running(command, has_ready_line=False) as watcher:
        read_lines(watcher, FILES)
        return memory_bytes(watcher.pid, "VmHWM") / FILES


def report(bench: Bench) -> None:
    def compare(work: str, peer: str, unit: str, measure, ours: list, theirs: list) -> None:
        mine, peers = bench.medians(lambda: measure([bench.dirwatch, *ours]),
                                    lambda: measure(theirs))
        scale = {"µs": 1e6, "ms": 1e3}[unit]
        print_row(work, peer, f"{mine * scale:.4g} {unit}", f"{peers * scale:.4g} {unit}",
                  f"{mine / peers:.2f}")

    tree = bench.tree(DIRECTORIES, 10)
    find = ["find", tree, "-type", "f", "-printf", r"%T@ %s %p\n"]
    scan = ["--scan-only", "-r", "-f", "%t %s %p", tree]
    state = ["--state", bench.empty("state") / "s.db"]
    bench.time_of([bench.dirwatch, *scan, *state], FILES)
    spool = bench.tree(1, 2000) / "g0000/d000000"
    (names := bench.place / "names").write_text("".join(f"{it}\n" for it in spool.iterdir()))

    print_header("Work", "Peer", "dirwatch", "Peer's", "Ratio")
    compare("CPU per file in a storm", "inotifywait", "µs",
            lambda command: storm_cpu(bench, command), [], INOTIFYWAIT)
    compare("Close to printed line", "inotifywait", "µs",
            lambda command: latency(bench, command), [], INOTIFYWAIT)
    compare("Ready on the tree", "inotifywait -r", "ms", time_to_ready,
            ["-r", "--no-initial-scan", tree], [*INOTIFYWAIT, "-r", tree])
    compare("Scan of the tree", "find", "ms",
            lambda command: bench.time_of(command, FILES), scan, find)
    compare("Scan with an unchanged state", "find", "ms",
            lambda command: bench.time_of(command, FILES if command is find else 0),
            scan + state, find)
    compare("Arrival to exit", "one-shot inotifywait", "ms",
            lambda command: time_to_exit(bench, command),
            ["-n", "1"], [it for it in INOTIFYWAIT if it != "-m"])
    compare("Scan of an empty directory", "inotifywait --help", "ms",
            lambda command: short_run(bench, command),
            ["--scan-only", bench.empty()], ["inotifywait", "--help"])
    compare("2,000 commands, two at a time", "xargs", "ms",
            lambda command: bench.time_of(command, 0 if command[0] == "xargs" else 2000),
            ["--scan-only", spool, "-f", "", "-j", "2", "-x", "true"],
            ["xargs", "-a", names, "-P2", "-n1", "true"])
    [memory] = bench.medians(lambda: peak_memory(bench))
    print(f"\nPeak memory while reporting and watching the tree: {memory:.0f} bytes a file.")
