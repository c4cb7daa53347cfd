"""Scans that are large enough to keep several threads busy."""

import os
import shutil
from signal import SIGTERM, SIGUSR1

from harness import ESTABLISHED, write
from watch_case import LONG_AGO, WatchCase, unseen, wait_for_event_loop, watched_inodes, write_many


class LargeTree(WatchCase):
    def setUp(self):
        """Many small directories, and one that is stamped in pieces."""
        super().setUp()
        self.directories = [f"{number % 20}/{number}" for number in range(600)]
        self.paths = [f"big/{name}" for name in write_many("in/big", 4500, LONG_AGO)]
        for age, directory in enumerate(self.directories, 1):
            names = write_many(f"in/{directory}", 2, LONG_AGO - age)
            self.paths[:0] = [f"{directory}/{name}" for name in names]

    def test_every_file_comes_in_order_and_filters_work_on_every_thread(self):
        self.assertEqual(self.scan("in", "-r"), self.paths)
        self.assertEqual(self.scan("in", "-r", "-p", "1$", "--exclude", "^/7/", "--exclude-dir=8"),
                         [path for path in self.paths
                          if path.endswith("1") and not path.startswith(("7/", "8/"))])
        self.assertEqual(self.scan("-r", "-f", "%p", "in/3", "in", "in/big"),
                         [f"{self.dir}/in/{path}" for path in self.paths])

    def test_files_written_during_the_scan_come_once_each(self):
        process = self.spawn("in", "-r", "-f", "%P")
        written = []
        while len(written) < 4000 and (len(written) < 100 or ESTABLISHED not in process.err.text):
            number = len(written)
            directory = ("big", self.directories[number % 600], f"new{number}")[number % 3]
            written.append(f"{directory}/new{number}")
            write(f"in/{written[-1]}")
        self.expect_in_any_order(process, *self.paths, *written)
        self.assertLessEqual({os.stat(path).st_ino for path, _, _ in os.walk("in")},
                             set(watched_inodes(process)))
        self.expect_no_more(process)

    def test_directories_that_move_and_go_during_the_scan_leave_a_true_picture(self):
        process = self.spawn("in", "-r", "-e", "both", "-f", "%e %P %s")
        wait_for_event_loop(process)
        for number, directory in enumerate(self.directories[:300]):
            if number % 2:
                os.rename(f"in/{directory}", f"in/moved{number}")
            else:
                shutil.rmtree(f"in/{directory}")
        self.assert_replay_matches(process, "in")

    def test_a_tree_that_moves_in_and_is_rescanned_after_an_overflow_comes_once(self):
        os.mkdir("top")
        process = self.watch("top", "-r", "-e", "both")
        os.rename("in", "top/in")
        self.expect(process, *(f"MOVED_TO in/{path}" for path in self.paths))
        with unseen(process, "top"):
            os.unlink(f"top/in/{self.paths[0]}")
        self.expect(process, f"DELETED in/{self.paths[0]}")
        self.expect_no_more(process)

    def test_polls_find_each_change(self):
        process = self.start("in", "-r", "-f", "%P", "--no-initial-scan", "--poll", "always",
                             "--poll-interval", "1ms")
        written = [f"{directory}/new" for directory in ["big", *self.directories[::10]]]
        for path in written:
            write(f"in/{path}")
        self.expect_in_any_order(process, *written)
        self.expect_no_more(process)

    def test_signals_during_the_scan_are_obeyed(self):
        process = self.spawn("in", "-r")
        wait_for_event_loop(process)
        process.signal(SIGTERM)
        self.assertEqual(process.wait(), -SIGTERM)

        process = self.spawn("in", "-r", "-f", "%P")
        wait_for_event_loop(process)
        process.signal(SIGUSR1)
        process.err.wait_for("Stopped.")
        self.assertEqual(watched_inodes(process), [])
        process.resume()
        self.assertEqual(process.finish(), self.paths)
