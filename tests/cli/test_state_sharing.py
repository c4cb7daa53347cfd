"""The state beside its readers, on a disk that hangs, and straight after a kill."""

import os
import signal
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from delivery_case import (CONTROL, NAME, STATE, DeliveryCase, ask, batch_files, numbered, put,
                           query, remembered, sh, wait_for_status)
from facilities import Mounts
from harness import wait_until, write

EACH = ("--checkpoint-trigger", "delivery")
SELDOM = ("--checkpoint-period", "1h")


@contextmanager
def reading():
    with closing(sqlite3.connect("s.db", isolation_level=None, timeout=60)) as reader:
        reader.executescript("BEGIN; SELECT count(*) FROM files")
        yield


class Readers(DeliveryCase):
    def test_a_reader_that_stays_disturbs_no_command_and_no_checkpoint(self):
        watcher = self.start("in", *STATE, *CONTROL, *EACH, "-x", *sh(NAME))
        with reading():
            for count, name in enumerate("abc", 1):
                write(f"in/{name}")
                wait_for_status(delivered=count)
            self.assert_has(ask("checkpoint"), message_id="checkpointed")
        wait_until(lambda: not os.path.exists("s.db-next"), "the copy to go")
        self.assertEqual(remembered(), [*"abc"])
        self.assert_has(ask("status"), resets=0)
        self.assertEqual(watcher.finish(), [*"abc"])
        self.assertNotIn("s.db", watcher.err.text)

    def test_a_reader_may_outlast_runs_and_crashes(self):
        os.mkdir("logs")
        args = (*STATE, "-o", "logs/log", "-f", "%f", "--batch-count", 1)
        self.scan(*args)
        with reading():
            put("a")
            self.assertEqual(self.scan(*args).err.text, "")
            watcher = self.start("in", *args)
            write("in/b")
            wait_until(Path("logs/log_000002").exists, "the second batch")
            watcher.kill()
        put("c")
        self.scan(*args)
        self.assertEqual(list(batch_files("logs").values()), [["a"], ["b"], ["c"]])
        self.assertEqual(remembered(), [*"abc"])
        self.assertCountEqual(os.listdir(), ["in", "logs", "s.db"])

    def test_a_copy_does_not_outlive_its_state(self):
        self.scan(*STATE)
        put("a")
        with reading():
            self.scan(*STATE)
        self.assertTrue(os.path.exists("s.db-next"))
        os.remove("s.db")
        self.assertEqual(self.scan(*STATE).lines, [self.path("a")])
        self.assertFalse(os.path.exists("s.db-next"))

    def test_the_copy_is_not_reported(self):
        watcher = self.start(".", *STATE, *CONTROL, "-e", "both", "-f", "%f")
        with reading():
            write("a")
            ask("checkpoint")
        ask("checkpoint")
        self.assertEqual(watcher.finish(), ["a"])

    def test_a_program_that_writes_to_it_fails_a_checkpoint(self):
        self.start("in", *STATE, *CONTROL, *SELDOM, "--retry-delay", "10ms")
        with closing(sqlite3.connect("s.db", isolation_level=None)) as writer:
            writer.execute("BEGIN IMMEDIATE")
            write("in/a")
            self.assert_has(ask("checkpoint"), message_id="checkpoint_failed")
        wait_for_status(delivered=1, state="running", available_watches=1)
        self.assert_has(ask("checkpoint"), message_id="checkpointed")
        self.assertEqual(remembered(), ["a"])

    def test_it_can_be_read_with_more_unsaved_than_sqlite_would_cache(self):
        for name in numbered(3000, width=250):
            os.symlink("x", f"in/{name}")
        deep = Path(*["d" * 250] * 4)
        deep.parent.mkdir(parents=True)
        os.rename("in", deep)
        self.start(deep, *STATE, *CONTROL, *SELDOM, stdout=subprocess.DEVNULL)
        wait_for_status(delivered=3000)
        with closing(sqlite3.connect("s.db", timeout=0)) as reader:
            self.assertEqual(reader.execute("SELECT count(*) FROM files").fetchall(), [(0,)])

    def test_an_added_path_knows_what_is_delivered_and_not_yet_saved(self):
        watcher = self.start("in", *STATE, *CONTROL, *SELDOM, "-r", "-f", "%f")
        write("in/sub/a")
        wait_for_status(delivered=1)
        self.send("add", "in/sub")
        self.send("remove", "in")
        self.assertEqual(watcher.finish(), ["a"])


class HungDisk(DeliveryCase):
    def setUp(self):
        super().setUp()
        mounts = Mounts(self)
        self.server = mounts.fuse("backing", "disk")
        self.wrapper = mounts.wrapper

    def hang(self):
        self.server.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self.server.pid, os.WSTOPPED | os.WNOWAIT)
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
        self.assert_answers_and_ends(watcher, known=2)

    def test_under_the_output(self):
        put("first")
        watcher = self.start("in", "-o", "disk/log", *CONTROL, wrapper=self.wrapper)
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
