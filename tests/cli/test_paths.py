"""A PATH is followed by name, wherever that name comes to lead."""

import os
import shutil

from harness import write
from watch_case import LONG_AGO, WatchCase, frozen, repoint, warnings_of, write_many, write_old

#: With this, a change is noticed at once or not at all.
NO_SYNC = ("--sync-interval", "1d")
QUICK_SYNC = ("--sync-interval", "20ms")


class Directories(WatchCase):
    def test_one_that_is_deleted_and_made_again_is_watched_again(self):
        process = self.start("in", "-f", "%P", *NO_SYNC)
        for name in "abc":
            shutil.rmtree("in")
            write(f"in/{name}")
            self.expect(process, name)
        self.expect_no_more(process)

    def test_one_whose_ancestors_are_missing_is_awaited_with_one_warning(self):
        process = self.start("a/b/c", "in", "-f", "%P", "--no-initial-scan", *NO_SYNC)
        self.assertIn("dirwatch: Watches established (1 of 2 paths).\n", process.err.text)
        write("a/b/c/file")
        self.expect(process, "file")
        self.expect_no_more(process)
        self.assert_one_warning(process, "a/b/c does not exist")

    def test_one_that_is_replaced_gives_the_difference(self):
        write_old("in/same", "in/changed", "in/gone", "next/changed", "next/new")
        os.link("in/same", "next/same")
        process = self.watch("in", "-e", "both", "--no-initial-scan", *NO_SYNC)
        with frozen(process):
            os.rename("in", "former")
            os.rename("next", "in")
            write("former/stray")
        self.expect(process, "DELETED gone", "EXISTING changed", "EXISTING new")
        self.expect_no_more(process)

    def test_one_that_is_missing_for_a_while_loses_and_repeats_nothing(self):
        write_old("in/a")
        process = self.watch("in", "-e", "both", *NO_SYNC)
        os.rename("in", "away")
        process.err.wait_for("is gone")
        write("away/b")
        os.rename("away", "in")
        self.expect(process, "EXISTING a", "EXISTING b")
        self.expect_no_more(process)

    def test_a_repointed_symlink_on_the_way_gives_the_difference_then_the_new_place(self):
        write_old("v1/spool/old", "v2/spool/new")
        os.symlink("v1", "current")
        process = self.start("current/spool", "-e", "both", "--no-initial-scan", *QUICK_SYNC)
        repoint("current", "v2")
        spool = self.dir / "current/spool"
        self.expect(process, f"DELETED {spool}/old", f"EXISTING {spool}/new")
        write("v1/spool/stray")
        write("v2/spool/later")
        self.expect(process, f"CLOSE_WRITE {spool}/later")
        self.expect_no_more(process)

    def test_a_path_that_is_a_symlink_follows_it_at_once(self):
        write_old("other/a")
        os.symlink("in", "link")
        process = self.watch("link", *NO_SYNC)
        repoint("link", "other")
        self.expect(process, "EXISTING a")

    def test_a_dangling_or_looping_symlink_is_awaited(self):
        os.symlink("target", "dangling")
        os.symlink("loop", "loop")
        process = self.start("dangling", "loop", "-f", "%P", *QUICK_SYNC)
        write("target/a")
        self.expect(process, "a")
        write("in/b")
        repoint("loop", "in")
        self.expect(process, "b")
        self.assertEqual(len(warnings_of(process)), 2)

    def test_a_replaced_ancestor_is_noticed_by_the_sync(self):
        write_old("a/b/c/d/old", "next/b/c/d/new")
        process = self.watch("a/b/c/d", "-e", "both", "--no-initial-scan", *QUICK_SYNC)
        os.rename("a", "former")
        os.rename("next", "a")
        self.expect(process, "DELETED old", "EXISTING new")
        self.expect_no_more(process)

    def test_a_replaced_ancestor_gives_no_false_path(self):
        for top in "a", "next":
            os.makedirs(f"{top}/b/c/d")
        process = self.watch("a/b/c/d", "-e", "both", *NO_SYNC)
        os.rename("a", "former")
        os.rename("next", "a")
        write("former/b/c/d/stray")
        self.expect_no_more(process)

    def test_must_exist_counts_only_at_start(self):
        process = self.start("in", "--must-exist", "-f", "%P")
        os.rmdir("in")
        process.err.wait_for("is gone")
        write("in/a")
        self.expect(process, "a")


class WithoutSync(WatchCase):
    def test_a_missing_path_is_never_picked_up(self):
        process = self.watch("in", "late", "--sync-interval", 0)
        write("late/a")
        write("in/b")
        self.assertEqual(process.finish(), ["CLOSE_WRITE b"])

    def test_losing_the_last_path_is_an_error(self):
        process = self.watch("in", "--sync-interval", 0)
        os.rmdir("in")
        self.assertEqual(process.wait(), 1)
        self.assertIn("no PATH is left", process.err.text)

    def test_having_none_from_the_start_is_an_error(self):
        process = self.complete("late", "--sync-interval", 0, status=1)
        self.assertIn("late does not exist", process.err.text)


