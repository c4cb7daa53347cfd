"""Which files --state accepts, and that it leaves the others as they are."""

import fcntl
import json
import os
import shutil
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from pathlib import Path

from delivery_case import NAME, STATE, DeliveryCase, contents, numbered, put, query, remembered, sh
from harness import write

STATES = Path(__file__).with_name("states")


def connect(path="s.db"):
    return closing(sqlite3.connect(path, isolation_level=None))


class Refusals(DeliveryCase):
    def make_state(self):
        put(*numbered(300))
        self.scan(*STATE)

    def assert_untouched(self, cause, status=1):
        def files():
            return {name: Path(name).read_bytes() for name in os.listdir() if name != "in"}

        write("in/owed", mtime=1000000000)
        before = files(), os.stat("s.db").st_mtime_ns
        self.assert_refused("--scan-only", "in", "another", *STATE, status=status,
                            cause=r"s\.db.*" + cause)
        self.assertTrue((files(), os.stat("s.db").st_mtime_ns) == before, os.listdir())

    def test_a_state_that_is_deleted_while_in_use_is_named_as_that(self):
        watcher = self.start("in", *STATE, "--checkpoint-trigger", "delivery")
        os.unlink("s.db")
        put("a")
        watcher.err.wait_for("deleted or moved while in use")

    def test_a_file_that_is_no_database_is_refused(self):
        for text in ("\n", "notes\n", "a long text\n" * 1000, "\0" * 8192):
            with self.subTest(text[:12]):
                write("s.db", text)
                self.assert_untouched("not a dirwatch state")

    def test_the_database_of_another_program_is_refused(self):
        for script in ("CREATE TABLE files (path)", "PRAGMA application_id = 7",
                       "PRAGMA user_version = 1", "PRAGMA journal_mode = WAL; CREATE TABLE t (x)"):
            with self.subTest(script):
                write("s.db", "")
                with connect() as database:
                    database.executescript(script)
                self.assert_untouched("not a dirwatch state")

    def crash_in(self, script):
        """Leaves s.db and its side files as a crash at the end of the script would."""
        with connect("in/live") as database:
            database.executescript(script)
            for path in Path("in").glob("live*"):
                shutil.copy(path, path.name.replace("live", "s.db"))

    def test_the_journal_of_another_program_is_not_played_back(self):
        self.crash_in("CREATE TABLE t (x); PRAGMA cache_size = 1; BEGIN;"
                      "INSERT INTO t VALUES (zeroblob(100000))")
        self.assertTrue(os.path.exists("s.db-journal"))
        self.assert_untouched("not a dirwatch state")

    def test_the_write_ahead_log_of_another_program_is_not_folded_in(self):
        self.crash_in("PRAGMA journal_mode = WAL; CREATE TABLE t (x)")
        before = [Path(name).read_bytes() for name in ("s.db", "s.db-wal")]
        self.assert_refused("in", *STATE, cause="not a dirwatch state")
        self.assertTrue([Path(name).read_bytes() for name in ("s.db", "s.db-wal")] == before)

    def test_a_newer_state_is_refused(self):
        self.make_state()
        query("PRAGMA user_version = 4")
        self.assert_untouched("newer")

    def test_a_state_with_damaged_pages_is_refused(self):
        self.make_state()
        whole = Path("s.db").read_bytes()
        for name, damaged in {"cut in half": whole[:len(whole) // 2], "cut short": whole[:50],
                              "last page": whole[:-4096] + b"\xff" * 4096,
                              "schema": whole[:100] + bytes(3996) + whole[4096:]}.items():
            with self.subTest(name):
                Path("s.db").write_bytes(damaged)
                self.assert_untouched("damaged")

    def test_a_state_with_impossible_content_is_refused(self):
        self.make_state()
        whole = Path("s.db").read_bytes()
        for sql in ("DROP TABLE files", "DROP TABLE segments", "DROP TABLE history",
                    "ALTER TABLE files DROP COLUMN hash",
                    "INSERT INTO guesses VALUES (X'2F61', 0, 0, 0, 0, 0, 9, 0, X'2F62', 0)",
                    "UPDATE files SET type = 9",
                    "DELETE FROM counters", "INSERT INTO paths VALUES (X'', 1, 1)",
                    "UPDATE files SET path = CAST(path AS TEXT)"):
            with self.subTest(sql):
                Path("s.db").write_bytes(whole)
                query(sql)
                self.assert_untouched("damaged")

    def test_the_second_of_two_overlapping_runs_exits_4_and_does_nothing(self):
        first = self.start("in", *STATE, "-g", "mine")
        self.assert_untouched("another dirwatch", status=4)
        os.symlink("s.db", "alias")
        self.assert_refused("in", "--state", "alias", status=4, cause="another dirwatch")
        write("in/mine")
        self.assertEqual(first.finish(), [self.path("mine")])
        self.assertEqual(remembered(), ["mine"])

    def test_a_state_that_another_program_has_locked_is_refused(self):
        self.make_state()
        before = Path("s.db").read_bytes()
        with connect() as database:
            database.execute("BEGIN IMMEDIATE")
            self.assert_refused("in", *STATE, status=4, cause="locked")
        self.assertTrue(Path("s.db").read_bytes() == before)

    def test_a_name_that_cannot_be_a_state_is_refused(self):
        os.mkfifo("fifo")
        for name, cause in (("in", "Is a directory"), ("fifo", "not a regular file"),
                            ("/dev/null", "not a regular file"), ("no/s.db", "No such file")):
            with self.subTest(name):
                self.assert_refused("in", "--state", name, cause=cause)
        self.assert_refused("in", *STATE, "-o", "s.db", cause="different files")


class Migration(DeliveryCase):
    """On files that dirwatch 1.0.0 wrote; states/README.md says how."""

    def install(self, name):
        """Unpacks a state, and moves its paths to this test's directory."""
        with tarfile.open(STATES / f"{name}.tar.gz") as archive:
            for member in archive:
                write(member.name, archive.extractfile(member).read(), mtime=member.mtime)
        with connect() as database:
            database.create_function("here", 1, lambda it: it.replace(b"/tmp/v1", bytes(self.dir)))
            database.executescript("""
                UPDATE files SET path = here(path), identity = 0;
                UPDATE paths SET path = here(path);
                UPDATE segments SET partial = here(partial), final = here(final)""")
        self.assertEqual(query("PRAGMA user_version"), [(1,)])

    def test_a_state_of_format_1_becomes_format_3_and_repeats_nothing(self):
        self.install("clean")
        before = query("SELECT * FROM files")
        run = self.scan(*STATE, "-r", "-e", "all", "--compare", "content")
        self.assertEqual(run.lines, [])
        self.assertRegex(run.err.text, r"\Adirwatch: Upgraded .*s\.db from format 1 to 3;.*\n\Z")
        self.assertEqual(self.scan(*STATE, "-r").err.text, "")
        self.assertEqual(query("PRAGMA user_version"), [(3,)])
        self.assertEqual(query("SELECT path, type, identity, size, mtime FROM files"), before)
        self.assertEqual(len(before), 3)

    def test_a_state_that_was_killed_in_mid_batch_has_each_record_in_one_file(self):
        self.install("killed")
        self.scan(*STATE, "-o", "logs/events.log", "-f", "%f", "--batch-count", 3)
        self.assertEqual(contents("logs"), {"events_000001.log": "a\nb\nc\n",
                                            "events_000002.log": "d\n", "events_000003.log": "e\n"})

    def test_a_migration_that_fails_leaves_the_file_as_it_was(self):
        self.install("clean")
        before = Path("s.db").read_bytes()
        self.assert_refused("in", *STATE, cause=r"s\.db",
                            wrapper=["prlimit", f"--fsize={len(before) + 4096}"])
        self.assertTrue(Path("s.db").read_bytes() == before)
        self.assertCountEqual(os.listdir(), ["in", "s.db"])
        self.assertEqual(self.scan(*STATE, "-r").lines, [])

    def test_a_reader_does_not_hold_up_a_migration(self):
        self.install("clean")
        put("new")
        with connect() as reader:
            reader.executescript("BEGIN; SELECT count(*) FROM files")
            self.assertEqual(self.scan(*STATE, "-r").lines, [self.path("new")])
        self.assertEqual(self.scan(*STATE, "-r").lines, [])
        self.assertEqual(query("PRAGMA user_version"), [(3,)])

    def test_a_state_that_dirwatch_1_0_holds_is_not_migrated(self):
        self.install("clean")
        with open("s.db", "r+b") as file:
            fcntl.lockf(file, fcntl.LOCK_EX, 1)
            self.assert_refused("in", *STATE, status=4, cause="another dirwatch")
        self.assertEqual(query("PRAGMA user_version"), [(1,)])


class Format3(DeliveryCase):
    """On files that dirwatch 1.2.0 wrote; states/README.md says how."""

    def install(self, name):
        """Unpacks a state, and moves its paths to this test's directory."""
        subprocess.run(["tar", "-xzf", STATES / f"{name}.tar.gz", "--no-same-owner",
                        "--warning=no-timestamp"], check=True)
        with connect() as database:
            database.create_function("here", 1, lambda it: it.replace(b"/tmp/v3", bytes(self.dir)))
            database.executescript(f"""
                UPDATE files SET path = here(path), identity = 0;
                UPDATE paths SET path = here(path);
                UPDATE outputs SET path = here(path), source = here(source);
                UPDATE history SET path = here(path);
                UPDATE companions SET path = here(path), file = here(file);
                UPDATE failures SET path = here(path), place = here(place), identity = 0,
                                    below_at = {len(bytes(self.dir / "in")) + 1}""")

    def listed(self, what):
        records = map(json.loads, self.complete(*STATE, "--list", what, "--json").lines)
        return [os.path.basename(record["path"]) for record in records]

    def test_files_failures_history_and_outputs_carry_over(self):
        self.install("format3")
        self.assertEqual((self.listed("failed"), self.listed("history")), (["bad"], ["a", "bad"]))
        args = (*STATE, "--with", "{}.sum", "--output-dir", "out", "-f", "%f", "-x", "cat")
        run = self.scan(*args)
        self.assertEqual((run.lines, run.err.text), (["bad"], ""))
        self.assertEqual(self.listed("failed"), [])
        write("in/a", "newer")
        write("in/a.sum", "its sum")
        self.scan(*args)
        self.assertEqual(contents("out"), {"a": "newer", "bad": "bad"})

    def test_a_state_with_the_failure_of_a_modify_opens_with_all_else_in_it(self):
        self.install("modify")
        self.assertEqual(query("SELECT event FROM failures ORDER BY 1"), [(2,), (7,)])
        self.assertEqual(self.listed("failed"), ["bad"])
        self.assertCountEqual(self.listed("history"), ["a", "bad", "slow"])
        self.assertCountEqual(self.scan(*STATE, "-r", "-x", *sh(NAME)).lines, ["bad", "log"])
        self.assertEqual(self.listed("failed"), [])


class Acceptance(DeliveryCase):
    def load(self, name):
        dump = Path(__file__).with_name(name).read_text()
        with connect() as database:
            database.executescript(dump.replace("'/HERE/", f"'{self.dir}/"))

    def test_an_empty_file_or_database_is_a_new_state(self):
        put("a")
        for script in ("", "VACUUM", "CREATE TABLE t (x); DROP TABLE t"):
            with self.subTest(script):
                write("s.db", "")
                with connect() as database:
                    database.executescript(script)
                self.assertEqual(self.scan(*STATE).lines, [self.path("a")])
                self.assertEqual(self.scan(*STATE).lines, [])

    def test_a_state_has_an_application_id_a_version_and_paths_as_blobs(self):
        name = os.fsdecode(b"caf\xe9\n")
        put(name)
        self.scan(*STATE, "-0")
        self.assertEqual(query("SELECT * FROM pragma_application_id, pragma_user_version"),
                         [(0x44575354, 3)])
        self.assertEqual(query("SELECT path FROM files"), [(os.fsencode(self.path(name)),)])
        self.assertEqual(self.scan(*STATE).lines, [])

    def test_a_database_in_wal_mode_brings_no_side_files_into_the_tree(self):
        query("PRAGMA journal_mode = WAL", "in/s.db")
        put("a")
        self.assertEqual(self.scan("--state", "in/s.db", "-f", "%f").lines, ["a"])
        watcher = self.start("in", "--state", "in/s.db", "-e", "both")
        self.assertCountEqual(os.listdir("in"), ["a", "s.db"])
        self.assertEqual(watcher.finish(), [])

    def test_every_table_of_a_version_1_state_is_honoured(self):
        self.load("state_v1.sql")
        for path in ("in/same", os.fsdecode(b"in/caf\xe9"), "in/resized", "in/retimed",
                     "in/replaced", "in/new", "added/news", "added-without-baseline/old",
                     "dropped/unseen"):
            write(path, "1234", mtime=1000000000)
        os.mkdir("in/disk")
        write("logs/.dirwatch-0123456789abcdef-0123456789abcdef.part", "committed\nnot yet\n")

        run = self.scan(*STATE, "--no-initial-scan", "-r", "--dirs", "-e", "both", "--json",
                        "--exclude", "^/disk$", "--batch-count", 100, status=1)

        records = {record["name"]: record for record in map(json.loads, run.lines)}
        self.assertEqual({name: record["event"] for name, record in records.items()}, {
            **dict.fromkeys(["resized", "retimed", "replaced", "new", "news"], "EXISTING"),
            **dict.fromkeys(["gone", "gone-link", "gone-dir"], "DELETED")})
        self.assert_has(records["gone"], type="file", size=42, mtime=999999999, batch="000042")
        self.assert_has(records["gone-link"], type="symlink")
        self.assert_has(records["gone-dir"], type="dir")
        self.assertIn(self.path("disk"), run.err.text)
        self.assertIn("unmounted", remembered())
        self.assertEqual(contents("logs"), {"events_000040.log": "committed\n"})

    def test_a_version_1_state_can_be_listed_and_previewed_and_stays_as_it_is(self):
        self.load("state_v1.sql")
        write("in/same", "1234", mtime=1000000000)
        write("in/new", mtime=1000000000)
        os.mkdir("added")
        os.mkdir("added-without-baseline")
        part = write("logs/.dirwatch-0123456789abcdef-0123456789abcdef.part", "committed\nmore\n")
        before = Path("s.db").read_bytes()
        self.assertEqual(self.complete(*STATE, "--list", "history").lines, [])
        self.assertEqual(self.complete("in", *STATE, "--dry-run", "-f", "%f").lines, ["new"])
        self.assertTrue(Path("s.db").read_bytes() == before)
        self.assertEqual(contents("logs"), {part.name: "committed\nmore\n"})

    def test_the_hashes_outputs_and_owed_moves_of_a_version_2_state_are_honoured(self):
        self.load("state_v2.sql")
        for path in "in/same", "in/touched", "in/stuck", "in/new":
            write(path, "1234", mtime=1000000000)
        write("out/new", "of another")
        self.assertEqual(self.scan(*STATE, "--compare", "content", "--exclude", "stuck", "-f", "%f",
                                   "--output-dir", "out").lines, ["new.1"])
        self.assertEqual(contents("out"), {"new": "of another", "new.1": "1234"})
        self.assertEqual(self.scan(*STATE, "--move-done", "done", "-x", *sh("echo ran")).lines, [])
        self.assertEqual(contents("done"), {"stuck": "1234"})

    def test_a_state_of_format_2_becomes_format_3_and_repeats_nothing(self):
        for quiet in [], ["-q"]:
            write("s.db", "")
            self.load("state_v2.sql")
            for path in "in/same", "in/touched":
                write(path, "1234", mtime=1000000000)
            args = (*STATE, "-e", "added,attrib", "--compare", "content", *quiet)
            run = self.scan(*args)
            self.assertEqual((run.lines, query("PRAGMA user_version")), ([], [(3,)]))
            self.assertEqual(run.err.text.count("from format 2 to 3"), 0 if quiet else 1)
            self.assertEqual(query("SELECT count(ctime), count(mode) FROM files"), [(2, 2)])

    def test_the_guess_of_a_version_2_state_is_honoured(self):
        self.load("state_v2.sql")
        write("done/upload", "it went on", mtime=1000000000)
        watcher = self.start("in", *STATE, "--move-done", "done", "-n", 1, "-x", "cat")
        self.assertEqual((watcher.wait(), watcher.out.text), (0, "it went on"))

    def test_the_failures_and_history_of_a_version_2_state_are_listed(self):
        self.load("state_v2.sql")
        utc = {"env": {**os.environ, "TZ": "UTC"}}
        self.assertEqual(self.complete(*STATE, "--list", "failed", **utc).lines, [
            "TIME                 OUTCOME  TRIES   SECONDS  FILE",
            f"2001-09-09 01:46:43  failed       2     1.500  {self.path('bad')}"
            f" -> {self.dir}/failed/bad  (load: exit status 7)",
            f"2001-09-09 01:46:44  failed       1     0.000  {self.path('stuck')}"
            "  (cannot move it)"])
        self.assertNotIn("\x1b", self.complete(*STATE, "--list", "history").out.text)
        rows = self.complete(*STATE, "--list", "history", "--json", **utc).lines
        self.assertEqual(json.loads(rows[0]), {
            "time": "2001-09-09T01:46:42+00:00", "path": self.path("caf\ufffd\x1b"),
            "path_hex": (os.fsencode(self.path("caf")) + b"\xe9\x1b").hex(), "outcome": "done",
            "error": None, "stderr": None, "exit": 0, "attempts": 1, "seconds": 0.25,
            "moved_to": None})
        self.assertEqual(len(rows), 2)
