"""Nothing outside is touched, whatever those who can write in a PATH put there."""

import os
import shutil
from pathlib import Path

import disks
from delivery_case import Gate, contents, put, unsealed
from facilities import NOBODY
from faults import at_time, injecting
from harness import wait_until, write
from loading import (DONE, FAIL_IF_BAD, FAILED, GUESSING, WAIT, WAIT_IF_SLOW, LoadCase,
                     in_every_way)

PRIVATE = {"f": "private"}


class PrivateCase(LoadCase):
    """`private` lies outside the PATH and the destinations."""

    def setUp(self):
        super().setUp()
        write("private/f", "private")

    def redirect(self, directory, owner=None):
        """Puts a symlink to `private` where a directory is, or would be."""
        if owner is not None and os.geteuid() != 0:
            self.skipTest("needs root, to give a symlink away")
        shutil.rmtree(directory, ignore_errors=True)
        os.symlink(self.dir / "private", directory)
        if owner is not None:
            os.lchown(directory, owner, owner)

    def assert_untouched(self):
        self.assertEqual((os.listdir("private"), contents("private")), (["f"], PRIVATE))
        self.assertNotIn("f=private", self.loads())
        for place in "done", "failed", "out":
            self.assertNotIn("private", contents(place).values(), place)


@in_every_way
class Sources(PrivateCase):
    def test_a_directory_that_becomes_a_symlink_while_its_file_waits_is_not_followed(self):
        put("slow", "d/f", "last")
        gate = Gate(self)
        run = self.spawn("--scan-only", "-r", "in", *DONE, *FAILED, *self.singly,
                         *self.load(WAIT_IF_SLOW))
        self.wait_for_load("slow=slow")
        self.redirect("in/d")
        gate.open()
        self.assertEqual(run.wait(), 0, run.err.text)
        self.assert_untouched()
        self.assertEqual(self.loads(), ["slow=slow", "last=last"])

    def check_a_swap_during_the_command(self, *then):
        put("d/f")
        gate = Gate(self)
        run = self.spawn("--scan-only", "-r", "in", *DONE, *FAILED, *self.load(WAIT, *then))
        self.wait_for_load("f=d/f")
        self.redirect("in/d")
        gate.open()
        self.assertIn(run.wait(), (0, 3))
        self.assert_untouched()

    def test_nor_is_one_that_becomes_a_symlink_during_the_command(self):
        self.check_a_swap_during_the_command()

    def test_nor_to_set_a_failed_file_aside(self):
        self.check_a_swap_during_the_command("exit 7")

    def test_nor_if_the_very_file_has_been_taken_out_of_the_path(self):
        put("d/f")
        gate = Gate(self)
        run = self.spawn("--scan-only", "-r", "in", *DONE, *self.load(WAIT))
        self.wait_for_load("f=d/f")
        os.rename("in/d", "taken")
        os.symlink("../taken", "in/d")
        gate.open()
        run.wait()
        self.assertEqual((contents("taken"), contents("done")), ({"f": "d/f"}, {}))

    def test_a_path_may_itself_lead_through_symlinks(self):
        put("d/f")
        os.symlink(".", "here")
        os.symlink("in", "alias")
        self.complete("--scan-only", "-r", "here/alias", *DONE, *self.load())
        self.assertEqual(contents("done"), {"d/f": "d/f"})


