"""Sub-directories that come, go and move, also faster than their events are read."""

import os
import shutil
import subprocess

from harness import wait_until, write
from watch_case import (LONG_AGO, WatchCase, files_below, frozen, watched_inodes, write_old)


def inode(path):
    return os.stat(path).st_ino


class NewDirectories(WatchCase):
    def test_sub_directories_are_left_alone_without_the_option(self):
        write_old("in/sub/old")
        process = self.watch("in")
        write("in/sub/a")
        write("in/new/b")
        self.expect_no_more(process)

    def test_a_thousand_files_each_in_a_brand_new_tree_come_once(self):
        process = self.start("in", "-r", "-f", "%P")
        paths = [f"d{number}/a/b/c/file" for number in range(1000)]
        for path in paths:
            write(f"in/{path}")
        self.expect_in_any_order(process, *paths)
        self.expect_no_more(process)

    def test_every_file_of_a_copied_tree_comes_once(self):
        for number in range(2000):
            write(f"source/{number % 7}/{number % 31}/{number}.h", "x" * (number % 5 * 1000))
        os.symlink("0", "source/link")
        process = self.start("in", "-r", "-f", "%P")
        subprocess.run(["cp", "-r", "source/.", "in"], check=True)
        self.expect_in_any_order(process, *files_below("source"))
        self.expect_no_more(process)

    def test_a_glob_selects_files_in_a_new_sub_directory(self):
        process = self.start("in", "-r", "-g", "*.zip", "-f", "%P")
        write("in/new/deep/a.txt")
        write("in/new/deep/a.zip")
        self.expect(process, "new/deep/a.zip")
        self.expect_no_more(process)

    def test_files_already_in_a_new_directory_are_existing(self):
        process = self.watch("in", "-r", "--no-initial-scan")
        with frozen(process):
            write("in/new/a")
        self.expect(process, "EXISTING new/a")
        write("in/new/b")
        self.expect(process, "CLOSE_WRITE new/b")

    def test_a_directory_that_is_deleted_and_made_again_is_watched_again(self):
        write_old("in/sub/a")
        process = self.watch("in", "-r", "-e", "both", "--no-initial-scan")
        with frozen(process):
            shutil.rmtree("in/sub")
            write("in/sub/b")
        self.expect(process, "DELETE sub/a", "DELETE sub", "EXISTING sub/b")
        write("in/sub/c")
        self.expect(process, "CLOSE_WRITE sub/c")
        self.expect_no_more(process)


class MovedDirectories(WatchCase):
    def setUp(self):
        super().setUp()
        write_old("in/d/a", "in/d/sub/b", "full/a", "full/sub/b")
        self.process = self.watch("in", "-r", "-e", "both", "--no-initial-scan")

    def test_one_moved_in_gives_each_file_and_is_watched(self):
        os.rename("full", "in/full")
        self.expect(self.process, "MOVED_TO full/a", "MOVED_TO full/sub/b")
        write("in/full/sub/c")
        self.expect(self.process, "CLOSE_WRITE full/sub/c")
        self.expect_no_more(self.process)

    def test_one_moved_out_gives_each_file_and_then_silence(self):
        with frozen(self.process):
            os.rename("in/d", "out")
            write("out/sub/at-once")
        self.expect(self.process, "MOVED_FROM d/a", "MOVED_FROM d/sub/b")
        write("out/later")
        wait_until(lambda: not {inode("out"), inode("out/sub")}
                   & set(watched_inodes(self.process)), "its watches to go")
        self.expect_no_more(self.process)

    def test_one_that_is_renamed_reports_under_its_new_name(self):
        os.rename("in/d", "in/e")
        self.expect(self.process, "MOVED_FROM d/a", "MOVED_FROM d/sub/b",
                    "MOVED_TO e/a", "MOVED_TO e/sub/b")
        write("in/e/sub/c")
        self.expect(self.process, "CLOSE_WRITE e/sub/c")
        self.expect_no_more(self.process)

    def test_renames_that_are_over_before_they_are_read_end_at_the_last_name(self):
        with frozen(self.process):
            for old, new in "de", "ef", "fg":
                os.rename(f"in/{old}", f"in/{new}")
        self.expect(self.process, "MOVED_FROM d/a", "MOVED_FROM d/sub/b",
                    "MOVED_TO g/a", "MOVED_TO g/sub/b")
        self.expect_no_more(self.process)

    def test_one_that_left_and_came_back_has_what_it_got_meanwhile(self):
        with frozen(self.process):
            os.rename("in/d", "out")
            os.rename("out/a", "out/z")
            os.rename("out", "in/d")
        self.expect(self.process, "MOVED_FROM d/a", "MOVED_FROM d/sub/b",
                    "MOVED_TO d/sub/b", "MOVED_TO d/z")
        write("in/d/c")
        self.expect(self.process, "CLOSE_WRITE d/c")
        self.expect_no_more(self.process)

    def test_one_that_is_deleted_gives_its_files_before_itself(self):
        subprocess.run(["rm", "-r", "in/d/sub", "in/d"], check=True)
        self.assertEqual(self.process.finish(),
                         ["DELETE d/sub/b", "DELETE d/sub", "DELETE d/a", "DELETE d"])


