"""-L: a symlink is what it leads to, under the link's name."""

import contextlib
import os
import random
import shutil
import subprocess
from pathlib import Path

from delivery_case import STATE, contents
from facilities import NOBODY, Mounts, as_stranger, without_privilege
from faults import at_time
from harness import lines_of, wait_until, write
from watch_case import (WatchCase, frozen, replay, repoint, unseen, upload, warnings_of,
                        watched_inodes, write_old)

ALL = ("-rL", "-e", "both", "in")
QUIET = (*ALL, "--no-initial-scan")


def found_by_find(top):
    """The size of each file, by its path below `top`."""
    find = subprocess.run(["find", "-L", top, "-type", "f", "-printf", r"%P %s\n"],
                          capture_output=True, text=True)
    return {path: int(size) for path, size in map(str.split, lines_of(find.stdout))}


def double(levels):
    """Makes directories that each have two links to the next, and a link to the first."""
    for level in range(levels):
        os.makedirs(f"levels/{level}")
        for name in "ab":
            os.symlink(f"../{level + 1}", f"levels/{level}/{name}")
    write_old(f"levels/{levels}/file")
    os.symlink("../levels/0", "in/top")


class Scans(WatchCase):
    def test_a_scan_lists_what_find_lists(self):
        write_old("in/plain", "out/file", "out/dir/deep/inner")
        os.mkfifo("out/fifo")
        for name, target in dict(file="../out/file", one="../out/dir", two=self.dir / "out/dir",
                                 chain="file", fifo="../out/fifo", dangling="none").items():
            os.symlink(target, f"in/{name}")
        self.assert_once_each(self.scan("-rL", "in"), found_by_find("in").keys())
        self.assertEqual(self.scan("-L", "in"), ["chain", "file", "plain"])

    def test_filters_see_the_name_of_the_link_and_records_the_details_of_the_target(self):
        write("out/a.txt", "12345")
        os.symlink("../out/a.txt", "in/a.csv")
        os.symlink("../out", "in/skipped")
        os.symlink("../out", "in/entered")
        run = self.complete("--scan-only", "-rL", "-g", "*.csv", "-f", "%P %s", "in")
        self.assertEqual((run.lines, run.err.text), (["a.csv 5"], ""))
        self.assertEqual(self.scan("-rL", "--exclude-dir", "skipped", "-g", "*.txt", "in"),
                         ["entered/a.txt"])

    def test_a_link_above_the_path_lists_all_but_the_path_again(self):
        write_old("in/a", "beside")
        os.symlink("..", "in/up")
        run = self.complete("--scan-only", "-rL", "-f", "%P", "in")
        self.assertEqual(run.lines, ["a", "up/beside"])
        self.assert_one_warning(run, "in/up/in.*cycle")

    def test_links_that_multiply_the_paths_are_refused(self):
        double(30)
        self.assert_refused("--scan-only", "-rL", "in", cause="more than 1000 paths.*--max-depth")
        self.assertEqual(self.scan("-L", "--max-depth", "5", "in"), [])

    def test_up_to_the_limit_they_are_followed(self):
        double(10)
        self.assertEqual(len(set(self.scan("-rL", "in"))), 1024)

    def test_any_number_of_links_may_lead_to_one_directory(self):
        write_old("out/a")
        for number in range(1500):
            os.symlink("../out", f"in/{number}")
        self.assertEqual(len(set(self.scan("-rL", "in"))), 1500)

    def test_a_link_that_is_a_path_too_gives_each_file_once(self):
        write_old("out/a")
        os.symlink("../out", "in/link")
        for paths in ("in", "in/link"), ("in/link", "in"), ("in", "in/link/a"):
            run = self.complete("--scan-only", "-rL", "-f", "%p", *paths)
            self.assertEqual(run.lines, [str(self.dir / "in/link/a")], paths)

    def test_ignore_files_count_behind_a_link(self):
        write_old("out/a.c", "out/a.o", "out/a.log")
        write("out/.gitignore", "*.o\n.gitignore\n")
        write("in/.gitignore", "*.log\n.gitignore\n")
        os.symlink("../out", "in/link")
        self.assertEqual(self.scan("-rL", "--gitignore", "in"), ["link/a.c"])

    def test_a_state_gives_the_difference_between_runs(self):
        write_old("v1/same", "v1/old", "out/file", "out/lost")
        write_old("v2/new")
        os.link("v1/same", "v2/same")
        for name, target in dict(current="../v1", file="../out/file", lost="../out/lost").items():
            os.symlink(target, f"in/{name}")
        self.assertEqual(len(self.scan(*ALL, *STATE)), 4)
        self.assertEqual(self.scan(*ALL, *STATE), [])
        repoint("in/current", "../v2")
        write("out/file", "longer")
        os.unlink("out/lost")
        self.assert_once_each(self.scan(*ALL, *STATE, "-f", "%e %P"),
                              ["DELETED current/old", "DELETED lost", "EXISTING current/new",
                               "EXISTING file"])

    def test_a_target_that_cannot_be_reached_is_not_taken_as_deleted(self):
        write_old("out/file", "out/dir/a")
        os.symlink("../out/file", "in/file")
        os.symlink("../out/dir", "in/dir")
        self.scan(*ALL, *STATE)
        os.chmod("out", 0)
        self.addCleanup(os.chmod, "out", 0o755)
        run = self.complete("--scan-only", *ALL, *STATE, status=1, wrapper=without_privilege())
        self.assertEqual(run.lines, [])
        self.assertRegex(run.err.text, "cannot follow .*in/dir: Permission denied")


