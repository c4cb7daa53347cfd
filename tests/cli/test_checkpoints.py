"""When the state is written, and how dirwatch goes back to it: resets and the halt."""

import os
import re
from pathlib import Path

from delivery_case import (BEGIN, CONTROL, NAME, PASS_GATE, SLOW, STATE, DeliveryCase, Gate, ask,
                           batch_files, fill, numbered, put, remembered, sh, wait_for_status)
from harness import lines_of, wait_until, write

SELDOM = ("--checkpoint-period", "1h")
QUICKLY = ("--retry-delay", "10ms")
UNTIL_MENDED = ("-f", "%f", "-X", *sh("test -e mended && cat"))


class Checkpoints(DeliveryCase):
    def test_zero_and_unknown_triggers_are_refused(self):
        for option in ("--checkpoint-period", "--drain-timeout", "--reset-timeout", "--max-resets",
                       "--checkpoint-trigger", "--jobs", "--batch-count", "--batch-duration"):
            with self.subTest(option):
                self.assert_refused("in", *STATE, option, 0, cause=option)

    def test_by_default_a_checkpoint_comes_by_itself(self):
        watcher = self.start("in", *STATE)
        write("in/a")
        wait_until(remembered, "a checkpoint")
        watcher.kill()
        self.assertEqual(self.scan(*STATE).lines, [])

    def test_a_crash_repeats_only_what_came_after_the_last_checkpoint(self):
        watcher = self.start("in", *STATE, *CONTROL, *SELDOM)
        write("in/before")
        self.assertEqual(self.send("checkpoint").lines, ["Checkpoint taken."])
        write("in/after")
        wait_for_status(delivered=2)
        watcher.kill()
        self.assertEqual(self.scan(*STATE, "-f", "%f").lines, ["after"])

    def test_the_delivery_trigger_stores_each_command_or_batch_before_the_next_starts(self):
        put("a", "b")
        Gate(self)
        script = sh("name=${DIRWATCH_NAME-$(cat)}", 'echo "began $name" >&2',
                    f"[ $name = a ] || {PASS_GATE}")
        for option in ("-x", "-X"):
            with self.subTest(option):
                watcher = self.start("in", "--state", f"s{option}", *SELDOM, "--batch-count", 1,
                                     "--checkpoint-trigger", "Delivery", "-f", "%f",
                                     option, *script)
                watcher.err.wait_for("began b")
                self.assertEqual(remembered(f"s{option}"), ["a"])

    def test_the_delivery_trigger_stores_each_write(self):
        self.start("in", *STATE, *CONTROL, *SELDOM, "--checkpoint-trigger", "delivery")
        write("in/a")
        wait_for_status(delivered=1)
        ask("status")
        self.assertEqual(remembered(), ["a"])

    def test_no_change_means_no_write(self):
        put("a")
        watcher = self.start("in", *STATE, *CONTROL, "--checkpoint-period", "1ms", "-g", "a")
        ask("checkpoint")
        os.utime("s.db", (0, 0))
        write("in/unselected")
        ask("checkpoint")
        watcher.finish()
        self.assertEqual(os.stat("s.db").st_mtime, 0)

    def test_the_command_waits_for_running_commands_and_not_for_the_queue(self):
        put("a", "b")
        gate = Gate(self)
        watcher = self.start("in", *STATE, *CONTROL, *SELDOM, "-x", *sh(
            BEGIN, f"[ $DIRWATCH_NAME = a ] && {PASS_GATE} || tail --pid $PPID -s 0.1 -f gate"))
        watcher.err.wait_for("began a")
        client = self.begin("checkpoint")
        gate.open()
        self.assert_has(client.receive(), message_id="checkpointed")
        self.assertEqual(remembered(), ["a"])
        watcher.err.wait_for("began b")


