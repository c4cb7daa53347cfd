"""--state: each run reports what differs from what earlier runs delivered."""

import os
import shutil

from delivery_case import (CONTROL, NAME, STATE, DeliveryCase, ask, numbered, put, remembered, sh,
                           wait_for_status)
from facilities import Mounts
from faults import before_linux_5_8
from harness import wait_until, write

CHANGES = (*STATE, "-e", "both", "-r", "-f", "%e %P")


class BetweenRuns(DeliveryCase):
    def changes(self, *args, **options):
        return sorted(self.scan(*CHANGES, *args, **options).lines)

    def test_each_run_prints_exactly_what_was_added_changed_or_removed(self):
        put("same", "grows", "gone", "renamed", "sub/deep/gone", "chmod")
        self.assertEqual(len(self.changes()), 6)
        write("in/grows", "more than before")
        write("in/new/file")
        os.remove("in/gone")
        os.rename("in/renamed", "in/named")
        shutil.rmtree("in/sub")
        os.chmod("in/chmod", 0o600)
        write("in/came and went").unlink()
        self.assertEqual(self.changes(), [
            "DELETED gone", "DELETED renamed", "DELETED sub/deep/gone",
            "EXISTING grows", "EXISTING named", "EXISTING new/file"])
        self.assertEqual(self.changes(), [])

    def test_a_run_without_news_prints_nothing_and_writes_nothing(self):
        put("a", "sub/b")
        self.changes()
        os.utime("s.db", (0, 0))
        run = self.scan(*CHANGES)
        self.assertEqual((run.out.text, run.err.text, os.stat("s.db").st_mtime), ("", "", 0))

    def test_a_file_with_an_mtime_of_2001_is_news(self):
        put("a")
        self.changes()
        write("in/ancient", mtime=1000000000)
        self.assertEqual(self.changes(), ["EXISTING ancient"])

    def test_a_replacement_with_the_same_size_and_mtime_is_news(self):
        write("in/a", "1", mtime=1000000000)
        self.changes()
        write("new", "2", mtime=1000000000).rename("in/a")
        self.assertEqual(self.changes(), ["EXISTING a"])

    def test_a_rewrite_straight_after_a_run_is_news(self):
        for turn in range(5):
            write("in/a", str(turn))
            self.assertEqual(self.changes(), ["EXISTING a"])

    def test_a_file_and_a_directory_can_take_each_others_place(self):
        put("x", "y/below")
        self.changes()
        shutil.rmtree("in")
        put("x/below", "y")
        self.assertEqual(self.changes(),
                         ["DELETED x", "DELETED y/below", "EXISTING x/below", "EXISTING y"])
        self.assertEqual(self.changes(), [])

    def test_a_removal_clears_the_path_even_if_it_is_not_reported(self):
        put("a")
        self.scan(*STATE)
        os.rename("in/a", "away")
        self.assertEqual(self.scan(*STATE).lines, [])
        self.assertEqual(self.changes(), [])
        os.rename("away", "in/a")
        self.assertEqual(self.changes(), ["EXISTING a"])

    def test_removals_alone_can_be_asked_for(self):
        put("a", "b")
        args = (*STATE, "-e", "removed", "-f", "%f %s")
        self.assertEqual(self.scan(*args).lines, [])
        os.remove("in/a")
        self.assertEqual(self.scan(*args).lines, ["a 1"])

    def test_changing_a_filter_or_dropping_a_path_gives_no_deleted(self):
        put("a.csv", ".b", "sub/c.csv")
        put("d", directory="in2")
        self.assertEqual(len(self.changes("in2")), 4)
        for narrower in ([], ["-g", "*.csv"], ["--ignore-temp"], ["--max-depth", 1],
                         ["--exclude-dir", "sub"], ["--exclude", "csv"]):
            with self.subTest(narrower):
                self.assertEqual(self.changes(*narrower), [])
        self.assertEqual(self.changes("in2"), [])

    def test_a_wider_filter_brings_the_files_that_were_not_delivered(self):
        put("a.csv", "b.txt")
        self.assertEqual(self.changes("-g", "*.csv"), ["EXISTING a.csv"])
        self.assertEqual(self.changes(), ["EXISTING b.txt"])

    def test_a_missing_path_gives_no_deleted(self):
        put("a")
        self.changes()
        os.rename("in", "away")
        self.assertEqual(self.changes(status=1), [])
        os.rename("away", "in")
        self.assertEqual(self.changes(), [])

    def test_a_path_that_has_changed_between_file_and_directory_loses_what_it_was(self):
        put("a")
        self.changes()
        shutil.rmtree("in")
        write("in")
        self.assertEqual(self.scan(*CHANGES).lines, ["DELETED a", "EXISTING in"])
        os.remove("in")
        put("b")
        self.assertEqual(self.scan(*CHANGES).lines, ["DELETED in", "EXISTING b"])
        self.assertEqual(self.changes(), [])

    def test_an_unmounted_path_or_sub_directory_gives_no_deleted(self):
        self.check_unmounting([])

    def test_nor_where_the_kernel_does_not_say_what_is_a_mount(self):
        self.check_unmounting(before_linux_5_8())

    def check_unmounting(self, kernel):
        mounts = Mounts(self)
        put("a", "b", directory="disk")
        for point, prefix in (("in", ""), ("in/sub", "sub/")):
            with self.subTest(point):
                def changes(status=0):
                    return self.changes("--state", f"{len(point)}.db", status=status,
                                        wrapper=[*mounts.wrapper, *kernel])

                os.makedirs(point, exist_ok=True)
                mounts.bind("disk", point)
                self.assertEqual(changes(), [f"EXISTING {prefix}a", f"EXISTING {prefix}b"])
                mounts.unmount(point)
                self.assertEqual(changes(status=1), [])
                mounts.bind("disk", point)
                self.assertEqual(changes(), [])
                mounts.unmount(point)

    def test_without_an_initial_scan_a_new_state_takes_a_baseline(self):
        put("old", "doomed")
        self.assertEqual(self.changes("--no-initial-scan"), [])
        put("new")
        os.remove("in/doomed")
        self.assertEqual(self.changes("--no-initial-scan"), ["DELETED doomed", "EXISTING new"])

    def test_an_empty_directory_is_a_baseline_too(self):
        self.changes("--no-initial-scan")
        put("a")
        self.assertEqual(self.changes("--no-initial-scan"), ["EXISTING a"])

    def test_a_baseline_is_safe_once_the_watches_are_announced(self):
        put("old")
        self.start("in", *STATE, "--no-initial-scan", "--checkpoint-period", "1h").kill()
        put("new")
        self.assertEqual(self.changes("--no-initial-scan"), ["EXISTING new"])

    def test_what_was_delivered_while_watching_is_not_repeated(self):
        put("old", "gone")
        watcher = self.start("in", *CHANGES)
        write("in/sub/new")
        os.rename("in/old", "in/renamed")
        os.remove("in/gone")
        watcher.finish()
        self.assertEqual(self.changes(), [])

    def test_an_mtime_that_is_set_after_the_close_does_not_repeat_the_file(self):
        for number, command in enumerate(([], ["-x", *sh(NAME)], ["-X", "cat"])):
            with self.subTest(command):
                watcher = self.start("in", *STATE, *command)
                path = write(f"in/{number}")
                watcher.wait_for_lines(1)
                os.utime(path, (1000000000, 1000000000))
                watcher.finish()
                self.assertEqual(self.changes(), [])

    def test_a_file_that_is_still_being_written_is_left_for_the_next_run(self):
        with open("in/a", "w") as writer:
            writer.write("half")
            writer.flush()
            self.assertEqual(self.changes(), [])
        self.assertEqual(self.changes(), ["EXISTING a"])

    def test_own_files_inside_the_tree_are_never_reported(self):
        args = ("--state", "in/s.db", "--control", "in/sock", "-e", "both", "-f", "%e %f",
                "--checkpoint-trigger", "delivery", "-o", "in/log")
        watcher = self.start("in", *args, "-n", 3)
        for name in "abc":
            write(f"in/{name}")
        self.assertEqual(watcher.wait(), 0)
        self.scan(*args)
        with open("in/log") as log:
            self.assertEqual(log.read(), "CLOSE_WRITE a\nCLOSE_WRITE b\nCLOSE_WRITE c\n")


