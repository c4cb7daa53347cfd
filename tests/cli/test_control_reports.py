"""What an operator asks: status, health, metrics, --list, and what the service manager is told."""

import json
import os
import signal
import socket
import subprocess
import time
from datetime import datetime
from pathlib import Path

from delivery_case import (BEGIN, CONTROL, PASS_GATE, SLOW, STATE, DeliveryCase, Gate, ask, put,
                           query, sh, wait_for_status)
from facilities import require_tool, working
from families import children_of
from harness import PATIENCE, lines_of, wait_until, write

ONLY_GOOD = ("-x", "grep", "-q", "good")
HALTING = (*STATE, *CONTROL, "--max-resets", 1, "--retry-delay", 0, "-X", "test", "-e", "mended")


def seconds_since(text):
    return time.time() - datetime.fromisoformat(text).timestamp()


class Status(DeliveryCase):
    def test_an_idle_one_has_no_times_and_nothing_waiting(self):
        self.start("in", *CONTROL)
        status = ask("status")
        self.assertEqual([status[key] for key in ("failed_files", "last_delivered", "oldest_owed",
                                                  "waiting")], [0, None, None, []])

    def test_held_and_queued_files_are_named_with_reasons_up_to_a_hundred(self):
        put(*map(str, range(120)))
        Gate(self)
        self.hold(open("in/open", "w"))
        self.start("in", *CONTROL, "-x", *SLOW).err.wait_for("began")
        status = wait_for_status(held=1, queued=120)
        self.assertEqual(len(status["waiting"]), 100)
        self.assertEqual(status["waiting"][0],
                         {"path": self.path("open"), "reason": "is still open for writing"})
        self.assertTrue(all(it["reason"] for it in status["waiting"]))
        self.assertTrue(0 <= seconds_since(status["oldest_owed"]) < PATIENCE)
        self.assertIn(["waiting", self.path("open"), "is still open for writing"],
                      [line.split(maxsplit=2) for line in self.send("status").lines])

    def test_failures_and_the_last_delivery_outlast_a_restart(self):
        put("good", "bad")
        args = (*STATE, "--move-failed", "failed", *ONLY_GOOD)
        self.scan(*args, status=3)
        self.start("in", *CONTROL, *args)
        status = ask("status")
        self.assert_has(status, failed=0, failed_files=1, delivered=0)
        self.assertTrue(0 <= seconds_since(status["last_delivered"]) < PATIENCE)

    def test_the_files_of_failed_batches_count_as_failed(self):
        put("a")
        self.start("in", *HALTING)
        self.assert_has(wait_for_status(state="halted"), failed=2, failed_files=1)


