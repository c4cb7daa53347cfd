"""How many of the files that are made each watcher reports."""

import shutil
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable

from measure import INOTIFYWAIT, Bench, print_header, print_row, running, wait_for_lull, write_byte

Work = Callable[[Path, subprocess.Popen], None]
#: Longer than fswatch's latency of one second.
LULL = 2.5


def fill(directory: Path, files: int) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        write_byte(f"{directory}/{number}")


def new_directories(top: Path, _: subprocess.Popen) -> None:
    for number in range(1000):
        fill(top / f"d{number}/a/b/c", 1)


def copy_tree(top: Path, _: subprocess.Popen) -> None:
    subprocess.run(["cp", "-r", "/usr/include", top], check=True)


def burst_while_stopped(top: Path, watcher: subprocess.Popen) -> None:
    watcher.send_signal(signal.SIGSTOP)
    fill(top, 50_000)
    watcher.send_signal(signal.SIGCONT)


def move_in(top: Path, _: subprocess.Popen) -> None:
    fill(top.parent / "outside", 1000)
    (top.parent / "outside").rename(top / "moved")


def recreate(top: Path, _: subprocess.Popen) -> None:
    shutil.rmtree(top)
    fill(top, 1000)


def trial(bench: Bench, command: list, work: Work) -> tuple[int, int]:
    """Returns the files reported, and the files made."""
    top = bench.empty()
    log = bench.place / "output"
    with open(log, "wb") as output, running([*command, "-r", top], output, False) as watcher:
        time.sleep(LULL)  # fswatch does not say when it is ready.
        work(top, watcher)
        wait_for_lull(log, LULL)
    made = {str(it) for it in top.rglob("*") if it.is_symlink() or it.is_file()}
    return len(made.intersection(log.read_text().splitlines())), len(made)


def files_reported(bench: Bench) -> None:
    print()
    print_header("Files reported", "Made", "dirwatch", "inotifywait", "fswatch")
    for name, work in {"Each in a new directory, four deep": new_directories,
                       "`cp -r /usr/include`": copy_tree,
                       "A burst while the watcher is stopped": burst_while_stopped,
                       "A full directory is moved in": move_in,
                       "The directory is deleted and made again": recreate}.items():
        results = [trial(bench, it, work) for it in ([bench.dirwatch], INOTIFYWAIT, ["fswatch"])]
        print_row(name, f"{results[0][1]:,}", *(f"{reported:,}" for reported, _ in results))


ROWS = [files_reported]