class WhatIsOwed(DeliveryCase):
    def test_a_failed_file_is_owed_until_the_next_start(self):
        put("bad", "good")
        command = ("-x", *sh(NAME, 'grep -q good "$1"'))
        self.assertEqual(self.scan(*STATE, *command, status=3).lines, ["bad", "good"])
        self.assertEqual(self.scan(*STATE, *command, status=3).lines, ["bad"])

    def test_a_failed_file_is_tried_again_when_it_changes(self):
        put("a")
        watcher = self.start("in", *STATE, *CONTROL, "-x", "grep", "mended")
        wait_for_status(failed=1)
        write("in/a", "mended")
        watcher.wait_for_lines(1)
        self.assertEqual(watcher.finish(), ["mended"])
        self.assertEqual(self.scan(*STATE).lines, [])

    def test_a_removal_whose_command_failed_is_owed_too(self):
        put("a")
        self.scan(*STATE)
        os.remove("in/a")
        self.scan(*CHANGES, "-x", "false", status=3)
        self.assertEqual(self.scan(*CHANGES).lines, ["DELETED a"])

    def test_records_that_could_not_be_written_are_owed(self):
        put("a")
        with open("/dev/full", "w") as full:
            self.assertIn("No space", self.scan(*STATE, stdout=full, status=1).err.text)
        self.assertEqual(remembered(), [])

    def test_a_reader_that_leaves_a_full_pipe_loses_nothing(self):
        names = numbered(500)
        put(*names)
        reader, writer = self.small_pipe()
        watcher = self.start("in", *STATE, stdout=writer)
        reader.close()
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(self.scan(*STATE, "-f", "%f").lines, names)

    def test_what_a_reader_leaves_in_the_pipe_is_reported_again(self):
        put("a", "b", "c")
        for ending in ["--scan-only"], ["-n", 3]:
            reader, writer = self.small_pipe()
            run = self.spawn("in", *STATE, *ending, "-f", "%f", "--drain-timeout", "1ms",
                             "--checkpoint-period", "1ms", stdout=writer)
            self.assertEqual(os.read(reader.fileno(), 3), b"a\nb")
            wait_until(lambda: remembered() == ["a"], "a checkpoint")
            self.assertTrue(run.is_running)
            reader.close()
            self.assertEqual(run.wait(), 0)
            self.assertEqual(self.scan(*STATE, "-f", "%f").lines, ["b", "c"])
            os.remove("s.db")

    def test_after_a_signal_the_wait_for_a_reader_is_limited(self):
        put("a")
        _, writer = self.small_pipe()
        watcher = self.start("in", *STATE, "--drain-timeout", "1ms", stdout=writer)
        self.terminate(watcher)
        self.assertIn("--drain-timeout", watcher.err.text)
        self.assertEqual(remembered(), [])

    def test_a_path_that_was_added_comes_back_until_it_is_removed(self):
        put("a", directory="more")
        watcher = self.start(*STATE, *CONTROL, "--checkpoint-period", "1h")
        self.send("add", "more")
        watcher.kill()
        write("more/b")
        watcher = self.start(*STATE, *CONTROL, "-f", "%f")
        watcher.out.wait_for("b\n")
        self.send("remove", "more")
        watcher.kill()
        self.start(*STATE, *CONTROL)
        self.assert_has(ask("status"), requested_watches=0)


