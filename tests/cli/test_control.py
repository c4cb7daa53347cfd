"""The control commands, and --send."""

import json
import os
import signal

from delivery_case import (CONTROL, SLOW, STATE, DeliveryCase, Gate, ask, numbered, put,
                           wait_for_status)
from facilities import Mounts, halt
from harness import ESTABLISHED, lines_of, write

WATCH = ("in", *CONTROL, "-e", "both", "-f", "%e %f")


class StopAndGo(DeliveryCase):
    def change_while_stopped(self, *args):
        put("doomed")
        watcher = self.start(*WATCH, *args)
        self.send("stop")
        os.remove("in/doomed")
        write("in/missed")
        return watcher

    def test_stop_reports_what_came_before_it_and_removes_all_watches(self):
        os.mkdir("in/sub")
        watcher = self.start(*WATCH, "-r")
        client = self.connect()
        watcher.freeze()
        for name in numbered(100):
            write(f"in/{name}")
        client.send("stop")
        watcher.signal(signal.SIGCONT)
        self.assert_has(client.receive(), result="ok", message_id="stopped")
        self.assert_has(ask("status"), state="stopped", requested_watches=1, available_watches=0,
                        kernel_watches=0, delivered=100)
        write("in/later")
        self.terminate(watcher)
        self.assertEqual(watcher.lines, [f"CLOSE_WRITE {name}" for name in numbered(100)])
        self.assertIn("dirwatch: Stopped.\n", watcher.err.text)

    def test_resume_skips_what_changed_meanwhile_and_says_how_much(self):
        watcher = self.change_while_stopped()
        self.assert_has(ask("resume"), result="ok", message_id="resumed")
        write("in/after")
        self.assertEqual(watcher.finish(), ["EXISTING doomed", "CLOSE_WRITE after"])
        self.assertIn("skipped 2 changes", watcher.err.text)
        self.assertEqual(watcher.err.text.count(ESTABLISHED), 2)

    def assert_catches_up(self, command, *args):
        watcher = self.change_while_stopped(*args)
        self.send(command)
        self.assertEqual(watcher.finish()[-2:], ["DELETED doomed", "EXISTING missed"])
        self.assertNotIn("skipped", watcher.err.text)

    def test_resume_with_catch_up_reports_it(self):
        self.assert_catches_up("resume", "--catch-up", "--no-initial-scan")

    def test_a_state_implies_catch_up(self):
        self.assert_catches_up("resume", *STATE)

    def test_start_reports_what_is_not_yet_reported_and_a_marker(self):
        put("kept")
        watcher = self.change_while_stopped("--marker")
        self.assert_has(ask("start"), result="ok", message_id="started")
        self.assertEqual(watcher.finish()[2:],
                         ["SCAN_END", "DELETED doomed", "EXISTING missed", "SCAN_END"])

    def test_start_without_the_initial_scan_reports_nothing_old(self):
        watcher = self.change_while_stopped("--no-initial-scan")
        self.send("start")
        write("in/after")
        self.assertEqual(watcher.finish(), ["CLOSE_WRITE after"])

    def test_it_can_begin_stopped(self):
        put("a")
        watcher = self.spawn(*WATCH, "--stopped")
        self.assert_has(wait_for_status(), state="stopped", available_watches=0, delivered=0)
        self.send("start")
        self.assertEqual(watcher.finish(), ["EXISTING a"])

    def test_catching_up_counts_from_a_stopped_beginning(self):
        put("old")
        watcher = self.spawn(*WATCH, "--stopped", "--catch-up", "--no-initial-scan")
        watcher.err.wait_for("Stopped.")
        write("in/new")
        self.send("resume")
        self.assertEqual(watcher.finish(), ["EXISTING new"])

    def test_repeating_a_command_succeeds_and_reports_nothing_again(self):
        put("a")
        watcher = self.start(*WATCH)
        for command in ("start", "resume", "add", "stop", "stop", "resume", "resume", "start"):
            self.assert_has(ask(command, path=f"{self.dir}/in"), result="ok")
        self.assert_has(ask("status"), state="running", requested_watches=1)
        self.assertEqual(watcher.finish(), ["EXISTING a"])


