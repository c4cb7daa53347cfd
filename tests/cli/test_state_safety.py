"""Who can read a state, and what happens at start when it cannot be used."""

import os
import re
import sqlite3
from contextlib import closing

from delivery_case import NAME, STATE, DeliveryCase, fill, put, query, sh
from harness import wait_until, write


def mode_of(path):
    return os.stat(path).st_mode & 0o777


class Modes(DeliveryCase):
    def test_a_new_state_and_its_copy_are_private(self):
        watcher = self.start("in", *STATE, wrapper=sh("umask 0", 'exec "$0" "$@"'))
        with closing(sqlite3.connect("s.db")) as reader:
            reader.execute("BEGIN").execute("SELECT * FROM files").fetchall()
            write("in/a")
            wait_until(lambda: os.path.exists("s.db-next"), "the copy")
            self.assertEqual([mode_of("s.db"), mode_of("s.db-next")], [0o600, 0o600])
        self.terminate(watcher)

    def test_an_existing_state_keeps_its_mode(self):
        write("s.db", "").chmod(0o644)
        put("a")
        self.scan(*STATE)
        self.assertEqual(mode_of("s.db"), 0o644)


class Refusals(DeliveryCase):
    def test_no_command_runs_while_the_disk_of_the_state_is_full(self):
        disk, wrapper = self.small_disk("disk")
        line = ("--scan-only", "in", "--state", "disk/s.db", "-x", *sh(NAME))
        self.complete(*line, wrapper=wrapper)
        put("a")
        ballast = fill(disk)
        self.assert_refused(*line, wrapper=wrapper, cause="cannot save the state .*No space")
        ballast.unlink()
        self.assertEqual(self.complete(*line, wrapper=wrapper).lines, ["a"])
        self.assertEqual(os.listdir(disk), ["s.db"])

    def test_a_state_from_a_dump_is_refused_with_the_lines_that_mend_it(self):
        put("a")
        self.scan("--state", "old.db")
        with closing(sqlite3.connect("old.db")) as old, closing(sqlite3.connect("s.db")) as new:
            new.executescript("\n".join(old.iterdump()))
        message = self.scan(*STATE, status=1).err.text
        for statement in re.search("'(PRAGMA .*)'", message)[1].split(";"):
            query(statement)
        self.assertEqual(query("PRAGMA user_version"), query("PRAGMA user_version", "old.db"))
        self.assertEqual(self.scan(*STATE).lines, [])
