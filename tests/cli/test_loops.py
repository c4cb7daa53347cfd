"""A command of -X that sets off its own next run is slowed and warned of, and no other is."""

import os
import re
import sys
import time

from delivery_case import DeliveryCase, put, sh
from faults import injecting
from harness import lines_of, wait_until, write

WARNING = "may be a loop"
QUICK = ("--debounce", "10ms")


class Loops(DeliveryCase):
    def check_loop(self, name, *args, script):
        """After the third run come pauses of 100, 200 and 400 ms. Then a new file has its run."""
        watcher = self.start("in", *QUICK, *args, "-X", *sh(script, "echo $(date +%s.%N) $(ls in)"))
        watcher.err.wait_for(WARNING)
        runs = len(watcher.lines)
        times = [float(line.split()[0]) for line in watcher.wait_for_lines(runs + 3)]
        self.assertGreaterEqual(times[runs + 2] - times[runs + 1], 0.4)
        write("in/other")
        watcher.out.wait_for("other")
        self.terminate(watcher)
        [warning] = [line for line in lines_of(watcher.err.text) if "loop" in line]
        self.assertRegex(warning, re.escape(self.path(name)) + ".*--exclude-dir")
        self.assertNotRegex(watcher.err.text, "fail|--state|--output-dir")
        return warning

    def test_a_build_that_writes_into_its_tree(self):
        self.assertIn(".gitignore", self.check_loop("out", "--dev", script="date > in/out"))

    def test_one_that_takes_longer_than_a_batch_stays_open(self):
        self.check_loop("out", "--dev", script="date > in/out; sleep 0.1; date > in/log")

    def test_an_indexer_that_swaps_a_folder(self):
        swap = "mkdir next; date > next/list; rm -r in/index; mv next in/index"
        put("a", "index/list")
        self.check_loop("index", "-e", "both", script=swap)
        self.check_loop("index", "-r", "-e", "both", script=swap)

    def test_a_reader_of_a_database_that_opens_it_for_writing(self):
        program = "import sqlite3; sqlite3.connect('in/a.db').execute('{}')"
        query = f'{sys.executable} -Sc "{program}"'
        os.system(query.format("PRAGMA journal_mode = wal"))
        self.check_loop("a.db", script=query.format("SELECT 1 FROM sqlite_master"))

    def test_one_that_only_a_poll_sees(self):
        put("a")
        watcher = self.start("in", *QUICK, "--poll", "always", "--poll-interval", "50ms",
                             "-X", *sh("date +%N > in/out"))
        watcher.err.wait_for(WARNING)

    def test_the_way_out_for_a_formatter_works(self):
        put("a")
        format_all = "cp in/a copy; cat copy > in/a"
        self.assertIn("--compare content", self.check_loop("a", script=format_all))
        run = self.complete("in", "--compare", "content", "--idle", "300ms", "-g", "a",
                            "-X", *sh(format_all, "echo ran"))
        self.assertNotIn("loop", run.err.text)


class NoLoops(DeliveryCase):
    def assert_no_warning(self, watcher, runs=8):
        watcher.wait_for_lines(runs)
        self.terminate(watcher)
        self.assertNotIn("loop", watcher.err.text)

    def test_new_names_that_arrive_during_each_run_and_are_removed(self):
        put("a")
        script = sh("rm -f in/*", "date > in/$DIRWATCH_BATCH", "echo ran")
        self.assert_no_warning(self.start("in", "-e", "both", *QUICK, "-X", *script))

    def test_a_file_that_is_saved_after_each_run(self):
        watcher = self.start("--dev", "in", *QUICK, "-X", "echo", "ran")
        for runs in range(1, 6):
            watcher.err.wait_for("is done", runs)
            time.sleep(0.05)  # What comes right after a run is taken for its last write.
            write("in/a")
        self.assert_no_warning(watcher, 6)

    def test_a_backlog_beside_a_log_that_each_run_writes(self):
        put(*(str(number) for number in range(60)))
        script = sh("date > in/log", "echo ran")
        run = self.complete("in", "--batch-count", 5, "-n", 60, "-X", *script)
        self.assertNotIn("loop", run.err.text)

    def test_a_server_that_writes_a_file_at_each_start(self):
        script = sh("date > in/pid", "echo up", "exec sleep 1000")
        self.assert_no_warning(self.start("in", "--restart", *QUICK, "-X", *script))


class FirstRun(DeliveryCase):
    def test_a_file_that_is_saved_once_it_has_begun_gives_a_second(self):
        for mode in "--dev", "--restart":
            write("in/sub/a", "old")
            watcher = self.spawn(mode, "-r", "in", "-X", *sh("cat in/sub/a", "echo"),
                                 wrapper=injecting("inotify_add_watch", "delay_enter=100ms"))
            watcher.wait_for_lines(1)
            write("in/sub/a", "saved")
            wait_until(lambda: "saved" in watcher.lines, "a second run")
