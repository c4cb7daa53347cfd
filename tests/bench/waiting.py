"""What waits cost: for a line in a log, for a file to be finished, and for an operator's answer."""

import os
import statistics
import subprocess
import time
from pathlib import Path

from measure import Bench, Line, fill, memory_bytes, read_lines, require, running, write_byte

WANTED = "listening on"
SHORT_WAIT = 2


def long_log(bench: Bench) -> Path:
    """1 GB, with the wanted line at its end."""
    log = bench.place / "long.log"
    if not log.exists():
        block = "".join(f"12:00:{it % 60:02} worker {it % 7} served /items/{it} in {it % 90} ms\n"
                        for it in range(20_000)).encode()
        with open(unfinished := bench.place / "unfinished.log", "wb") as file:
            file.writelines([block] * (10**9 // len(block)) + [f"{WANTED} 80\n".encode()])
        unfinished.rename(log)
    return log


def line_in_log(bench: Bench) -> None:
    log = long_log(bench)
    bench.compare(Line("A line at the end of a 1 GB log", "ms", "1.5"),
                  lambda it: bench.time_of([it, "-q", "--until", f"line={WANTED}", log], 1),
                  "grep -m1 -P", lambda: bench.time_of(["grep", "-m1", "-P", WANTED, log], 1),
                  is_new=True)


def new_line(bench: Bench) -> None:
    log = bench.empty() / "log"

    def time_after_write(process: subprocess.Popen, to_exit: bool) -> float:
        with open(log, "ab", buffering=0) as file:
            time.sleep(0.1)
            start = time.perf_counter()
            file.write(f"{WANTED}\n".encode())
            read_lines(process, 1)
            if to_exit:
                process.wait()
            return time.perf_counter() - start

    def ours(dirwatch: str) -> float:
        log.write_text("")
        with running([dirwatch, "--until", f"line={WANTED}", log]) as waiter:
            return time_after_write(waiter, True)

    def theirs() -> float:
        log.write_text("")
        with running(["tail", "-F", log], has_ready_line=False) as tail, subprocess.Popen(
                ["grep", "-m1", WANTED], stdin=tail.stdout, stdout=subprocess.PIPE,
                bufsize=0) as grep:
            return time_after_write(grep, False)
    bench.compare(Line("A new line to the exit", "µs", "1.0"), ours,
                  "tail -F and grep, to the line", theirs, is_new=True)


def arrivals(bench: Bench) -> None:
    files = 10_000

    def time_to_move(dirwatch: str, *options: str) -> float:
        inbox = bench.empty()
        with open(bench.place / "output", "wb") as output, running(
                [dirwatch, inbox, "-n", str(files), *options, "--move-done", bench.empty("done"),
                 "-j", "2", "-x", "true"], output) as watcher:
            start = time.perf_counter()
            for number in range(files):
                write_byte(f"{inbox}/{number}")
            watcher.wait()
        seconds = time.perf_counter() - start
        require(len(os.listdir(bench.place / "done")), files, dirwatch)
        return seconds
    bench.compare(Line("10,000 files arrive and are moved, less the default wait", "s", "1.0"),
                  lambda it: time_to_move(it) - SHORT_WAIT, "--settle 0",
                  lambda: time_to_move(bench.baseline or bench.dirwatch, "--settle", "0"),
                  is_new=True, is_long=True)


def kept_files(bench: Bench) -> None:
    """Without leases each file is taken on a guess, and stays under a hidden name."""
    def scan(dirwatch: str, files: int) -> float:
        inbox = bench.empty()
        for number in range(files):
            write_byte(inbox / f"{number:0200}")
        command = [dirwatch, "--scan-only", "--no-lease", "--settle", "0", "--delete-done", inbox,
                   "-X", "cat"]
        bench.time_of(command, files)
        return bench.time_of(command, 0) / files
    bench.compare(Line("Scan of 5,000 kept files with long names, per file", "µs", "1.3"),
                  lambda it: scan(it, 5000), "500", lambda: scan(bench.dirwatch, 500), is_new=True,
                  is_long=True)


def failures(bench: Bench) -> None:
    def answers(dirwatch: str, files: int) -> tuple[float, ...]:
        inbox, failed, place = bench.empty(), bench.empty("failed"), bench.empty("state")
        fill(inbox, files)
        control = [dirwatch, "--control", place / "socket"]

        def time_to_answer(*words: object) -> float:
            start = time.perf_counter()
            subprocess.run([*control, "--send", *words], capture_output=True)
            return time.perf_counter() - start

        with running([*control, "--state", place / "s.db", "--settle", "0", "--move-failed", failed,
                      inbox, "-X", "false"], subprocess.DEVNULL) as watcher:
            while os.listdir(inbox):
                time.sleep(0.2)
            time_to_answer("checkpoint")
            times = []
            for name in sorted(os.listdir(failed))[:15]:
                time.sleep(0.05)
                times.append([time_to_answer("health"), time_to_answer("status"),
                              time_to_answer("retry", failed / name)])
            return (*map(statistics.median, zip(*times)),
                    memory_bytes(watcher.pid, "VmRSS") / files)
    bench.compare([Line("With 100,000 failures: health", "ms", "2.0"), Line("status", "ms", "2.0"),
                   Line("retry of one file", "ms", "2.0"), Line("Memory per failure", "B")],
                  lambda it: answers(it, 100_000), "100", lambda: answers(bench.dirwatch, 100),
                  is_new=True, is_long=True)


ROWS = [line_in_log, new_line, arrivals, kept_files, failures]
