"""Namespaces, FUSE, other users and terminals. Each skips the test where it is not to be had."""

import contextlib
import os
import shutil
import signal
import subprocess
import tty
import unittest
from pathlib import Path

from harness import DIRWATCH, PATIENCE, wait_until

NOBODY = 65534


def require_tool(name):
    if not shutil.which(name):
        raise unittest.SkipTest(f"{name} is not installed")


def working(wrapper, what):
    """Returns the wrapper, if dirwatch can be run through it."""
    require_tool(wrapper[0])
    trial = subprocess.run([*wrapper, DIRWATCH, "--version"], capture_output=True, text=True)
    if trial.returncode != 0:
        raise unittest.SkipTest(f"needs {what}: {trial.stderr.strip()}")
    return wrapper


def with_inotify_limit(name, value):
    """A wrapper. The limit is that of a new user namespace, so the host's stays as it is."""
    script = f'echo {value} > /proc/sys/user/max_inotify_{name} && exec "$@"'
    return working(["unshare", "-Ur", "sh", "-c", script, "sh"], "a user namespace")


def as_stranger():
    """A wrapper for a user who is not root and owns none of the test's files."""
    return working(["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"],
                   "root, and a binary that any user can run")


def without_privilege():
    """A wrapper under which permissions count, even for root."""
    if os.geteuid() != 0:
        return []
    return working(["setpriv", "--bounding-set=-all", "--inh-caps=-all"], "to drop capabilities")


class Mounts:
    """A mount namespace that ends with the test. `wrapper` runs a program inside it."""

    def __init__(self, case):
        self._case = case
        working(["unshare", "-Urm"], "a mount namespace")
        require_tool("nsenter")
        holder = self._spawn(["unshare", "-Urm", "sh", "-c", "echo && exec cat"],
                             stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        holder.stdout.readline()
        self._proc = Path(f"/proc/{holder.pid}")
        self.wrapper = working(["nsenter", f"--target={holder.pid}", "--user", "--mount",
                                "--preserve-credentials", "--wd"], "to enter a namespace")

    def _spawn(self, command, **popen):
        child = self._case.hold(subprocess.Popen(command, **popen))
        self._case.addCleanup(child.kill)
        return child

    def inside(self, path):
        """The path as it is seen in the namespace."""
        return self._proc / "cwd" / path

    def run(self, *command):
        subprocess.run([*self.wrapper, *command], check=True, timeout=PATIENCE)

    def bind(self, source, target):
        self.run("mount", "--bind", source, target)

    def tmpfs(self, target, options="defaults"):
        self.run("mount", "-t", "tmpfs", "-o", options, "none", target)

    def unmount(self, target):
        self.run("umount", "--lazy", target)

    def fuse(self, backing, target):
        """Mounts a view that inotify cannot see through, and returns its server."""
        require_tool("bindfs")
        for directory in backing, target:
            os.makedirs(directory, exist_ok=True)
        uncached = "attr_timeout=0,entry_timeout=0,negative_timeout=0"
        server = self._spawn([*self.wrapper, "bindfs", "-f", "--no-allow-other", "-o", uncached,
                              backing, target], stderr=subprocess.PIPE, text=True)
        wait_until(lambda: server.poll() is not None
                   or f" {self._case.dir / target} " in (self._proc / "mounts").read_text(),
                   "the FUSE mount")
        if server.poll() is not None:
            raise unittest.SkipTest(f"needs FUSE: {server.stderr.read().strip()}")
        return server


class Terminal:
    """A raw pseudo-terminal. `fd` is the end for the program."""

    def __init__(self, case):
        try:
            self._screen, self.fd = os.openpty()
        except OSError as error:
            raise unittest.SkipTest(f"needs a pseudo-terminal: {error}")
        case.addCleanup(os.close, self._screen)
        case.addCleanup(os.close, self.fd)
        tty.setraw(self.fd)
        os.set_blocking(self._screen, False)
        self._shown = b""

    def wait_for(self, text):
        """Returns all that has been shown, once `text` is part of it."""
        def has_come():
            with contextlib.suppress(BlockingIOError):
                while True:
                    self._shown += os.read(self._screen, 65536)
            return text.encode() in self._shown
        wait_until(has_come, f"{text!r} on the terminal")
        return os.fsdecode(self._shown)


def halt(server):
    """Stops a FUSE server. If it took a request while stopping, nothing could end the asker."""
    server.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WNOWAIT)
