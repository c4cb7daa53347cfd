"""When a run ends by itself, and with what status."""

import os
import socket
import subprocess
import time

from harness import DIRWATCH, PATIENCE, lines_of, wait_until, write
from watch_case import WatchCase, frozen, upload, warnings_of, write_many, write_old


class Count(WatchCase):
    WAIT_FOR_ZIP = ("-n", 1, "-g", "*.zip", "build/out")

    def test_waiting_for_a_file_that_is_already_there(self):
        write("build/out/a.zip")
        process = self.complete(*self.WAIT_FOR_ZIP, "-t", 600)
        self.assertEqual(process.lines, [f"{self.dir}/build/out/a.zip"])

    def test_waiting_for_a_file_whose_directory_does_not_exist_yet(self):
        process = self.start(*self.WAIT_FOR_ZIP, "-t", 600)
        write("build/out/a.log")
        write("build/out/a.zip")
        self.assertEqual(process.wait(), 0)
        self.assertEqual(process.lines, [f"{self.dir}/build/out/a.zip"])

    def test_waiting_in_vain(self):
        self.assertEqual(self.complete(*self.WAIT_FOR_ZIP, "-t", "50ms", status=2).lines, [])

    def test_exactly_so_many_events_come_from_a_scan(self):
        names = write_many("in", 10, mtime=1)
        process = self.complete("in", "--count", 3, "-f", "%f")
        self.assertEqual(process.lines, names[:3])
        self.assertEqual(warnings_of(process), [])

    def test_exactly_so_many_events_come_from_a_burst(self):
        process = self.start("in", "-n", 3, "-f", "%f")
        with frozen(process):
            names = write_many("in", 10)
        self.assertEqual(process.wait(), 0)
        self.assertEqual(process.lines, names[:3])

    def test_a_marker_is_not_counted(self):
        process = self.watch("in", "-n", 1, "--marker")
        write("in/a")
        self.assertEqual(process.wait(), 0)
        self.assertEqual(process.lines, ["SCAN_END", "CLOSE_WRITE a"])


class Clocks(WatchCase):
    def test_duration_ends_the_run_with_success_and_no_sooner(self):
        began = time.monotonic()
        self.complete("in", "--duration", "200ms")
        self.assertGreaterEqual(time.monotonic() - began, 0.2)

    def test_timeout_is_a_failure_only_if_nothing_was_reported(self):
        self.complete("in", "--timeout", "50ms", "--marker", status=2)
        write_old("in/a")
        process = self.start("in", "-t", 1)
        self.assertEqual((process.wait(), len(process.lines)), (0, 1))

    def test_timeout_is_a_failure_if_count_or_idle_is_unmet(self):
        write_old("in/a")
        self.complete("in", "-t", "100ms", "-n", 2, status=2)
        self.complete("in", "-t", "100ms", "--idle", "1h", status=2)

    def test_a_timeout_of_zero_is_none(self):
        self.complete("in", "-t", 0, "--duration", "50ms")

    def test_the_earlier_of_timeout_and_duration_decides(self):
        self.complete("in", "-t", "1h", "--duration", "20ms", "-n", 1)
        self.complete("in", "-t", "20ms", "--duration", "1h", status=2)

    def test_timeout_runs_during_the_initial_delay_and_while_stopped(self):
        self.complete("in", "-t", "20ms", "--init-delay", "1h", status=2)
        self.complete("in", "-t", "20ms", "--stopped", status=2)

    def test_unselected_files_that_keep_changing_put_off_neither_timeout_nor_idle(self):
        for option, status in ("-t", 2), ("--idle", 0):
            process = self.spawn("in", "-g", "*.zip", option, "300ms")
            wait_until(lambda: write("in/noise") and not process.is_running, "the end")
            self.assertEqual((process.wait(), process.lines), (status, []))

    def test_idle_waits_for_the_scan(self):
        names = write_many("in", 3000, mtime=1)
        self.assertEqual(self.complete("in", "--idle", 0, "-f", "%f").lines, names)

    def test_idle_waits_for_an_open_file_and_counts_from_its_report(self):
        with upload("in/a"):
            process = self.watch("in", "--idle", "100ms")
            self.complete("in", "--idle", "100ms", "-t", "300ms", status=2)
            began = time.monotonic()
        self.assertEqual(process.wait(), 0)
        self.assertGreaterEqual(time.monotonic() - began, 0.1)
        self.assertEqual(process.lines, ["CLOSE_WRITE a"])

    def test_init_delay_puts_off_watching_and_scanning(self):
        write_old("in/a")
        began = time.monotonic()
        process = self.watch("in", "--init-delay", "200ms")
        self.assertGreaterEqual(time.monotonic() - began, 0.2)
        self.assertEqual(process.finish(), ["EXISTING a"])


