"""Scans and polls of a share: slowfs.c, which makes every request wait for a millisecond."""

import os
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import (Bench, Line, Skipped, cpu_seconds, fd, read_lines, running, tool, write_byte)

DIRECTORIES = 500
FILES_EACH = 20
FILES = DIRECTORIES * FILES_EACH
POLL_INTERVAL = 2
#: Longer than slowfs lets the kernel keep names and attributes.
CACHE_TIME = 0.6


@contextmanager
def mounted(bench: Bench, backing: Path) -> Iterator[Path]:
    slowfs = bench.place / "slowfs"
    if not slowfs.exists():
        flags = subprocess.run([tool("pkg-config"), "--cflags", "--libs", "fuse3"],
                               capture_output=True, text=True)
        if flags.returncode != 0:
            raise Skipped("libfuse3-dev is not installed")
        subprocess.run([tool("cc"), "-O2", Path(__file__).with_name("slowfs.c"), "-o", slowfs,
                        *flags.stdout.split()], check=True)
    share = bench.place / f"share-of-{backing.name}"
    share.mkdir(exist_ok=True)
    if subprocess.run([slowfs, backing, share, "1000"]).returncode != 0:
        raise Skipped("FUSE cannot be mounted")
    try:
        # FUSE looks up a directory's names one at a time until the kernel has met them, which would
        # count against whichever program ran first.
        subprocess.run(fd(share, "-j32"), stdout=subprocess.DEVNULL, check=True)
        yield share
    finally:
        subprocess.run([tool("fusermount3"), "-uz", share], check=True)


def share_tree(bench: Bench, times: int = 1) -> Path:
    return bench.tree(times * DIRECTORIES, FILES_EACH, group=25)


def requests(share: Path) -> int:
    time.sleep(CACHE_TIME)
    return (share / ".requests").stat().st_size


def cold_scan(bench: Bench, share: Path, command: list, files: int) -> tuple[float, float]:
    """Seconds and requests, for each file."""
    before = requests(share)
    seconds = bench.time_of(command, files)
    return seconds / files, (requests(share) - before) / files


def scan_command(dirwatch: str, share: Path) -> list:
    return [dirwatch, "--scan-only", "-r", "-f", "%t %s %p", share]


def compare_with_fd(bench: Bench, work: str, target: str, backing: Path, files: int) -> None:
    with mounted(bench, backing) as share:
        bench.compare([Line(f"{work}: time per file", "µs", target), Line("Its requests", "")],
                      lambda it: cold_scan(bench, share, scan_command(it, share), files),
                      "fd -j32", lambda: cold_scan(bench, share, fd(share, "-j32"), files),
                      is_long=True)


def share_scan(bench: Bench) -> None:
    compare_with_fd(bench, "Scan of the share", "1.0", share_tree(bench), FILES)


def share_flat(bench: Bench) -> None:
    compare_with_fd(bench, "Scan of 2,000 files in one directory", "", bench.flat(2000), 2000)


def share_growth(bench: Bench) -> None:
    with (mounted(bench, share_tree(bench)) as small,
          mounted(bench, share_tree(bench, 10)) as large):
        bench.compare(
            [Line("Ten times the share: time per file", "µs", "1.3"),
             Line("Its requests", "", "1.3")],
            lambda it: cold_scan(bench, large, scan_command(it, large), 10 * FILES), "the share",
            lambda: cold_scan(bench, small, scan_command(bench.dirwatch, small), FILES),
            is_new=True, is_long=True)


def share_poll(bench: Bench) -> None:
    backing = share_tree(bench)

    def poll(dirwatch: str) -> tuple[float, float]:
        with running([dirwatch, "-r", "--no-initial-scan", share]) as watcher:
            before, start = requests(share), time.perf_counter()
            time.sleep(5 * POLL_INTERVAL)
            rate = (requests(share) - before) / (time.perf_counter() - start)
            # The worst moment for a file to arrive is just after a poll.
            wait_for_end_of_poll(share)
            start = time.perf_counter()
            write_byte(new := backing / "g0010/d000250/new")
            try:
                read_lines(watcher, 1)
            finally:
                os.unlink(new)
            return rate, time.perf_counter() - start

    with mounted(bench, backing) as share:
        bench.compare([Line("Requests while the share is idle", "/s", "600 /s"),
                       Line("New file on the share to its line", "s", "7 s")], poll, is_long=True)


def wait_for_end_of_poll(share: Path) -> None:
    count = requests(share)
    while requests(share) == count:
        pass


def local_poll(bench: Bench) -> None:
    def cores(dirwatch: str) -> float:
        with running([dirwatch, "-r", "--no-initial-scan", "--poll", "always", tree]) as watcher:
            time.sleep(POLL_INTERVAL / 2)
            before, start = cpu_seconds(watcher.pid), time.perf_counter()
            time.sleep(4 * POLL_INTERVAL)
            return (cpu_seconds(watcher.pid) - before) / (time.perf_counter() - start)

    tree = bench.tree(20_000, 10)
    bench.compare(Line("CPU while polling the idle local tree", "cores", "0.1 cores"), cores,
                  is_long=True)


ROWS = [share_scan, share_flat, share_growth, share_poll, local_poll]
