"""Where inotify is blind, used up or unwanted, the same files are found by polling."""

import os
import shutil
import time
from signal import SIGCONT, SIGTERM

from facilities import Mounts, Terminal, halt, with_inotify_limit
from harness import ESTABLISHED, wait_until, write
from watch_case import (WatchCase, frozen, upload, wait_for_event_loop, warnings_of,
                        watched_inodes, write_old)

QUICKLY = ("--poll-interval", "20ms")


class PollingCase(WatchCase):
    def check_changes(self, process, top):
        """For a process that polls `top` with -r -e both."""
        os.rename(write("draft"), f"{top}/a")
        self.expect(process, "EXISTING a")
        with frozen(process):
            write(f"{top}/new/deep/b")
        self.expect(process, "EXISTING new/deep/b")
        with open(f"{top}/a", "a") as file:
            file.write("more")
        self.expect(process, "EXISTING a")
        os.rename(f"{top}/a", f"{top}/c")
        self.expect(process, "DELETED a", "EXISTING c")
        shutil.rmtree(f"{top}/new")
        self.expect(process, "DELETED new/deep/b")
        self.expect_no_more(process)


class Always(PollingCase):
    def test_it_uses_no_watch_and_gives_no_warning(self):
        process = self.watch("in", "-r", "-e", "both", "--poll", "always", *QUICKLY)
        self.assertEqual(watched_inodes(process), [])
        self.check_changes(process, "in")
        self.assertEqual(warnings_of(process), [])

    def test_a_new_file_needs_two_looks(self):
        process = self.watch("in", "--poll", "always", "--poll-interval", "200ms")
        began = time.monotonic()
        write("in/a")
        self.expect(process, "EXISTING a")
        self.assertGreaterEqual(time.monotonic() - began, 0.2)

    def test_an_open_file_is_held(self):
        process = self.watch("in", "--poll", "always", *QUICKLY)
        with upload("in/a"):
            write("in/later")
            self.expect(process, "EXISTING later")
        self.expect(process, "EXISTING a")
        self.expect_no_more(process)

    def test_missing_paths_and_single_files_are_polled_too(self):
        process = self.watch("late", "in/file", "--poll", "always", *QUICKLY)
        for path in "late/a", "in/file":
            write(path)
        self.expect_in_any_order(process, "EXISTING a", "EXISTING file")

    def test_idle_waits_for_a_fresh_file(self):
        write("in/a")
        process = self.complete("in", "--poll", "always", *QUICKLY, "--idle", "1ms", "-f", "%P")
        self.assertEqual(process.lines, ["a"])

    def test_idle_waits_for_a_rewrite_that_routine_polls_pass_over(self):
        for number in range(1100):
            write(f"in/large/{number}")
        process = self.watch("in", "-r", "--no-initial-scan", "--poll", "always",
                             "--poll-interval", "200ms", "--idle", "2s")
        # After these four polls, the large directory has had its turn.
        for name in "ab":
            write(f"in/{name}")
            self.expect(process, f"EXISTING {name}")
        with open("in/large/7", "a") as file:
            file.write("more")
        self.expect(process, "EXISTING large/7")


