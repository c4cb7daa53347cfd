"""The six events, their groups, and the order of a scan."""

import ctypes
import os
import socket
import subprocess

from facilities import require_tool
from harness import write
from watch_case import LONG_AGO, WatchCase, frozen, unseen, write_old


class Arrivals(WatchCase):
    def test_existing_files_come_oldest_first_then_each_that_a_tool_brings(self):
        for age, name in enumerate("abc"):
            write(f"in/{name}", mtime=LONG_AGO - age)
        write("source")
        process = self.start("in")
        self.expect(process, *(f"{self.dir}/in/{name}" for name in "cba"))
        for tool in "cp", "mv":
            subprocess.run([tool, "source", f"in/by-{tool}"], check=True)
            self.expect(process, f"{self.dir}/in/by-{tool}")
        self.expect_no_more(process)

    def test_rsync_gives_the_final_name_once_with_ignore_temp(self):
        require_tool("rsync")
        write("source/new", "x" * 100_000)
        write_old("source/old")
        process = self.watch("in", "--ignore-temp", "-e", "both")
        subprocess.run(["rsync", "-a", "source/", "in"], check=True)
        self.expect(process, "MOVED_TO new", "MOVED_TO old")
        self.expect_no_more(process)

    def test_a_thousand_quick_rewrites_give_a_thousand_events(self):
        process = self.watch("in")
        for _ in range(1000):
            write("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"] * 1000)

    def test_rewrites_that_wait_unread_do_not_merge(self):
        process = self.watch("in")
        with frozen(process):
            for _ in range(100):
                write("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"] * 100)

    def test_an_empty_file_is_reported_once(self):
        process = self.watch("in")
        write("in/a", "")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])

    def test_reading_and_changing_mode_or_mtime_report_nothing(self):
        write_old("in/a")
        process = self.watch("in")
        (self.dir / "in/a").read_bytes()
        os.chmod("in/a", 0o600)
        os.utime("in/a")
        self.assertEqual(process.finish(), ["EXISTING a"])

    def test_fifos_and_sockets_are_not_reported(self):
        os.mkfifo("in/early")
        os.mkfifo("outside")
        process = self.watch("in", "-e", "both")
        os.mkfifo("in/late")
        os.close(os.open("in/late", os.O_RDWR))
        os.rename("outside", "in/moved")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind("in/socket")
        process.stop()
        process.resume()
        os.unlink("in/early")
        self.expect_no_more(process)

    def test_a_fifo_that_is_gone_before_its_events_are_read_leaves_nothing_behind(self):
        process = self.watch("in", "-e", "both")
        with frozen(process):
            os.mkfifo("in/fifo")
            os.unlink("in/fifo")
        self.expect_no_more(process)

    def test_symlinks_are_reported_and_not_followed(self):
        write_old("outside/a")
        for name, target in ("broken", "nowhere"), ("directory", "../outside"), ("loop", "."):
            os.symlink(target, f"in/{name}")
        process = self.watch("in", "-r")
        self.expect_in_any_order(process, "EXISTING broken", "EXISTING directory", "EXISTING loop")
        write("outside/b")
        self.expect_no_more(process)

    def test_an_exchange_of_two_names_leaves_both_known(self):
        write_old("in/a", "in/b")
        process = self.watch("in", "-e", "both", "--no-initial-scan")
        at_cwd, exchange = -100, 2
        if ctypes.CDLL(None).renameat2(at_cwd, b"in/a", at_cwd, b"in/b", exchange) != 0:
            self.skipTest("this file system cannot exchange names")
        last_event = {name: event for event, name in map(str.split, process.finish())}
        self.assertEqual(last_event, {"a": "MOVED_TO", "b": "MOVED_TO"})


