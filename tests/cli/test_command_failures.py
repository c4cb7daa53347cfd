"""-x: commands that fail, take too long, or still run at the end."""

import os
import re
import signal

from delivery_case import (BEGIN, CONTROL, NAME, PASS_GATE, SLOW, STATE, DeliveryCase, Gate, ask,
                           is_alive, numbered, put, remembered, sh, wait_for_status)
from harness import lines_of, wait_until, write

FAIL_ON_BAD = '[ "$DIRWATCH_NAME" != bad ] || exit 7'
# Prints its own process id and its child's, then waits.
FAMILY = ("sleep 1000 & echo $$ $!", "wait")


class Failures(DeliveryCase):
    def test_a_failure_is_logged_blocks_no_other_file_and_makes_the_status_3(self):
        put("bad", "good")
        run = self.scan("-x", *sh(FAIL_ON_BAD, NAME), status=3)
        self.assertEqual(run.lines, ["good"])
        [line] = lines_of(run.err.text)
        self.assertRegex(line, re.escape(self.path("bad")) + ".*exit status 7")

    def test_a_command_that_is_killed_has_failed(self):
        put("a")
        self.assertIn("signal 9", self.scan("-x", *sh("kill -9 $$"), status=3).err.text)

    def test_a_command_that_has_gone_since_the_start_fails_for_that_file(self):
        script = write("script", "#!/bin/sh\n")
        script.chmod(0o755)
        watcher = self.start("in", "-n", 1, "-x", "./script")
        script.unlink()
        write("in/a")
        self.assertEqual(watcher.wait(), 3)
        self.assertIn("cannot be started", watcher.err.text)

    def test_a_failure_outranks_an_unmet_count(self):
        put("bad")
        run = self.scan("-n", 2, "-x", *sh(FAIL_ON_BAD), status=3)
        self.assertIn("exit status 7", run.err.text)

    def test_retries_count_attempts_and_double_the_delay(self):
        put("a")
        run = self.scan("--retries", 3, "--retry-delay", "20ms",
                        "-x", *sh("echo $DIRWATCH_ATTEMPT $(date +%s%N)", "false"), status=3)
        attempts, times = zip(*(map(int, line.split()) for line in run.lines))
        self.assertEqual(attempts, (1, 2, 3, 4))
        for earlier, later, milliseconds in zip(times, times[1:], (20, 40, 80)):
            self.assertGreaterEqual(later - earlier, milliseconds * 10**6)
        self.assertEqual(re.findall(r"again in (\S+)", run.err.text), ["0.02s", "0.04s", "0.08s"])

    def test_success_on_a_retry_is_success(self):
        put("a")
        run = self.scan("--retries", 5, "--retry-delay", 0, "-f", "%f",
                        "-x", *sh("echo $DIRWATCH_ATTEMPT", "[ $DIRWATCH_ATTEMPT = 2 ]"))
        self.assertEqual(run.lines, ["1", "2", "a"])

    def test_the_first_delay_is_a_second(self):
        put("a")
        watcher = self.start("in", "--retries", 1, "-x", "false")
        watcher.err.wait_for("again in")
        self.terminate(watcher)
        self.assertIn("again in 1s", watcher.err.text)

    def test_a_delay_holds_up_no_other_file_nor_the_end(self):
        put("bad", "good")
        watcher = self.start("in", "--retries", 1, "--retry-delay", "1h",
                             "-x", *sh(FAIL_ON_BAD, NAME))
        self.assertEqual(watcher.wait_for_lines(1), ["good"])
        self.terminate(watcher)

    def test_a_new_version_does_not_wait_out_the_delay_of_the_old(self):
        put("a")
        watcher = self.start("in", "-n", 1, "--retries", 1, "--retry-delay", "1h",
                             "-x", *sh('grep -q mended "$1"', "status=$?",
                                       "echo $DIRWATCH_ATTEMPT", "exit $status"))
        watcher.err.wait_for("again in")
        write("in/a", "mended")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(watcher.lines, ["1", "1"])