class Paths(DeliveryCase):
    def test_add_scans_and_watches_and_no_path_is_needed_at_first(self):
        put("a")
        watcher = self.start(*CONTROL, "--marker")
        self.assertEqual(self.send("add", "in").lines, [f"Added {self.dir}/in."])
        write("in/b")
        self.assertEqual(watcher.finish(), ["SCAN_END", self.path("a"), "SCAN_END", self.path("b")])

    def test_add_without_the_initial_scan_only_watches(self):
        put("a")
        watcher = self.start(*CONTROL, "--no-initial-scan")
        self.assert_has(ask("addDirectory", path=f"{self.dir}/in/"), message_id="added")
        write("in/b")
        self.assertEqual(watcher.finish(), [self.path("b")])

    def test_a_missing_path_is_accepted_and_awaited(self):
        watcher = self.start(*WATCH)
        self.send("add", "later/on")
        self.assert_has(ask("status"), requested_watches=2, available_watches=1, paths=[
            {"path": f"{self.dir}/in", "condition": "watched"},
            {"path": f"{self.dir}/later/on", "condition": "missing"}])
        write("later/on/a")
        self.assertRegex(watcher.wait_for_lines(1)[0], " a$")
        wait_for_status(available_watches=2)

    def test_a_path_that_is_added_while_stopped_waits_for_the_start(self):
        put("a", directory="more")
        watcher = self.start(*WATCH)
        self.send("stop")
        self.send("add", "more")
        self.assert_has(ask("status"), requested_watches=2, available_watches=0, delivered=0)
        self.send("start")
        self.assertEqual(watcher.finish(), ["EXISTING a"])

    def test_remove_reports_nothing_and_leaves_the_other_paths(self):
        put("a")
        put("b", directory="more")
        watcher = self.start(*WATCH, "more")
        self.assert_has(ask("removeDirectory", path=f"{self.dir}/in"), message_id="removed")
        write("in/unseen")
        write("more/c")
        self.assert_has(ask("status"), requested_watches=1, available_watches=1)
        self.assertCountEqual(watcher.finish(), ["EXISTING a", "EXISTING b", "CLOSE_WRITE c"])

    def test_nested_paths_come_and_go_without_repeats_or_gaps(self):
        put("sub/a")
        watcher = self.start(*WATCH, "-r")
        self.send("add", "in/sub")
        write("in/sub/b")
        self.send("remove", "in")
        write("in/sub/c")
        self.assertEqual(watcher.finish(), ["EXISTING a", "CLOSE_WRITE b", "CLOSE_WRITE c"])

    def test_removing_an_unknown_path_is_an_error_that_spares_the_rest(self):
        self.start(*WATCH)
        self.assert_has(ask("remove", path="/unknown"), result="error", message_id="unknown_path")
        run = self.send("remove", "unknown", "in", status=1)
        self.assertIn(f"{self.dir}/unknown", run.err.text)
        self.assert_has(ask("status"), state="running", requested_watches=0, kernel_watches=0)

    def test_a_destination_cannot_be_added(self):
        watcher = self.start("in", *CONTROL, "--move-done", "done", "-n", 1, "-x", "true")
        self.assert_has(ask("add", path=f"{self.dir}/done"), result="error", message_id="bad_path")
        write("in/a")
        self.assertEqual(watcher.wait(), 0)

    def test_any_bytes_can_be_in_a_path(self):
        name = os.fsdecode(b"caf\xe9\n")
        put("a", directory=name)
        watcher = self.start(*CONTROL, "-0")
        self.send("add", name)
        exact = os.fsencode(self.dir / name).hex()
        self.assert_has(ask("status")["paths"][0], path=f"{self.dir}/caf\ufffd\n", path_hex=exact)
        self.assert_has(ask("remove", path_hex=exact), result="ok", path_hex=exact)
        watcher.out.wait_for(f"{self.dir}/{name}/a\0")


class Sending(DeliveryCase):
    def test_status_is_a_table_or_the_reply_itself(self):
        put("a", "sub/b")
        self.start("in", "absent", "-r", *CONTROL)
        with open("in/open", "w") as writer:
            writer.write("half")
            writer.flush()
            wait_for_status(held=1)
            reply = json.loads(self.send("status", "--json").out.text)
            table = dict(line.split(maxsplit=1) for line in self.send("STATUS").lines if line)
        wanted = dict(state="running", requested_watches=2, available_watches=1, known=2, held=1,
                      queued=0, delivered=2, failed=0, overflows=0, resets=0)
        self.assert_has(reply, result="ok", message_id="status", **wanted)
        self.assertGreaterEqual(reply["kernel_watches"], 2)
        self.assert_has(table, watched=f"{self.dir}/in", missing=f"{self.dir}/absent",
                        **{key: str(value) for key, value in wanted.items()})

    def test_paths_are_made_absolute_by_the_client(self):
        self.start(*CONTROL)
        self.complete("--control", "../sock", "--send", "add", "x", "../y", cwd="in",
                      env={**os.environ, "PWD": f"{self.dir}/in"})
        self.assertEqual([entry["path"] for entry in ask("status")["paths"]],
                         [self.path("x"), f"{self.dir}/y"])

    def test_an_error_is_status_1_with_the_reply_in_json_too(self):
        self.start(*WATCH)
        self.assert_refused(*CONTROL, "--send", "reset", cause="--state")
        self.assert_has(json.loads(self.send("reset", "--json", status=1).out.text),
                        result="error", message_id="no_state")

    def test_bad_usage_and_a_missing_server_are_explained(self):
        for args, cause in (([*CONTROL, "--send", "status"], "cannot reach.*sock"),
                            (["--send", "status"], "--control"),
                            ([*CONTROL, "--send", "dance"], "checkpoint"),
                            ([*CONTROL, "--send", "add"], "PATH"),
                            ([*CONTROL, "--send", "stop", "in"], "PATH")):
            with self.subTest(args):
                self.assert_refused(*args, cause=cause)

    def test_a_timeout_bounds_the_wait_for_a_reply(self):
        self.start(*WATCH).freeze()
        self.assert_refused(*CONTROL, "--send", "status", "-t", 0.05, cause="no reply")


