"""New, changed, renamed and removed, and the files that size, age or --compare mtime leave out."""

import os
import shutil
import time

from harness import DAY, wait_until, write
from watch_case import LONG_AGO, WatchCase, frozen, unseen, upload, write_old


class Changes(WatchCase):
    """Records are the change, the path, and the old path if there is one."""

    def follow(self, *options):
        return self.start("in", "-r", "-f", "%c %P %o", *options)

    def plain(self, lines):
        return [line.replace(f"{self.dir}/in/", "").strip() for line in lines]

    def _next_lines(self, process, count):
        return self.plain(super()._next_lines(process, count))

    def report(self, *options):
        return sorted(self.plain(self.complete(
            "in", "-r", "--scan-only", "--state", "s.db", "-f", "%c %P %o", *options).lines))


class Novelty(Changes):
    def test_the_life_of_a_file(self):
        process = self.follow("-e", "both")
        write("in/a")
        self.expect(process, "new a")
        write("in/a")
        self.expect(process, "changed a")
        os.rename("in/a", "in/b")
        self.expect(process, "removed a", "renamed b a")
        os.rename(write("draft"), "in/b")
        self.expect(process, "changed b")
        os.unlink("in/b")
        write("in/b")
        self.expect(process, "removed b", "new b")

    def test_renames_that_are_over_before_they_are_read(self):
        write_old("in/a")
        process = self.follow("--no-initial-scan")
        with frozen(process):
            os.rename("in/a", "in/b")
            os.rename("in/b", "in/c")
        self.expect(process, "renamed b a", "renamed c b")

    def test_a_rename_with_its_directory_or_into_a_new_one(self):
        write_old("in/d/sub/a", "in/b")
        process = self.follow("--no-initial-scan")
        os.rename("in/d", "in/e")
        self.expect(process, "renamed e/sub/a d/sub/a")
        with frozen(process):
            os.renames("in/b", "in/new/b")
        self.expect(process, "renamed new/b b")

    def test_a_rename_that_has_to_settle_or_is_polled_or_is_lost_in_a_gap(self):
        write_old("in/0")
        for old, options in enumerate([["--settle", "50ms"],
                                       ["--poll", "always", "--poll-interval", "20ms"]]):
            process = self.follow("--no-initial-scan", *options)
            os.rename(f"in/{old}", f"in/{old + 1}")
            self.expect(process, f"renamed {old + 1} {old}")
        process = self.follow("--no-initial-scan")
        with unseen(process):
            os.rename("in/2", "in/3")
        self.expect(process, "renamed 3 2")

    def test_a_temporary_name_that_was_never_reported_does_not_count(self):
        for options in ["--ignore-temp"], ["-e", "moved_to"], ["--settle", "200ms"]:
            process = self.follow(*options)
            with frozen(process):
                os.rename(write("in/a.part"), "in/a")
            self.expect(process, "new a")
            os.unlink("in/a")

    def test_nor_does_a_file_that_is_written_on_the_way(self):
        write_old("in/a")
        process = self.follow("--no-initial-scan")
        with upload("in/a"):
            os.rename("in/a", "in/b")
        self.expect(process, "new b")

    def test_between_runs(self):
        write_old("in/same", "in/edited", "in/moved", "in/deleted", "in/log")
        self.report()
        write("in/edited", "more")
        os.renames("in/moved", "in/d/moved")
        os.unlink("in/deleted")
        write_old("in/fresh")
        os.rename("in/log", "in/log.1")
        write("in/log")
        self.assertEqual(self.report("-e", "both"), [
            "changed edited", "new fresh", "new log", "removed deleted", "removed moved",
            "renamed d/moved moved", "renamed log.1 log"])

    def test_for_people_a_rename_is_one_line_and_a_move_out_is_a_removal(self):
        names = [f"{number:03}" for number in range(100)]
        write_old("in/d/a", "in/out", *(f"in/{name}" for name in names))
        process = self.start("in", "-rl", "-e", "both", "--no-initial-scan")
        for count, name in enumerate([*names, "d"], 1):
            os.rename(f"in/{name}", f"in/{name}x")
            process.wait_for_lines(count)
        os.rename("in/out", "out")
        *renames, removal = process.finish()
        self.assertEqual([" -> " in line for line in renames], [True] * 101)
        self.assertRegex(removal, "removed .*in/out$")


class CompareMtime(Changes):
    def test_opening_a_file_for_writing_is_no_change_and_a_write_is(self):
        write_old("in/a")
        process = self.follow("--compare", "mtime")
        open("in/a", "r+").close()
        os.rename(write("copy", mtime=LONG_AGO), "in/a")
        write("in/later")
        self.expect(process, "new a", "new later")
        write("in/a")
        self.expect(process, "changed a")
        self.expect_no_more(process)

    def test_a_folder_that_is_restored_from_a_copy_is_no_change(self):
        write_old("in/a", "in/d/b")
        self.report()
        shutil.copytree("in", "copy")
        shutil.rmtree("in")
        os.rename("copy", "in")
        self.assertEqual(self.report("--compare", "mtime"), [])
        self.assertEqual(self.report(), ["changed a", "changed d/b"])


class Limits(Changes):
    def test_a_placeholder_is_new_when_it_has_its_size(self):
        write("in/before", "")
        for options in [], ["--no-initial-scan"], ["--new-only"]:
            process = self.follow("--min-size", "1k", "-e", "both", *options)
            os.unlink(write("in/small", "x" * 1023))
            os.rename(write("download", "x" * 1024), "in/before")
            self.expect(process, "new before")
            self.expect_no_more(process)
            write("in/before", "")

    def test_a_small_file_is_not_remembered(self):
        write("in/a", "")
        self.assertEqual(self.report("--min-size", "1"), [])
        self.assertEqual(self.report(), ["new a"])

    def test_an_old_file_is_left_out_until_it_is_written_or_touched(self):
        for name in "written", "touched", "deleted":
            write(f"in/{name}", mtime=time.time() - DAY)
        process = self.follow("--max-age", "1h", "-e", "both")
        os.unlink("in/deleted")
        write("in/written")
        os.utime("in/touched")
        self.expect(process, "new written", "new touched")
        self.expect_no_more(process)

    def test_growing_old_is_no_event_and_does_not_hide_a_removal(self):
        write("in/a", mtime=time.time() - 7200)
        self.assertEqual(self.report("--max-age", "3h"), ["new a"])
        self.assertEqual(self.report("--max-age", "1h", "-e", "both"), [])
        os.unlink("in/a")
        self.assertEqual(self.report("--max-age", "1h", "-e", "both"), ["removed a"])

    def test_the_age_counts_when_a_file_is_found_and_not_when_it_has_settled(self):
        process = self.follow("--max-age", "1h", "--settle", "3s")
        os.rename(write("a", mtime=time.time() - 3597), "in/a")
        self.expect(process, "new a")


class Verbose(WatchCase):
    def test_it_says_why_each_file_is_skipped_held_and_released(self):
        process = self.watch("in", "-v", "-g", "*.csv", "--min-size", "2")
        write("in/other.txt")
        write("in/small.csv")
        with upload("in/a.csv"):
            wait_until(lambda: "held" in process.err.text, "the file to be held")
        self.expect(process, "CLOSE_WRITE a.csv")
        for line in ("skipped .*/other.txt: it is not selected",
                     "skipped .*/small.csv: it is smaller than --min-size",
                     "held .*/a.csv: it is still open for writing",
                     "released .*/a.csv: it was closed"):
            self.assertRegex(process.err.text, line)