class Health(DeliveryCase):
    def assert_unhealthy(self, cause):
        self.assert_refused(*CONTROL, "--send", "health", cause=cause)
        self.assert_has(ask("health"), result="error", message_id="unhealthy")

    def test_each_trouble_is_named_until_it_is_over(self):
        put("bad")
        self.start("in", "absent", *CONTROL, *ONLY_GOOD)
        wait_for_status(failed_files=1)
        self.assert_unhealthy("absent is missing; 1 file failed")
        os.mkdir("absent")
        write("in/bad", "good")
        wait_for_status(failed_files=0, available_watches=2)
        self.assertEqual(self.send("health").lines, ["Healthy."])
        self.assert_has(ask("health"), message_id="healthy")
        self.send("stop")
        self.assert_unhealthy("stopped")

    def test_a_halt_is_unhealthy_refuses_a_retry_and_is_told_to_the_service_manager(self):
        manager = self.hold(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind("notify")
        manager.settimeout(PATIENCE)
        self.start("in", *HALTING, env={**os.environ, "NOTIFY_SOCKET": f"{self.dir}/notify"})
        write("in/a")
        self.assertEqual(manager.recv(999), b"READY=1")
        self.assertRegex(manager.recv(999), b"^STATUS=Delivery is halted: .*exit status 1.*$")
        self.assert_unhealthy("halted")
        self.assert_has(ask("retry"), message_id="halted")
        write("mended")
        self.send("reset")
        self.assertEqual(manager.recv(999), b"STATUS=Running")
        wait_for_status(delivered=1)
        self.send("health")

    def test_a_retry_says_how_many_files_it_took(self):
        put("bad")
        self.start("in", *CONTROL, "--move-failed", "in/failed", *ONLY_GOOD)
        wait_for_status(failed_files=1, queued=0)
        self.assert_has(ask("retry", path="in/failed/other"), message_id="bad_path")
        self.assert_has(ask("retry", path=""), message_id="bad_path")
        self.assert_has(ask("retry"), message_id="retried", message="Retrying 1 file.")


class Metrics(DeliveryCase):
    def setUp(self):
        super().setUp()
        put("good", "bad")
        self.start("in", 'no"such\n', *CONTROL, *ONLY_GOOD)
        wait_for_status(delivered=1, failed=1)

    def test_they_have_the_counts_of_the_status(self):
        self.assert_has(ask("metrics"), message_id="metrics")
        lines = self.send("metrics", "-q").lines
        values = {name.removeprefix("dirwatch_"): float(value) for name, value in
                  (line.split() for line in lines if not line.startswith("#"))}
        self.assert_has(values, requested_watches=2, available_watches=1, delivered_total=1,
                        failed_total=1, failed_files=1, oldest_owed_seconds=0, known=2, held=0,
                        queued=0, overflows_total=0, resets_total=0,
                        **{'state{state="running"}': 1, 'state{state="halted"}': 0})
        self.assertAlmostEqual(values["last_delivery_timestamp_seconds"], time.time(),
                               delta=PATIENCE)

    def test_promtool_accepts_them(self):
        require_tool("promtool")
        check = subprocess.run(["promtool", "check", "metrics"], text=True, capture_output=True,
                               input=self.send("metrics").out.text)
        self.assertEqual((check.returncode, check.stdout + check.stderr), (0, ""))


class Lists(DeliveryCase):
    def rows(self, what):
        return list(map(json.loads, self.complete(*STATE, "--list", what, "--json").lines))

    def test_the_history_has_each_outcome_and_failed_only_what_stands(self):
        put("good", "bad", "mended")
        args = (*STATE, "--move-done", "done", "--retries", 1, "--retry-delay", 0, *ONLY_GOOD)
        self.scan(*args, status=3)
        write("in/mended", "good", mtime=1)
        self.scan("--move-failed", "failed", *args, status=3)
        history = self.rows("history")
        self.assertCountEqual([(Path(row["path"]).name, row["outcome"]) for row in history], [
            ("good", "done"), ("bad", "failed"), ("mended", "failed"),
            ("mended", "done"), ("bad", "failed")])
        self.assert_has(history[0], error=None, exit=0, attempts=1,
                        moved_to=f"{self.dir}/done/good")
        [row] = self.rows("failed")
        self.assertEqual(row, history[-1])
        self.assert_has(row, path=self.path("bad"), exit=1, attempts=2,
                        moved_to=f"{self.dir}/failed/bad")
        self.assertIn("exit status 1", row["error"])
        self.assertGreater(row["seconds"], 0)

    def test_it_works_beside_a_dirwatch_and_the_history_survives_a_reset(self):
        put("good")
        self.start("in", *STATE, *CONTROL, "--checkpoint-period", "1h", *ONLY_GOOD)
        wait_for_status(delivered=1)
        self.send("reset")
        wait_for_status(delivered=1)
        self.send("checkpoint")
        self.assertEqual([row["outcome"] for row in self.rows("history")], ["done", "done"])
        self.assertEqual(self.complete(*STATE, "--list", "failed").out.text, "")

    def test_records_alone_make_no_history(self):
        put("a")
        self.scan(*STATE)
        self.assertEqual(self.rows("history"), [])

    def test_a_state_that_is_missing_or_foreign_is_refused_and_not_made(self):
        self.assert_refused(*STATE, "--list", "failed", cause=r"s\.db: No such file")
        self.assertEqual(os.listdir(), ["in"])
        query("CREATE TABLE t (x)")
        self.assert_refused(*STATE, "--list", "failed", cause="not a dirwatch state")


class ProcessOne(DeliveryCase):
    def spawn_as_init(self, *args):
        wrapper = working(["unshare", "-Urpf", "--kill-child"], "a PID namespace")
        outer = self.spawn(*args, wrapper=wrapper)
        return outer, wait_until(lambda: children_of(outer.pid), "process 1")[0]

    def test_it_reaps_orphans_leaves_commands_their_status_and_ends_on_sigterm(self):
        put(*map(str, range(20)))
        gate = Gate(self)
        outer, pid = self.spawn_as_init("in", *CONTROL, "-j", 4,
                                        "-x", *sh(f"(true &); ({PASS_GATE} &)", BEGIN))
        self.assert_has(wait_for_status(queued=0, delivered=20), failed=0)
        self.assertGreaterEqual(len(children_of(pid)), 20)
        gate.open()
        wait_until(lambda: not children_of(pid), "the orphans to be reaped")
        os.kill(pid, signal.SIGTERM)
        self.assertEqual(outer.wait(), 128 + signal.SIGTERM)
        self.assertEqual(len(lines_of(outer.err.text)), 21)

    def test_sigterm_ends_it_while_it_is_still_starting(self):
        os.mkfifo("list")
        outer, pid = self.spawn_as_init("--fromfile", "list")
        with open("list", "w"):
            os.kill(pid, signal.SIGTERM)
            self.assertEqual(outer.wait(), 128 + signal.SIGTERM)
