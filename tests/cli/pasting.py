"""Runs text from the manual in a shell, as a user who pastes it does."""

import contextlib
import ctypes
import os
import signal
import subprocess
from pathlib import Path

from facilities import as_stranger
from harness import DIRWATCH, ESTABLISHED, PATIENCE, Case, Stream, wait_until, write
from manual import examples

PR_SET_CHILD_SUBREAPER = 36
HOSTILE_NAMES = ["a space ", "new\nline", "ends in newlines\n\n", "-rf", "$(touch x)", "%s",
                 "'\"\\n", "*", "caf\udce9", "\r\nFLUSHALL\r\n"]

# Like ssh or ffmpeg, it eats its stdin. It fails for a file that says so.
LOAD = r"""#!/bin/sh
cat >/dev/null
grep -rqv fail "$1" || exit 1
printf '%s\0' "$1" >> loaded
"""


def recipe(title):
    return examples("dirwatch-recipes.7", title)


def cron_command(line):
    """What cron gives to the shell."""
    if "%" in line:
        raise AssertionError("cron takes a percent sign for a newline")
    return line.split(maxsplit=1 if line.startswith("@") else 5)[-1]


class Job:
    """A command in a process group of its own, as at a prompt."""

    def __init__(self, command, environment):
        # What outlives the shell becomes our child, so that wait() can wait for it.
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        self._child = subprocess.Popen(
            command, env=environment, start_new_session=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        self._is_over = False
        self.pid = self._child.pid
        self.out = Stream(self._child.stdout)
        self.err = Stream(self._child.stderr)

    @property
    def is_running(self):
        return self._child.poll() is None

    def wait(self):
        status = self._child.wait(PATIENCE)
        self.out.wait_for_end()
        self.err.wait_for_end()
        # A process that is killed may close its pipes before it lets go of its locks.
        with contextlib.suppress(ChildProcessError):
            while True:
                os.waitpid(-self._child.pid, 0)
        self._is_over = True
        return status

    def end(self, number=signal.SIGTERM):
        if not self._is_over:
            os.killpg(self._child.pid, number)
            self.wait()
        return self._child.returncode


class RecipeCase(Case):
    """The working directory is the user's home, and has ./load. dirwatch is on the PATH."""

    def setUp(self):
        super().setUp()
        write("load", LOAD).chmod(0o755)
        write("loaded", "")
        os.mkdir("bin")
        os.symlink(DIRWATCH, "bin/dirwatch")
        self.environment = {**os.environ, "HOME": str(self.dir), "LC_ALL": "C.UTF-8",
                            "PATH": f"{self.dir}/bin:{os.environ['PATH']}"}

    def launch(self, *command):
        job = Job(command, self.environment)
        self.addCleanup(lambda: self.assertNotRegex(job.err.text, "Sanitizer|runtime error:"))
        self.addCleanup(job.end, signal.SIGKILL)
        return job

    def paste(self, text, shell="sh"):
        return self.launch(shell, "-c", text)

    def paste_watcher(self, text, shell="sh"):
        job = self.paste(text, shell)
        job.err.wait_for(ESTABLISHED)
        return job

    def output_of(self, text):
        """Runs it to its end, and checks that it had no complaint."""
        job = self.paste(text)
        self.assertEqual((job.wait(), job.err.text), (0, ""))
        return job.out.text

    def changed(self, text, old, new):
        self.assertIn(old, text)
        return text.replace(old, new)

    def loaded(self):
        """The paths that ./load has taken, from the working directory on."""
        paths = os.fsdecode(Path("loaded").read_bytes()).split("\0")[:-1]
        return [path.removeprefix(f"{self.dir}/") for path in paths]

    def wait_for_loads(self, count):
        wait_until(lambda: len(self.loaded()) >= count, f"{count} loads")
        return self.loaded()


class UnprivilegedCase(RecipeCase):
    """Recipes run as a user who is not root. If the test is root, that user owns no upload."""

    def setUp(self):
        self.addCleanup(os.umask, os.umask(0))
        super().setUp()
        os.chmod(".", 0o777)
        self._wrapper = as_stranger() if os.geteuid() == 0 else []

    def launch(self, *command):
        return super().launch(*self._wrapper, *command)
