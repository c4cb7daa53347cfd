"""How --until ends a run, and what a run says of the things that it leaves undone."""

import os
import signal
import socket

from delivery_case import (CONTROL, NAME, SLOW, STATE, DeliveryCase, Gate, put, remembered, sh,
                           wait_for_status)
from harness import ESTABLISHED, lines_of, wait_until, write

READY = ("--until", "ready", "-f", "%f")
BRIEFLY = ("-t", "1s")


class ExitLineCase(DeliveryCase):
    def said(self, process):
        """Its lines on stderr but for the routine ones, with paths made relative."""
        return [line.removeprefix("dirwatch: ").replace(f"{self.dir}/", "")
                for line in lines_of(process.err.text)
                if ESTABLISHED not in line and "Stopped." not in line]

    def lack(self, *args):
        return self.said(self.complete(*args, status=2))[0]

    def upload(self, path):
        file = self.hold(open(path, "w"))
        file.write("half")
        file.flush()
        return file


class Until(ExitLineCase):
    def test_ready_waits_for_every_path_however_often_one_is_written(self):
        watcher = self.start("in/a", "in/b", *READY)
        for count in 1, 2:
            write("in/a")
            watcher.wait_for_lines(count)
        self.assertTrue(watcher.is_running)
        write("in/b")
        self.assertEqual((watcher.wait(), watcher.lines, self.said(watcher)), (0, [*"aab"], []))

    def test_exists_gone_and_empty_end_the_run_when_they_come_to_hold(self):
        put("lock")
        for condition, path, act in (("exists", "fifo", os.mkfifo), ("gone", "fifo", os.remove),
                                     ("empty", "in", lambda _: os.remove("in/lock"))):
            with self.subTest(condition):
                self.complete("--until", condition, path, "--scan-only", status=2)
                watcher = self.start("--until", condition, path)
                act(path)
                self.assertEqual(watcher.wait(), 0)
                self.complete("--until", condition, path)
                self.assertEqual(self.complete("--until", condition, path, "--scan-only").err.text,
                                 "")

    def test_the_exit_waits_for_the_queue_and_not_for_later_files(self):
        put("a", "b")
        gate = Gate(self)
        watcher = self.start("in", "--until", "ready", *STATE, *CONTROL, "-x", *SLOW)
        watcher.err.wait_for("began a")
        write("in/later")
        wait_for_status(known=3)
        gate.open()
        self.assertEqual((watcher.wait(), watcher.lines, remembered()), (0, [*"ab"], [*"ab"]))

    def test_the_last_batch_is_run_and_its_failure_counts(self):
        put("a")
        batch = ("in", *READY, "--batch-count", 9, "-X")
        self.assertEqual(self.complete(*batch, "cat").lines, ["a"])
        self.complete(*batch, "false", status=3)

    def test_empty_can_come_of_its_own_moves(self):
        put("a", "b")
        run = self.complete("in", "--until", "empty", "--move-done", "done", "-x", *sh(NAME))
        self.assertEqual((run.lines, os.listdir("in")), (["a", "b"], []))

    def test_a_file_is_not_ready_without_its_companion(self):
        put("a")
        args = ("in", *READY, "--with", "{}.sum")
        self.assertRegex(self.lack(*args, "--scan-only"), "^after one scan: in/a .*in/a.sum")
        watcher = self.start(*args, *CONTROL)
        wait_for_status(held=1)
        stopped = self.start("in", "--with", "{}.sum")
        stopped.finish()
        self.assertRegex(self.said(stopped)[0], "^1 file held and not reported: in/a .*in/a.sum")
        write("in/a.sum")
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["a"]))

    def test_a_file_that_the_state_knows_does_not_count(self):
        put("a")
        self.scan(*STATE)
        self.assertIn("in/a has not been reported", self.lack("in", *READY, *STATE, "--scan-only"))
        watcher = self.start("in", *READY, *STATE)
        write("in/b")
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["b"]))

    def test_a_reader_that_leaves_does_not_make_it_a_success(self):
        reader, writer = self.small_pipe()
        watcher = self.start("in", *READY, stdout=writer)
        reader.close()
        self.assertEqual(watcher.wait(), 2)
        self.assertIn("0 of 1 paths ready", watcher.err.text)


