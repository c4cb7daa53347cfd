"""Directories that cannot be read, and a user who is not root and does not own the files."""

import contextlib
import os
import signal
import subprocess
import time

from facilities import NOBODY, as_stranger, without_privilege
from harness import wait_until, write
from watch_case import GUESSING, WatchCase, frozen, unseen, upload, write_old


class Unreadable(WatchCase):
    def setUp(self):
        super().setUp()
        self.addCleanup(subprocess.run, ["chmod", "-R", "u+rwx", self.dir], check=True)
        write_old("in/open/a", "in/locked/b")

    def spawn(self, *args, **options):
        return super().spawn(*args, wrapper=without_privilege(), **options)

    def test_a_sub_directory_gets_one_warning_however_often_it_is_retried(self):
        os.chmod("in/locked", 0)
        process = self.watch("in", "-r", "--sync-interval", "5ms")
        self.complete("in", "--duration", "100ms")
        os.chmod("in/locked", 0o755)
        self.expect(process, "EXISTING open/a", "EXISTING locked/b")
        write("in/locked/c")
        self.expect(process, "CLOSE_WRITE locked/c")
        self.assert_one_warning(process, "in/locked: Permission denied")

    def test_a_path_is_named_and_awaited(self):
        for locked in "in/locked", "in":
            os.chmod(locked, 0)
            process = self.watch("in/locked", "--sync-interval", "20ms")
            self.assertIn("(0 of 1 paths)", process.err.text)
            os.chmod(locked, 0o755)
            self.assertEqual(process.wait_for_lines(1), ["EXISTING b"])
            self.assert_one_warning(process, "in/locked: Permission denied")
            process.finish()

    def test_a_path_is_refused_with_must_exist(self):
        os.chmod("in", 0)
        self.assert_refused("in", "--must-exist", cause="in: Permission denied")

    def test_a_single_scan_names_it_does_the_rest_and_fails(self):
        for mode in 0, 0o444, 0o111:
            os.chmod("in/locked", mode)
            process = self.complete("in", "-r", "--scan-only", "-f", "%P", status=1)
            self.assertEqual(process.lines, ["open/a"])
            self.assert_one_warning(process, "in/locked: Permission denied")

    def test_one_that_is_excluded_is_no_trouble(self):
        os.chmod("in/locked", 0)
        self.assertEqual(self.scan("in", "-r", "--exclude-dir", "locked"), ["open/a"])

    def test_its_files_are_not_taken_as_deleted(self):
        for mode in 0, 0o444:
            process = self.watch("in", "-r", "-e", "both", "--no-initial-scan")
            with unseen(process):
                os.chmod("in/locked", mode)
            process.err.wait_for("Permission denied")
            os.chmod("in/locked", 0o755)
            self.expect_no_more(process)

    def test_a_path_below_a_parent_that_can_only_be_crossed_is_watched(self):
        os.chmod("in", 0o111)
        process = self.watch("in/open")
        write("in/open/new")
        self.assertEqual(process.finish(), ["EXISTING a", "CLOSE_WRITE new"])

    def test_an_unreadable_file_is_reported_like_any_other(self):
        os.chmod(write("in/secret", mtime=time.time() - 60), 0)
        self.assertEqual(self.scan("in"), ["secret"])


