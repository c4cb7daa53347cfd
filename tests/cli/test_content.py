"""--compare content: only other bytes are a change."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from facilities import require_tool, without_privilege, working
from harness import wait_until, write
from watch_case import LONG_AGO, WatchCase, write_many

BY_CONTENT = ["--compare", "content", "-r", "-e", "both", "-f", "%c %P"]


class Scans(WatchCase):
    def run_once(self, *options, **popen):
        return self.complete("--scan-only", "--state", "s.db", "in", *BY_CONTENT, *options, **popen)

    def opened(self):
        """Runs a scan that reports nothing, and returns the files named *.txt that it opens."""
        require_tool("strace")
        tracer = working(["env", "ASAN_OPTIONS=detect_leaks=0", "strace", "-f", "-o", "trace",
                          "-e", "trace=open,openat,openat2"], "to trace a process")
        self.assertEqual(self.run_once("--no-lease", wrapper=tracer).lines, [])
        return re.findall(r'(\w+\.txt)"', Path("trace").read_text())

    def test_a_touch_and_a_copy_are_no_change_but_other_bytes_of_the_same_size_are(self):
        for name in "touched", "sub/copied", "edited", "deleted":
            write(f"in/{name}", "old", LONG_AGO)
        self.assertEqual(len(self.run_once().lines), 4)
        os.utime("in/touched", (1, 1))
        os.replace(shutil.copy2("in/sub/copied", "copy"), "in/sub/copied")
        write("in/edited", "new", LONG_AGO + 1)
        os.unlink("in/deleted")
        run = self.run_once()
        self.assertCountEqual(run.lines, ["changed edited", "removed deleted"])
        self.assertEqual(run.err.text, "")

    def test_a_file_is_read_again_only_once_its_stamp_has_changed(self):
        for name in "ab":
            write(f"in/{name}.txt", name, LONG_AGO)
        self.run_once()
        self.assertEqual(self.opened(), [])
        os.utime("in/a.txt", (1, 1))
        self.assertEqual(self.opened(), ["a.txt"])
        self.assertEqual(self.opened(), [])

    def test_the_files_of_a_state_without_hashes_get_theirs(self):
        names = write_many("in/sub", 600, LONG_AGO)
        self.scan("--state", "s.db", "-r", "in")
        self.assertEqual(self.run_once().lines, [])
        for name in names:
            os.utime(f"in/sub/{name}", (1, 1))
        self.assertEqual(self.run_once().lines, [])

    def test_a_run_without_the_option_leaves_no_stale_hash(self):
        write("in/a", "one", 1)
        self.run_once()
        write("in/a", "two", 2)
        self.assertEqual(self.scan("--state", "s.db", "in"), ["a"])
        write("in/a", "one", 3)
        self.assertEqual(self.run_once().lines, ["changed a"])

    def test_a_scan_keeps_its_order_whatever_is_read_first(self):
        names = write_many("in", 3000, LONG_AGO)
        write(f"in/{names[0]}", "x" * 20_000_000, LONG_AGO)
        self.assertEqual(self.run_once("--marker").lines,
                         [*(f"new {name}" for name in names), "SCAN_END"])

    def test_an_unreadable_file_gets_a_warning_and_counts_as_changed(self):
        wrapper = without_privilege()
        write("in/a", "same", 1)
        self.run_once()
        write("in/a", "same", 2).chmod(0)
        run = self.run_once(wrapper=wrapper)
        self.assertEqual(run.lines, ["changed a"])
        self.assert_one_warning(run, "cannot read .*/in/a .*Permission denied")
        run = self.run_once(wrapper=wrapper)
        self.assertEqual((run.lines, run.err.text), ([], ""))

    def test_a_symlink_is_compared_by_its_target_and_not_followed(self):
        os.mkfifo("fifo")
        for target, wanted in ("../fifo", ["new a"]), ("../fifo", []), ("../fofi", ["changed a"]):
            os.symlink(target, "link")
            os.replace("link", "in/a")
            self.assertEqual(self.run_once().lines, wanted)

    def test_a_file_whose_command_failed_is_run_again(self):
        write("in/a", mtime=1)
        self.run_once("-x", "false", status=3)
        write("in/a", mtime=2)
        self.assertEqual(self.run_once("-x", "true").lines, ["new a"])


class Watching(WatchCase):
    def test_saving_the_same_bytes_is_no_event(self):
        write("in/a", "one", LONG_AGO)
        process = self.start("in", "-g", "a", *BY_CONTENT)
        self.expect(process, "new a")
        for _ in range(50):
            write("in/a", "one")
            os.replace(write("in/a.tmp", "one"), "in/a")
        process.stop()
        process.resume()
        write("in/a", "two")
        self.expect(process, "changed a")
        self.expect_no_more(process)

    def test_a_baseline_is_compared_too(self):
        write("in/a", "one", LONG_AGO)
        process = self.start("in", "--no-initial-scan", *BY_CONTENT)
        write("in/b")
        self.expect(process, "new b")
        write("in/a", "one")
        self.expect_no_more(process)

    def test_the_same_bytes_under_a_name_that_was_moved_away_are_new(self):
        process = self.start("in", *BY_CONTENT, "--move-done", "done", "-x", "true")
        for moved in "done/a", "done/a.1":
            write("in/a", "same")
            wait_until(Path(moved).exists, "the move")
        self.assertEqual(process.finish(), ["new a"] * 2)

    def test_a_file_that_takes_long_to_read_delays_no_other(self):
        process = self.start("in", *BY_CONTENT)
        subprocess.run(["truncate", "--size=4T", "in/sparse"], check=True)
        write("in/small")
        self.expect(process, "new small")
