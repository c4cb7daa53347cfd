"""What the parts of the benchmark share: trees, processes, rounds and tables."""

import os
import re
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Callable, Iterator

DAY = 86400
INOTIFYWAIT = ["inotifywait", "-m", "-e", "close_write,moved_to", "--format", "%w%f"]


@dataclass
class Bench:
    dirwatch: str
    place: Path
    rounds: int

    def medians(self, *runs: Callable[[], float]) -> list[float]:
        """Takes turns between the runs, after one round that warms the caches."""
        rounds = [[run() for run in runs] for _ in range(self.rounds + 1)]
        return [statistics.median(results) for results in zip(*rounds[1:])]

    def empty(self, name: str = "in") -> Path:
        path = self.place / name
        if path.exists():
            shutil.rmtree(path)
        path.mkdir()
        return path

    def tree(self, directories: int, files_each: int) -> Path:
        """Empty files with day-old mtimes, in directories that are grouped by the hundred."""
        top = self.place / f"tree-{directories}x{files_each}"
        if top.exists():
            return top
        unfinished = self.empty("unfinished")
        yesterday = time.time() - DAY
        for number in range(directories):
            directory = unfinished / f"g{number // 100:04}" / f"d{number:06}"
            directory.mkdir(parents=True)
            for file in range(files_each):
                path = f"{directory}/file{file:07}.dat"
                os.mknod(path)
                os.utime(path, (yesterday, yesterday - (number * 7919 + file * 104729) % 3600))
        os.sync()
        return unfinished.rename(top)

    def time_of(self, command: list, lines: int) -> float:
        """The seconds of a whole run, which must print so many lines."""
        with open(self.place / "output", "w+b") as output:
            actions = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
            program = shutil.which(command[0])
            start = time.perf_counter()
            os.waitpid(os.posix_spawn(program, command, {}, file_actions=actions), 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            require(output.read().count(b"\n"), lines, command)
        return seconds


def require(found: int, expected: int, what: object) -> None:
    if found != expected:
        raise SystemExit(f"{what}: {found} where {expected} were expected")


def write_byte(path: object) -> None:
    file = os.open(path, os.O_WRONLY | os.O_CREAT)
    os.write(file, b"x")
    os.close(file)


@contextmanager
def running(command: list, stdout: int | IO = subprocess.PIPE,
            has_ready_line: bool = True) -> Iterator[subprocess.Popen]:
    """Starts a watcher, waits until it is ready, and kills it afterwards."""
    with subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, bufsize=0) as process:
        try:
            if has_ready_line and not any(b"established" in line for line in process.stderr):
                raise SystemExit(f"{command} did not start")
            yield process
        finally:
            process.kill()


def read_lines(process: subprocess.Popen, count: int) -> None:
    seen = 0
    while seen < count and (piece := process.stdout.read(1 << 16)):
        seen += piece.count(b"\n")
    require(seen, count, process.args)


def wait_for_lull(path: Path, seconds: float) -> None:
    """Waits until a file has stopped growing."""
    size = -1
    while size != (size := path.stat().st_size):
        time.sleep(seconds)


def cpu_seconds(pid: int) -> float:
    """Of all its threads, to the nanosecond. The clock's number is from clock_getcpuclockid(3)."""
    return time.clock_gettime((~pid << 3) | 2)


def memory_bytes(pid: int, field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
