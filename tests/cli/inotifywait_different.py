"""Where dirwatch means to differ from inotifywait."""

import contextlib
import ctypes
import os
import random
import shutil
import signal
import subprocess
import unittest
from pathlib import Path

from facilities import Mounts
from harness import Case
from inotifywait_harness import (OURS, SystemLog, WatcherTest, needs_namespaces, shell, succeeds,
                                 wait_until)

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
QUEUE_SIZE = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())


def exchange(one, other):
    at_cwd, rename_exchange = -100, 2
    if ctypes.CDLL(None).renameat2(at_cwd, bytes(one), at_cwd, bytes(other), rename_exchange):
        raise unittest.SkipTest("this file system cannot exchange two names")


def directories_in(root):
    return sorted(path for path, _, _ in os.walk(root))


class NewDirectories(WatcherTest):
    def test_contents_are_created_and_closed_once(self):
        watcher = self.start("-mr -e create,close_write d")
        watcher.step("mkdir -p d/n/m; echo >d/n/m/a; ln -s a d/n/m/k; mkfifo d/n/m/p",
                     "echo >d/n/m/z")
        self.assertEqual(watcher.lines, [
            "d/ CREATE,ISDIR n", "d/n/ CREATE,ISDIR m", "d/n/m/ CREATE a", "d/n/m/ CREATE k",
            "d/n/m/ CREATE p", "d/n/m/ CLOSE_WRITE,CLOSE a", "d/n/m/ CREATE z",
            "d/n/m/ CLOSE_WRITE,CLOSE z"])

    def test_directory_moved_in(self):
        watcher = self.start("-mr -e create,close_write d", "echo >o/x/y/a")
        watcher.step("mv o/x d")
        self.assertEqual(watcher.lines, ["d/x/ CREATE,ISDIR y", "d/x/y/ CREATE a",
                                         "d/x/y/ CLOSE_WRITE,CLOSE a"])

    def test_open_file_waits_for_its_close(self):
        watcher = self.start("-mr -e close_write d", "touch o/x/empty")
        with open(watcher.directory / "o/x/busy", "w") as busy:
            print("half", file=busy, flush=True)
            watcher.step("mv o/x d")
            # Both files get their second look together.
            watcher.wait_for_line("d/x/ CLOSE_WRITE,CLOSE empty")
            self.assertEqual(len(watcher.lines), 1)
        watcher.wait_until_idle()
        self.assertEqual(watcher.lines[1:], ["d/x/ CLOSE_WRITE,CLOSE busy"])

    def test_own_looks_are_not_reported(self):
        watcher = self.start("-mr d", "echo >o/x/y/a")
        watcher.step("mv o/x d")
        self.assertEqual(watcher.lines, [
            "d/ MOVED_TO,ISDIR x", "d/ OPEN,ISDIR x", "d/ ACCESS,ISDIR x",
            "d/ CLOSE_NOWRITE,CLOSE,ISDIR x", "d/x/ CREATE,ISDIR y", "d/x/y/ CREATE a",
            "d/x/y/ CLOSE_WRITE,CLOSE a"])

    def test_nested_roots_do_not_trigger_each_other(self):
        watcher = self.start("-r d d/s")
        watcher.step("touch d/a")
        self.assertEqual(watcher.lines, ["d/ CREATE a"])

    def test_without_monitor(self):
        watcher = self.start("-r -e close_write d")
        watcher.step("mkdir d/n; echo >d/n/a; mv d/n d/s; mv d/s d/u")
        self.assertEqual(watcher.wait_for_exit(), 0)
        self.assertEqual(watcher.lines, ["d/u/n/ CLOSE_WRITE,CLOSE a"])

    def test_parent_renamed_and_its_name_reused(self):
        watcher = self.start("-mr -e create d")
        watcher.step("mkdir d/s/n; touch d/s/n/a; mv d/s d/u; mkdir -p d/s/n; touch d/s/n/b",
                     "touch d/u/n/c d/s/n/e")
        self.assertCountEqual([line for line in watcher.lines if "ISDIR" not in line], [
            "d/u/n/ CREATE a", "d/s/n/ CREATE b", "d/u/n/ CREATE c", "d/s/n/ CREATE e"])

    def test_every_directory_is_watched_after_random_changes(self):
        watcher = self.start("-mr -e create --include probe$ --format %w d")
        choose = random.Random(1).choice
        for number in range(1500):
            one, other = (choose(directories_in(watcher.directory / choose("ddo"))) for _ in "12")
            with contextlib.suppress(OSError):
                if number % 15 == 0:
                    os.mkdir(f"{one}/{choose('abc')}")
                elif Path(one).parent != watcher.directory:
                    os.rename(one, f"{other}/{choose('abc')}")
        watcher.wait_until_idle()
        watcher.step("find d o -type d -exec touch {}/probe ';'")
        inside = [os.path.relpath(path, watcher.directory) + "/"
                  for path in directories_in(watcher.directory / "d")]
        self.assertCountEqual(watcher.lines, inside)
        self.assertEqual(watcher.kernel_watches(), len(inside))

    def test_unreachable_under_a_renamed_root(self):
        watcher = self.start("-mr -e create d")
        watcher.step("mv d e; mkdir e/n")
        self.assertIn(b"Couldn't watch new directory d/n/", watcher.stderr)

    def test_deep_tree(self):
        watcher = self.start("-mr -e create --include z$ d")
        deep = "d/" + "n/" * 1500
        watcher.step(f"mkdir -p {deep}; touch {deep}z")
        self.assertEqual(watcher.lines, [f"{deep} CREATE z"])

    def race(self, events):
        """Writes 1,000 files, each into directories just made."""
        watcher = self.start(f"-mr -e {events} --format '%e %w%f' d")
        for number in range(1000):
            directory = watcher.directory / f"d/{number}/a/b"
            directory.mkdir(parents=True)
            (directory / "file").write_text("text")
        watcher.wait_until_idle()
        return watcher

    def test_thousand_files_are_created_once(self):
        watcher = self.race("create")
        self.assertCountEqual(watcher.lines, [
            line for number in range(1000) for line in (
                f"CREATE,ISDIR d/{number}", f"CREATE,ISDIR d/{number}/a",
                f"CREATE,ISDIR d/{number}/a/b", f"CREATE d/{number}/a/b/file")])

    def test_thousand_files_are_closed_once(self):
        watcher = self.race("close_write")
        wait_until(lambda: len(set(watcher.lines)) == 1000, "every file is reported")
        self.assertCountEqual(watcher.lines, [
            f"CLOSE_WRITE,CLOSE d/{number}/a/b/file" for number in range(1000)])


