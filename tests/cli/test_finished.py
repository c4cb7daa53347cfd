"""A file is reported when it is finished, however it came to be so."""

import mmap
import os
import signal
import time

from harness import wait_until, write
from watch_case import LONG_AGO, WatchCase, frozen, unseen, upload, write_old


class Writers(WatchCase):
    def check_held_until_closed(self, process, file, *lines):
        """The file gives no record while a later one does, and one when it is closed."""
        write("in/later")
        self.expect(process, "CLOSE_WRITE later")
        file.write(b"rest")
        file.close()
        self.expect(process, *lines)
        self.expect_no_more(process)

    def test_an_upload_that_is_open_at_start_is_reported_once_after_its_close(self):
        file = self.hold(upload("in/a"))
        process = self.watch("in", "--marker")
        self.expect(process, "SCAN_END")
        self.check_held_until_closed(process, file, "CLOSE_WRITE a")

    def test_one_that_has_paused_for_minutes_is_held_too(self):
        file = self.hold(upload("in/a"))
        os.utime("in/a", (time.time() - 600,) * 2)
        self.check_held_until_closed(self.watch("in"), file, "CLOSE_WRITE a")

    def test_one_that_is_open_during_an_overflow_is_held(self):
        process = self.watch("in")
        with unseen(process):
            file = self.hold(upload("in/a"))
        self.check_held_until_closed(process, file, "CLOSE_WRITE a")

    def test_one_whose_close_is_lost_to_an_overflow_is_reported(self):
        file = self.hold(upload("in/a"))
        process = self.watch("in")
        with unseen(process):
            file.close()
        self.expect(process, "EXISTING a")
        self.expect_no_more(process)

    def test_one_that_is_moved_in_while_open_is_held(self):
        process = self.start("in", "-f", "%f %s")
        with upload("a") as file:
            os.rename("a", "in/a")
            write("in/later")
            self.expect(process, "later 1")
            file.write(b"rest")
        self.expect(process, "a 8")
        self.expect_no_more(process)

    def test_one_that_is_renamed_while_open_gives_only_its_last_name(self):
        process = self.start("in", "-f", "%f %s", "-e", "both")
        with upload("in/a") as file:
            os.rename("in/a", "in/b")
            file.write(b"rest")
        self.assertEqual(process.finish(), ["b 8"])

    def test_one_inside_a_directory_that_is_moved_in_is_held(self):
        write_old("d/done")
        file = self.hold(upload("d/a"))
        process = self.watch("in", "-r")
        os.rename("d", "in/d")
        self.expect(process, "MOVED_TO d/done")
        self.check_held_until_closed(process, file, "CLOSE_WRITE d/a")

    def test_one_that_is_deleted_while_open_gives_nothing(self):
        process = self.watch("in", "-e", "both")
        with upload("in/a") as file:
            os.unlink("in/a")
            file.write(b"rest")
        self.expect_no_more(process)

    def test_one_that_is_open_at_start_is_reported_without_an_initial_scan_too(self):
        for options in [], ["--new-only"]:
            file = self.hold(upload("in/a"))
            process = self.watch("in", "--no-initial-scan", *options)
            self.check_held_until_closed(process, file, "CLOSE_WRITE a")
            os.unlink("in/later")

    def test_a_reader_holds_nothing_back(self):
        with open(write("in/a")):
            self.assertEqual(self.scan("in"), ["a"])

    def test_a_single_scan_leaves_an_open_file_for_the_next(self):
        write("in/done")
        with upload("in/open"):
            self.assertEqual(self.scan("in"), ["done"])
        self.assertEqual(self.scan("in"), ["done", "open"])

    def test_writers_that_break_a_lease_do_not_end_the_run(self):
        process = self.watch("in")
        process.signal(signal.SIGIO)
        write("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])


class WithoutAClose(WatchCase):
    def test_a_hard_link_and_a_symlink_are_existing_once(self):
        process = self.watch("in")
        os.link(write("source"), "in/hard")
        self.expect(process, "EXISTING hard")
        os.symlink("../source", "in/soft")
        self.expect(process, "EXISTING soft")
        self.expect_no_more(process)

    def test_a_link_waits_for_a_writer_that_came_by_the_other_name(self):
        process = self.start("in", "-f", "%f %s")
        with upload("source") as file:
            os.link("source", "in/a")
            os.symlink("x", "in/later")
            self.expect(process, "later 1")
            file.write(b"rest")
        self.expect(process, "a 8")
        self.expect_no_more(process)

    def test_delivery_by_link_and_unlink_gives_the_final_name(self):
        process = self.watch("in", "--ignore-temp")
        os.link(write("in/.draft"), "in/a")
        os.unlink("in/.draft")
        self.expect(process, "EXISTING a")
        self.expect_no_more(process)

    def test_an_unnamed_file_is_reported_under_the_name_that_it_gets(self):
        process = self.start("in", "-f", "%f %s")
        directory = os.open("in", os.O_RDONLY)
        self.addCleanup(os.close, directory)
        try:
            fd = os.open("in", os.O_TMPFILE | os.O_WRONLY)
        except OSError:
            self.skipTest("this file system has no O_TMPFILE")
        os.write(fd, b"whole")
        os.link(f"/proc/self/fd/{fd}", "a", dst_dir_fd=directory)
        os.close(fd)
        self.expect(process, "a 5")
        self.expect_no_more(process)

    def test_a_truncation_by_name_is_a_change(self):
        write("in/a", "content", LONG_AGO)
        process = self.start("in", "-f", "%e %s")
        os.truncate("in/a", 3)
        self.expect(process, "EXISTING 7", "EXISTING 3")
        self.expect_no_more(process)

    def test_a_file_that_is_created_without_being_opened_for_writing_is_found(self):
        process = self.watch("in")
        os.mknod("in/a")
        os.close(os.open("in/b", os.O_CREAT | os.O_RDONLY))
        self.expect_in_any_order(process, "EXISTING a", "EXISTING b")
        self.expect_no_more(process)

    def test_a_mapped_file_is_finished_when_it_is_unmapped(self):
        with open(write("in/a", "0000"), "r+b") as file:
            mapping = mmap.mmap(file.fileno(), 0)
        process = self.watch("in")
        mapping[:] = b"1111"
        self.assertEqual(self.scan("in"), [])
        mapping.close()
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])