class Links(PrivateCase):
    def test_a_copy_does_not_follow_a_directory_that_became_a_symlink(self):
        put("large", "d/f")
        os.truncate("in/large", 64 << 20)
        os.utime("in/large", (1, 1))
        run = self.spawn("--scan-only", "-r", "in", "--output-dir", "out",
                         wrapper=injecting("fsync", "delay_enter=200ms"))
        wait_until(lambda: "fsync" in Path("trace").read_text(), "the first copy")
        self.redirect("in/d")
        self.assertEqual(run.wait(), 0)
        os.remove("out/large")
        self.assert_untouched()

    def test_a_file_that_becomes_a_symlink_while_it_waits_gives_no_output_of_the_target(self):
        self.way = "--output-dir"
        put("slow", "f")
        gate = Gate(self)
        run = self.spawn("--scan-only", "in", *self.load(WAIT_IF_SLOW))
        self.wait_for_load("slow=slow")
        os.remove("in/f")
        os.symlink("../private/f", "in/f")
        gate.open()
        run.wait()
        self.assert_untouched()

    def test_a_file_that_becomes_a_fifo_while_it_waits_holds_nothing_up(self):
        self.way = "--output-dir"
        put("slow", "f", "last")
        gate = Gate(self)
        run = self.spawn("--scan-only", "in", *DONE, *self.load(WAIT_IF_SLOW))
        self.wait_for_load("slow=slow")
        os.remove("in/f")
        os.mkfifo("in/f")
        gate.open()
        run.wait()
        self.assertEqual(self.loads(), ["slow=slow", "last=last"])

    def test_a_symlink_in_the_place_of_a_hidden_source_is_not_followed(self):
        disks.elsewhere(self, "done")
        write("in/f", "ordinary")
        self.complete("in", "-n", 1, *GUESSING, *DONE, *self.load())
        [hidden] = unsealed("in")
        os.remove(f"in/{hidden}")
        os.symlink("../private/f", f"in/{hidden}")
        for wrapper in [], at_time("+2h"):
            self.scan("-r", "--output-dir", "out", *DONE, wrapper=wrapper)
            self.assertEqual(contents("private"), PRIVATE)
            made = [*Path("out").iterdir(), *Path("done").glob("f.*")]
            self.assertEqual([path for path in made if not path.is_symlink()], [])


@in_every_way
class Destinations(PrivateCase):
    """The destinations lie inside the PATH, where another user can replace them."""

    def run_with(self, text, directory, owner):
        args = ["in/out" if word == "out" else word for word in self.load(FAIL_IF_BAD)]
        watcher = self.start("in", "-n", 1, "--move-done", "in/done",
                             "--move-failed", "in/failed", "--exclude", "^/(done|failed|out)$",
                             *args)
        self.redirect(directory, owner)
        write("in/f", text)
        return watcher

    def check_refusal(self, text, directory):
        watcher = self.run_with(text, directory, NOBODY)
        self.assertEqual(watcher.wait(), 3, watcher.err.text)
        self.assertEqual(contents("private"), PRIVATE)
        self.assertEqual(contents("in")["f"], text)
        self.assertRegex(watcher.err.text, "symlink|symbolic link")

    def test_another_users_symlink_is_not_followed_after_success(self):
        self.check_refusal("good", "in/out" if self.way == "--output-dir" else "in/done")

    def test_nor_after_failure(self):
        self.check_refusal("bad", "in/failed")

    def test_nor_one_of_dirwatchs_own_user_which_another_may_have_renamed(self):
        self.assertEqual(self.run_with("good", "in/done", None).wait(), 3)
        self.assertEqual(contents("private"), PRIVATE)

    def test_a_symlink_is_followed_where_nobody_else_can_write(self):
        os.chmod("in", 0o755)
        self.assertEqual(self.run_with("good", "in/done", None).wait(), 0)
        self.assertEqual(contents("private"), {**PRIVATE, "f.1": "good"})


class PlantedBeforeTheStart(PrivateCase):
    def test_another_users_symlink_on_the_way_to_a_destination_is_not_followed(self):
        self.redirect("in/link", NOBODY)
        for option in "--output-dir", "--move-done":
            for place in "in/link", "in/link/deeper":
                with self.subTest(option=option, place=place):
                    put("f")
                    run = self.spawn("--scan-only", "in", "-g", "f", option, place, "-x", "cat")
                    self.assertIn(run.wait(), (1, 3))
                    self.assertEqual((os.listdir("private"), contents("private")), (["f"], PRIVATE))

    def test_nor_is_one_below_a_destination(self):
        os.mkdir("in/to")
        self.redirect("in/to/d", NOBODY)
        for option in "--output-dir", "--move-done":
            with self.subTest(option):
                put("d/f")
                self.scan("-r", option, "in/to", "-x", "cat", status=3)
                self.assert_untouched()

    def test_nor_one_that_has_the_name_of_the_output(self):
        put("f")
        os.mkdir("in/out")
        os.symlink("../../private/f", "in/out/f")
        self.scan("--output-dir", "in/out")
        self.assert_untouched()
