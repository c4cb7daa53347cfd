"""Events that come faster than they are read, by dirwatch or by its reader."""

import os
import select
import shutil
from signal import SIGTERM

from harness import PATIENCE, Stream, write
from watch_case import (OVERFLOWED, WatchCase, fill_event_queue, frozen, unseen, watched_inodes,
                        write_many, write_old)


class Overflow(WatchCase):
    def test_fifty_thousand_files_written_during_a_stall_come_once_each(self):
        process = self.start("in", "-f", "%P")
        with frozen(process):
            names = write_many("in", 50_000)
        process.out.wait_for(names[-1])
        self.expect_in_any_order(process, *names)
        self.expect_no_more(process)

    def test_exactly_the_net_difference_is_reported_with_a_warning(self):
        write_old("in/kept", "in/changed", "in/gone", "in/replaced", "in/chmod", "twin")
        process = self.watch("in", "-e", "both", "--no-initial-scan")
        write("in/seen")
        self.expect(process, "CLOSE_WRITE seen")
        with unseen(process):
            os.unlink("in/gone")
            os.unlink(write("in/fleeting"))
            os.chmod("in/chmod", 0o600)
            os.rename("twin", "in/replaced")
            write("in/changed", "y")
            write_old("in/backdated")
        self.expect(process, "DELETED gone", "EXISTING backdated", "EXISTING replaced",
                    "EXISTING changed")
        self.expect_no_more(process)
        self.assert_one_warning(process, "overflowed.*fs.inotify.max_queued_events")

    def test_the_watches_are_repaired(self):
        write_old("in/renamed/a", "in/out/b", "in/deleted/c", "in/remade/d")
        process = self.watch("in", "-r", "-e", "both", "--no-initial-scan")
        with unseen(process):
            os.rename("in/renamed", "in/name")
            os.rename("in/out", "out")
            shutil.rmtree("in/deleted")
            shutil.rmtree("in/remade")
            os.makedirs("in/new/deep")
            os.mkdir("in/remade")
        self.expect_in_any_order(process, "DELETED renamed/a", "DELETED out/b", "DELETED deleted/c",
                                 "DELETED remade/d", "EXISTING name/a")
        write("out/stray")
        for directory in "name", "new/deep", "remade":
            write(f"in/{directory}/z")
            self.expect(process, f"CLOSE_WRITE {directory}/z")
        self.assertNotIn(os.stat("out").st_ino, watched_inodes(process))
        self.expect_no_more(process)

    def test_a_path_that_is_replaced_during_an_overflow_is_followed(self):
        write_old("in/old", "next/new")
        process = self.watch("in", "-e", "both", "--no-initial-scan", "--sync-interval", "1d")
        with unseen(process):
            os.rename("in", "former")
            os.rename("next", "in")
        self.expect(process, "DELETED old", "EXISTING new")

    def test_a_file_that_changes_on_both_sides_of_the_overflow_ends_at_its_last_size(self):
        process = self.start("in", "-f", "%s")
        with frozen(process):
            write("in/a", "1")
            fill_event_queue("in")
            write("in/a", "22")
        process.err.wait_for(OVERFLOWED)
        process.out.wait_for("2\n")
        self.assertEqual(process.finish(), ["2"])


class SlowReader(WatchCase):
    def start_unread(self, *args, files=2000):
        """Returns once stdout has got something, which nobody reads yet."""
        self.pipe, self.shared_end = self.small_pipe()
        self.names = write_many("in", files, mtime=1)
        process = self.start("in", "-f", "%40P", *args, stdout=self.shared_end)
        self.assertTrue(select.select([self.pipe], [], [], PATIENCE)[0])
        return process

    def start_reading(self):
        self.shared_end.close()
        return Stream(self.pipe)

    def test_nothing_is_lost_while_the_reader_sleeps(self):
        os.mkdir("in/sub")
        process = self.start_unread("-r")
        names = self.names + [f"sub/{name}" for name in write_many("in/sub", 30_000)]
        self.assertTrue(os.get_blocking(self.shared_end.fileno()), "others share that flag")
        out = self.start_reading()
        out.wait_for("\n", len(names))
        process.finish()
        out.wait_for_end()
        self.assert_once_each(out.text.split(), names)
        self.assertIn(OVERFLOWED, process.err.text, "its own queue has no bound")

    def test_a_signal_after_a_stop_delivers_all_that_the_stop_queued(self):
        process = self.start_unread(files=20_000)
        write("in/late")
        process.stop()
        self.assertEqual(watched_inodes(process), [])
        process.signal(SIGTERM)
        process.err.wait_for("a second signal")
        out = self.start_reading()
        self.assertEqual(process.wait(), -SIGTERM)
        out.wait_for_end()
        self.assert_once_each(out.text.split(), [*self.names, "late"])

    def test_stop_and_resume_work_meanwhile(self):
        process = self.start_unread()
        process.stop()
        process.resume()
        out = self.start_reading()
        process.finish()
        out.wait_for_end()
        self.assertEqual(out.text.split(), self.names)

    def test_a_signal_waits_for_the_reader(self):
        process = self.start_unread()
        process.signal(SIGTERM)
        process.err.wait_for("a second signal")
        out = self.start_reading()
        self.assertEqual(process.wait(), -SIGTERM)
        out.wait_for_end()
        self.assertEqual(out.text.split(), self.names)

    def test_a_second_signal_does_not_and_says_what_is_lost(self):
        process = self.start_unread()
        process.signal(SIGTERM)
        process.err.wait_for("a second signal")
        process.signal(SIGTERM)
        self.assertEqual(process.wait(), -SIGTERM)
        out = self.start_reading()
        out.wait_for_end()
        self.assertIn(f" {len(self.names) - len(out.text.split())} events not delivered",
                      process.err.text)

    def test_the_wait_at_exit_ends_at_the_drain_timeout(self):
        process = self.start_unread("--drain-timeout", "50ms")
        process.signal(SIGTERM)
        self.assertEqual(process.wait(), -SIGTERM)
        self.assertIn("--drain-timeout", process.err.text)