class Slices(DeliveryCase):
    def test_runs_with_a_count_continue_each_other(self):
        names = numbered(10)
        put(*names)
        for number, how in enumerate((["-f", "%f"], ["-j", 3, "-x", *sh(NAME)],
                                      ["-f", "%f", "--batch-count", 3, "-X", "cat"])):
            with self.subTest(how):
                args = ("--state", f"{number}.db", "-n", 4, *how)
                slices = [self.complete("in", *args), self.scan(*args), self.scan(*args, status=2)]
                self.assertEqual([sorted(run.lines) for run in slices],
                                 [names[:4], names[4:8], names[8:]])

    def test_removals_are_sliced_too(self):
        put(*"abc")
        self.scan(*STATE)
        shutil.rmtree("in")
        put("d")
        lines = [line for _ in range(2) for line in self.scan(*CHANGES, "-n", 2).lines]
        self.assertCountEqual(lines, ["DELETED a", "DELETED b", "DELETED c", "EXISTING d"])

    def test_runs_with_a_duration_continue_each_other(self):
        names = numbered(12)
        put(*names)
        slices = []
        while sum(map(len, slices)) < len(names) and len(slices) < 200:
            slices.append(self.complete("in", *STATE, "--duration", 0.2,
                                        "-x", *sh("sleep 0.05", NAME)).lines)
        self.assertGreater(len(slices), 1)
        self.assertEqual(sum(slices, []), names)

    def test_a_slice_does_not_take_the_rest_for_a_baseline(self):
        put(*"abc")
        self.scan(*STATE, "-n", 1)
        self.assertEqual(self.scan(*STATE, "--no-initial-scan", "-f", "%f").lines, ["b", "c"])