class MovesIntoNewDirectories(WatcherTest):
    EVENTS = "-mr -e create,close_write,move --exclude '/(n|m|[0-9])$' d"

    def test_a_reader_that_files_each_arrival_hears_of_it_once(self):
        watcher = self.start("-mr -e close_write --format %f d")
        for number in range(30):
            with watcher.paused():
                (watcher.directory / f"d/f{number}").write_text("text")
                (watcher.directory / f"d/{number}/a").mkdir(parents=True)
                (watcher.directory / f"d/f{number}").rename(
                    watcher.directory / f"d/{number}/a/f{number}")
        self.assertEqual(watcher.lines, [f"f{number}" for number in range(30)])

    def test_a_rename_that_was_seen_gets_its_other_half(self):
        watcher = self.start("-mr -e move --format '%e %w%f %c' d")
        watcher.step("mkdir d/n; echo >d/a; mv d/a d/n")
        cookie = watcher.lines[0].split()[-1]
        self.assertEqual(watcher.lines, [f"MOVED_FROM d/a {cookie}", f"MOVED_TO d/n/a {cookie}"])

    def test_birth_times_tell_a_move_from_a_link_and_from_a_copy_with_an_old_mtime(self):
        watcher = self.start(self.EVENTS, "echo >o/old; sleep 0.02")
        if subprocess.check_output(["stat", "-c%W", watcher.directory / "f"]) == b"0\n":
            self.skipTest("this file system keeps no birth times")
        watcher.step("mkdir -p d/n/m; mv o/old d/n/m/moved; cp -p f d/n/copy; ln f d/n/link")
        self.assertCountEqual(watcher.lines, [
            "d/n/m/ MOVED_TO moved", "d/n/ CREATE copy", "d/n/ CLOSE_WRITE,CLOSE copy",
            "d/n/ CREATE link", "d/n/ CLOSE_WRITE,CLOSE link"])

    def test_an_upload_is_not_taken_for_its_namesake_that_has_left_another_new_directory(self):
        watcher = self.start(self.EVENTS)
        watcher.step("mkdir d/1; echo >d/1/a", "mkdir d/2; echo >d/2/a; mv d/1/a o")
        self.assertCountEqual(watcher.lines[2:], [
            "d/1/ MOVED_FROM a", "d/2/ CREATE a", "d/2/ CLOSE_WRITE,CLOSE a"])


