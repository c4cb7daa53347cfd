"""--who beside fatrace. Both need root, and both hear of a whole file system."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import Bench, Line, Skipped, cpu_seconds, require, tool, wait_for_lull, write_byte

STORM = 20_000
RUNS = 100
FATRACE = ["fatrace", "--current-mount", "--filter", "WD+<>"]


def who(dirwatch: str) -> list:
    return [dirwatch, "-q", "-r", "-e", "both", "-f", "%C(%i): %e %p", "."]


@contextmanager
def tracing(bench: Bench, command: list) -> Iterator[tuple[int, Path, Path]]:
    """Gives the tracer's pid, its empty directory and its output, which is on another file system.

    fatrace does not say when it is ready, so a file is written until it is reported.
    """
    if os.geteuid() != 0:
        raise Skipped("it needs root")
    tool(command[0])
    directory = bench.empty()
    with open(os.memfd_create("output"), "wb") as output, \
            subprocess.Popen(command, stdout=output, stderr=subprocess.DEVNULL,
                             cwd=directory) as tracer:
        log = Path(f"/proc/self/fd/{output.fileno()}")
        try:
            while f"{directory}/ready".encode() not in log.read_bytes():
                if tracer.poll() is not None:
                    raise Skipped(f"{command[0]} did not start")
                write_byte(directory / "ready")
                time.sleep(0.05)
            yield tracer.pid, directory, log
        finally:
            tracer.kill()


def storm_cpu(bench: Bench, command: list) -> float:
    with tracing(bench, command) as (pid, directory, log):
        before = cpu_seconds(pid)
        for number in range(STORM):
            write_byte(f"{directory}/file{number}")
        wait_for_lull(log, 0.6)
        seconds = cpu_seconds(pid) - before
        if command is not FATRACE:
            require(log.read_bytes().count(b"/file"), STORM, command)
    return seconds / STORM


def named_runs(bench: Bench, command: list) -> tuple[int, ...]:
    """Each copy goes into a new directory."""
    script = f"""for i in $(seq {RUNS}); do mkdir $i; cp ready $i/file; sleep 0.01; done
                 for i in $(seq {RUNS}); do rm $i/file; sleep 0.01; done"""
    with tracing(bench, command) as (_, directory, log):
        subprocess.run(["sh", "-c", script], cwd=directory, check=True)
        wait_for_lull(log, 0.6)
        processes = {line.partition(":")[0] for line in log.read_text().splitlines()
                     if str(directory) in line}
    return tuple(sum(it.startswith(f"{name}(") for it in processes) for name in ("cp", "rm"))


def who_storm(bench: Bench) -> None:
    bench.compare(Line("CPU per file in a storm, with --who", "µs", "1"),
                  lambda it: storm_cpu(bench, who(it)),
                  "fatrace", lambda: storm_cpu(bench, FATRACE), is_new=True)


def who_names(bench: Bench) -> None:
    bench.compare([Line(f"Named, of {RUNS} runs of {name}", "") for name in ("cp", "rm")],
                  lambda it: named_runs(bench, who(it)),
                  "fatrace", lambda: named_runs(bench, FATRACE), is_new=True, is_long=True)


ROWS = [who_storm, who_names]
