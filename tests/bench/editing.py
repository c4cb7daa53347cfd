"""The edit loop: a checkout with a large ignored folder, and a server that restarts on save."""

import select
import statistics
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from measure import Bench, Line, fill, read_lines, running, tool, write_byte

SERVER = ["sh", "-c", "echo && exec sleep 1000"]
#: What dirwatch waits for further changes before it restarts the command.
QUIET_TIME = 0.1


def checkout(bench: Bench, with_modules: bool) -> Path:
    top = bench.place / f"checkout-{with_modules}"
    if top.exists():
        return top
    unfinished = bench.empty("unfinished")
    subprocess.run([tool("git"), "init", "-q", unfinished], check=True)
    (unfinished / ".gitignore").write_text("node_modules/\n*.log\n")
    for number in range(100):
        fill(unfinished / f"src/{number}", 10)
    for number in range(10_000 if with_modules else 0):
        fill(unfinished / f"node_modules/{number // 10}/{number}", 10)
    return unfinished.rename(top)


@contextmanager
def serving(command: list, top: Path, names: bytes = b"") -> Iterator[subprocess.Popen]:
    """Starts a watcher that runs SERVER, and ends both afterwards."""
    with subprocess.Popen(command, cwd=top, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL, bufsize=0) as watcher:
        try:
            watcher.stdin.write(names)
            watcher.stdin.close()
            yield watcher
        finally:
            watcher.terminate()


def time_to_first_run(command: list, top: Path) -> float:
    """Until a save is noticed. Saving goes on until then, since watchexec has no ready line."""
    start = time.perf_counter()
    with serving(command, top) as watcher:
        while not select.select([watcher.stdout], [], [], 0.002)[0]:
            write_byte(top / "src/99/saved")
        if not watcher.stdout.read(1):
            raise SystemExit(f"{command} did not start")
        return time.perf_counter() - start


def time_to_ready(dirwatch: str, top: Path) -> float:
    start = time.perf_counter()
    with running([dirwatch, "-r", "--gitignore", "--no-initial-scan", top]):
        return time.perf_counter() - start


def ignored_folder(bench: Bench) -> None:
    large, small = checkout(bench, True), checkout(bench, False)
    bench.compare(Line("Ready, with 100,000 ignored files", "ms", "1.0"),
                  lambda it: time_to_ready(it, large), "without them",
                  lambda: time_to_ready(bench.dirwatch, small))


def first_save(bench: Bench) -> None:
    top = checkout(bench, True)
    watchexec = [tool("watchexec"), "--postpone", "--quiet", "--debounce", "0ms", "--shell", "none",
                 "--", *SERVER]
    bench.compare(Line("Start to the first save's command, in that checkout", "ms", "1.0"),
                  lambda it: time_to_first_run([it, "--dev", "--no-initial-scan", "-x", "sh", "-c",
                                                "echo"], top),
                  "watchexec", lambda: time_to_first_run(watchexec, top), is_new=True)


def time_to_restart(command: list, top: Path, names: bytes = b"") -> float:
    delays = []
    with serving(command, top, names) as watcher:
        read_lines(watcher, 1)
        for _ in range(5):
            time.sleep(0.3)
            start = time.perf_counter()
            write_byte(top / "src/0/file0000000.dat")
            read_lines(watcher, 1)
            delays.append(time.perf_counter() - start)
    return statistics.median(delays)


def restart(bench: Bench) -> None:
    top = checkout(bench, False)
    names = b"".join(bytes(it) + b"\n" for it in top.glob("src/*/*"))
    entr = [tool("entr"), "-n", "-r", *SERVER]
    bench.compare(Line("Save to restarted command, less the quiet time", "ms", "1.0"),
                  lambda it: time_to_restart([it, "-r", "--gitignore", ".", "--restart", "-X",
                                              *SERVER], top) - QUIET_TIME,
                  "entr -r", lambda: time_to_restart(entr, top, names), is_long=True)


ROWS = [ignored_folder, first_save, restart]