class BlindMounts(Case):
    def test_a_path_that_inotify_cannot_see_gets_one_warning_unless_it_is_to_be_quiet(self):
        mounts = Mounts(self)
        mounts.fuse("backing", "view")
        os.mkdir("backing/sub")
        for args, warnings in (["in", "view", "view/sub"], 1), (["-q", "view"], 0), (["in"], 0):
            run = self.complete("--inotifywait", "-t1", *args, wrapper=mounts.wrapper, status=2)
            self.assertEqual(run.err.text.count("cannot see every change on the mount"), warnings)


@unittest.skipUnless(succeeds(*AS_NOBODY, "true"), "cannot become another user")
class AnotherUsersFiles(WatcherTest):
    def start_as_nobody(self, arguments, setup=None):
        directory = self.scratch(setup)
        shutil.copy(OURS[0], directory / "dirwatch")
        shell("chmod -R a+rX dirwatch d o", directory)
        return self.start(arguments, program=[*AS_NOBODY, "./dirwatch", *OURS[1:]],
                          directory=directory)

    def test_unchanged_file_counts_as_finished(self):
        watcher = self.start_as_nobody("-r -e close_write d", "echo >o/x/a")
        watcher.step("mv o/x d")
        self.assertEqual(watcher.wait_for_exit(), 0)
        self.assertEqual(watcher.lines, ["d/x/ CLOSE_WRITE,CLOSE a"])

    def test_directory_is_watched_once_it_is_readable(self):
        watcher = self.start_as_nobody("-mr -e create d")
        watcher.step("mkdir -m 700 d/n; touch d/n/a", "chmod 755 d/n")
        self.assertEqual(watcher.lines, ["d/ CREATE,ISDIR n", "d/n/ CREATE a"])
        self.assertEqual(watcher.stderr.count(b"new directory d/n/: Permission denied"), 1)


class Moves(WatcherTest):
    def test_directory_moved_out_stops_reporting(self):
        watcher = self.start("-mr -e create d")
        watcher.step("mv d/s o; touch o/s/a o/s/t/a", "touch o/s/t/b d/a")
        self.assertEqual(watcher.lines, ["d/ CREATE a"])
        self.assertEqual(watcher.kernel_watches(), 1)

    def test_directories_exchanged(self):
        watcher = self.start("-mr -e create d", "mkdir d/u; touch d/u/old")
        with watcher.paused():
            exchange(watcher.directory / "d/s", watcher.directory / "d/u")
        watcher.step("touch d/s/a d/u/t/b")
        self.assertEqual(watcher.lines, ["d/s/ CREATE a", "d/u/t/ CREATE b"])

    def test_directory_exchanged_with_one_outside(self):
        watcher = self.start("-mr -e create d")
        with watcher.paused():
            exchange(watcher.directory / "o/x", watcher.directory / "d/s")
        watcher.step("touch o/x/a d/s/y/b")
        self.assertEqual(watcher.lines, ["d/s/ CREATE,ISDIR y", "d/s/y/ CREATE b"])


@unittest.skipIf(QUEUE_SIZE > 100_000, "the kernel's queue is too long to fill")
class Overflow(WatcherTest):
    @staticmethod
    def fill_queue(directory):
        # Alternating keeps the kernel from merging the events.
        for number in range(QUEUE_SIZE + 1):
            os.utime(directory / ("d/g" if number % 2 else "d/h"))

    def test_announced_and_repaired(self):
        watcher = self.start("-mrq -e attrib,create,open --exclude 'd/[gh]$' d @d/skip",
                             "mkdir -p d/old/sub d/skip; touch d/h d/old/sub/known")
        with watcher.paused():
            self.fill_queue(watcher.directory)
            shell("mv d/s o; mv d/old d/new; mkdir d/n; touch d/n/a", watcher.directory)
        self.assertEqual(watcher.stderr.count(b"overflow"), 1)
        watcher.step("ln -s x o/s/t/k; ln -s x d/skip/k; ln -s x d/new/sub/k; ln -s x d/n/k")
        self.assertEqual(watcher.lines, ["d/n/ CREATE a", "d/new/sub/ CREATE k", "d/n/ CREATE k"])
        self.assertEqual(watcher.kernel_watches(), 4)

    def test_is_an_event_on_request(self):
        for options, line in ("-m", " Q_OVERFLOW "), ("-mc", "Q_OVERFLOW,"):
            watcher = self.start(f"{options} -e attrib,q_overflow d", "touch d/h")
            with watcher.paused():
                self.fill_queue(watcher.directory)
            self.assertEqual(watcher.lines[-1], line)