class Exhaustion(PollingCase):
    def test_directories_past_the_watch_limit_are_polled_with_one_warning(self):
        paths = [f"{number}/file" for number in range(30)]
        for path in paths:
            os.mkdir(f"in/{os.path.dirname(path)}")
        process = self.start("in", "-r", "-f", "%P", *QUICKLY,
                             wrapper=with_inotify_limit("watches", 10))
        self.assertEqual(len(watched_inodes(process)), 10)
        paths += [f"new{number}/sub/file" for number in range(10)]
        for path in paths:
            write(f"in/{path}")
        self.expect_in_any_order(process, *paths)
        self.expect_no_more(process)
        self.assert_one_warning(process, "polling .*raise fs.inotify.max_user_watches")

    def test_with_no_watch_or_no_instance_at_all_everything_is_polled(self):
        for limit in "watches", "instances":
            process = self.watch(limit, "-r", "-e", "both", *QUICKLY, "--sync-interval", "20ms",
                                 wrapper=with_inotify_limit(limit, 0))
            os.mkdir(limit)
            process.err.wait_for(f"raise fs.inotify.max_user_{limit}")
            self.check_changes(process, limit)
            self.assertEqual(process.err.text.count("polling"), 1)

    def test_a_directory_is_watched_again_once_a_watch_is_free(self):
        for number in range(20):
            os.mkdir(f"in/{number}")
        process = self.start("in", "-r", *QUICKLY, "--sync-interval", "20ms",
                             wrapper=with_inotify_limit("watches", 10))
        last, *_ = [it for it in os.scandir("in") if it.inode() not in watched_inodes(process)]
        for name in set(os.listdir("in")) - {last.name}:
            os.rmdir(f"in/{name}")
        wait_until(lambda: last.inode() in watched_inodes(process), "a watch")
        write(f"{last.path}/a")
        self.expect(process, f"{self.dir}/{last.path}/a")
        self.expect_no_more(process)

    def test_with_poll_never_it_is_an_error_that_names_the_limit(self):
        for limit in "watches", "instances":
            self.assert_refused("in", "--poll", "never", cause=f"max_user_{limit}",
                                wrapper=with_inotify_limit(limit, 0))

    def test_a_single_scan_needs_neither(self):
        write_old("in/a")
        process = self.complete("in", "--scan-only", wrapper=with_inotify_limit("instances", 0))
        self.assertEqual((len(process.lines), process.err.text), (1, ""))


class Fuse(PollingCase):
    def setUp(self):
        super().setUp()
        self.mounts = Mounts(self)
        self.server = self.mounts.fuse("backing", "in/remote")

    def spawn(self, *args, **options):
        return super().spawn(*args, wrapper=self.mounts.wrapper, **options)

    def test_changes_in_the_backing_directory_are_found_by_polling(self):
        process = self.watch("in/remote", "-r", "-e", "both", *QUICKLY)
        self.check_changes(process, "backing")
        self.assert_one_warning(process, "in/remote; polling")

    def test_only_the_mount_is_polled(self):
        process = self.watch("in", "-r", *QUICKLY)
        write("in/local")
        write_old("draft")
        os.rename("draft", "backing/a")
        self.expect(process, "CLOSE_WRITE local", "EXISTING remote/a")
        self.expect_no_more(process)

    def test_poll_never_sees_only_what_goes_through_the_mount(self):
        process = self.watch("in/remote", "--poll", "never")
        write("backing/unseen")
        write(self.mounts.inside("in/remote/a"))
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])

    def test_a_single_scan_reports_a_fresh_file_after_two_looks(self):
        write("backing/a")
        self.assertEqual(self.scan("in/remote", *QUICKLY), ["a"])

    def test_a_server_that_dies_deletes_nothing(self):
        write_old("backing/a")
        process = self.watch("in", "-r", "-e", "both", *QUICKLY)
        process.wait_for_lines(1)
        self.server.kill()
        process.err.wait_for("cannot read")
        self.assertEqual(process.finish(), ["EXISTING remote/a"])

    def test_a_server_that_hangs_blocks_no_signal_and_no_timeout(self):
        halt(self.server)
        # A leak check at exit would wait for the thread that is stuck.
        unchecked = {**os.environ, "LSAN_OPTIONS": "detect_leaks=0"}
        for paths in ["in", "-r"], ["in/remote"]:
            self.complete(*paths, "--scan-only", "-t", "50ms", status=2, env=unchecked)
            process = self.spawn(*paths)
            wait_for_event_loop(process)
            process.signal(SIGTERM)
            self.assertEqual(process.wait(), -SIGTERM)

    def test_a_slow_scan_shows_progress_on_a_terminal_and_nowhere_else(self):
        terminal = Terminal(self)
        halt(self.server)
        piped = self.spawn("in", "-r", "--scan-only")
        wait_for_event_loop(piped)
        self.spawn("in", "-r", stderr=terminal.fd)
        terminal.wait_for("scanning")
        self.server.send_signal(SIGCONT)
        self.assertRegex(terminal.wait_for(ESTABLISHED), r"so far\r\x1b\[K")
        self.assertEqual((piped.wait(), piped.err.text), (0, ""))
