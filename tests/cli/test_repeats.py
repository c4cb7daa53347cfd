"""Work that succeeded is not repeated, and a second run says why it is one."""

import os
import re
import subprocess

import disks
from delivery_case import CONTROL, STATE, Gate, contents, put, wait_for_status
from facilities import as_stranger
from faults import injecting
from harness import lines_of, wait_until, write
from loading import DONE, FAILED, WAIT, LoadCase, in_every_way


@in_every_way
class Attributes(LoadCase):
    def check_one_run(self, *command, **options):
        gate = Gate(self)
        watcher = self.start("in", *DONE, *self.load(WAIT), **options)
        write("in/f", "text")
        self.wait_for_load("f=text")
        subprocess.run([*command, "in/f"], check=True)
        gate.open()
        self.wait_for_files("done", {"f": "text"})
        watcher.finish()
        self.assertEqual((self.loads(), os.listdir("in")), (["f=text"], []))
        if self.way == "--output-dir":
            self.assertEqual(contents("out"), {"f": "text"})

    def test_setting_the_times_during_the_command_gives_no_second_run(self):
        self.check_one_run("touch", "-c", "-d", "2020-01-01")

    def test_nor_does_setting_only_the_mtime(self):
        self.check_one_run("touch", "-c", "-m", "-d", "2020-01-01")

    def test_nor_for_a_user_who_can_take_no_lease(self):
        self.check_one_run("touch", "-c", "-d", "2020-01-01", wrapper=as_stranger())

    def test_nor_does_setting_the_mode(self):
        self.check_one_run("chmod", "600")

    def test_nor_does_setting_the_owner(self):
        self.check_one_run("chown", str(os.getuid()))

    def test_nor_does_the_next_start_take_the_new_mtime_for_a_change(self):
        gate = Gate(self)
        watcher = self.start("in", *STATE, *CONTROL, *self.load(WAIT))
        write("in/f", "text")
        self.wait_for_load("f=text")
        os.utime("in/f", (1000000000, 1000000000))
        gate.open()
        wait_for_status(delivered=1)
        watcher.finish()
        self.scan(*STATE, *self.load())
        self.assertEqual(self.loads(), ["f=text"])

    def test_a_rewrite_that_restores_size_and_mtime_is_run_again_and_logged(self):
        gate = Gate(self)
        watcher = self.start("in", *DONE, *self.load(WAIT))
        first = write("in/f", "one").stat()
        self.wait_for_load("f=one")
        with open("in/f", "r+b", buffering=0) as file:
            file.write(b"two")
            os.utime(file.fileno(), ns=(first.st_atime_ns, first.st_mtime_ns))
        gate.open()
        self.wait_for_load("f=two")
        self.wait_for_files("done", {"f": "two"})
        self.assertRegex(watcher.err.text, re.escape(self.path("f")) + ".*again")


@in_every_way
class FailedMoves(LoadCase):
    def assert_one_run(self, name):
        self.assertEqual((self.loads(), contents("done")), ([f"f={name}"], {name: name}))
        if self.way == "--output-dir":
            self.assertEqual(contents("out"), {name: name})

    def test_in_a_sticky_inbox_only_the_move_is_tried_again_by_later_runs(self):
        put("f")
        os.chmod("in", 0o1777)
        args = (*STATE, *DONE, *FAILED, *self.load())
        for _ in range(3):
            run = self.scan(*args, wrapper=as_stranger(), status=3)
            self.assertRegex(run.err.text, "move.*not permitted")
            self.assertIn(self.path("f"), run.err.text)
            self.assertEqual((os.listdir("in"), os.listdir("done")), (["f"], []))
        os.chmod("in", 0o777)
        self.scan(*args, wrapper=as_stranger())
        self.assert_one_run("f")

    def test_a_retry_in_the_same_run_is_of_the_move_alone(self):
        put("d/f")
        obstacle = write("done/d")
        watcher = self.start("-r", "in", "--retries", 20, "--retry-delay", "20ms", *DONE,
                             *self.load())
        watcher.err.wait_for("Not a directory")
        obstacle.unlink()
        self.wait_for_files("in", {})
        watcher.finish()
        self.assert_one_run("d/f")

    def test_a_file_that_has_changed_since_its_move_failed_is_run(self):
        put("d/f")
        obstacle = write("done/d")
        args = ("-r", *STATE, *DONE, *self.load())
        self.scan(*args, status=3)
        obstacle.unlink()
        write("in/d/f", "newer")
        self.scan(*args)
        self.assertEqual((self.loads(), contents("done")), (["f=d/f", "f=newer"], {"d/f": "newer"}))


class Neighbours(LoadCase):
    def test_a_move_in_progress_is_left_alone_by_a_run_that_selects_other_files(self):
        disks.elsewhere(self, "done")
        put("f")
        mover = self.spawn("--scan-only", "in", *DONE, *self.load(),
                           wrapper=injecting("fsync", "delay_enter=500ms"))
        wait_until(lambda: not os.path.exists("in/f"), "the move to begin")
        self.scan("-g", "*.csv", "--move-done", "others", *self.load())
        self.assertEqual(mover.wait(), 0)
        self.assertEqual((self.loads(), contents("done"), contents("others"), os.listdir("in")),
                         (["f=f"], {"f": "f"}, {}, []))


@in_every_way
class OwnFiles(LoadCase):
    def test_a_name_whose_file_the_command_deleted_is_new_again(self):
        for text in "123":
            write("in/f", text)
            self.scan(*STATE, "--new-only", *self.load('rm "$file"'))
        self.assertEqual(self.loads(), ["f=1", "f=2", "f=3"])

    def test_a_command_that_only_opens_its_file_for_writing_has_it_moved_after_one_run(self):
        watcher = self.start("in", *DONE, *self.load(': <> "$file"'))
        write("in/f", "text")
        self.wait_for_files("done", {"f": "text"})
        watcher.finish()
        self.assertEqual(self.loads(), ["f=text"])

    def check_the_warning(self, statement):
        put("f")
        watcher = self.start("in", *self.singly, *self.load(statement))
        watcher.err.wait_for(" --")
        write("in/other", "other")
        self.wait_for_load("other=other")
        self.terminate(watcher)
        hints = [line for line in lines_of(watcher.err.text)
                 if self.path("f") in line and re.search("--new-only|--output-dir|--compare", line)]
        self.assertEqual(len(hints), 1, watcher.err.text)

    def test_a_command_that_writes_to_its_file_gets_one_warning_with_the_way_out(self):
        self.check_the_warning('printf + >> "$file"')

    def test_so_does_one_that_opens_it_for_writing(self):
        self.check_the_warning(': <> "$file"')
