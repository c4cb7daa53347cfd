"""Batches: their labels, rolled -o files, partitioned --output-dir, and -X."""

import json
import os
import signal
from datetime import datetime, timedelta, timezone
from pathlib import Path

from delivery_case import (CONTROL, PASS_GATE, STATE, DeliveryCase, Gate, ask, batch_files,
                           contents, numbered, put, remembered, sh, wait_for_status,
                           with_descriptors)
from harness import wait_until, write

NAMES = ("-f", "%f")
ROLLED = ("-o", "logs/events.log", *NAMES)
SHOW = "echo $DIRWATCH_BATCH $(cat)"


class Labels(DeliveryCase):
    def test_records_and_commands_get_the_label(self):
        put(*"abc")
        wanted = ["000001", "000001", "000002"]
        self.assertEqual(self.scan("--batch-count", 2, "-f", "%b").lines, wanted)
        self.assertEqual(self.scan("--batch-count", 2, "-x", *sh("echo $DIRWATCH_BATCH")).lines,
                         wanted)
        run = self.scan("--batch-count", 2, "--json")
        self.assertEqual([json.loads(line)["batch"] for line in run.lines], wanted)

    def test_the_counter_goes_on_from_the_state(self):
        put(*"abc")
        args = (*STATE, "--batch-count", 5, "-n", 1, "-f", "%b %f")
        self.assertEqual([self.scan(*args).out.text for _ in range(3)],
                         ["000001 a\n", "000002 b\n", "000003 c\n"])

    def test_dates_are_utc_and_differ_and_sort_within_one_millisecond(self):
        put(*numbered(30))
        before = datetime.now(timezone.utc) - timedelta(milliseconds=1)
        labels = self.scan("--batch-count", 1, "--batch-label", "DATE", "-f", "%b",
                           env={**os.environ, "TZ": "EAST-9"}).lines
        after = datetime.now(timezone.utc) + timedelta(milliseconds=30)
        self.assertEqual(labels, sorted(set(labels)))
        self.assertEqual(len(labels), 30)
        for label in labels:
            self.assertRegex(label, r"^\d{4}(_\d\d){5}_\d{3}$")
            moment = datetime.strptime(label + "Z", "%Y_%m_%d_%H_%M_%S_%f%z")
            self.assertTrue(before <= moment <= after, label)

    def test_outputs_go_under_their_batch_and_the_counter_starts_above_those_there(self):
        put("a", "sub/b", "c")
        os.makedirs("out/batch=000007")
        self.scan("-r", "--output-dir", "out", "--batch-count", 2)
        self.assertCountEqual(contents("out"),
                              ["batch=000008/a", "batch=000008/sub/b", "batch=000009/c"])


