"""The default waits, before a file is moved or deleted. The long ones are in tests/unit."""

import os
import time

from delivery_case import contents, sh
from facilities import as_stranger
from harness import DAY, wait_until, write
from watch_case import WatchCase, upload

LOAD = ("--move-done", "done", "-x", *sh('cat "$DIRWATCH_PATH"; echo'))


class DefaultWaits(WatchCase):
    def spawn(self, *args, **options):
        return super().spawn(*args, default_waits=True, **options)

    def wait_until_moved(self, *names):
        wait_until(lambda: all(os.path.lexists(f"done/{name}") for name in names), "the move")

    def test_the_status_line_names_the_wait_only_where_there_is_one(self):
        self.assertRegex(self.start("in", *LOAD).err.text, "established.* 2 quiet .*--settle")
        for options in [], ["--settle", "1", *LOAD]:
            self.assertNotIn("--settle", self.start("in", *options).err.text)

    def test_a_download_that_is_resumed_is_one_file(self):
        process = self.start("in", "--ignore-temp", *LOAD)
        write("in/a", "head")
        os.rename(write("in/b.part", "renamed"), "in/b")
        self.wait_until_moved("b")
        with open("in/a", "a") as file:
            file.write(" tail")
        self.wait_until_moved("a")
        self.assertEqual(process.finish(), ["renamed", "head tail"])

    def test_a_single_scan_sits_out_the_wait_in_silence(self):
        written = write("in/a", mtime=time.time() - DAY).stat().st_ctime
        process = self.complete("--scan-only", "in", *LOAD)
        self.assertGreaterEqual(time.time() - written, 2)
        self.assertEqual((contents("done"), process.err.text), ({"a": "x"}, ""))

    def test_it_sits_out_a_folders_too(self):
        write("in/run/a")
        self.complete("--scan-only", "--folders", "in", "--move-done", "done", "-x", "true")
        self.assertEqual(contents("done"), {"run/a": "x"})

    def test_another_users_scan_does_not_take_an_upload_that_has_paused(self):
        for directory in ".", "in":
            os.chmod(directory, 0o777)
        with upload("in/a"):
            process = self.spawn("--scan-only", "-v", "in", *LOAD, wrapper=as_stranger())
            process.err.wait_for("has not been quiet for 40 seconds")
        self.assertEqual(process.lines, [])

    def test_a_marker_shortens_the_wait_of_a_guess_only_if_it_came_last(self):
        marker = write("in/early.ok")
        wait_until(lambda: write("in/early").stat().st_ctime > marker.stat().st_ctime, "a tick")
        write("in/late", "late")
        write("in/late.ok")
        process = self.start("in", "--no-lease", "--with", "{}.ok", *LOAD)
        self.wait_until_moved("late")
        self.assertEqual(process.lines, ["late"])
        self.assertIn("early", os.listdir("in"))

    def test_an_open_file_is_not_reported_whatever_its_mtime_says(self):
        for offset in -DAY, 7200:
            with upload("in/a"):
                os.utime("in/a", (time.time() + offset,) * 2)
                self.assertEqual(self.scan("in"), [])

    def test_the_placeholder_of_a_link_stays_until_tar_has_replaced_it(self):
        process = self.start("in", "--move-done", "done", "-x", "true")
        os.close(os.open("in/link", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0))
        write("in/later")
        self.wait_until_moved("later")
        os.unlink("in/link")
        os.symlink("../target", "in/link")
        self.wait_until_moved("link")
        process.finish()
        self.assertEqual(os.readlink("done/link"), "../target")
