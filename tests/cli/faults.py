"""Wrappers under which system calls are slow or fail, threads run out, or the clock is wrong."""

import os
import re
import subprocess
from pathlib import Path
from typing import Callable

from facilities import working
from harness import wait_until, write

# LeakSanitizer works neither under ptrace nor without a thread to spare. AddressSanitizer wants
# to be the first library, and faketime's is.
BEARABLE = ["env", "ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0"]
# A question mark lets strace pass over a call that this processor lacks.
NAME_CALLS = "?rename,?renameat,renameat2,?link,linkat,?unlink,unlinkat,?rmdir"


def injecting(calls: str, fault: str) -> list[str]:
    """A wrapper; `fault` is as for strace's inject. The calls are logged in `trace`."""
    strace = [*BEARABLE, "strace", "-DD", "-fqq", "-e", "signal=none", "-e", f"trace={calls}"]
    working([*strace, "-o", "/dev/null"], "strace, and the right to trace")
    return [*strace, "-o", str(write("trace", "").resolve()), "-e", f"inject={calls}:{fault}"]


class Steps:
    """Under `wrapper`, each call that gives or takes a name pauses before it has any effect.

    A test acts in the pause. On a busy machine it may come too late, and then proves less.
    """

    def __init__(self) -> None:
        self.wrapper = injecting(NAME_CALLS, "delay_enter=30ms")
        self._start = 0

    def count_from_here(self) -> None:
        self._start = self._begun()

    def reach(self, number: int, is_over: Callable[[], object]) -> bool:
        """Waits for the call of this number to begin, or for is_over(). Returns whether it has."""
        wait_until(lambda: self._begun() >= self._start + number or is_over(), f"step {number}")
        return self._begun() >= self._start + number

    def _begun(self) -> int:
        return len(re.findall(rb"^\d+ +\w+\(", Path("trace").read_bytes(), re.MULTILINE))


def with_processes(limit: int) -> list[str]:
    """A wrapper. The limit counts all the threads of a user, so it takes one who has none."""
    user = 40000 + os.getpid() % 20000
    wrapper = [*BEARABLE, "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups"]
    return [*working(wrapper, "root, and a binary that any user can run"),
            "prlimit", f"--nproc={limit}"]


def preloading(name: str) -> list[str]:
    """A wrapper that preloads what a source file of these tests defines."""
    source = Path(__file__).with_name(name)
    subprocess.run(["c++", "-shared", "-fPIC", "-o", "preload.so", source], check=True)
    return [*BEARABLE, f"LD_PRELOAD={Path('preload.so').resolve()}"]


def before_linux_5_8() -> list[str]:
    """A wrapper under which statx does not say where a mount starts."""
    return preloading("old_statx.cpp")


def at_time(when: str) -> list[str]:
    """A wrapper, with a time as for faketime -f. The times of files stay true."""
    return working([*BEARABLE, "NO_FAKE_STAT=1", "DONT_FAKE_MONOTONIC=1",
                    "faketime", "-m", "-f", when], "faketime")