class WhatWasLacking(ExitLineCase):
    def test_of_ready(self):
        put("a")
        self.upload("in/b")
        self.assertEqual(self.lack("in/a", "in/b", "in/c", *READY, *BRIEFLY),
                         "timed out after 1s: 1 of 3 paths ready; "
                         "in/b is still open for writing; in/c does not exist")

    def test_of_a_test_and_at_most_three_by_name(self):
        put(*"abcde")
        paths = [f"in/{name}" for name in "abcdef"]
        self.assertEqual(self.lack("--until", "gone", "--scan-only", *paths),
                         "after one scan: 1 of 6 paths gone; in/a still exists; in/b still exists; "
                         "in/c still exists; and 2 more")

    def test_of_the_other_ways_to_wait(self):
        put("a")
        self.upload("in/b")
        held = "in/b is still open for writing"
        lines = {
            ("-n", 3, *BRIEFLY): f"timed out after 1s: 1 of 3 events; {held}",
            ("--idle", "1h", *BRIEFLY): f"timed out after 1s: never idle for 1h; {held}",
            ("-g", "b", *BRIEFLY): f"timed out after 1s: nothing was reported; {held}",
            ("--stopped", "-t", 0.01): "timed out after 10ms: nothing was reported; no PATH",
            ("-n", 2, "--scan-only"): "after one scan: 1 of 2 events",
        }
        for args, run in [(args, self.spawn("in", *args)) for args in lines]:
            with self.subTest(args):
                self.assertEqual(run.wait(), 2)
                [line] = self.said(run)
                self.assertIn(lines[args], line)

    def test_a_queue_that_the_deadline_cuts_short(self):
        put("a", "b", "c")
        run = self.complete("in", *READY, *STATE, *BRIEFLY, "-x", *sh("sleep 1.1"), status=2)
        self.assertRegex(run.err.text, "the condition held; [23] events not delivered")

    def test_a_socket_or_an_open_pid_file_gets_a_hint(self):
        self.hold(socket.socket(socket.AF_UNIX)).bind("app.sock")
        self.upload("app.pid")
        runs = {path: self.spawn("-n", 1, path, *BRIEFLY) for path in ("app.sock", "app.pid")}
        for path, run in runs.items():
            with self.subTest(path):
                self.assertEqual(run.wait(), 2)
                self.assertIn("--until exists", self.said(run)[-1])
                self.complete("--until", "exists", path)

    def test_a_file_that_is_written_twice_while_it_waits_for_its_companion(self):
        watcher = self.start("in", *CONTROL, "--settle", 0, "--with", "{}.done", "-x", "true")
        for text in "one", "three":
            write("in/a", text)
            self.send("status")
        self.terminate(watcher)
        self.assertRegex(self.said(watcher)[-1], "held and not reported: (in/a|1 file) wait")

    def test_quiet_keeps_it(self):
        self.assertIn("timed out after 10ms", self.lack("in", "-q", "-t", "10ms"))
        self.assertIn("in/today.csv", self.lack("-q", "--scan-only", *READY, "in/today.csv"))

    def test_a_scan_that_the_duration_cuts_short(self):
        put("a")
        self.assertEqual(self.lack("--scan-only", "in", "--init-delay", "1h", "--duration", "10ms"),
                         "timed out after 10ms: the scan was not over; no PATH was being watched")
        self.scan("--duration", "1h")


class LeftHeld(ExitLineCase):
    def test_one_line_counts_them_and_names_three_however_the_watch_ends(self):
        for name in "abcde":
            self.upload(f"in/{name}")
        stopped, signalled = self.start("in"), self.start("in")
        stopped.finish()
        self.terminate(signalled)
        for run in stopped, signalled, self.complete("in", "--duration", 1):
            [line] = self.said(run)
            self.assertRegex(line, "^5 files held and not reported: "
                                   "(in/. is still open for writing; ){3}and 2 more$")

    def test_files_that_lack_only_a_quiet_second_get_it_and_are_reported(self):
        for end in signal.SIGTERM, signal.SIGUSR1:
            with self.subTest(end):
                watcher = self.start("in", "-r", "--no-lease", "--no-initial-scan", "-f", "%f")
                write(f"{end}/a").parent.rename(f"in/{end}")
                watcher.signal(end)
                wait_until(lambda: "Stopped." in watcher.err.text or not watcher.is_running, "it")
                self.assertEqual((watcher.lines, self.said(watcher)), (["a"], []))
