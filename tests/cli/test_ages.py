"""--newer and --min-age, which select files by their ctime."""

import os
import shutil
import time

from delivery_case import CONTROL, STATE, wait_for_status
from harness import wait_until, write
from watch_case import LONG_AGO, WatchCase, upload, write_old

POLLED = ("--poll", "always", "--poll-interval", "20ms")


def stamp_after(path):
    """Writes .start with an mtime that is later than the file's ctime."""
    wait_until(lambda: write(".start").stat().st_mtime_ns > os.stat(path).st_ctime_ns, "a tick")


def wait_for_age(path, seconds):
    wait_until(lambda: time.time() - os.stat(path).st_ctime > seconds, "the file to age")


class Newer(WatchCase):
    NEWER = ("--newer", ".start")

    def test_a_fresh_copy_with_an_old_mtime_counts_and_an_old_file_with_a_new_one_does_not(self):
        write("in/stale", mtime=time.time() + 3600)
        stamp_after("in/stale")
        shutil.copy2(write("source", mtime=LONG_AGO), "in/fresh")
        for options in [], POLLED:
            self.assertEqual(self.scan("in", *self.NEWER, *options), ["fresh"])

    def test_a_wait_passes_on_this_builds_file_whenever_that_comes(self):
        for options in [], POLLED:
            write("in/app")
            stamp_after("in/app")
            args = ("in/app", "--until", "ready", *self.NEWER, *options)
            self.assertIn("in/app is older than the file of --newer",
                          self.complete(*args, "--scan-only", status=2).err.text)
            process = self.watch(*args)
            write("in/app", "new")
            self.assertEqual(process.wait(), 0)
            self.complete(*args)

    def test_an_old_file_that_stays_open_holds_up_nothing(self):
        with upload("in/log"):
            stamp_after("in/log")
            write("in/app")
            self.complete("in", "--until", "ready", *self.NEWER)

    def test_the_stamp_is_not_selected_itself(self):
        write("in/.start")
        self.assertEqual(self.scan("in", "--newer", "in/.start"), [])

    def test_the_stamp_must_exist(self):
        self.assert_refused("in", *self.NEWER, cause=r"--newer: .*\.start: No such file")


class MinAge(WatchCase):
    def test_age_goes_by_the_ctime_and_a_young_file_is_not_remembered(self):
        write_old("in/a")
        os.symlink("a", "in/link")
        self.assertEqual(self.scan("in", *STATE, "--min-age", "1h"), [])
        wait_for_age("in/a", 0.2)
        self.assertEqual(self.scan("in", *STATE, "--min-age", "1ms"), ["a", "link"])

    def test_a_file_is_reported_when_it_reaches_the_age(self):
        for options in [], POLLED:
            top = f"in{len(options)}"
            write(f"{top}/there")
            process = self.watch(top, "--min-age", "300ms", *options)
            self.expect(process, "EXISTING there")
            self.assertGreaterEqual(time.time() - os.stat(f"{top}/there").st_ctime, 0.3)
            write(f"{top}/later")
            self.expect(process, "EXISTING later" if options else "CLOSE_WRITE later")
            self.assertGreaterEqual(time.time() - os.stat(f"{top}/later").st_ctime, 0.3)
            self.expect_no_more(process)

    def test_empty_passes_over_young_files_and_counts_a_hung_upload(self):
        empty = ("in", "--until", "empty", "--min-age")
        with upload("in/hung"):
            write("in/young")
            for options in ["--scan-only"], [], POLLED, ["--no-initial-scan"]:
                self.assertEqual(self.complete(*empty, "1h", *options).lines, [])
            os.unlink("in/young")
            wait_for_age("in/hung", 0.1)
            self.assertIn("in/hung is still open for writing",
                          self.complete(*empty, "100ms", "--scan-only", status=2).err.text)

    def test_young_files_neither_keep_a_run_from_being_idle_nor_make_it_unhealthy(self):
        write("in/a")
        self.assertEqual(self.complete("in", "--min-age", "1h", "--idle", "10ms").lines, [])
        self.start("in", "--min-age", "1h", *CONTROL, "--max-wait", "1ms")
        wait_for_status(held=1)
        self.complete(*CONTROL, "--send", "health")

    def test_a_folder_waits_for_its_youngest_file(self):
        write("in/run/old")
        wait_for_age("in/run/old", 0.5)
        young = write("in/run/young").stat().st_ctime
        self.complete("in", "--folders", "--settle", 0, "--min-age", "500ms", "-n", 1)
        self.assertGreaterEqual(time.time() - young, 0.5)

    def test_refusals(self):
        self.assert_refused("in", "--min-age", "1M", cause="could mean months")
        self.assert_refused("in", "--min-age", "2h", "--max-age", "1h", cause="less than")
