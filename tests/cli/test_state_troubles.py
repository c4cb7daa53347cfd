"""The state and the output on a disk that hangs, without descriptors or rights, after a kill."""

import os
import signal
import subprocess
from pathlib import Path

from delivery_case import (CONTROL, NAME, SLOW, STATE, DeliveryCase, Gate, ask, numbered, put,
                           query, remembered, sh, wait_for_status)
from facilities import Mounts, halt, without_privilege, working
from families import children_of
from harness import wait_until, write

SELDOM = ("--checkpoint-period", "1h")


class HungDisk(DeliveryCase):
    def setUp(self):
        super().setUp()
        mounts = Mounts(self)
        self.server = mounts.fuse("backing", "disk")
        self.wrapper = mounts.wrapper

    def hang(self):
        halt(self.server)
        self.addCleanup(self.server.send_signal, signal.SIGCONT)

    def assert_answers_and_ends(self, watcher, **status):
        wait_for_status(state="running", **status)
        watcher.signal(signal.SIGTERM)
        watcher.err.wait_for("a second signal")
        self.assert_has(ask("status"), result="ok")
        self.terminate(watcher)
        self.assertIn("gave up waiting for the disk", watcher.err.text)

    def test_under_the_state(self):
        put("first")
        watcher = self.start("in", "--state", "disk/s.db", *CONTROL, wrapper=self.wrapper)
        ask("checkpoint")
        self.hang()
        write("in/a")
        self.begin("checkpoint")
        write("in/b")
        self.assert_answers_and_ends(watcher, known=3)

    def test_under_the_output(self):
        put("first")
        watcher = self.start("in", "-o", "disk/log", *CONTROL, wrapper=self.wrapper)
        wait_for_status(delivered=1)
        self.hang()
        write("in/a")
        self.assert_answers_and_ends(watcher, delivered=1, queued=1)

    def test_nothing_is_lost_when_it_comes_back(self):
        watcher = self.start("in", "--state", "disk/s.db", "-o", "disk/log", "-f", "%f",
                             "--batch-count", 2, *CONTROL, wrapper=self.wrapper)
        self.hang()
        for name in "abc":
            write(f"in/{name}")
        wait_for_status(queued=3)
        self.server.send_signal(signal.SIGCONT)
        watcher.finish()
        self.assertEqual(Path("backing/log_000001").read_text(), "a\nb\n")
        self.assertEqual(remembered("backing/s.db"), [*"abc"])

    def test_under_a_path_that_is_added(self):
        watcher = self.start("in", *CONTROL, "--move-done", "done", "-x", *sh(NAME),
                             wrapper=self.wrapper)
        self.hang()
        client = self.begin("add", path=f"{self.dir}/disk/sub/../more")
        write("in/a")
        wait_for_status(delivered=1)
        self.terminate(watcher)
        self.assert_has(client.receive(), message_id="exiting")


class Shortage(DeliveryCase):
    def test_a_lack_of_descriptors_puts_off_a_checkpoint_and_costs_no_reset(self):
        watcher = self.start("in", *STATE, *CONTROL, *SELDOM)
        client = self.connect()
        write("in/a")
        watcher.wait_for_lines(1)
        ask("status")

        def limit(number):
            subprocess.run(["prlimit", f"--pid={watcher.pid}", f"--nofile={number}:"], check=True)

        taken = set(map(int, os.listdir(f"/proc/{watcher.pid}/fd")))
        limit(min(set(range(64)) - taken) - 1)
        client.send("checkpoint")
        watcher.err.wait_for("descriptors; trying again")
        limit(64)
        self.assert_has(client.receive(), message_id="checkpointed")
        self.assert_has(ask("status"), resets=0)
        self.assertEqual(remembered(), ["a"])


class Unsearchable(DeliveryCase):
    def check_failure(self, directory):
        """The directory is shut while the MODIFY of a file below it waits for its turn."""
        put("slow")
        os.makedirs("in/d/e")
        gate = Gate(self)
        watcher = self.start("in", "-r", "-e", "added,modify", *STATE, *CONTROL, "--retries", 1,
                             "--retry-delay", "10ms", "-x", *SLOW, wrapper=without_privilege())
        watcher.err.wait_for("began slow")
        self.hold(open("in/d/e/log", "wb", buffering=0)).write(b"x")
        wait_for_status(queued=2)
        os.chmod(directory, 0)
        self.addCleanup(os.chmod, self.dir / directory, 0o755)
        gate.open()
        watcher.err.wait_for("Permission denied; that is tried again until it works")
        self.assertIn(f"failed on {self.path('d/e/log')}: cannot", watcher.err.text)
        write("in/later")  # Its turn comes after the next try.
        watcher.out.wait_for("later")
        watcher.signal(signal.SIGTERM)
        watcher.wait()
        self.assertEqual(query("SELECT * FROM failures"), [])
        self.assertEqual(self.complete(*STATE, "--list", "failed").lines, [])

    def test_a_directory_above_an_open_file_fails_it_and_spoils_no_state(self):
        self.check_failure("in/d")

    def test_so_does_its_own_directory(self):
        self.check_failure("in/d/e")


class AfterAKill(DeliveryCase):
    def test_a_command_that_was_being_started_does_not_keep_the_next_run_out(self):
        put(*numbered(200))
        for turn in range(30):
            watcher = self.start("in", *STATE, *CONTROL, *SELDOM, "-j", 8, "-x", "true")
            if turn % 2:
                watcher.kill()
            else:
                watcher.signal(signal.SIGKILL)  # It may not even be dead yet.
        self.assertEqual(query("PRAGMA integrity_check"), [("ok",)])

    def test_not_even_one_that_takes_a_second_to_start(self):
        slow_start = working(["strace", "-f", "-o", "/dev/null", "-e", "trace=setpgid",
                              "-e", "inject=setpgid:delay_enter=1s"], "ptrace")
        tracer = self.start("in", *STATE, *CONTROL, "-x", "true", wrapper=slow_start,
                            env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0"})
        [first] = children_of(tracer.pid)
        write("in/a")
        wait_until(lambda: children_of(first), "a command to be on its way")
        os.kill(first, signal.SIGKILL)
        wait_until(lambda: not os.path.exists(f"/proc/{first}"), "its end")
        self.assertEqual(self.scan(*STATE, *CONTROL).lines, [self.path("a")])
