"""Runs inotifywait, or dirwatch's imitation of it, in a scratch directory."""

import contextlib
import functools
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

PATIENCE = 60
OURS = [os.path.abspath(os.environ["DIRWATCH"]), "--inotifywait"]
THEIRS = ["inotifywait"]

# What every scratch directory starts with: d is watched, o is outside, l and lf are symlinks.
DIRECTORIES = ["d/s/t", "o/x/y"]
FILES = ["f", "d/g"]
SYMLINKS = {"l": "d", "lf": "f"}


@functools.cache
def succeeds(*command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def scratch_parent():
    """Memory where that will do, because thousands of directories are slow on a busy disk."""
    memory = "/dev/shm"
    usable = os.access(memory, os.W_OK) and not os.statvfs(memory).f_flag & os.ST_NOEXEC
    return memory if usable and "TMPDIR" not in os.environ else None


@functools.cache
def has_reference():
    if not shutil.which(THEIRS[0]):
        return False
    usage = subprocess.run([*THEIRS, "--help"], capture_output=True).stdout
    return usage.startswith(b"inotifywait 3.22.")


needs_reference = unittest.skipUnless(has_reference(), "inotifywait 3.22 is not installed")
needs_namespaces = unittest.skipUnless(
    succeeds("unshare", "-Urm", "mount", "-t", "tmpfs", "none", "/tmp"),
    "cannot mount in a user namespace")


def in_namespace(setup, program):
    """A command that runs `setup` in new user and mount namespaces, and then becomes `program`."""
    return ["unshare", "-Urm", "sh", "-ec", setup + '; exec "$@"', "sh", *program]


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.001)


class Watcher:
    """One run. Its stdout and stderr are files, so that it only ever sleeps to wait for events."""

    def __init__(self, command, directory, stdout=None):
        self.directory = directory
        self._stdout = tempfile.TemporaryFile()
        self._stderr = tempfile.TemporaryFile()
        stdin = directory / "stdin"
        with open(stdin if stdin.exists() else os.devnull) as source:
            self.process = subprocess.Popen(
                command, cwd=directory, stdin=source, stderr=self._stderr,
                stdout=self._stdout if stdout is None else stdout)
        self._proc = Path(f"/proc/{self.process.pid}")

    def close(self):
        self.process.kill()
        self.process.wait()
        self._stdout.close()
        self._stderr.close()

    @staticmethod
    def _contents(file):
        return os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)

    @property
    def stdout(self):
        return self._contents(self._stdout)

    @property
    def stderr(self):
        return self._contents(self._stderr)

    @property
    def lines(self):
        return os.fsdecode(self.stdout).splitlines()

    def kernel_watches(self):
        count = 0
        with contextlib.suppress(OSError):
            for info in (self._proc / "fdinfo").iterdir():
                count += info.read_text().count("inotify wd:")
        return count

    def _has_ended(self):
        return self.process.poll() is not None

    def _is_in_state(self, letter):
        return (self._proc / "stat").read_text().rpartition(") ")[2].startswith(letter)

    def _is_waiting_for_events(self):
        # A sanitizer also sleeps during exit, but only after the instance has been closed.
        # In a storm, dirwatch sleeps through events. It polls for them only after such a pause.
        with contextlib.suppress(OSError):
            if not re.search("poll|select", (self._proc / "wchan").read_text()):
                return False
            return self._is_in_state("S") and any(
                os.readlink(fd) == "anon_inode:inotify" for fd in (self._proc / "fd").iterdir())
        return False

    def wait_until_ready(self):
        """Works with -q too, where no status line says so."""
        wait_until(lambda: self._has_ended() or self.kernel_watches(), "it has a watch")
        self.wait_until_idle()

    def wait_until_idle(self):
        """An event wakes it before the call that caused the event returns. So once it sleeps
        again, it has dealt with everything done so far."""
        wait_until(lambda: self._has_ended() or self._is_waiting_for_events(), "it is idle")

    def wait_for_line(self, line):
        wait_until(lambda: line in self.lines, f"it prints {line!r}")

    def wait_for_exit(self):
        return self.process.wait(PATIENCE)

    @contextlib.contextmanager
    def paused(self):
        """It sees what is done inside all at once, afterwards, and so loses every race."""
        self.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: self._has_ended() or self._is_in_state("T"), "it has stopped")
        yield
        self.process.send_signal(signal.SIGCONT)
        self.wait_until_idle()

    def step(self, *scripts):
        """Runs each shell script while it is paused, and lets it catch up after each."""
        for script in scripts:
            with self.paused():
                shell(script, self.directory, PID=str(self.process.pid))


def shell(script, directory, **variables):
    subprocess.run(["sh", "-ec", script], cwd=directory, env={**os.environ, **variables},
                   check=True, stdout=subprocess.DEVNULL, timeout=PATIENCE)


class SystemLog:
    """A socket that is /dev/log to the programs that wrap() starts in `directory`."""

    def __init__(self, test, directory):
        (directory / "dev").mkdir()
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        test.addCleanup(self._socket.close)
        self._socket.bind(str(directory / "dev/log"))
        self._socket.settimeout(PATIENCE)

    @staticmethod
    def wrap(program):
        return in_namespace("mkdir dev/shm; mount --rbind /dev/shm dev/shm; touch dev/null; "
                            "mount --bind /dev/null dev/null; mount --rbind dev /dev", program)

    def receive(self):
        """The sender's process ID, and the message without that and its date."""
        priority, tag, pid, text = re.fullmatch(
            rb"(<\d+>).{15} (\w+)\[(\d+)\]: (.*)", self._socket.recv(4096), re.DOTALL).groups()
        return int(pid), (priority, tag, text)


class WatcherTest(unittest.TestCase):
    def scratch(self, setup=None):
        directory = Path(tempfile.mkdtemp(prefix="inotifywait-", dir=scratch_parent()))
        # Python's own removal recurses, and some trees are too deep for that.
        self.addCleanup(subprocess.run, ["rm", "-rf", directory], check=True)
        directory.chmod(0o755)
        for path in DIRECTORIES:
            (directory / path).mkdir(parents=True)
        for path in FILES:
            (directory / path).write_text("text\n")
        for path, target in SYMLINKS.items():
            (directory / path).symlink_to(target)
        if setup:
            shell(setup, directory)
        return directory

    def start(self, arguments, setup=None, program=OURS, directory=None, stdout=None):
        """Returns once it is watching or has ended."""
        watcher = Watcher([*program, *shlex.split(arguments)], directory or self.scratch(setup),
                          stdout)
        self.addCleanup(watcher.close)
        watcher.wait_until_ready()
        return watcher