class Groups(WatchCase):
    EVERYTHING = ["EXISTING lost", "CLOSE_WRITE a", "MOVED_FROM a", "MOVED_TO b", "DELETE b",
                  "DELETE sub", "DELETED lost"]

    def check(self, options, events):
        write_old("in/lost")
        os.mkdir("in/sub")
        process = self.watch("in", "--catch-up", *options)
        write("in/a")
        os.rename("in/a", "in/b")
        process.stop()
        process.resume()
        os.unlink("in/b")
        os.rmdir("in/sub")
        process.stop()
        os.unlink("in/lost")
        process.resume()
        self.assertEqual(process.finish(),
                         [line for line in self.EVERYTHING if line.split()[0] in events.split()])

    def test_added_is_the_default(self):
        self.check([], "EXISTING CLOSE_WRITE MOVED_TO")
        self.check(["-e", "added"], "EXISTING CLOSE_WRITE MOVED_TO")

    def test_removed(self):
        self.check(["-e", "removed"], "DELETE MOVED_FROM DELETED")

    def test_both_is_the_two_groups_together(self):
        for options in ["-e", "both"], ["-e", "added,removed"], ["-eadded", "--events=removed"]:
            self.check(options, " ".join(self.EVERYTHING))

    def test_a_kernel_event_brings_along_the_one_that_a_scan_gives_for_it(self):
        self.check(["-e", "close_write"], "CLOSE_WRITE EXISTING")
        self.check(["-e", "moved_to"], "MOVED_TO EXISTING")
        self.check(["-e", "delete"], "DELETE DELETED")
        self.check(["-e", "moved_from"], "MOVED_FROM DELETED")

    def test_the_events_of_a_scan_can_be_had_alone(self):
        self.check(["-e", "existing"], "EXISTING")
        self.check(["-e", "deleted"], "DELETED")


class Order(WatchCase):
    def test_a_scan_is_sorted_by_mtime_across_paths_and_directories(self):
        for age, path in enumerate(["in/a", "other/b", "in/sub/c", "in/d"]):
            write(path, mtime=LONG_AGO - age)
        self.assertEqual(self.scan("-r", "in", "other"), ["d", "sub/c", "b", "a"])

    def test_ties_are_sorted_by_path_bytes(self):
        names = ["B", "a-b", "a.b", "a/b", "a0", "z", "é"]
        write_old(*(f"in/{name}" for name in reversed(names)))
        self.assertEqual(self.scan("-r", "in"), names)

    def test_fractions_count_only_with_nanoseconds(self):
        write("in/a", mtime=LONG_AGO + 0.75)
        write("in/b", mtime=LONG_AGO + 0.25)
        self.assertEqual(self.scan("in"), ["a", "b"])
        self.assertEqual(self.scan("in", "--nanoseconds"), ["b", "a"])

    def test_mtimes_before_1970_and_in_the_future_have_their_place(self):
        for name, mtime in ("a", 2**31 - 1), ("b", 0), ("c", -1000):
            write(f"in/{name}", mtime=mtime)
        self.assertEqual(self.scan("in"), ["c", "b", "a"])

    def test_files_that_were_just_written_are_sorted_too(self):
        now = os.stat("in").st_mtime
        for age, name in enumerate("abc"):
            write(f"in/{name}", mtime=now - age)
        self.assertEqual(self.watch("in").finish(), ["EXISTING c", "EXISTING b", "EXISTING a"])

    def test_the_events_of_one_path_keep_their_order(self):
        process = self.watch("in", "-e", "both")
        with frozen(process):
            for _ in range(3):
                write("in/a")
                os.unlink("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a", "DELETE a"] * 3)


class Baseline(WatchCase):
    def test_no_initial_scan_reports_only_later_changes(self):
        write_old("in/kept", "in/rewritten", "in/removed")
        process = self.watch("in", "--no-initial-scan", "-e", "both")
        write("in/rewritten")
        os.unlink("in/removed")
        self.assertEqual(process.finish(), ["CLOSE_WRITE rewritten", "DELETE removed"])

    def test_the_later_of_the_two_scan_options_wins(self):
        write_old("in/a")
        self.assertEqual(self.scan("in", "--no-initial-scan", "--initial-scan"), ["a"])

    def test_new_only_skips_rewrites_until_the_file_is_removed(self):
        write_old("in/old")
        process = self.watch("in", "--new-only")
        for path in "in/old", "in/new", "in/new":
            write(path)
        os.rename(write("replacement"), "in/old")
        os.unlink("in/new")
        write("in/new")
        self.assertEqual(process.finish(), ["EXISTING old", "CLOSE_WRITE new", "CLOSE_WRITE new"])

    def test_new_only_skips_a_rewrite_that_a_scan_finds(self):
        write_old("in/old")
        process = self.watch("in", "--new-only", "--no-initial-scan")
        with unseen(process):
            write("in/old", "longer")
            write("in/new")
        self.expect(process, "EXISTING new")
        self.expect_no_more(process)
