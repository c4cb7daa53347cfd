"""The state beside other programs that read it."""

import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

from delivery_case import (CONTROL, NAME, STATE, DeliveryCase, ask, batch_files, numbered, put,
                           remembered, sh, wait_for_status)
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