class Settling(WatchCase):
    def test_three_rounds_of_appending_give_one_event_for_the_whole_file(self):
        process = self.start("in", "--settle", "200ms", "-f", "%e %s")
        with frozen(process):
            for _ in range(3):
                with open("in/a", "a") as file:
                    file.write("part")
        self.expect(process, "CLOSE_WRITE 12")
        self.expect_no_more(process)

    def test_no_file_is_reported_sooner_than_that_after_its_last_write(self):
        process = self.watch("in", "--settle", "300ms")
        began = time.monotonic()
        write("in/a")
        self.expect(process, "CLOSE_WRITE a")
        self.assertGreaterEqual(time.monotonic() - began, 0.3)

    def test_a_busy_file_delays_no_other(self):
        process = self.watch("in", "--settle", "100ms")
        with upload("in/busy") as busy:
            write("in/quiet")
            wait_until(lambda: busy.write(b".") and process.lines, "the quiet file")
        self.expect(process, "CLOSE_WRITE quiet", "CLOSE_WRITE busy")

    def test_a_silent_writer_still_holds_its_file(self):
        process = self.watch("in", "--settle", "50ms")
        with upload("in/open"):
            write("in/open")
            write("in/later")
            self.expect(process, "CLOSE_WRITE later")
        self.expect(process, "CLOSE_WRITE open")
        self.expect_no_more(process)

    def test_a_file_that_vanishes_before_it_settles_gives_no_event(self):
        process = self.watch("in", "--settle", "1h", "-e", "both")
        os.unlink(write("in/deleted"))
        os.rename(write("in/moved"), "out")
        self.expect_no_more(process)

    def test_a_scan_takes_the_files_that_have_settled(self):
        old = write("in/old")
        # A whole-second ctime may be up to a second early.
        wait_until(lambda: time.time() - old.stat().st_ctime > 2.1, "the file to age")
        self.assertEqual(self.scan("in", "--settle", "1s"), ["old"])

    def test_a_file_that_was_just_written_is_young_whatever_its_mtime_says(self):
        for number, mtime in enumerate([None, 0, LONG_AGO, time.time() + 3, time.time() + 1e8]):
            write(f"in/{number}", mtime=mtime)
        for options in [], ["--no-lease"], ["--poll", "always"]:
            self.assertEqual(self.scan("in", "--settle", "10m", *options), [], options)
            self.assertEqual(self.watch("in", "--settle", "10m", *options).finish(), [], options)

    def test_a_young_file_from_the_scan_comes_when_it_has_settled(self):
        write("in/young")
        self.expect(self.watch("in", "--settle", "200ms"), "EXISTING young")


class WithoutLeases(WatchCase):
    def test_a_scanned_file_needs_a_second_without_change(self):
        path = write("in/a")
        self.assertEqual(self.scan("in", "--no-lease"), ["a"])
        self.assertGreaterEqual(time.time() - path.stat().st_mtime, 1)

    def test_a_writer_that_has_been_silent_for_long_goes_unnoticed(self):
        with upload("in/a"):
            os.utime("in/a", (time.time() - 60,) * 2)
            self.assertEqual(self.scan("in", "--no-lease"), ["a"])
            self.assertEqual(self.scan("in"), [])

    def test_a_file_that_is_seen_being_written_is_held_until_its_close(self):
        process = self.watch("in", "--no-lease")
        with upload("in/a"):
            os.link(write("source"), "in/link")  # Reported after a second of quiet.
            self.expect(process, "EXISTING link")
        self.expect(process, "CLOSE_WRITE a")
        self.expect_no_more(process)