class Changes(WatchCase):
    def test_each_update_of_a_config_map_is_reported_once(self):
        def publish(version, **files):
            for name, text in files.items():
                write(f"in/..{version}/{name}.yaml", text)
            repoint("in/..data", f"..{version}")
            shutil.rmtree(f"in/..{version - 1}", ignore_errors=True)

        publish(1, a="one", b="same")
        for name in "a.yaml", "b.yaml":
            os.symlink(f"..data/{name}", f"in/{name}")
        plain = self.watch("-L", "-g", "*.yaml", "-e", "both", "in")
        by_content = self.watch("-L", "-g", "*.yaml", "--compare", "content", "in")
        for process in plain, by_content:
            self.expect_in_any_order(process, "EXISTING a.yaml", "EXISTING b.yaml")
        for version in range(2, 6):
            publish(version, a=f"version {version}", b="same")
            self.expect_in_any_order(plain, "EXISTING a.yaml", "EXISTING b.yaml")
            self.expect(by_content, "EXISTING a.yaml")
        self.expect_no_more(plain)
        self.expect_no_more(by_content)

    def test_what_happens_to_a_file_happens_to_its_link(self):
        write_old("out/file")
        os.symlink("../out/file", "in/link")
        process = self.watch(*QUIET)
        with upload("out/file"):
            write("in/other")
            self.expect(process, "CLOSE_WRITE other")
        self.expect(process, "CLOSE_WRITE link")
        os.replace(write("out/new"), "out/file")
        self.expect(process, "MOVED_TO link")
        os.unlink("out/file")
        self.expect(process, "DELETE link")
        write("out/file")
        self.expect(process, "CLOSE_WRITE link")
        os.rename("in/link", "in/renamed")
        self.expect(process, "MOVED_FROM link", "MOVED_TO renamed")
        os.unlink("in/renamed")
        self.expect(process, "DELETE renamed")
        write("out/file")
        self.expect_no_more(process)

    def test_a_release_link_that_is_swapped_gives_the_difference(self):
        write_old("v1/same", "v1/old", "v2/new")
        os.link("v1/same", "v2/same")
        os.symlink("v1", "current")
        os.symlink("../current", "in/app")
        process = self.watch(*QUIET)
        repoint("current", "v2")
        self.expect(process, "DELETED app/old", "EXISTING app/new")
        write("v1/stray")
        write("v2/live")
        self.expect(process, "CLOSE_WRITE app/live")
        self.assertNotIn(os.stat("v1").st_ino, watched_inodes(process))
        self.expect_no_more(process)

    def test_a_dangling_link_waits(self):
        os.symlink("../out/deep/dir", "in/link")
        process = self.watch(*ALL)
        write_old("ready/deep/dir/a")
        os.rename("ready", "out")
        self.expect(process, "EXISTING link/a")
        os.rename("out/deep", "out/away")
        self.expect(process, "DELETED link/a")
        self.expect_no_more(process)
        self.assertEqual(warnings_of(process), [])

    def test_a_link_to_an_upload_waits_for_its_close(self):
        process = self.watch(*ALL)
        with upload("upload"):
            os.symlink("../upload", "in/link")
            write("marker")
            os.symlink("../marker", "in/marker")
            self.expect(process, "EXISTING marker")
        self.expect(process, "CLOSE_WRITE link")
        self.expect_no_more(process)

    def test_a_rename_is_reported_on_each_path_to_its_directory(self):
        write_old("in/dir/a")
        os.symlink("dir", "in/link")
        process = self.start("-rL", "--no-initial-scan", "--json", "in")
        os.rename("in/dir/a", "in/dir/b")
        for line in process.wait_for_lines(2):
            self.assertRegex(line, r'in/(dir|link)/b".*in/\1/a"')
        self.assertEqual(len(process.finish()), 2)

    def test_a_cycle_gets_one_warning_also_across_an_overflow(self):
        write_old("in/dir/a")
        os.symlink("..", "in/dir/back")
        process = self.watch(*ALL)
        self.expect(process, "EXISTING dir/a")
        with unseen(process):
            os.symlink("dir", "in/link")
        self.expect(process, "EXISTING link/a")
        self.expect_no_more(process)
        self.assertEqual(process.err.text.count("cycle"), 1, process.err.text)

    def test_a_loop_of_links_gets_one_warning_and_can_be_mended(self):
        os.symlink("in/a", "b")
        os.symlink("../b", "in/a")
        process = self.watch(*ALL)
        os.replace(write("new"), "b")
        self.expect(process, "EXISTING a")
        self.assert_one_warning(process, "cannot follow .*in/a: Too many levels")

    def test_own_files_are_skipped_behind_a_link(self):
        os.mkdir("out")
        os.symlink("../out", "in/dir")
        os.symlink("../out/log", "in/log")
        process = self.watch(*ALL, "-o", "out/log", "--state", "out/s.db")
        write("out/a")
        wait_until(lambda: Path("out/log").read_text(), "the record")
        process.stop()
        process.resume()
        process.finish()
        self.assertEqual(Path("out/log").read_text(), "CLOSE_WRITE dir/a\n")

    def test_also_by_a_scan_that_finds_them_old(self):
        os.symlink(write("log", "").resolve(), "in/log")
        os.symlink(write("other").resolve(), "in/other")
        self.complete("--scan-only", *ALL, "-f", "%P", "-o", "log", wrapper=at_time("+2h"))
        self.assertEqual(Path("log").read_text(), "other\n")

    def test_links_made_while_it_runs_have_the_same_limit(self):
        process = self.watch(*ALL)
        double(30)
        self.assertEqual(process.wait(), 1)
        self.assert_one_warning(process, "more than 1000 paths")

    def test_a_condition_sees_through_a_link(self):
        os.symlink("../out", "in/link")
        process = self.spawn("-rL", "--until", "ready", "-g", "*.deb", "in")
        write("out/app.deb")
        self.assertEqual(process.wait(), 0)

    def test_random_changes_add_up_to_what_find_lists(self):
        for seed, args in enumerate([(), (), ("--poll", "always", "--poll-interval", "20ms")]):
            with self.subTest(seed=seed):
                self.check_random_changes(random.Random(seed), Path(f"{seed}").resolve(), args)

    def check_random_changes(self, chance, top, args):
        def any_path():
            names = chance.choices("abc", k=chance.randint(1, 2))
            return top.joinpath(chance.choice(["in", "out"]), *names)

        def act(number):
            path = any_path()
            with contextlib.suppress(OSError):
                chance.choice([lambda: path.write_text("x" * number), path.mkdir, path.unlink,
                               lambda: repoint(path, any_path()),
                               lambda: path.rename(any_path())])()

        for name in "in", "out":
            os.makedirs(top / name)
        process = self.start("-rL", "-e", "both", "-f", "%e %P %s", *args, top / "in")
        for turn in range(10):
            with frozen(process) if turn % 2 else contextlib.nullcontext():
                for number in range(40):
                    act(turn * 40 + number)
            wanted = found_by_find(top / "in")
            with contextlib.suppress(AssertionError):  # The comparison below says more.
                wait_until(lambda: replay(process.lines) == wanted, "the records to match")
            self.assertEqual(replay(process.lines), wanted)