class Ending(DeliveryCase):
    def assert_gone(self, line):
        for pid in line.split():
            wait_until(lambda: not is_alive(pid), f"the end of process {pid}")

    def test_a_timeout_ends_the_process_group_and_is_a_failure_whatever_the_status(self):
        put("a")
        run = self.scan("--exec-timeout", 1, "-x", *sh("trap 'echo TERM; exit 0' TERM", *FAMILY),
                        status=3)
        self.assertEqual(run.lines[1:], ["TERM"])
        self.assertIn("timed out", run.err.text)
        self.assert_gone(run.lines[0])

    def test_a_command_that_ignores_term_is_killed(self):
        put("a")
        run = self.scan("--exec-timeout", 1, "-x", *sh("trap '' TERM", *FAMILY), status=3)
        self.assert_gone(run.lines[0])

    def test_a_timeout_is_retried(self):
        put("a")
        run = self.scan("--exec-timeout", 0.1, "--retries", 1, "--retry-delay", 0,
                        "-x", *sh("sleep 1000"), status=3)
        self.assertEqual(run.err.text.count("timed out"), 2)

    def test_a_signal_lets_running_commands_finish_and_starts_no_more(self):
        put("a", "b", "c")
        gate = Gate(self)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            with self.subTest(number):
                gate.shut()
                watcher = self.start("in", *CONTROL, "--state", number.name, "-j", 2, "-x", *SLOW,
                                     preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
                watcher.err.wait_for("began", 2)
                watcher.signal(number)
                wait_until(lambda: ask("resume")["message_id"] == "exiting", "the drain")
                gate.open()
                self.assertEqual(watcher.wait(), -number)
                self.assertCountEqual(watcher.lines, "ab")
                self.assertEqual(remembered(number.name), ["a", "b"])

    def test_files_that_are_left_without_a_state_are_counted(self):
        put("a", "b", "c")
        gate = Gate(self)
        watcher = self.start("in", "-x", *SLOW)
        watcher.err.wait_for("began a")
        watcher.signal(signal.SIGTERM)
        gate.open()
        self.assertEqual(watcher.wait(), -signal.SIGTERM)
        self.assertIn("2 events not delivered", watcher.err.text)

    def test_an_end_that_leaves_a_scan_half_reported_says_so(self):
        original = write("original", mtime=1000000000)
        for name in numbered(20000):
            os.link(original, f"in/{name}")
        reader, writer = self.small_pipe()
        watcher = self.start("in", stdout=writer)
        writer.close()
        watcher.signal(signal.SIGTERM)
        watcher.err.wait_for("a second signal")
        self.assertLess(reader.read().count(b"\n"), 20000)
        self.assertEqual(watcher.wait(), -signal.SIGTERM)
        self.assertIn("not delivered", watcher.err.text)

    def test_a_second_signal_ends_the_commands_and_their_files_stay_owed(self):
        put("a")
        watcher = self.start("in", *STATE, "-x", *sh("trap '' TERM", *FAMILY))
        [family] = watcher.wait_for_lines(1)
        watcher.signal(signal.SIGTERM)
        watcher.err.wait_for("a second signal")
        self.terminate(watcher)
        self.assert_gone(family)
        self.assertEqual(self.scan(*STATE, "-f", "%f").lines, ["a"])

    def test_past_the_drain_timeout_commands_are_ended_and_stay_owed(self):
        put("a")
        watcher = self.start("in", *STATE, "--drain-timeout", 0.1, "--move-failed", "failed",
                             "-x", *sh("trap 'exit 0' TERM", *FAMILY))
        [family] = watcher.wait_for_lines(1)
        self.terminate(watcher)
        self.assertIn("--drain-timeout", watcher.err.text)
        self.assert_gone(family)
        self.assertEqual(self.scan(*STATE, "-f", "%f").lines, ["a"])

    def test_a_drain_that_runs_out_at_the_end_of_a_duration_gives_status_3(self):
        put("a")
        Gate(self)
        run = self.complete("in", "--duration", 1, "--drain-timeout", 0.1, "-x", *SLOW, status=3)
        self.assertIn("--drain-timeout", run.err.text)

    def test_a_run_is_not_idle_while_a_command_runs(self):
        put("a")
        run = self.complete("in", "--idle", 0.2, "-x", *sh(
            '[ "$DIRWATCH_NAME" = b ] || { sleep 0.5; : > in/b; }', NAME))
        self.assertEqual(run.lines, ["a", "b"])

    def test_status_counts_delivered_failed_and_queued_files(self):
        put("good", "bad", "slow", "next")
        Gate(self)
        watcher = self.start("in", *CONTROL, "-x", *sh(
            BEGIN, FAIL_ON_BAD, f'[ "$DIRWATCH_NAME" = good ] || {PASS_GATE}'))
        watcher.err.wait_for("began slow")
        self.assert_has(wait_for_status(), known=4, delivered=1, failed=1, queued=2)