class ScanOnly(WatchCase):
    def test_a_clean_run_prints_nothing_on_stderr(self):
        write("in/a")
        process = self.complete("in", "--scan-only")
        self.assertEqual((process.lines, process.err.text), ([f"{self.dir}/in/a"], ""))

    def test_an_empty_directory_is_a_success(self):
        self.assertEqual(self.scan("in", "-t", "1h"), [])

    def test_a_missing_path_is_named_and_the_rest_is_done(self):
        write("in/a")
        process = self.complete("gone", "in", "--scan-only", "-f", "%P", status=1)
        self.assertEqual(process.lines, ["a"])
        self.assert_one_warning(process, "gone does not exist")

    def test_an_unmet_count_is_a_timeout(self):
        write_old("in/a", "in/b")
        self.assertEqual(self.scan("in", "-n", 2), ["a", "b"])
        self.assertEqual(self.scan("in", "-n", 3, status=2), ["a", "b"])

    def test_being_cut_short_is_a_timeout(self):
        self.scan("in", "--init-delay", "1h", "-t", "20ms", status=2)


class FailingOutput(WatchCase):
    def test_head_ends_the_run_silently_without_a_further_event(self):
        write_old("in/a")
        shell = subprocess.run(["bash", "-o", "pipefail", "-c", '"$0" -q in | head -1', DIRWATCH],
                               capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual((shell.returncode, shell.stdout, shell.stderr),
                         (0, f"{self.dir}/in/a\n", ""))

    def test_a_reader_that_leaves_amid_much_output_ends_the_run_silently(self):
        write_many("in", 5000, mtime=1)
        for options in [], ["--scan-only"]:
            reader, writer = os.pipe()
            process = self.spawn("in", "-q", *options, stdout=writer)
            os.close(writer)
            os.read(reader, 1)
            os.close(reader)
            self.assertEqual((process.wait(), process.err.text), (0, ""))

    def test_a_socket_whose_peer_leaves_ends_the_run(self):
        ours, theirs = socket.socketpair()
        with ours, theirs:
            process = self.start("in", stdout=theirs)
        self.assertEqual(process.wait(), 0)

    def test_a_full_disk_is_an_error_with_its_cause(self):
        write_old("in/a")
        with open("/dev/full", "w") as full:
            for options in ["in"], ["in", "--scan-only"], ["in", "-n1"], ["--help"]:
                process = self.complete(*options, stdout=full, status=1)
                self.assert_one_warning(process, "stdout: No space left on device")
        self.assert_refused("in", "-q", "-o", "/dev/full", cause="/dev/full: No space left")

    def test_a_closed_stdout_is_an_error(self):
        write_old("in/a")
        self.assert_refused("in", "-q", cause="stdout: Bad file",
                            wrapper=["sh", "-c", 'exec "$@" >&-', "sh"])

    def test_a_file_size_limit_is_an_error_that_leaves_whole_records(self):
        write_many("in", 1000, mtime=1)
        self.assert_refused("in", "-q", "-o", "log", cause="log: File too large",
                            wrapper=["sh", "-c", 'ulimit -f 1 && exec "$@"', "sh"])
        text = (self.dir / "log").read_text()
        self.assertEqual("".join(f"{line}\n" for line in lines_of(text)), text)

    def test_a_broken_stderr_disturbs_nothing(self):
        write_old("in/a")
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as broken, open("/dev/full", "w") as full:
            for stderr in broken, full:
                self.assertEqual(len(self.complete("in", "gone", "-n1", stderr=stderr).lines), 1)
