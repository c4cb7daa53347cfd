"""No version is destroyed unread: dirwatch removes only the very version that it handled."""

import itertools
import os
import time

import disks
from delivery_case import CONTROL, Gate, ask, contents, put, wait_for_status
from faults import Steps
from harness import wait_until, write
from loading import DONE, FAILED, WAIT, WAIT_IF_SLOW, LoadCase, in_every_way, publish, visible


@in_every_way
class TakingTheName(LoadCase):
    """A new file takes the name before the first step of a move, before the second, and so on."""

    def check_each_step(self, *args):
        steps = Steps()
        self.start("in", *CONTROL, *args, *self.singly, *self.load(), wrapper=steps.wrapper)
        for step in itertools.count(1):
            name = f"f{step}"
            delivered = wait_for_status(queued=0)["delivered"]
            steps.count_from_here()
            publish(f"in/{name}", "old")
            self.wait_for_load(f"{name}=old")
            if not steps.reach(step, lambda: ask("status")["delivered"] > delivered):
                break
            publish(f"in/{name}", "newer")
            self.wait_for_load(f"{name}=newer")
            self.wait_for_files("in", {})
        self.assertGreater(step, 1)

    def test_on_one_file_system(self):
        self.check_each_step(*DONE)

    def test_across_two(self):
        disks.elsewhere(self, "done")
        self.check_each_step(*DONE)

    def test_on_a_mount_that_cannot_rename_without_replacing(self):
        disks.bindfs(self, "mount")
        disks.move_onto("mount", "in", "done")
        self.check_each_step(*DONE, "--poll-interval", "20ms")


@in_every_way
class Changes(LoadCase):
    def test_a_file_that_replaces_one_during_its_command_is_run(self):
        gate = Gate(self)
        self.start("in", *DONE, *self.load(WAIT))
        write("in/f", "old", mtime=1000000000)
        self.wait_for_load("f=old")
        write("next", "new", mtime=1000000000).rename("in/f")
        gate.open()
        self.wait_for_load("f=new")
        self.wait_for_files("done", {"f": "new"})

    def test_a_file_that_replaces_a_failing_one_is_not_set_aside_in_its_stead(self):
        put("f")
        gate = Gate(self)
        self.start("in", *DONE, *FAILED, *self.load(WAIT, '[ "$text" = good ] || exit 7'))
        self.wait_for_load("f=f")
        publish("in/f", "good")
        gate.open()
        self.wait_for_files("done", {"f": "good"})
        self.assertEqual(contents("failed"), {})

    def check_replacements_during_four_runs_in_a_row(self):
        write("in/f", "+")
        self.start("in", "--poll-interval", "20ms", *DONE, *FAILED, *self.load(
            '[ $text = +++++ ] || { printf $text+ > in/../next; mv in/../next "$file"; }'))
        self.wait_for_load("f=+++++")
        self.wait_for_files("done", {"f": "+++++"})

    def test_a_name_that_is_taken_again_during_run_after_run_is_no_failure(self):
        self.check_replacements_during_four_runs_in_a_row()

    def test_nor_on_a_mount_whose_inode_numbers_do_not_last(self):
        disks.bindfs(self, "mount")
        disks.move_onto("mount", "in")
        self.check_replacements_during_four_runs_in_a_row()

    def test_a_file_that_is_reopened_before_its_turn_waits_for_its_writer(self):
        put("slow")
        gate = Gate(self)
        self.start("in", *CONTROL, *self.singly, *self.load(WAIT_IF_SLOW))
        self.wait_for_load("slow=slow")
        write("in/f", "first")
        write("in/other", "other")
        wait_for_status(queued=3)
        with open("in/f", "wb", buffering=0) as writer:
            writer.write(b"half")
            gate.open()
            self.wait_for_load("other=other")
            writer.write(b"-and-half")
        self.wait_for_load("f=half-and-half")
        self.assertEqual(self.loads(), ["slow=slow", "other=other", "f=half-and-half"])

    def test_a_file_that_is_opened_during_its_command_is_not_taken_from_its_writer(self):
        disks.elsewhere(self, "done")
        put("f")
        gate = Gate(self)
        watcher = self.start("in", *DONE, *self.singly, *self.load(WAIT))
        self.wait_for_load("f=f")
        with open("in/f", "ab", buffering=0) as writer:
            write("in/later", "later")
            gate.open()
            wait_until(lambda: os.path.exists("done/later"), "the move of a later file")
            writer.write(b"+more")
        self.wait_for_load("f=f+more")
        watcher.finish()
        self.assertIn("f+more", visible("done").values())


@in_every_way
class WholeSeconds(LoadCase):
    def test_a_rewrite_to_the_same_size_during_the_command_is_run(self):
        disks.whole_seconds(self, "disk")
        disks.move_onto("disk", "in", "done")
        gate = Gate(self)
        self.start("in", *DONE, *self.load(WAIT))
        wait_until(lambda: 0.02 < time.time() % 1 < 0.6, "a second that has time left")
        write("in/f", "one")
        self.wait_for_load("f=one")
        write("in/f", "two")
        gate.open()
        self.wait_for_load("f=two")
        self.wait_for_files("done", {"f": "two"})


class WholeSecondsWithoutEvents(LoadCase):
    def test_a_rewrite_to_the_same_size_during_the_command_is_not_moved_unread(self):
        disks.whole_seconds(self, "disk")
        disks.move_onto("disk", "in", "done")
        args = (*DONE, *self.load('[ "$text" = two ] || printf two > "$file"'))
        wait_until(lambda: 0.02 < time.time() % 1 < 0.6, "a second that has time left")
        write("in/f", "one")
        while os.listdir("in") and len(self.loads()) < 2:
            self.scan(*args)
        self.assertEqual((self.loads(), contents("done")), (["f=one", "f=two"], {"f": "two"}))