class Limits(WatchCase):
    def test_max_depth_implies_recursion_and_counts_from_one(self):
        paths = ["a", "b/b", "c/c/c"]
        write_old(*(f"in/{path}" for path in paths))
        for depth in 1, 2, 3:
            self.assertEqual(self.scan("in", "--max-depth", depth), paths[:depth])
        self.assertEqual(self.scan("in", "--max-depth", 2, "-r"), paths[:2])

    def test_max_depth_holds_for_new_directories(self):
        process = self.watch("in", "--max-depth", 2)
        write_old("new/a", "new/deep/b")
        os.rename("new", "in/new")
        self.expect(process, "MOVED_TO new/a")
        self.assertNotIn(inode("in/new/deep"), watched_inodes(process))
        self.expect_no_more(process)

    def test_an_excluded_directory_has_no_kernel_watch(self):
        write_old("in/node_modules/a/old", "in/src/old", "in/src/build/old", "in/build/old")
        process = self.watch("in", "-r", "--exclude-dir", "node_*", "--exclude-dir", "src/build")
        self.expect_in_any_order(process, "EXISTING build/old", "EXISTING src/old")
        write("in/src/node_modules/b/new")
        write("in/node_modules/a/new")
        write("in/src/node_file")
        self.expect(process, "CLOSE_WRITE src/node_file")
        watched = {path for path, _, _ in os.walk("in") if inode(path) in watched_inodes(process)}
        self.assertEqual(watched, {"in", "in/src", "in/build"})
        self.expect_no_more(process)

    def test_a_rename_to_an_excluded_name_is_a_move_out(self):
        write_old("in/d/a")
        process = self.watch("in", "-r", "-e", "both", "--exclude-dir", "skip")
        process.wait_for_lines(1)
        os.rename("in/d", "in/skip")
        write("in/skip/b")
        self.assertEqual(process.finish(), ["EXISTING d/a", "MOVED_FROM d/a"])

    def test_dirs_reports_sub_directories_too(self):
        os.mkdir("in/old")
        process = self.watch("in", "--dirs", "-e", "both")
        os.mkdir("in/new")
        self.expect(process, "EXISTING old", "EXISTING new")
        os.rename("in/new", "in/renamed")
        self.expect(process, "MOVED_FROM new", "MOVED_TO renamed")
        os.rmdir("in/renamed")
        self.expect(process, "DELETE renamed")
        self.expect_no_more(process)

    def test_dirs_reports_each_level_of_a_new_tree_once(self):
        process = self.start("in", "--dirs", "-r", "-f", "%P")
        for number in range(100):
            os.makedirs(f"in/{number}/a/b")
        self.expect_in_any_order(
            process, *(f"{number}{tail}" for number in range(100) for tail in ("", "/a", "/a/b")))
        self.expect_no_more(process)


class DeepTrees(WatchCase):
    def dig(self, top, name, levels):
        """Makes a chain of directories with a file in each, and returns those within PATH_MAX."""
        # shutil.rmtree would run out of stack.
        self.addCleanup(subprocess.run, ["rm", "-rf", self.dir / "in", self.dir / top], check=True)
        os.makedirs(top, exist_ok=True)
        os.chdir(top)
        for _ in range(levels):
            os.mkdir(name)
            os.chdir(name)
            write("f", mtime=LONG_AGO)
        os.chdir(self.dir)
        paths = (f"{name}/" * level + "f" for level in range(1, levels + 1))
        return [path for path in paths if len(f"{self.dir}/{top}/{path}") < 4096]

    def test_a_path_past_path_max_is_skipped_with_a_warning(self):
        reachable = self.dig("in", "d" * 200, 25)
        process = self.start("in", "-r", "-f", "%P")
        self.expect_in_any_order(process, *reachable)
        write("in/after")
        self.expect(process, "after")
        self.expect_no_more(process)
        self.assert_one_warning(process, "PATH_MAX")

    def test_the_longest_path_is_reported_and_one_byte_more_is_not(self):
        deepest = os.path.dirname(self.dig("in", "d" * 200, 25)[-1])
        longest = "n" * (4095 - len(f"{self.dir}/in/{deepest}/"))
        process = self.start("in", "-r", "-f", "%f", "-g", "n*")
        os.chdir(f"in/{deepest}")
        write(longest + "n")
        write(longest)
        self.assertEqual(process.finish(), [longest])
        self.assertIn("PATH_MAX", process.err.text)

    def test_no_depth_overflows_a_small_stack_or_the_descriptors(self):
        reachable = self.dig("in/top", "d", 2100)
        limited = ["sh", "-c", 'ulimit -s 256 && ulimit -n 64 && exec "$@"', "sh"]
        process = self.watch("in", "-r", "-e", "both", wrapper=limited)
        self.expect_in_any_order(process, *(f"EXISTING top/{path}" for path in reachable))
        self.addCleanup(subprocess.run, ["rm", "-rf", self.dir / "out"], check=True)
        os.rename("in/top", "out")
        self.expect_in_any_order(process, *(f"MOVED_FROM top/{path}" for path in reachable))
        self.expect_no_more(process)