class OtherMounts(WatchCase):
    def setUp(self):
        super().setUp()
        self.mounts = Mounts(self)
        write_old("disk/file", "disk/dir/a")
        os.mkdir("mount")

    def follow(self):
        return self.watch(*QUIET, "--settle", "0", "--poll-interval", "20ms", "--sync-interval",
                          "20ms", wrapper=self.mounts.wrapper)

    def test_a_directory_on_a_polled_mount_is_polled_and_the_rest_watched(self):
        self.mounts.fuse("disk", "mount")
        os.symlink("dir", "disk/current")
        os.symlink("../mount/current", "in/link")
        process = self.follow()
        write_old("new", "disk/next/c")
        os.rename("new", "disk/dir/b")
        self.expect(process, "EXISTING link/b")
        write("in/local")
        self.expect(process, "CLOSE_WRITE local")
        repoint("disk/current", "next")
        self.expect_in_any_order(process, "DELETED link/a", "DELETED link/b", "EXISTING link/c")
        self.expect_no_more(process)

    def test_a_file_on_a_polled_mount_has_the_directory_of_its_link_polled(self):
        self.mounts.fuse("disk", "mount")
        os.symlink("../mount/file", "in/link")
        process = self.follow()
        os.replace(write("new", "longer"), "disk/file")
        self.expect(process, "EXISTING link")
        self.assert_one_warning(process, "in has a link to a file that inotify cannot watch")
        os.unlink("in/link")
        self.expect(process, "DELETED link")
        wait_until(lambda: os.stat("in").st_ino in watched_inodes(process), "the watch")

    def test_a_mount_that_goes_deletes_nothing_behind_a_link(self):
        self.mounts.bind("disk", "mount")
        for name, target in dict(file="mount/file", dir="mount/dir", top="mount").items():
            os.symlink(f"../{target}", f"in/{name}")
        process = self.follow()
        self.assertEqual(len(self.scan(*ALL, *STATE, wrapper=self.mounts.wrapper)), 4)
        self.mounts.unmount("mount")
        process.err.wait_for("is gone", 3)
        self.assertEqual(self.scan(*ALL, *STATE, status=1, wrapper=self.mounts.wrapper), [])
        os.unlink("disk/dir/a")
        self.mounts.bind("disk", "mount")
        self.expect_in_any_order(process, "DELETED dir/a", "DELETED top/dir/a")
        self.expect_no_more(process)