class Filters(WatcherTest):
    def test_repeat_and_combine(self):
        watcher = self.start("-m -e create --format %f --include a$ --include b$ --includei c$ "
                             "--exclude /x --exclude /y --excludei /z d")
        watcher.step("cd d; touch a b C e xa yb Zc Xa")
        self.assertEqual(watcher.lines, ["a", "b", "C", "Xa"])

    def test_do_not_stop_recursion(self):
        for option in "--include zip$", "--exclude /n$":
            watcher = self.start(f"-mr -e create {option} d")
            watcher.step("mkdir d/n", "touch d/n/a.zip")
            self.assertEqual(watcher.lines, ["d/n/ CREATE a.zip"])

    def test_filtered_events_do_not_restart_the_timeout(self):
        watcher = self.start("-t 1 --exclude g$ d")

        def has_ended_despite_events():
            os.utime(watcher.directory / "d/g")
            return watcher.process.poll() is not None

        wait_until(has_ended_despite_events, "it times out")
        self.assertEqual(watcher.wait_for_exit(), 2)


class Output(WatcherTest):
    def test_ends_when_its_reader_has_gone(self):
        for arguments, status in ("-mq d", 0), ("-q d", 1):
            watcher = self.start(arguments, stdout=subprocess.PIPE)
            watcher.process.stdout.close()
            self.assertEqual((watcher.wait_for_exit(), watcher.stderr), (status, b""))

    def test_ends_when_a_write_fails(self):
        with open("/dev/full", "w") as full:
            watchers = [self.start("-m d", stdout=full), self.start("-m -o /dev/full d")]
        for watcher in watchers:
            watcher.step("touch d/a")
            self.assertEqual(watcher.wait_for_exit(), 1)
            self.assertIn(b"No space left on device", watcher.stderr)

    def test_waits_for_a_slow_reader_of_a_nonblocking_pipe(self):
        read_end, write_end = os.pipe()
        os.set_blocking(write_end, False)
        watcher = self.start(f"-m -e create --format {'%f' * 1000} d", stdout=write_end)
        os.close(write_end)
        watcher.step("cd d; touch $(seq 100 199)")
        with open(read_end) as reader:
            for number in range(100, 200):
                self.assertEqual(reader.readline(), str(number) * 1000 + "\n")

    def test_long_records_are_whole(self):
        watcher = self.start(f"--format {'%f' * 1000} d")
        watcher.step("touch d/abcdef")
        self.assertEqual(watcher.lines, ["abcdef" * 1000])

    def test_names_in_messages_are_escaped(self):
        self.assertNotIn(b"\x1b", self.start("'\x1b[2J'").stderr)


class Usage(WatcherTest):
    def test_watching_a_whole_file_system_is_refused_by_name(self):
        for option in "-S", "--filesystem":
            watcher = self.start(f"{option} d")
            self.assertEqual(watcher.wait_for_exit(), 1)
            self.assertIn(option.encode(), watcher.stderr)

    def test_fanotify_is_accepted_and_gives_the_usual_events(self):
        for option in "-F", "--fanotify":
            watcher = self.start(f"-m {option} -e close_write d")
            watcher.step("echo >d/a")
            self.assertEqual(watcher.lines, ["d/ CLOSE_WRITE,CLOSE a"])

    def test_help_has_its_own_words_and_the_same_status(self):
        for option in "-h", "--help":
            watcher = self.start(option)
            self.assertEqual((watcher.wait_for_exit(), watcher.stderr), (1, b""))
            self.assertIn(b"dirwatch --inotifywait", watcher.stdout)


@needs_namespaces
class Daemon(WatcherTest):
    def launch(self, arguments):
        directory = self.scratch("touch out")
        log = SystemLog(self, directory)
        return self.start(arguments, program=log.wrap(OURS), directory=directory), log

    def test_watches_relative_paths_by_the_time_it_returns(self):
        starter, log = self.launch("-dr -o out -e create d")
        self.assertEqual(starter.wait_for_exit(), 0)
        shell("mkdir d/n; touch d/n/a", starter.directory)
        log.receive()
        self.addCleanup(os.kill, log.receive()[0], signal.SIGKILL)
        wait_until(lambda: "d/n/ CREATE a" in (starter.directory / "out").read_text(),
                   "the event is written")

    def test_failure_to_watch_is_in_the_exit_status(self):
        starter, _ = self.launch("-d -o out nope")
        self.assertEqual(starter.wait_for_exit(), 1)
