"""Runs the real binary on real directories.

Tests wait for a status line, a record or a condition, never for a guessed time. PATIENCE only
bounds how long a failing test takes, and DIRWATCH_PATIENCE sets it.
"""

import contextlib
import fcntl
import os
import select
import shutil
import signal
import subprocess
import tempfile
import threading
import time
import unittest
from pathlib import Path

DIRWATCH = os.path.abspath(os.environ["DIRWATCH"])
REPOSITORY = Path(__file__).resolve().parents[2]
PATIENCE = int(os.environ.get("DIRWATCH_PATIENCE", 60))
ESTABLISHED = "Watches established"
DAY = 86400


def wait_until(condition, what):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.005)
    return value


def write(path, content="x", mtime=None):
    """Writes a file, making the directories on the way to it."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(os.fsencode(content))
    if mtime is not None:
        os.utime(path, (mtime, mtime))
    return path


def lines_of(text):
    """Splits at newlines only, since names may hold other line breaks."""
    return text.split("\n")[:-1]


def without_waits(args):
    """Adds --settle 0 where files are moved or deleted, which spares each test the default waits.

    Arguments that have --settle stay as they are. So do those with --folders, where it would
    also replace the quiet time of a folder.
    """
    names = {arg.partition("=")[0] for arg in args}
    if names & {"--settle", "--folders"}:
        return args
    takes_files = names & {"--move-done", "--move-failed", "--delete-done"}
    return ["--settle", "0", *args] if takes_files else args


class Stream:
    """Gathers what a pipe brings, on a thread of its own."""

    def __init__(self, pipe):
        self._data = bytearray()
        self._ended = False
        self._changed = threading.Condition()
        self._pipe = pipe
        os.set_blocking(pipe.fileno(), False)
        threading.Thread(target=self._gather, daemon=True).start()

    def _gather(self):
        poller = select.poll()
        poller.register(self._pipe, select.POLLIN)
        while not self._ended:
            poller.poll()
            self._take()
        self._pipe.close()

    def _take(self):
        with self._changed, contextlib.suppress(BlockingIOError):
            if not self._ended:
                piece = os.read(self._pipe.fileno(), 1 << 20)
                self._data += piece
                self._ended = not piece
                self._changed.notify_all()

    @property
    def text(self):
        """All that was written before the call, however far behind the thread is."""
        with self._changed:
            self._take()
            return os.fsdecode(bytes(self._data))

    def wait_for(self, text, times=1):
        """Waits until `text` has come so many times in all."""
        wanted = os.fsencode(str(text))
        with self._changed:
            self._changed.wait_for(
                lambda: self._ended or self._data.count(wanted) >= times, PATIENCE)
            if self._data.count(wanted) < times:
                raise AssertionError(f"wanted {times} of {text!r} in {self.text[-2000:]!r}")

    def wait_for_end(self):
        with self._changed:
            if not self._changed.wait_for(lambda: self._ended, PATIENCE):
                raise AssertionError("something still holds the pipe open")


class Process:
    """A running dirwatch. `out` and `err` are Streams, unless they were sent elsewhere."""

    def __init__(self, args, wrapper=(), default_waits=False, **popen):
        args = list(map(str, args)) if default_waits else without_waits(list(map(str, args)))
        popen = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE,
                 "stderr": subprocess.PIPE, **popen}
        self._child = subprocess.Popen([*wrapper, DIRWATCH, *args], **popen)
        self.pid = self._child.pid
        self.out = self._child.stdout and Stream(self._child.stdout)
        self.err = self._child.stderr and Stream(self._child.stderr)

    @property
    def lines(self):
        return lines_of(self.out.text)

    @property
    def is_running(self):
        return self._child.poll() is None

    def wait_for_lines(self, count):
        self.out.wait_for("\n", count)
        return self.lines

    def signal(self, number):
        self._child.send_signal(number)

    def freeze(self):
        """SIGSTOP, in effect on return. SIGCONT undoes it."""
        self.signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.pid, os.WSTOPPED | os.WNOWAIT)

    def stop(self):
        """Stops watching. All that happened before has then been reported."""
        self._signal_until(signal.SIGUSR1, "Stopped.")

    def resume(self):
        self._signal_until(signal.SIGUSR2, ESTABLISHED)

    def _signal_until(self, number, status_line):
        before = self.err.text.count(status_line)
        self.signal(number)
        self.err.wait_for(status_line, before + 1)

    def wait(self):
        """Returns the exit status, or minus the signal, once all output is in."""
        status = self._child.wait(PATIENCE)
        for stream in filter(None, (self.out, self.err)):
            stream.wait_for_end()
        return status

    def finish(self):
        """Stops and ends it, and returns every line that it printed."""
        self.stop()
        self.signal(signal.SIGTERM)
        if (status := self.wait()) != -signal.SIGTERM:
            raise AssertionError(f"status {status} after SIGTERM: {self.err.text}")
        return self.lines if self.out else None

    def kill(self):
        self._child.kill()
        self._child.wait()


class Case(unittest.TestCase):
    """Each test runs in a fresh working directory, `self.dir`, that has an empty `in`."""

    maxDiff = 2000

    def setUp(self):
        self.dir = Path(tempfile.mkdtemp(prefix="dirwatch-")).resolve()
        self.addCleanup(shutil.rmtree, self.dir)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(self.dir)
        os.mkdir("in")

    def hold(self, context):
        """Enters a context, and leaves it when the test ends."""
        stack = contextlib.ExitStack()
        self.addCleanup(stack.close)
        return stack.enter_context(context)

    def small_pipe(self):
        """Returns both ends of a pipe that holds one page, as files."""
        reader, writer = os.pipe()
        fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 4096)
        return self.hold(open(reader, "rb")), self.hold(open(writer, "wb"))

    def spawn(self, *args, **options):
        process = Process(args, **options)
        self.addCleanup(self._dispose, process)
        return process

    def _dispose(self, process):
        process.kill()
        if process.err:
            self.assertNotRegex(process.err.text, "Sanitizer|runtime error:")

    def start(self, *args, **options):
        """Returns once the watches are established."""
        process = self.spawn(*args, **options)
        process.err.wait_for(ESTABLISHED)
        return process

    def complete(self, *args, status=0, **options):
        """Runs dirwatch to its end, and checks its exit status."""
        process = self.spawn(*args, **options)
        self.assertEqual(process.wait(), status, process.err and process.err.text)
        return process

    def assert_refused(self, *args, cause, status=1, **options):
        """Checks for one line on stderr that matches `cause`, and nothing on stdout."""
        process = self.complete(*args, status=status, **options)
        self.assertEqual(len(lines_of(process.err.text)), 1, process.err.text)
        self.assertRegex(process.err.text, cause)
        self.assertEqual(process.out.text, "")