class Commands(WatchCase):
    """`private` is closed to others, and `public` open."""

    def setUp(self):
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        os.chmod(self.dir, 0o755)
        os.chmod("in", 0o755)
        for name in "private", "public":
            write(f"{name}/f", name)
        os.chmod("private", 0o700)

    def run_on_all(self, *args, status=0):
        return self.complete("--scan-only", "-rL", "--settle", "0", "in", *args, status=status)

    def test_a_command_gets_the_path_of_the_link(self):
        os.symlink("../private", "in/dir")
        os.symlink("../private/f", "in/file")
        run = self.run_on_all("-x", "sh", "-c", 'echo "$1=$(cat "$0")"', "{}", "{rel}")
        self.assertEqual(run.lines, ["dir/f=private", "file=private"])

    def test_an_output_is_a_copy_of_the_target(self):
        os.symlink("../private", "in/dir")
        os.symlink("../private/f", "in/file")
        self.run_on_all("--output-dir", "copies")
        self.run_on_all("--output-dir", "upper", "-x", "tr", "a-z", "A-Z")
        self.assertFalse(os.path.islink("copies/file"))
        self.assertEqual(contents("copies"), {"dir/f": "private", "file": "private"})
        self.assertEqual(contents("upper"), {"dir/f": "PRIVATE", "file": "PRIVATE"})

    def test_a_folder_changes_with_what_its_links_lead_to(self):
        os.mkdir("unit")
        os.symlink("../unit", "in/unit")
        for name, target in dict(file="../public/f", dir="../private", back=".", no="no2").items():
            os.symlink(target, f"unit/{name}")
        folders = ("--folders", *STATE, "-x", "cat", "{}/file")
        self.assertEqual(self.run_on_all(*folders).out.text, "public")
        self.assertEqual(self.run_on_all(*folders).out.text, "")
        write("public/f", "changed")
        self.assertEqual(self.run_on_all(*folders).out.text, "changed")

    def test_a_link_that_another_user_may_have_made_lends_no_rights(self):
        os.chmod("in", 0o777)
        write("in/own", "inside")
        for name, target in dict(bad_dir="../private", bad_file="../private/f",
                                 bad_chain="bad_dir/f", good_dir="../public", good="own").items():
            os.symlink(target, f"in/{name}")
        for number, action in enumerate([("-x", "cat", "{}"), ("-X", "xargs", "cat"), (),
                                         ("-x", "cat")]):
            output = ("--output-dir", f"out{number}") if number > 1 else ()
            run = self.run_on_all(*output, *action, status=3)
            seen = run.out.text + "".join(contents(f"out{number}").values())
            self.assertEqual([seen.count(it) for it in ("private", "public", "inside")],
                             [0, 1, 2])
            self.assertEqual(run.err.text.count("another user may have made"), 3, run.err.text)

    def test_nor_does_one_behind_a_trusted_link_or_in_a_folder(self):
        os.mkdir("drop")
        os.chmod("drop", 0o777)
        os.symlink("../private/f", "drop/f")
        os.symlink("../drop", "in/dir")
        os.symlink("../drop/f", "in/file")
        self.assertEqual(self.run_on_all("-x", "cat", "{}", status=3).out.text, "")
        self.assertEqual(self.run_on_all("--folders", "-x", "cat", "{}/f", status=3).out.text, "")

    def test_another_user_follows_what_is_open_to_them(self):
        wrapper = as_stranger()
        os.chown("in", NOBODY, NOBODY)
        os.symlink("../public", "in/dir")
        run = self.complete("--scan-only", "-rL", "--settle", "0", "in", "-x", "cat", "{}",
                            wrapper=wrapper)
        self.assertEqual(run.out.text, "public")