class RolledOutput(DeliveryCase):
    def setUp(self):
        super().setUp()
        os.mkdir("logs")

    def wait_for_batch(self, number):
        wait_until(Path(f"logs/events_{number:06}.log").exists, f"batch {number}")

    def test_the_count_cuts_batches_and_the_end_of_the_run_closes_the_last(self):
        put(*"abcde")
        self.scan(*ROLLED, "--batch-count", 2)
        self.assertEqual(batch_files("logs"), {
            "events_000001.log": ["a", "b"], "events_000002.log": ["c", "d"],
            "events_000003.log": ["e"]})

    def test_no_batch_is_empty(self):
        self.complete("in", *ROLLED, "--batch-duration", "10ms", "--duration", 0.1, "--marker")
        self.assertEqual(os.listdir("logs"), [])

    def test_the_duration_closes_a_batch_that_the_count_does_not(self):
        self.start("in", *ROLLED, "--batch-count", 100, "--batch-duration", "50ms")
        for number, name in enumerate("ab", 1):
            write(f"in/{name}")
            self.wait_for_batch(number)
        self.assertEqual(list(batch_files("logs").values()), [["a"], ["b"]])

    def test_steady_events_do_not_prolong_a_batch(self):
        self.start("in", *ROLLED, "--batch-duration", 0.3)
        wait_until(lambda: write("in/a") and os.path.exists("logs/events_000001.log"), "a batch")
        self.assertEqual(set(Path("logs/events_000001.log").read_text().split()), {"a"})

    def test_a_file_appears_only_when_it_is_complete(self):
        put("a")
        self.start("in", *ROLLED, *STATE, *CONTROL, "--batch-count", 2, "--batch-duration", "1h")
        ask("checkpoint")
        self.assertEqual([name[0] for name in os.listdir("logs")], ["."])
        write("in/b")
        self.wait_for_batch(1)
        self.assertEqual(batch_files("logs"), {"events_000001.log": ["a", "b"]})

    def test_no_file_is_replaced(self):
        write("logs/events_000041.log", "earlier\n")
        watcher = self.start("in", *ROLLED, "--batch-count", 1, "-n", 1)
        write("logs/events_000042.log", "meanwhile\n")
        write("in/a")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(batch_files("logs"), {
            "events_000041.log": ["earlier"], "events_000042.log": ["meanwhile"],
            "events_000042.1.log": ["a"]})

    def test_labels_are_not_used_again_after_a_consumer_took_the_files(self):
        put("a", "b")
        for label in ("000001", "000002"):
            self.scan(*ROLLED, *STATE, "--batch-count", 1, "-n", 1)
            self.assertEqual(os.listdir("logs"), [f"events_{label}.log"])
            os.remove(f"logs/events_{label}.log")

    def test_sighup_and_sigterm_close_the_batch(self):
        put("a")
        watcher = self.start("in", *ROLLED, "--batch-count", 100)
        watcher.signal(signal.SIGHUP)
        self.wait_for_batch(1)
        write("in/b")
        self.terminate(watcher)
        self.assertEqual(list(batch_files("logs").values()), [["a"], ["b"]])

    def test_a_batch_waits_for_its_slowest_command(self):
        put("slow", "b", "c", "d")
        gate = Gate(self)
        self.start("in", *ROLLED, "--batch-count", 2, "-j", 2,
                   "-x", *sh(f"[ $DIRWATCH_NAME != slow ] || {PASS_GATE}"))
        self.wait_for_batch(2)
        self.assertFalse(os.path.exists("logs/events_000001.log"))
        gate.open()
        self.wait_for_batch(1)
        self.assertEqual(list(batch_files("logs").values()), [["b", "slow"], ["c", "d"]])

    def test_a_crash_or_a_reset_cuts_the_open_batch_back_to_its_checkpoint(self):
        args = (*ROLLED, *STATE, *CONTROL, "--batch-count", 100, "--checkpoint-period", "1h")
        watcher = self.start("in", *args)
        write("in/a")
        ask("checkpoint")
        write("in/b")
        wait_for_status(delivered=2)
        ask("reset")
        ask("checkpoint")
        write("in/c")
        wait_for_status(delivered=3)
        watcher.kill()
        self.scan(*args)
        self.assertEqual(list(batch_files("logs").values()), [["a"], ["b"], ["c"]])

    def test_many_small_batches_need_few_descriptors(self):
        put(*numbered(300))
        self.scan(*ROLLED, "--batch-count", 1, wrapper=with_descriptors(200))
        self.assertEqual(sum(batch_files("logs").values(), []), numbered(300))

    def test_batch_files_inside_the_tree_are_not_reported(self):
        put("a")
        args = ("-o", "in/events.log", *NAMES, *STATE, "--batch-count", 1, "-e", "both")
        self.complete("in", *args, "--idle", 0.1)
        self.scan(*args)
        self.assertEqual(contents("in"), {"a": "a", "events_000001.log": "a\n"})

    def test_a_missing_directory_is_refused_at_start(self):
        self.assert_refused("in", "-o", "no/log", "--batch-count", 1, cause="No such file")


