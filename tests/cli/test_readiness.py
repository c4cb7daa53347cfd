"""How a script or a service manager learns that the watches are in place."""

import contextlib
import os
import socket

from harness import PATIENCE, Stream, write
from watch_case import WatchCase, write_old


class Readiness(WatchCase):
    def spawn_with_ready_pipe(self, *args):
        reader, writer = os.pipe()
        process = self.spawn("in", "-f", "%P", "--ready-fd", writer, *args, pass_fds=[writer])
        os.close(writer)
        return process, Stream(open(reader, "rb"))

    def test_the_status_lines_are_exact(self):
        process = self.start("in")
        process.stop()
        process.resume()
        process.finish()
        self.assertEqual(process.err.text,
                         "dirwatch: Watches established (1 of 1 paths).\ndirwatch: Stopped.\n" * 2)

    def test_that_of_a_wait_goes_on_to_name_a_path_that_is_missing(self):
        for wait in ("--until", "ready"), ("-n", 1):
            process = self.start(*wait, "in", "out/a")
            process.err.wait_for(f"(1 of 2 paths). Waiting for {self.dir}/out/a, which does not")
        process = self.start("--until", "gone", "in", "out/a")
        process.err.wait_for(f"(1 of 2 paths). {self.dir}/out/a is gone already.\n")

    def test_the_descriptor_gets_a_newline_and_is_closed_and_later_changes_are_reported(self):
        process, ready = self.spawn_with_ready_pipe("--no-initial-scan", "-q", "-n", 1)
        ready.wait_for_end()
        self.assertEqual(ready.text, "\n")
        write("in/a")
        self.assertEqual((process.wait(), process.lines), (0, ["a"]))

    def test_the_descriptor_waits_for_the_first_resume_if_stopped(self):
        process, ready = self.spawn_with_ready_pipe("--stopped")
        process.err.wait_for("Stopped.")
        self.assertEqual(ready.text, "")
        process.resume()
        ready.wait_for_end()
        self.assertEqual(ready.text, "\n")

    def test_the_descriptor_gets_nothing_from_a_run_that_fails_to_start(self):
        process, ready = self.spawn_with_ready_pipe("gone", "--must-exist")
        ready.wait_for_end()
        self.assertEqual((process.wait(), ready.text), (1, ""))

    def test_a_descriptor_that_nobody_reads_costs_only_a_warning(self):
        reader, writer = os.pipe()
        os.close(reader)
        process = self.watch("in", "--ready-fd", writer, pass_fds=[writer])
        os.close(writer)
        write("in/a")
        self.assertEqual(process.finish(), ["CLOSE_WRITE a"])
        self.assert_one_warning(process, "--ready-fd: Broken pipe")

    def test_stdout_is_refused_as_the_descriptor_while_records_go_there(self):
        self.assert_refused("in", "--ready-fd", 1, cause="--ready-fd: .*stdout.*-o")

    def test_stdout_may_be_the_descriptor_if_records_go_to_a_file(self):
        process = self.watch("in", "--ready-fd", 1, "-o", "log")
        process.out.wait_for_end()
        write("in/a")
        self.assertEqual(process.finish(), [""])
        self.assertEqual((self.dir / "log").read_text(), "CLOSE_WRITE a\n")

    def test_the_service_manager_is_told_once(self):
        for name in f"{self.dir}/notify", f"@{self.dir}/notify":
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.bind(name.replace("@", "\0", name.startswith("@")))
                manager.settimeout(PATIENCE)
                process = self.start("in", env={**os.environ, "NOTIFY_SOCKET": name})
                self.assertEqual(manager.recv(100), b"READY=1")
                process.stop()
                process.resume()
                process.finish()
                manager.setblocking(False)
                self.assertRaises(BlockingIOError, manager.recv, 100)

    def test_a_manager_whose_queue_is_full_is_told_later_and_holds_nothing_up(self):
        manager = self.hold(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        manager.bind("notify")
        manager.settimeout(PATIENCE)
        queued = 0
        with contextlib.suppress(BlockingIOError):
            while True:  # A sender's own buffer may be full first, so each message has a new one.
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as other:
                    other.sendto(b"OTHER=1", socket.MSG_DONTWAIT, "notify")
                queued += 1
        process = self.watch("in", env={**os.environ, "NOTIFY_SOCKET": f"{self.dir}/notify"})
        write("in/a")
        self.expect(process, "CLOSE_WRITE a")
        self.assertEqual([manager.recv(100) for _ in range(queued + 1)][-1], b"READY=1")
        self.assertNotIn("NOTIFY_SOCKET", process.err.text)

    def test_the_watchdog_hears_from_an_idle_loop_and_commands_do_not_inherit_it(self):
        write_old("in/a")
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.bind("notify")
            manager.settimeout(PATIENCE)
            process = self.start("in", "-x", "sh", "-c", 'echo "[$WATCHDOG_USEC]"', env={
                **os.environ, "NOTIFY_SOCKET": f"{self.dir}/notify", "WATCHDOG_USEC": "100000"})
            self.assertGreaterEqual([manager.recv(100) for _ in range(5)].count(b"WATCHDOG=1"), 4)
            self.assertEqual(process.wait_for_lines(1), ["[]"])

    def test_a_manager_that_is_not_there_costs_only_a_warning(self):
        write_old("in/a")
        process = self.watch("in", env={**os.environ, "NOTIFY_SOCKET": f"{self.dir}/none"})
        self.assertEqual(process.finish(), ["EXISTING a"])
        self.assert_one_warning(process, "NOTIFY_SOCKET: No such file")

    def test_the_marker_parts_the_scan_from_what_follows_and_not_a_resume(self):
        write_old("in/a")
        process = self.watch("in", "--marker")
        write("in/b")
        process.stop()
        process.resume()
        self.assertEqual(process.finish(), ["EXISTING a", "SCAN_END", "CLOSE_WRITE b"])