class Stranger(WatchCase):
    """No lease is to be had, as in a drop folder that another account writes to."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        for directory in ".", "in":
            os.chmod(directory, 0o755)

    def spawn(self, *args, **options):
        return super().spawn(*args, wrapper=as_stranger(), **options)

    def test_files_are_reported_however_they_arrive(self):
        write_old("in/old")
        process = self.start("in", "-r", "-f", "%P")
        write("in/written")
        os.rename(write("draft"), "in/moved")
        os.link(write("source"), "in/link")
        paths = [f"{number}/a/b/file" for number in range(200)]
        for path in paths:
            write(f"in/{path}")
        self.expect_in_any_order(process, "old", "written", "moved", "link", *paths)
        self.expect_no_more(process)

    def test_setting_the_mtime_between_close_and_rename_does_not_hold_a_file(self):
        process = self.start("in", "-e", "moved_to", "-f", "%P")
        for name, pause in ("a", frozen(process)), ("b", contextlib.nullcontext()):
            with pause:
                write("in/draft")
                subprocess.run(["touch", "-cm", "-d", "2020-01-01", "in/draft"], check=True)
                os.rename("in/draft", f"in/{name}")
            self.expect(process, name)

    def test_a_directory_that_is_moved_in_just_before_a_signal_is_reported(self):
        process = self.watch("in", "-r")
        write("d/a")
        write("d/b")
        os.rename("d", "in/d")
        process.signal(signal.SIGTERM)
        process.wait()
        self.assertCountEqual(process.lines, ["MOVED_TO d/a", "MOVED_TO d/b"])

    def test_an_upload_that_pauses_is_held_until_its_close(self):
        process = self.watch("in")
        with upload("in/begun"), open("in/empty", "w"):
            os.link(write("source"), "in/link")  # Reported after a second of quiet.
            self.expect(process, "EXISTING link")
        self.expect(process, "CLOSE_WRITE empty", "CLOSE_WRITE begun")
        self.expect_no_more(process)

    def test_an_upload_that_is_under_way_at_start_is_reported_once_after_its_close(self):
        with upload("in/a") as file:
            process = self.spawn("in", "-f", "%e %P", "--marker")
            wait_until(lambda: file.write(b".") and process.lines, "the end of the scan")
        self.assertEqual(process.finish(), ["SCAN_END", "CLOSE_WRITE a"])

    def test_a_single_scan_leaves_a_growing_file_and_takes_a_fresh_one(self):
        write("in/fresh")
        with upload("in/growing") as file:
            process = self.spawn("in", "--scan-only", "-f", "%P")
            wait_until(lambda: file.write(b".") and not process.is_running, "the scan")
        self.assertEqual((process.wait(), process.lines), (0, ["fresh"]))


class WithoutCapLease(WatchCase):
    """Root as it is in a container, and another user's upload."""

    def setUp(self):
        super().setUp()
        if os.geteuid() != 0:
            self.skipTest("needs root, to give a file away")
        for name in "a", "b":
            self.hold(upload(f"in/{name}"))
            os.chown(f"in/{name}", NOBODY, NOBODY)
            os.chmod(f"in/{name}", 0o644)

    def test_the_first_guess_gets_one_line_with_the_cure(self):
        process = self.watch("in", wrapper=without_privilege())
        self.expect_in_any_order(process, "EXISTING a", "EXISTING b")
        self.assertEqual(process.err.text.count(GUESSING), 1)
        self.assertIn("CAP_LEASE", process.err.text)

    def test_a_single_scan_and_a_quiet_run_say_nothing(self):
        for options in ["--scan-only"], ["-q", "-n", 2]:
            process = self.complete("in", *options, wrapper=without_privilege())
            self.assertEqual((len(process.lines), process.err.text), (2, ""))


class FailedForItsMode(WatchCase):
    def check_run_again(self, *options):
        process = self.start("in", *options, "-x", "cat", wrapper=without_privilege())
        write("a", "whole\n").chmod(0)
        os.rename("a", "in/a")
        process.err.wait_for("exit")
        os.chmod("in/a", 0o644)
        self.expect(process, "whole")
        self.assertIn("in/a again: its mode or owner has changed", process.err.text)
        os.chmod("in/a", 0o600)
        self.expect_no_more(process)

    def test_a_chmod_has_it_run_again(self):
        self.check_run_again()

    def test_so_it_does_in_a_polled_directory(self):
        self.check_run_again("--poll", "always", "--poll-interval", "20ms")

    def test_and_with_a_state_and_new_files_only(self):
        self.check_run_again("--state", "s.db", "--new-only")