class Resets(DeliveryCase):
    def test_the_command_delivers_again_what_came_after_the_checkpoint(self):
        put("before")
        watcher = self.start("in", *STATE, *CONTROL, *SELDOM, "-f", "%f")
        ask("checkpoint")
        write("in/after")
        wait_for_status(delivered=2)
        self.assertEqual(self.send("reset").lines, ["Reset."])
        self.assert_has(ask("status"), state="running", resets=1, available_watches=1)
        write("in/later")
        self.assertEqual(watcher.finish(), ["before", "after", "after", "later"])

    def test_the_command_ends_the_work_in_flight(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", *STATE, *CONTROL, "-n", 1, "-x", *SLOW)
        watcher.err.wait_for("began a")
        self.assert_has(ask("reset"), result="ok", message_id="reset")
        watcher.err.wait_for("began a", 2)
        gate.open()
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["a"]))

    def test_a_stopped_dirwatch_stays_stopped(self):
        put("a")
        self.start("in", *STATE, *CONTROL).stop()
        self.assert_has(ask("reset"), result="ok")
        self.assert_has(ask("status"), state="stopped", kernel_watches=0)

    def test_a_drain_that_times_out_leads_to_a_reset(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", *STATE, *CONTROL, *QUICKLY, "--drain-timeout", 0.05, "-x", *SLOW)
        watcher.err.wait_for("began a")
        self.assert_has(ask("checkpoint"), result="error", message_id="checkpoint_failed")
        watcher.err.wait_for("began a", 2)
        gate.open()
        wait_for_status(resets=1, delivered=1)

    def test_a_reset_that_takes_too_long_has_failed(self):
        put("a")
        Gate(self)
        watcher = self.start("in", *STATE, *CONTROL, *QUICKLY, "--reset-timeout", 0.05,
                             "--max-resets", 1, "-x", *sh("trap '' TERM", BEGIN, PASS_GATE))
        watcher.err.wait_for("began a")
        reply = ask("reset")
        self.assert_has(reply, result="error", message_id="halted")
        self.assertIn("--reset-timeout", reply["message"])

    def test_five_spaced_resets_are_allowed_and_then_the_status_is_3(self):
        put("a")
        run = self.complete("in", *STATE, "--retry-delay", "1ms", "-X", *sh("echo ran", "false"),
                            status=3)
        self.assertEqual(run.lines, ["ran"] * 6)
        self.assertEqual(re.findall(r"checkpoint in (\S+)s", run.err.text),
                         ["0.001", "0.002", "0.004", "0.008", "0.016"])
        self.assertIn("halted", lines_of(run.err.text)[-1])
        self.assertEqual(remembered(), [])

    def test_a_delivery_between_resets_starts_the_count_again(self):
        put(*"abcd")
        run = self.scan(*STATE, *QUICKLY, "--max-resets", 1, "--batch-count", 1, "-f", "%f", "-X",
                        *sh("read name", "mkdir $name 2>/dev/null && exit 1", "echo $name"))
        self.assertEqual(run.lines, [*"abcd"])

    def test_with_a_socket_a_halt_lasts_until_the_command(self):
        put("a")
        watcher = self.start("in", *STATE, *CONTROL, *QUICKLY, "--max-resets", 2, *UNTIL_MENDED)
        self.assert_has(wait_for_status(state="halted"), resets=2, delivered=0)
        write("mended")
        write("in/b")
        for command in ("checkpoint", "start", "resume"):
            self.assert_has(ask(command), result="error", message_id="halted")
        self.assert_has(ask("status"), state="halted", delivered=0)
        self.send("reset")
        wait_for_status(state="running", delivered=2)
        self.assertEqual(watcher.finish(), ["a", "b"])

    def test_there_is_no_reset_while_exiting(self):
        put("a")
        watcher = self.start("in", *STATE, *QUICKLY, "--batch-count", 2, *UNTIL_MENDED)
        self.terminate(watcher)
        self.assertEqual(watcher.err.text.count("failed on batch"), 1)
        self.assertNotIn("going back", watcher.err.text)
        self.assertEqual(remembered(), [])

    def test_a_reset_keeps_the_count_exact(self):
        put(*"abcde")
        run = self.complete("in", *STATE, *QUICKLY, "-n", 4, "--batch-count", 2, "-f", "%f",
                            "-X", *sh("[ $DIRWATCH_BATCH != 000002 ] && cat"))
        self.assertEqual(run.lines, [*"abcd"])

    def test_without_a_state_a_failed_write_exits_1_and_the_commands_are_errors(self):
        watcher = self.start("in", *CONTROL, "-o", "/dev/full")
        for command in ("checkpoint", "reset"):
            self.assert_has(ask(command), result="error", message_id="no_state")
        write("in/a")
        self.assertEqual(watcher.wait(), 1)
        self.assertIn("No space left", watcher.err.text)


class FullDisk(DeliveryCase):
    NAMES = numbered(40, width=200)

    def setUp(self):
        super().setUp()
        self.disk, self.wrapper = self.small_disk("disk")

    def halt_and_recover(self, *args):
        """The first file is delivered with room to spare, and the others meet a full disk."""
        watcher = self.start("in", *CONTROL, *QUICKLY, "--max-resets", 2, "-f", "%f",
                             "--checkpoint-period", "20ms", *args, wrapper=self.wrapper)
        write(f"in/{self.NAMES[0]}")
        wait_for_status(delivered=1)
        ask("checkpoint")
        ballast = fill(self.disk)
        for name in self.NAMES[1:]:
            write(f"in/{name}")
        self.assertGreaterEqual(wait_for_status(state="halted")["resets"], 2)
        self.assertRegex(watcher.err.text, "(?s)(No space left|disk is full).*reset 2 of 2.*halted")
        ballast.unlink()
        self.send("reset")
        wait_for_status(state="running", delivered=len(self.NAMES))
        return watcher.finish()

    def test_under_the_state_nothing_is_lost(self):
        lines = self.halt_and_recover("--state", "disk/s.db", "-x", "true")
        self.assertEqual(sorted(set(lines)), self.NAMES)
        self.assertEqual(lines.count(self.NAMES[0]), 1)
        self.assertEqual(self.scan("--state", "disk/s.db", wrapper=self.wrapper).lines, [])

    def test_under_the_state_each_record_is_in_one_batch_file(self):
        os.mkdir("logs")
        self.halt_and_recover("--state", "disk/s.db", "-o", "logs/log", "--batch-count", 7)
        self.assertCountEqual(sum(batch_files("logs").values(), []), self.NAMES)

    def test_under_the_output_no_record_is_torn_or_repeated(self):
        self.halt_and_recover(*STATE, "-o", "disk/log")
        self.assertCountEqual(lines_of((self.disk / "log").read_text()), self.NAMES)

    def test_under_rolled_output_each_record_is_in_one_batch_file(self):
        self.halt_and_recover(*STATE, "-o", "disk/log", "--batch-count", 30)
        files = batch_files(self.disk)
        self.assertCountEqual(sum(files.values(), []), self.NAMES)
        self.assertTrue(all(name.startswith("log_") and files[name] for name in files), files)

    def test_under_the_output_directory_a_reset_delivers_the_failed_files(self):
        ballast = fill(self.disk)
        put("a", "b")
        self.start("in", *STATE, *CONTROL, "--output-dir", "disk", wrapper=self.wrapper)
        wait_for_status(failed=2)
        ballast.unlink()
        self.send("reset")
        wait_for_status(delivered=2)
        self.assertCountEqual(os.listdir(self.disk), "ab")

    def test_without_a_socket_the_halt_is_status_3_and_the_next_run_delivers(self):
        put("a")
        ballast = fill(self.disk)
        args = (*STATE, *QUICKLY, "--max-resets", 1, "-f", "%f", "-o", "disk/log")
        self.complete("in", *args, wrapper=self.wrapper, status=3)
        ballast.unlink()
        self.scan(*args, wrapper=self.wrapper)
        self.assertEqual(Path(self.disk, "log").read_text(), "a\n")

    def test_a_last_checkpoint_that_fails_is_an_error(self):
        args = ("--state", "disk/s.db", "-x", *sh(NAME))
        self.scan(*args, wrapper=self.wrapper)
        ballast = fill(self.disk)
        put("a")
        self.assertIn("s.db", self.scan(*SELDOM, *args, wrapper=self.wrapper, status=1).err.text)
        ballast.unlink()
        self.assertEqual(self.scan(*args, wrapper=self.wrapper).lines, ["a"])