class SingleFiles(WatchCase):
    def test_each_replacement_by_rename_is_reported(self):
        write_old("in/config")
        process = self.watch("in/config", *NO_SYNC)
        self.expect(process, "EXISTING config")
        for _ in range(2):
            os.rename(write("in/config.new"), "in/config")
            self.expect(process, "MOVED_TO config")
        self.expect_no_more(process)

    def test_it_is_followed_through_rewrites_and_removal_and_its_neighbours_are_not(self):
        write_old("in/a", "in/neighbour")
        process = self.watch("in/a", "-e", "both", "--no-initial-scan", *NO_SYNC)
        write("in/neighbour")
        write("in/a")
        self.expect(process, "CLOSE_WRITE a")
        os.unlink("in/a")
        self.expect(process, "DELETE a")
        write("in/a")
        self.assertRegex(process.wait_for_lines(3)[2], "^(CLOSE_WRITE|EXISTING) a$")
        self.assertEqual(len(process.finish()), 3)

    def test_one_that_does_not_exist_yet_is_reported_once(self):
        process = self.start("in/sub/a", *NO_SYNC)
        write("in/sub/a")
        self.expect(process, f"{self.dir}/in/sub/a")
        self.expect_no_more(process)

    def test_a_symlink_to_a_file_reports_writes_to_its_target(self):
        write_old("in/target")
        os.symlink("in/target", "link")
        process = self.watch("link", *NO_SYNC)
        write("in/target")
        self.assertEqual(process.finish(), ["EXISTING link", "CLOSE_WRITE link"])

    def test_a_file_may_turn_into_a_directory(self):
        write_old("thing", "directory/a")
        process = self.watch("thing", "-e", "both", *NO_SYNC)
        os.unlink("thing")
        self.expect(process, "EXISTING thing", "DELETE thing")
        os.rename("directory", "thing")
        self.expect(process, "EXISTING a")
        self.expect_no_more(process)

    def test_a_fifo_is_not_opened(self):
        os.mkfifo("fifo")
        self.assertEqual(self.watch("fifo").finish(), [])


class SeveralPaths(WatchCase):
    def check(self, *args, shown):
        write_old("in/sub/a")
        process = self.start(*args)
        write("in/sub/a")
        self.assertEqual(process.finish(), [f"{self.dir}/{shown}"] * 2, args)

    def test_a_repeated_path_reports_once(self):
        self.check("in/sub", "in/sub/", "./in//sub/.", "in/sub/../sub", shown="in/sub/a")

    def test_nested_paths_report_once(self):
        for paths in ["in", "in/sub"], ["in/sub", "in"], ["in/sub/a", "in"], ["in", "in/sub/a"]:
            self.check("-r", *paths, shown="in/sub/a")
        self.check("in", "in/sub", shown="in/sub/a")

    def test_the_first_of_two_names_for_a_directory_is_used(self):
        os.symlink("in/sub", "alias")
        self.check("alias", "in/sub", shown="alias/a")
        self.check("-r", "in", "alias", shown="in/sub/a")

    def test_a_nested_path_that_appears_later_reports_once(self):
        process = self.start("-r", "in/late", "in", "-f", "%f")
        write("in/late/a")
        self.expect(process, "a")
        self.expect_no_more(process)

    def test_a_move_from_one_path_to_another_shows_in_both(self):
        write_old("other/a")
        process = self.start("in", "other", "-e", "both", "--no-initial-scan")
        os.rename("other/a", "in/a")
        self.assertEqual(process.finish(),
                         [f"MOVED_FROM {self.dir}/other/a", f"MOVED_TO {self.dir}/in/a"])

    def test_hundreds_of_paths_are_all_watched(self):
        names = [str(number) for number in range(300)]
        for name in names:
            os.mkdir(name)
        process = self.start(*names, "-f", "%f")
        self.assertIn("(300 of 300 paths)", process.err.text)
        for name in names:
            write(f"{name}/{name}")
        self.assertEqual(process.finish(), names)


class ManyPaths(WatchCase):
    def test_ten_thousand_files_are_each_followed_and_counted(self):
        paths = [f"in/{name}" for name in write_many("in", 10_000, LONG_AGO)]
        write("list", "\n".join(paths))
        process = self.start("--fromfile", "list", "--no-initial-scan", "-f", "%f %A")
        for path in paths[::500]:
            os.rename(write("draft"), path)
            self.expect(process, f"{path[3:]} 10000")

    def test_a_file_that_appears_inside_a_later_path_is_reported_once(self):
        process = self.start("in/a", "in", "-f", "%f")
        with frozen(process):
            os.rename(write("draft"), "in/a")
        self.expect(process, "a")
        self.expect_no_more(process)