class BatchCommand(DeliveryCase):
    def test_it_runs_once_for_each_batch_with_the_records_on_stdin(self):
        put(*"abcde")
        self.assertEqual(self.scan(*NAMES, "--batch-count", 2, "--exec-batch", *sh(SHOW)).lines,
                         ["000001 a b", "000002 c d", "000003 e"])

    def test_the_records_have_the_chosen_format(self):
        put("a")
        self.assertEqual(self.scan("-X", "cat").lines, [self.path("a")])
        self.assert_has(json.loads(self.scan("--json", "-X", "cat").out.text),
                        name="a", batch="000001")

    def test_it_does_not_run_without_events(self):
        self.assertEqual(self.complete("in", "--duration", 0.15, "-X", "echo").lines, [])

    def test_it_need_not_read_its_input(self):
        put(*numbered(500, width=200))
        self.assertEqual(self.scan(*STATE, "-X", "true").err.text, "")
        self.assertEqual(len(remembered()), 500)

    def test_a_lull_or_the_duration_closes_a_batch(self):
        put("a", "b")
        for rule in ([], ["--batch-duration", "50ms", "--batch-count", 9]):
            with self.subTest(rule):
                watcher = self.start("in", *NAMES, *rule, "-X", *sh(SHOW))
                self.assertEqual(watcher.wait_for_lines(1), ["000001 a b"])

    def test_one_runs_at_a_time_and_events_meanwhile_join_the_next(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", *NAMES, *CONTROL, "-X", *sh(SHOW, PASS_GATE))
        watcher.wait_for_lines(1)
        for count, name in enumerate("bcd", 2):
            write(f"in/{name}")
            wait_for_status(queued=count)
        gate.open()
        self.assertEqual(watcher.wait_for_lines(2), ["000001 a", "000002 b c d"])

    def test_the_end_of_the_run_closes_the_last_batch(self):
        args = ("in", *NAMES, "--batch-count", 9, "-X", *sh(SHOW))
        put("a", "b")
        self.assertEqual(self.complete("-n", 1, *args).lines, ["000001 a"])
        self.assertEqual(self.complete("--idle", 0.05, *args).lines, ["000001 a b"])
        watcher = self.start(*STATE, *args)
        write("in/c")
        self.terminate(watcher)
        self.assertEqual((watcher.lines, remembered()), (["000001 a b c"], [*"abc"]))

    def test_a_command_that_fails_twice_gets_the_same_files_each_time(self):
        put(*"abc")
        script = sh("echo $DIRWATCH_ATTEMPT $(cat)", "echo >> runs", "[ $(wc -l < runs) -gt 2 ]")
        for how, attempts in ((["--retries", 2], "123"), (STATE, "111")):
            with self.subTest(how):
                write("runs", "")
                run = self.scan(*NAMES, *how, "--retry-delay", "10ms", "--batch-count", 2,
                                "-X", *script)
                self.assertEqual(run.lines, [*(f"{n} a b" for n in attempts), "1 c"])

    def test_a_retry_keeps_its_label_and_takes_in_no_later_file(self):
        put("a")
        run = self.complete("in", *NAMES, "-n", 2, "--retries", 1, "--retry-delay", "50ms",
                            "-X", *sh(SHOW, "[ -e in/b ] || { : > in/b; false; }"))
        self.assertEqual(run.lines, ["000001 a", "000001 a", "000002 b"])

    def test_without_a_state_a_failure_is_logged_and_watching_goes_on(self):
        put("bad")
        watcher = self.start("in", *NAMES, "-n", 2, "-X", "grep", "good")
        watcher.err.wait_for("exit status 1")
        write("in/good")
        self.assertEqual((watcher.wait(), watcher.lines), (3, ["good"]))

    def test_a_timeout_is_a_failure(self):
        put("a")
        run = self.scan("--exec-timeout", 0.05, "-X", "sleep", 1000, status=3)
        self.assertIn("timed out", run.err.text)

    def test_the_files_of_a_batch_are_moved_by_its_result(self):
        for state in ((), STATE):
            with self.subTest(state):
                put("bad", "with it", "good", "too")
                run = self.scan(*NAMES, *state, "--batch-count", 2, "--retry-delay", 0,
                                "--move-done", f"done{len(state)}", "-e", "both",
                                "--move-failed", f"failed{len(state)}", "-X", "grep", "good",
                                status=3)
                self.assertEqual(run.lines, ["good"])
                self.assertCountEqual(contents(f"done{len(state)}"), ["good", "too"])
                self.assertCountEqual(contents(f"failed{len(state)}"), ["bad", "with it"])

    def test_a_file_that_changed_during_its_batch_is_not_moved_until_a_later_one(self):
        put("a", "b")
        run = self.complete("in", *NAMES, "-n", 3, "--move-done", "done", "-X",
                            *sh(SHOW, "[ $DIRWATCH_BATCH = 000002 ] || printf + >> in/a"))
        self.assertEqual(run.lines, ["000001 a b", "000002 a"])
        self.assertEqual(contents("done"), {"a": "a+", "b": "b"})

    def test_a_file_that_was_renamed_into_place_or_rewritten_is_moved(self):
        watcher = self.start("in", *NAMES, "--batch-count", 9, "--move-done", "done", "-X", "true")
        write("in/a.tmp").rename("in/a")
        write("in/b", "first")
        write("in/b", "second")
        watcher.finish()
        self.assertEqual(contents(self.dir), {"done/a": "x", "done/b": "second"})

    def test_a_file_whose_mtime_was_set_after_its_close_is_moved(self):
        watcher = self.start("in", *CONTROL, "--batch-count", 2, "-n", 2, "--move-done", "done",
                             "-X", "true")
        write("in/a")
        wait_for_status(queued=1)
        os.utime("in/a", (1000000000, 1000000000))
        write("in/b")
        self.assertEqual(watcher.wait(), 0)
        self.assertCountEqual(contents("done"), "ab")

    def test_no_batch_names_a_file_that_an_earlier_one_has_moved(self):
        put("first")
        gate = Gate(self)
        watcher = self.start("in", *NAMES, *CONTROL, "--batch-count", 1, "-n", 3,
                             "--move-done", "done", "-X", *sh("cat", PASS_GATE))
        watcher.wait_for_lines(1)
        for name in "aab":
            write(f"in/{name}")
        wait_for_status(known=3, queued=3)
        gate.open()
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["first", "a", "b"]))

    def test_where_files_are_moved_a_batch_has_one_record_for_each(self):
        watcher = self.start("in", *NAMES, *CONTROL, "--batch-count", 2, "-n", 2,
                             "--move-done", "done", "-X", "cat")
        for _ in range(3):
            with open("in/a", "a") as file:
                file.write("more")
            wait_for_status(queued=1, held=0)
        write("in/b")
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["a", "b"]))

    def test_a_name_that_its_record_cannot_carry_fails_alone_and_stays(self):
        put("plain", "new\nline")
        run = self.scan(*NAMES, "--delete-done", "-X", "cat", status=3)
        self.assertEqual((run.lines, os.listdir("in")), (["plain"], ["new\nline"]))
        self.assertIn("-0", run.err.text)
        self.scan("-0", "--delete-done", "-X", "cat")
        self.assertEqual(os.listdir("in"), [])

    def test_a_known_file_that_was_moved_as_failed_is_not_reported_as_deleted(self):
        put("a")
        self.scan(*STATE)
        write("in/a", "changed")
        run = self.scan(*STATE, "-e", "both", "-f", "%e", "--retry-delay", 0,
                        "--move-failed", "failed", "-X", *sh("cat", "false"), status=3)
        self.assertEqual((run.lines, remembered()), (["EXISTING"], []))

    def test_an_end_that_cuts_the_retries_short_moves_no_file_as_failed(self):
        put("a")
        watcher = self.start("in", "--retries", 5, "--retry-delay", "1h", "--move-failed", "failed",
                             "-X", "false")
        watcher.err.wait_for("again in")
        self.terminate(watcher)
        self.assertEqual(contents(self.dir), {"in/a": "a"})

    def test_the_last_batch_of_an_idle_run_gets_its_retries(self):
        put("a")
        run = self.complete("in", *NAMES, "--idle", 0.05, "--batch-count", 9, "--retries", 1,
                            "--retry-delay", 0, "-X", *sh("cat", "[ $DIRWATCH_ATTEMPT = 2 ]"))
        self.assertEqual(run.lines, ["a", "a"])

    def test_only_records_of_batches_that_succeeded_go_to_the_output(self):
        put("bad", "good")
        self.scan(*NAMES, "-o", "logs.txt", "--batch-count", 1, "-X", "grep", "good", status=3)
        self.assertEqual({path.name: path.read_text() for path in Path().glob("logs*")},
                         {"logs_000002.txt": "good\n"})

    def test_options_for_single_files_do_not_go_with_it(self):
        for other in (["-j", 2], ["--output-dir", "out"], ["-x", "true", ";"]):
            with self.subTest(other):
                self.assert_refused("in", *other, "-X", "true", cause="together")


class Messages(DeliveryCase):
    def test_a_label_is_shown_only_if_batches_were_asked_for(self):
        put("a", "b", "c")
        self.assertRegex(self.scan("-X", "false", status=3).err.text,
                         r"failed on /.*/in/a and 2 other events: false: exit status 1\n")
        self.assertIn("failed on batch 000001 of 3 events: false",
                      self.scan("--batch-count", 3, "-X", "false", status=3).err.text)
