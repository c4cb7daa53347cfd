"""Whoever can write in a PATH cannot borrow dirwatch's rights, or pass for dirwatch."""

import os
from pathlib import Path

from delivery_case import STATE, contents, put, sh, unsealed
from facilities import NOBODY
from harness import wait_until, write
from loading import DONE, FAILED, GUESSING, LoadCase, in_every_way

READ = ("-x", "cat")
READ_ALL = ("-X", "xargs", "cat")


class TrustCase(LoadCase):
    """Only the test's own user can read `secret`, and anyone can read `public`."""

    def setUp(self):
        super().setUp()
        write("secret", "secret\n").chmod(0o600)
        write("public", "public\n").chmod(0o644)

    def link(self, path, target):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(self.dir / target, path)

    def assert_fails_unread(self, *args):
        run = self.scan(*args, status=3)
        self.assertNotIn("secret\n", run.out.text)
        self.assertIn("symlink", run.err.text)
        return run


class Links(TrustCase):
    def test_one_to_a_private_file_fails_unread_and_alone(self):
        for command in READ, READ_ALL:
            with self.subTest(command):
                self.link("in/a.csv", "secret")
                write("in/b.csv", "ordinary\n")
                run = self.assert_fails_unread(*DONE, *FAILED, *command)
                self.assertEqual((run.lines, os.listdir("in")), (["ordinary"], []))

    def test_so_does_one_that_gets_there_through_another(self):
        self.link("in/a", "in/unselected")
        self.link("in/unselected", "secret")
        self.assert_fails_unread("-g", "a", *READ)

    def test_or_leads_through_a_private_directory(self):
        write("closed/secret", "secret\n").chmod(0o644)
        os.chmod("closed", 0o700)
        self.link("in/a", "closed/secret")
        self.assert_fails_unread(*READ)

    def test_or_is_a_companion(self):
        put("a")
        self.link("in/a.sum", "secret")
        self.assert_fails_unread("--with", "{}.sum", "-x", "cat", "{}.sum")

    def test_or_lies_in_a_folder(self):
        put("run/a")
        self.link("in/run/sub/b", "secret")
        self.assert_fails_unread("--folders", "--settle", 0, "-x", *sh('grep -Rh . "$1"'))

    def test_one_to_a_public_file_or_into_the_path_is_handed_over(self):
        write("in/inner", "inner\n").chmod(0o600)
        self.link("in/a", "public")
        self.link("in/b", "in/inner")
        self.assertCountEqual(self.scan("-g", "?", *READ).lines, ["public", "inner"])

    def test_so_is_any_that_nobody_else_can_have_made(self):
        os.chmod("in", 0o755)
        self.link("in/a", "secret")
        self.assertEqual(self.scan(*READ).lines, ["secret"])

    def test_the_owner_of_the_inbox_is_somebody_else(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to give the inbox away")
        os.chmod("in", 0o755)
        os.chown("in", NOBODY, NOBODY)
        self.link("in/a", "secret")
        self.assert_fails_unread(*READ)

    def test_dirwatchs_own_copy_of_one_does_not_become_the_way_to_a_destination(self):
        write("closed/conf", "private")
        watcher = self.start("in", "--exclude", "^/out$", "--output-dir", "in/out", "-n", 2)
        self.link("in/link", "closed")
        wait_until(lambda: os.path.islink("in/out/link"), "the copy")
        os.rename("in/out", "old")
        os.rename("old/link", "in/out")
        write("in/conf", "hostile")
        self.assertEqual((watcher.wait(), contents("closed")), (3, {"conf": "private"}))


@in_every_way
class HiddenNames(TrustCase):
    def test_an_upload_under_one_gets_its_plain_name_and_a_run(self):
        phases = "taken", "sent", "kept", "spent", "with", "more", "seal"
        put(*(f".dirwatch-{phase}-{number}-0-0-0-{phase}.csv.part"
              for number, phase in enumerate(phases, 1)))
        self.scan(*DONE, *self.load())
        names = [f"{phase}.csv" for phase in phases]
        self.assertCountEqual([load.partition("=")[0] for load in self.loads()], names)
        self.assertEqual((os.listdir("in"), sorted(contents("done"))), ([], sorted(names)))

    def test_so_does_one_that_comes_while_dirwatch_runs(self):
        self.start("in", *DONE, *self.load())
        write("in/.dirwatch-sent-1-0-0-0-evil.part", "evil")
        self.wait_for_files("done", {"evil": "evil"})
        self.assertEqual(self.loads(), ["evil=evil"])

    def test_and_one_that_takes_the_place_of_a_file_that_dirwatch_has_hidden(self):
        write("in/f", "good")
        self.complete("in", "-n", 1, *GUESSING, *DONE, *self.load())
        [hidden] = unsealed("in")
        mtime = os.stat(f"in/{hidden}").st_mtime_ns
        os.utime(write("next", "evil"), ns=(mtime, mtime))
        os.rename("next", f"in/{hidden}")
        self.scan(*STATE, *DONE, *self.load())
        self.assertEqual(self.loads(), ["f=good", "f=evil"])