class WhileBusy(DeliveryCase):
    def hanging_mount(self, target):
        """Returns a wrapper, and the server of a FUSE mount that answers only after SIGCONT."""
        mounts = Mounts(self)
        server = mounts.fuse("backing", target)
        halt(server)
        return mounts.wrapper, server

    def test_it_answers_during_the_init_delay(self):
        put("a")
        watcher = self.spawn(*WATCH, *STATE, "--init-delay", "1h")
        self.assert_has(wait_for_status(), requested_watches=1, available_watches=0)
        for command in ("add", "remove", "checkpoint", "reset", "stop", "start"):
            self.assert_has(ask(command, path=f"{self.dir}/more"), result="ok")
        self.terminate(watcher)
        self.assertEqual(watcher.lines, [])

    def test_it_answers_during_a_long_scan(self):
        wrapper, server = self.hanging_mount("in/slow")
        watcher = self.spawn(*WATCH, "-r", "--poll-interval", "20ms", wrapper=wrapper)
        wait_for_status(state="running")
        client = self.begin("stop")
        self.assert_has(ask("status")["paths"][0], condition="scanning")
        self.assertNotIn(ESTABLISHED, watcher.err.text)
        server.send_signal(signal.SIGCONT)
        self.assert_has(client.receive(), message_id="stopped")
        self.assert_has(ask("status"), state="stopped")

    def test_a_scan_that_hangs_holds_up_neither_a_reset_nor_the_end(self):
        wrapper, _ = self.hanging_mount("in")
        watcher = self.spawn(*WATCH, *STATE, "--reset-timeout", 0.05, "--max-resets", 1,
                             "--retry-delay", 0, wrapper=wrapper)
        wait_for_status(state="running")
        self.assert_has(ask("reset"), message_id="halted")
        self.terminate(watcher)

    def test_it_answers_while_stdout_is_blocked_and_loses_nothing(self):
        names = numbered(100, width=200)
        put(*names[:50])
        reader, writer = self.small_pipe()
        watcher = self.start("in", *CONTROL, *STATE, "-f", "%f", stdout=writer)
        writer.close()
        put(*names[50:], directory="more")
        for args in (["add", "more"], ["stop"], ["resume"]):
            self.send(*args)
        status = ask("status")
        self.assertGreater(status["queued"], 50)
        self.assertEqual(status["queued"] + status["delivered"], 100)
        client = self.begin("checkpoint")
        watcher.signal(signal.SIGTERM)
        self.assert_has(client.receive(), result="error", message_id="exiting")
        self.assertEqual(lines_of(reader.read().decode()), names)

    def test_it_answers_while_commands_run_and_stop_lets_the_queue_run_out(self):
        put("a", "b")
        gate = Gate(self)
        watcher = self.start("in", *CONTROL, "-x", *SLOW)
        watcher.err.wait_for("began a")
        for args in (["add", "more"], ["remove", "more"], ["stop"], ["start"], ["stop"]):
            self.send(*args)
        self.assert_has(ask("status"), queued=2, delivered=0)
        gate.open()
        self.assertEqual(watcher.wait_for_lines(2), ["a", "b"])

    def test_status_is_answered_while_exiting(self):
        put("a")
        Gate(self)
        watcher = self.start("in", *CONTROL, "--batch-count", 1, "-x", *SLOW)
        watcher.err.wait_for("began a")
        watcher.signal(signal.SIGTERM)
        self.assert_has(ask("status"), result="ok", queued=1)
        self.assert_has(ask("stop"), result="error", message_id="exiting")
