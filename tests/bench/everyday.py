"""The watcher's CPU time in everyday work: uploads, logs, trickles, storms and unpacking."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Callable, Iterator

from measure import (INOTIFYWAIT, Bench, Line, cpu_seconds, require, running, tool, wait_for_lull,
                     write_byte)

STORM = 50_000
SOURCES = "/usr/include"

#: Does something in a directory, and returns how many lines a watcher has to print for it.
Work = Callable[[Path], int]


@contextmanager
def fresh(bench: Bench, on_disk: bool) -> Iterator[Path]:
    """A directory with an empty `in`, on tmpfs or else where the benchmark works."""
    with tempfile.TemporaryDirectory(dir=bench.place if on_disk else "/dev/shm") as place:
        os.mkdir(f"{place}/in")
        yield Path(place)


def cpu_for(bench: Bench, work: Work, command: list, on_disk: bool = False,
            may_differ: bool = False) -> float:
    """`may_differ` is for a peer that loses files, and for options that print more lines."""
    with fresh(bench, on_disk) as place:
        log = place / "output"
        command = [place / "s.db" if it == "STATE" else it for it in command]
        with open(log, "wb") as output, running([*command, place / "in"], output) as watcher:
            time.sleep(0.05)
            before = cpu_seconds(watcher.pid)
            lines = work(place / "in")
            wait_for_lull(log, 1.2 if "--state" in command else 0.3)
            seconds = cpu_seconds(watcher.pid) - before
        if not may_differ:
            require(log.read_bytes().count(b"\n"), lines, command)
        return seconds


def floor(bench: Bench, pause: int) -> list:
    """The command of floor.c, with a pause in microseconds."""
    program = bench.place / "floor"
    subprocess.run([tool("cc"), "-O2", Path(__file__).with_name("floor.c"), "-o", program],
                   check=True)
    return [program, str(pause)]


def write_upload(directory: Path) -> int:
    subprocess.run(["dd", "if=/dev/zero", f"of={directory}/upload", "bs=4k", "count=256k",
                    "status=none"], check=True)
    return 1


def write_log(directory: Path) -> int:
    with open(directory / "app.log", "wb", buffering=0) as log:
        start = time.monotonic()
        for number in range(2000):
            log.write(b"a line of a log\n")
            time.sleep(max(0, start + number / 1000 - time.monotonic()))
    return 1


def write_trickle(directory: Path) -> int:
    for number in range(200):
        write_byte(f"{directory}/{number}")
        time.sleep(0.01)
    return 200


def write_storm(directory: Path) -> int:
    for number in range(STORM):
        write_byte(f"{directory}/{number}")
    return STORM


def upload(bench: Bench) -> None:
    peer = floor(bench, 10_000)
    bench.compare(Line("One upload of 1 GB in 4 KB writes", "ms", "3"),
                  lambda it: cpu_for(bench, write_upload, [it]),
                  "floor.c", lambda: cpu_for(bench, write_upload, peer))
    bench.compare(Line("The same", "ms"), lambda it: cpu_for(bench, write_upload, [it]),
                  "inotifywait", lambda: cpu_for(bench, write_upload, INOTIFYWAIT),
                  is_new=True, is_long=True)


def busy_log(bench: Bench) -> None:
    peer = floor(bench, 10_000)
    for work, options in (("A log with 1,000 writes a second, for 2 s", []),
                          ("The same, not selected", ["-g", "*.csv"])):
        bench.compare(Line(work, "ms", "2"),
                      lambda it: cpu_for(bench, write_log, [it, *options], may_differ=True),
                      "floor.c", lambda: cpu_for(bench, write_log, peer), is_long=True)


def trickle(bench: Bench) -> None:
    bench.compare(Line("A file every 10 ms, per file", "µs", "1.4"),
                  lambda it: cpu_for(bench, write_trickle, [it]) / 200,
                  "inotifywait", lambda: cpu_for(bench, write_trickle, INOTIFYWAIT) / 200)
    peer = floor(bench, 0)
    bench.compare(Line("The same", "µs"), lambda it: cpu_for(bench, write_trickle, [it]) / 200,
                  "floor.c", lambda: cpu_for(bench, write_trickle, peer) / 200, is_new=True,
                  is_long=True)


def compare_storm(bench: Bench, work: str, target: str, options: list,
                  on_disk: bool = False) -> None:
    bench.compare(Line(work, "µs", target),
                  lambda it: cpu_for(bench, write_storm, [it, *options], on_disk,
                                     may_differ="all" in options) / STORM,
                  "inotifywait", lambda: cpu_for(bench, write_storm, INOTIFYWAIT, on_disk) / STORM)


def storm(bench: Bench) -> None:
    compare_storm(bench, "A storm on tmpfs, per file", "0.6", [])


def storm_floor(bench: Bench) -> None:
    peer = floor(bench, 10_000)
    bench.compare(Line("The same", "µs"), lambda it: cpu_for(bench, write_storm, [it]) / STORM,
                  "floor.c", lambda: cpu_for(bench, write_storm, peer) / STORM, is_new=True)


def storm_formats(bench: Bench) -> None:
    for options in ["--json"], ["-c"], ["-rl", "-e", "all"], ["--state", "STATE"]:
        shown = " ".join(options).removesuffix(" STATE")
        compare_storm(bench, f"The same with `{shown}`", "0.9", options)


def storm_compat(bench: Bench) -> None:
    compare_storm(bench, "The same under `--inotifywait`", "0.5",
                  ["--inotifywait", *INOTIFYWAIT[1:]])


def storm_on_disk(bench: Bench) -> None:
    compare_storm(bench, "A storm on disk, per file", "0.6", [], on_disk=True)


def unpack(bench: Bench) -> None:
    archive = bench.place / "sources.tar"
    subprocess.run([tool("tar"), "-cf", archive, "-C", SOURCES, "."], check=True)
    headers = sum(1 for it in Path(SOURCES).rglob("*.h") if it.is_symlink() or it.is_file())

    def work(directory: Path) -> int:
        subprocess.run(["tar", "-xf", archive, "-C", directory], check=True)
        return headers
    # With --include, inotifywait would not hear of new directories, and so watch next to nothing.
    peer = [*INOTIFYWAIT, "-r"]
    bench.compare(Line("`tar -x` of a source tree, with `-r` and a glob", "ms", "0.6"),
                  lambda it: cpu_for(bench, work, [it, "-r", "-g", "*.h"], may_differ=True),
                  "inotifywait -r", lambda: cpu_for(bench, work, peer, may_differ=True))


def tools(bench: Bench) -> None:
    """Real programs, which rename, chmod and delete as well."""
    source = bench.empty("checkout")
    shutil.copytree(f"{SOURCES}/linux", source / "linux")
    git = [tool("git"), "-c", "user.name=a", "-c", "user.email=a@example.org", "-C", source]
    for words in ["init", "-q"], ["add", "."], ["commit", "-qm", "all"]:
        subprocess.run([*git, *words], check=True)
    for name, command in (("git clone", ["git", "clone", "-q", "--no-hardlinks", source]),
                          ("rsync -a", [tool("rsync"), "-a", f"{SOURCES}/"])):
        def work(directory: Path) -> int:
            return subprocess.run([*command, directory / "copy"], check=True).returncode
        bench.compare(Line(f"`{name}`, with `-r`", "ms"),
                      lambda it: cpu_for(bench, work, [it, "-r"], may_differ=True),
                      "inotifywait -r",
                      lambda: cpu_for(bench, work, [*INOTIFYWAIT, "-r"], may_differ=True))


ROWS = [upload, busy_log, trickle, storm, storm_floor, storm_formats, storm_compat, storm_on_disk,
        unpack, tools]
