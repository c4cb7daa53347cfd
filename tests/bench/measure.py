"""What the parts of the benchmark share: trees, processes, rounds and tables."""

import os
import re
import shutil
import statistics
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Callable, Iterator

HOUR = 3600
DAY = 86400
INOTIFYWAIT = ["inotifywait", "-m", "-e", "close_write,moved_to", "--format", "%w%f"]
UNITS = {"µs": 1e6, "ms": 1e3, "s": 1, "B": 1, "MB": 1, "/s": 1, "cores": 1, "": 1}

#: One measurement. It gives several figures if its row has several lines.
Run = Callable[[], float | tuple[float, ...]]


class Skipped(Exception):
    """A row cannot be measured here."""


@dataclass
class Line:
    work: str
    unit: str
    target: str = ""


@dataclass
class Bench:
    dirwatch: str
    baseline: str | None
    place: Path
    rounds: int
    #: Nothing can set a ctime back, and dirwatch looks closer at a file with a recent one.
    young_trees: set[Path] = field(default_factory=set)

    def compare(self, lines: Line | list[Line], ours: Callable[[str], float | tuple[float, ...]],
                peer: str = "", theirs: Run | None = None, *, is_new: bool = False,
                is_long: bool = False) -> None:
        """Measures `ours` with each binary, and the peer, by turns, and prints the medians.

        `is_new` leaves out the baseline. `is_long` takes a third of the rounds, with no warm-up.
        """
        runs = {"ours": lambda: ours(self.dirwatch), "peer": theirs,
                "baseline": self.baseline and not is_new and (lambda: ours(self.baseline))}
        runs = {name: run for name, run in runs.items() if run}
        count = max(1, self.rounds // 3) if is_long else self.rounds
        rounds = [{name: run() for name, run in runs.items()} for _ in range(count + (not is_long))]
        for number, line in enumerate(lines if isinstance(lines, list) else [lines]):
            medians = {name: statistics.median(it[name][number] if isinstance(lines, list)
                                               else it[name] for it in rounds[-count:])
                       for name in runs}
            self._print(line, peer, medians)

    def _print(self, line: Line, peer: str, medians: dict[str, float]) -> None:
        def figure(name: str) -> str:
            if name not in medians:
                return ""
            value = medians[name] * UNITS[line.unit]
            return f"{value:{',.0f' if value >= 100 else '.3g'}} {line.unit}".rstrip()

        def ratio(name: str) -> str:
            return f"{medians['ours'] / medians[name]:.2f}" if medians.get(name) else ""
        print_row(line.work, peer, figure("ours"), figure("peer"), ratio("peer"), line.target,
                  *([figure("baseline"), ratio("baseline")] if self.baseline else []))

    def print_header(self) -> None:
        print_header("Work", "Peer", "dirwatch", "Peer's", "Ratio", "Target",
                     *(["Baseline", "Ratio to it"] if self.baseline else []))

    def empty(self, name: str = "in") -> Path:
        path = self.place / name
        if path.exists():
            shutil.rmtree(path)
        path.mkdir()
        return path

    def tree(self, directories: int, files_each: int, size: int = 0, group: int = 100) -> Path:
        """Files with day-old mtimes, in directories that are grouped under parents."""
        top = self.place / f"tree-{directories}x{files_each}x{size}-by-{group}"
        if not top.exists():
            unfinished = self.empty("unfinished")
            for number in range(directories):
                fill(unfinished / f"g{number // group:04}/d{number:06}", files_each, size, number)
            os.sync()
            unfinished.rename(top)
        if time.time() - top.stat().st_ctime < HOUR:
            self.young_trees.add(top)
        return top

    def flat(self, files: int, size: int = 0) -> Path:
        return self.tree(1, files, size) / "g0000/d000000"

    def time_of(self, command: list, lines: int) -> float:
        """The seconds of a whole run, which must print so many lines."""
        with open(self.place / "output", "w+b") as output:
            actions = [(os.POSIX_SPAWN_DUP2, output.fileno(), 1)]
            program = tool(command[0])
            start = time.perf_counter()
            os.waitpid(os.posix_spawn(program, command, {"PATH": os.defpath},
                                      file_actions=actions), 0)
            seconds = time.perf_counter() - start
            output.seek(0)
            require(output.read().count(b"\n"), lines, command)
        return seconds


def fill(directory: Path, files: int, size: int = 0, seed: int = 0) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    yesterday = time.time() - DAY
    for file in range(files):
        path = f"{directory}/file{file:07}.dat"
        if size:
            Path(path).write_bytes(os.urandom(size))
        else:
            os.mknod(path)
        os.utime(path, (yesterday, yesterday - (seed * 7919 + file * 104729) % 3600))


def tool(*names: str) -> str:
    """The path of the first of these programs that is installed."""
    for name in names:
        if path := shutil.which(name):
            return path
    raise Skipped(f"{names[0]} is not installed")


def fd(top: Path, *options: str) -> list:
    """fd, with a filter that makes it stat every file."""
    return [tool("fdfind", "fd"), "--unrestricted", "--type", "f", "--changed-within", "100years",
            *options, ".", top]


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
    tool(command[0])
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
    """Waits until a file has stopped growing, but no longer than 30 seconds."""
    size = -1
    deadline = time.monotonic() + 30
    while size != (size := path.stat().st_size) and time.monotonic() < deadline:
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
