"""Mounts that come and go. One that has gone is no evidence that its files have."""

import os

from facilities import Mounts
from harness import write
from watch_case import WatchCase, write_many, write_old


class Mounting(WatchCase):
    def setUp(self):
        super().setUp()
        self.mounts = Mounts(self)
        write_old("disk/a", "disk/deep/b")
        os.mkdir("in/sub")

    def follow(self, *args):
        return self.watch(*args, "-r", "-e", "both", "--no-initial-scan", "--sync-interval", "20ms",
                          wrapper=self.mounts.wrapper)

    def test_a_mount_over_the_path_gives_the_difference_and_is_watched(self):
        write_old("in/covered")
        process = self.follow("in")
        self.mounts.bind("disk", "in")
        self.expect(process, "DELETED covered", "EXISTING a", "EXISTING deep/b")
        write("in/stray")
        write("disk/c")
        self.expect(process, "CLOSE_WRITE c")
        self.expect_no_more(process)

    def test_a_mount_on_a_sub_directory_is_found_and_watched(self):
        process = self.follow("in")
        self.mounts.bind("disk", "in/sub")
        self.expect(process, "EXISTING sub/a", "EXISTING sub/deep/b")
        write("disk/c")
        self.expect(process, "CLOSE_WRITE sub/c")
        self.expect_no_more(process)

    def check_absence(self, mount_point, prefix):
        self.mounts.bind("disk", mount_point)
        process = self.follow("in")
        self.mounts.unmount(mount_point)
        process.err.wait_for("is gone")
        os.unlink("disk/a")
        write("disk/new")
        self.assertEqual(process.lines, [])
        self.mounts.bind("disk", mount_point)
        self.expect(process, f"DELETED {prefix}a", f"EXISTING {prefix}new")
        self.expect_no_more(process)

    def test_a_path_that_is_unmounted_and_comes_back_gives_only_the_difference(self):
        self.check_absence("in", "")

    def test_so_does_a_nested_mount(self):
        self.check_absence("in/sub", "sub/")

    def test_a_path_inside_a_mount_that_goes_deletes_nothing(self):
        self.mounts.bind("disk", "in")
        process = self.follow("in/deep")
        self.mounts.unmount("in")
        process.err.wait_for("is gone")
        self.expect_no_more(process)

    def test_a_file_system_that_ends_deletes_nothing_and_leaves_its_mount_point_watched(self):
        self.mounts.tmpfs("in/sub")
        write_old(self.mounts.inside("in/sub/deep/a"))
        process = self.follow("in")
        self.mounts.unmount("in/sub")
        process.err.wait_for("is gone")
        write("in/sub/b")
        process.out.wait_for(" sub/b\n")
        self.assertEqual(len(process.finish()), 1)

    def test_a_directory_that_shows_in_two_places_reports_in_both(self):
        os.mkdir("in/twin")
        self.mounts.bind("in/sub", "in/twin")
        process = self.follow("in")
        write("in/sub/a")
        self.assertCountEqual(process.finish(), ["CLOSE_WRITE sub/a", "CLOSE_WRITE twin/a"])

    def test_a_file_that_is_a_mount_point_is_followed(self):
        self.mounts.bind("disk/a", write("in/config"))
        process = self.follow("in/config", "--poll-interval", "20ms")
        write("disk/a", "changed")
        process.out.wait_for(" config\n")
        self.assertEqual(len(process.finish()), 1)

    def test_a_disk_that_fills_up_under_the_output_file_is_an_error(self):
        write_many("many", 500, mtime=1)
        self.mounts.tmpfs("disk", "size=4k")
        self.assert_refused("many", "-q", "-o", "disk/log", cause="disk/log: No space left",
                            wrapper=self.mounts.wrapper)
