"""Signals that end a run, and those that stop and resume it."""

import os
from signal import SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2

from delivery_case import SLOW, Gate
from harness import ESTABLISHED, wait_until, write
from watch_case import (WatchCase, frozen, upload, wait_for_event_loop, warnings_of,
                        watched_inodes, write_many, write_old)


class Ending(WatchCase):
    def test_what_happened_before_the_signal_is_reported_and_then_it_kills(self):
        for number in SIGINT, SIGTERM, SIGHUP:
            process = self.start("in", "--no-initial-scan", "-f", "%f",
                                 wrapper=["env", "--default-signal"])
            with frozen(process):
                names = write_many("in", 100)
                process.signal(number)
            self.assertEqual((process.wait(), process.lines), (-number, names))
            self.assertEqual(warnings_of(process), [])

    def test_signals_that_come_together_let_a_command_finish(self):
        gate = Gate(self)
        write_old("in/a")
        process = self.start("in", "-x", *SLOW, wrapper=["env", "--default-signal"])
        process.err.wait_for("began a")
        with frozen(process):
            process.signal(SIGHUP)
            process.signal(SIGTERM)
        process.err.wait_for("Waiting for commands")
        gate.open()
        self.assertEqual((process.wait(), process.lines), (-SIGHUP, ["a"]))

    def test_a_hangup_is_ignored_under_nohup(self):
        process = self.watch("in", wrapper=["nohup"])
        process.signal(SIGHUP)
        process.stop()
        process.resume()
        write("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])

    def test_a_hangup_reopens_the_output_file(self):
        log, rotated = self.dir / "log", self.dir / "log.1"
        process = self.watch("in", "-o", log)
        write("in/a")
        wait_until(log.read_text, "the first record")
        log.rename(rotated)
        process.signal(SIGHUP)
        wait_until(log.exists, "a new log")
        write("in/b")
        process.finish()
        self.assertEqual((rotated.read_text(), log.read_text()),
                         ("CLOSE_WRITE a\n", "CLOSE_WRITE b\n"))

    def test_a_signal_ends_the_initial_delay_or_a_stop(self):
        for options in ["--init-delay", "1h"], ["--stopped"]:
            process = self.spawn("in", *options)
            wait_for_event_loop(process)
            process.signal(SIGTERM)
            self.assertEqual(process.wait(), -SIGTERM)
            self.assertNotIn(ESTABLISHED, process.err.text)


class StopAndResume(WatchCase):
    def test_stop_reports_what_happened_before_and_removes_every_watch(self):
        os.mkdir("in/sub")
        process = self.watch("in", "missing", "-r")
        with frozen(process):
            write("in/a")
            write("in/new/b")
            os.symlink("a", "in/link")
            process.signal(SIGUSR1)
        process.err.wait_for("dirwatch: Stopped.\n")
        self.assertEqual(watched_inodes(process), [])
        self.expect_in_any_order(process, "CLOSE_WRITE a", "EXISTING new/b", "EXISTING link")

    def change_while_stopped(self, *options):
        write_old("in/kept", "in/changed", "in/gone")
        process = self.watch("in", "-r", "-e", "both", "--no-initial-scan", *options)
        process.stop()
        os.unlink("in/gone")
        os.unlink(write("in/fleeting"))
        write("in/changed")
        write("in/sub/new")
        process.resume()
        write("in/sub/after")
        return process

    def test_resume_skips_the_changes_made_meanwhile_and_counts_them(self):
        process = self.change_while_stopped()
        self.assertEqual(process.finish(), ["CLOSE_WRITE sub/after"])
        self.assert_one_warning(process, "skipped 3 changes")

    def test_catch_up_reports_their_net_difference(self):
        process = self.change_while_stopped("--catch-up")
        self.assertEqual(process.finish(), ["DELETED gone", "EXISTING changed", "EXISTING sub/new",
                                            "CLOSE_WRITE sub/after"])
        self.assertEqual(warnings_of(process), [])

    def test_an_upload_that_spans_a_stop_is_reported_at_its_close(self):
        process = self.watch("in")
        with upload("in/a"):
            process.stop()
            process.resume()
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])

    def test_a_file_that_was_settling_at_the_stop_is_not_lost(self):
        process = self.watch("in", "--settle", "300ms")
        with frozen(process):
            write("in/a")
            process.signal(SIGUSR1)
        process.err.wait_for("Stopped.")
        process.resume()
        process.out.wait_for(" a\n")
        self.assertEqual(len(process.finish()), 1)

    def test_stopped_watches_nothing_until_it_is_resumed(self):
        write_old("in/old")
        for options, found in ([], []), (["--catch-up"], ["EXISTING old"]):
            process = self.spawn("in", "--stopped", "-f", "%e %P", *options)
            process.err.wait_for("Stopped.")
            self.assertEqual(watched_inodes(process), [])
            process.resume()
            os.unlink(write("in/new"))
            self.assertEqual(process.finish(), [*found, "CLOSE_WRITE new"])

    def test_stopped_with_catch_up_and_no_initial_scan_reports_what_came_since_the_launch(self):
        write_old("in/old")
        process = self.spawn("in", "--stopped", "--catch-up", "--no-initial-scan", "-f", "%P")
        process.err.wait_for("Stopped.")
        write("in/new")
        process.resume()
        self.assertEqual(process.finish(), ["new"])

    def test_repeating_a_signal_changes_nothing(self):
        write_old("in/a")
        process = self.watch("in")
        process.signal(SIGUSR2)
        write("in/b")
        self.expect(process, "EXISTING a", "CLOSE_WRITE b")
        write("in/c")
        self.expect(process, "CLOSE_WRITE c")
        process.stop()
        process.signal(SIGUSR1)
        process.resume()
        self.expect_no_more(process)
        self.assertEqual(process.err.text.count(ESTABLISHED), 2)

    def test_with_catch_up_no_file_is_lost_or_repeated_among_many_stops(self):
        process = self.start("in", "--catch-up", "-f", "%P")
        names = [str(number) for number in range(1500)]
        for number, name in enumerate(names):
            write(f"in/{name}")
            if number % 25 == 0:
                process.signal(SIGUSR2 if number % 50 else SIGUSR1)
        process.signal(SIGUSR2)
        self.expect_in_any_order(process, *names)

    def test_neither_is_fatal_while_the_arguments_are_read(self):
        os.mkfifo("list")
        process = self.spawn("--fromfile", "list", "-f", "%P")
        with open("list", "w") as paths:
            process.signal(SIGUSR1)
            process.signal(SIGUSR2)
            paths.write("in\n")
        process.err.wait_for(ESTABLISHED, 2)
        write("in/a")
        self.assertEqual(process.finish(), ["a"])

    def test_a_stop_during_the_initial_delay_takes_effect_at_once(self):
        process = self.spawn("in", "--init-delay", "1h")
        wait_for_event_loop(process)
        self.assertEqual(process.finish(), [])


class HotFolder(WatchCase):
    def test_resume_handles_what_came_meanwhile(self):
        process = self.start("in", "--settle", 0, "--move-done", "done", "-x", "true")
        process.stop()
        write("in/a")
        process.resume()
        wait_until(lambda: os.path.exists("done/a"), "the move")
        self.assertEqual(warnings_of(process), [])
