"""Runs both programs, and compares their exit status and output byte for byte."""

import os
import signal

from inotifywait_harness import (OURS, THEIRS, SystemLog, WatcherTest, in_namespace,
                                 needs_namespaces, needs_reference, shell, wait_until)
from inotifywait_scenarios import SCENARIOS


def outcome(watcher):
    """Ends the run. One that was still watching has the status of a SIGTERM."""
    watcher.process.terminate()
    status = watcher.wait_for_exit()
    outfile = watcher.directory / "out"
    return {"status": status, "stdout": watcher.stdout, "stderr": watcher.stderr,
            "outfile": outfile.exists() and (outfile.read_bytes(), outfile.stat().st_mode)}


@needs_reference
class Comparison(WatcherTest):
    maxDiff = None

    def compare(self, run):
        expected = run(THEIRS)
        self.assertEqual(run(OURS), expected)
        return expected


class Scenarios(Comparison):
    def play(self, scenario, program):
        watcher = self.start(scenario.arguments, scenario.setup, program)
        watcher.step(*scenario.steps)
        if scenario.times_out:
            self.assertEqual(watcher.wait_for_exit(), 2)
        return outcome(watcher)


def as_test(scenario):
    def test(self):
        self.compare(lambda program: self.play(scenario, program))

    return test


for name, scenario in SCENARIOS.items():
    setattr(Scenarios, f"test_{name}", as_test(scenario))


class Process(Comparison):
    def test_move_cookie(self):
        directory = self.scratch()
        ours, theirs = (self.start("-m -e move --format '%c %e' d", program=program,
                                   directory=directory) for program in (OURS, THEIRS))
        # Enough cookies in a row that decimal and hexadecimal cannot agree.
        shell("for n in 1 2 3 4 5 6; do mv d/g d/h; mv d/h d/g; done", directory)
        ours.wait_until_idle()
        theirs.wait_until_idle()
        self.assertEqual(len(ours.lines), 24)
        self.assertEqual(ours.stdout, theirs.stdout)

    def test_signals(self):
        def run(program, number):
            watcher = self.start("-m d", program=program)
            watcher.process.send_signal(number)
            return watcher.wait_for_exit()

        for number in signal.SIGTERM, signal.SIGUSR1:
            self.assertEqual(self.compare(lambda program: run(program, number)), -number)

    def test_closed_stdout(self):
        def run(program):
            watcher = self.start("d", program=["sh", "-c", 'exec "$@" >&-', "sh", *program])
            watcher.step("touch d/a")
            return outcome(watcher)

        self.assertEqual(self.compare(run)["status"], 0)

    def test_link_named_inotifywait(self):
        link = self.scratch() / "inotifywait"
        link.symlink_to(OURS[0])

        def run(program):
            watcher = self.start("d", program=[link] if program is OURS else program)
            watcher.step("touch d/a")
            return outcome(watcher)

        self.assertEqual(self.compare(run)["stdout"], b"d/ CREATE a\n")


@needs_namespaces
class Kernel(Comparison):
    def compare_in_namespace(self, setup, arguments, *steps):
        def run(program):
            watcher = self.start(arguments, program=in_namespace(setup, program))
            watcher.step(*steps)
            return outcome(watcher)

        return self.compare(run)

    def unmount(self, arguments):
        return self.compare_in_namespace(
            "mount -t tmpfs none d", arguments,
            'nsenter -t "$PID" -U -m --preserve-credentials umount "$PWD/d"')

    def test_unmount_as_asked(self):
        self.assertIn(b"d/ UNMOUNT", self.unmount("-mr -e unmount d")["stdout"])

    def test_unmount_unasked(self):
        self.assertEqual(self.unmount("d")["status"], 1)

    def test_out_of_watches_at_the_start(self):
        result = self.compare_in_namespace("echo 2 >/proc/sys/user/max_inotify_watches", "-r d")
        self.assertIn(b"upper limit", result["stderr"])

    def test_out_of_watches_later(self):
        result = self.compare_in_namespace("echo 3 >/proc/sys/user/max_inotify_watches",
                                           "-mr -e create d", "mkdir d/n", "touch d/a")
        self.assertIn(b"new directory", result["stderr"])

    def test_out_of_instances(self):
        result = self.compare_in_namespace("echo 0 >/proc/sys/user/max_inotify_instances", "d")
        self.assertIn(b"max_user_instances", result["stderr"])


@needs_namespaces
class Syslog(Comparison):
    def compare_logs(self, arguments):
        def run(program):
            directory = self.scratch()
            log = SystemLog(self, directory)
            watcher = self.start(arguments, program=log.wrap(program), directory=directory)
            messages = [log.receive()[1], log.receive()[1]]
            watcher.step("touch d/a")
            return messages, outcome(watcher)

        self.compare(run)

    def test_status_lines(self):
        self.compare_logs("-s d")

    def test_error(self):
        self.compare_logs("--syslog nope")

    def test_daemon(self):
        def run(program):
            directory = self.scratch("touch out")
            log = SystemLog(self, directory)
            starter = self.start(f"-d -o out -e create --format %e:%f {directory}/d",
                                 program=log.wrap(program), directory=directory)
            first = log.receive()[1]
            pid, second = log.receive()
            self.addCleanup(os.kill, pid, signal.SIGKILL)
            starter.wait_for_exit()
            shell("touch d/a", directory)
            wait_until((directory / "out").read_bytes, "the event is written")
            return first, second, os.readlink(f"/proc/{pid}/cwd"), outcome(starter)

        self.compare(run)
