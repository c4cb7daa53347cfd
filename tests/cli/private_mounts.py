"""Mounts that only the test, and the programs that it hands `wrapper` to, can see."""

import errno
import os
import shutil
import signal
import subprocess
from pathlib import Path

from harness import wait_until


class PrivateMounts:
    """A mount namespace that lasts as long as the test. Skips the test if there can be none."""

    def __init__(self, case):
        self._case = case
        self._need("unshare", "nsenter", "mount")
        needs_user = os.geteuid() != 0
        holder = case.enterContext(subprocess.Popen(
            ["unshare", "-Urm" if needs_user else "-m", "sh", "-c", "echo; exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        if not holder.stdout.readline():
            case.skipTest("mount namespaces are not available")
        self._view = Path(f"/proc/{holder.pid}/cwd")
        self.wrapper = ["nsenter", "-t", str(holder.pid), "-m", "--wd",
                        *(["-U", "--preserve-credentials"] if needs_user else [])]

    def _need(self, *tools):
        for tool in tools:
            if not shutil.which(tool):
                self._case.skipTest(f"{tool} is not installed")

    def tmpfs(self, name, size="1m"):
        """Mounts a new file system, and returns the path by which the test reaches it."""
        os.makedirs(name, exist_ok=True)
        command = [*self.wrapper, "mount", "-t", "tmpfs", "-o", f"size={size}", "none", name]
        if subprocess.run(command, stderr=subprocess.DEVNULL).returncode != 0:
            self._case.skipTest("a tmpfs cannot be mounted")
        return self._view / name

    def unmount(self, name):
        subprocess.run([*self.wrapper, "umount", name], check=True)

    def stalled_view(self, backing, name):
        """Shows `backing` at `name` through FUSE. Whoever looks waits until the result is called."""
        self._need("bindfs")
        os.makedirs(name, exist_ok=True)
        server = subprocess.Popen(
            [*self.wrapper, "bindfs", "-f", "--no-allow-other", backing, name],
            stderr=subprocess.DEVNULL)
        self._case.addCleanup(server.wait)
        self._case.addCleanup(server.kill)
        before = os.stat(name).st_dev
        wait_until(lambda: server.poll() is not None or (self._view / name).stat().st_dev != before,
                   "the FUSE mount")
        if server.poll() is not None:
            self._case.skipTest("FUSE is not available")
        server.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, server.pid, os.WSTOPPED | os.WNOWAIT)
        return lambda: server.send_signal(signal.SIGCONT)


def fill(directory):
    """Takes all the room on its file system, with a file that it returns."""
    ballast = directory / "ballast"
    with open(ballast, "wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(65536))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    return ballast
