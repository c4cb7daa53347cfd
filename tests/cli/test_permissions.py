"""Directories that cannot be read, and a user who is not root and does not own the files."""

import os
import subprocess
import time

from facilities import as_stranger, without_privilege
from harness import wait_until, write
from watch_case import WatchCase, unseen, upload, write_old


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
