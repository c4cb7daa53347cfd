"""Selecting by change, new modes and owners, writes to open files, and the times that -l shows."""

import json
import os
import shutil
import time
import unittest

from delivery_case import CONTROL, PASS_GATE, STATE, Gate, query, sh, wait_for_status
from harness import lines_of, wait_until, write
from watch_case import LONG_AGO, WatchCase, frozen, unseen, upload, warnings_of, write_old

POLLED = ("--poll", "always", "--poll-interval", "20ms")
TELL = sh('echo "$DIRWATCH_CHANGE $DIRWATCH_NAME"')


def rotate(text, directory="in"):
    for number in 2, 1:
        if os.path.exists(f"{directory}/log.{number}.gz"):
            os.rename(f"{directory}/log.{number}.gz", f"{directory}/log.{number + 1}.gz")
    write(f"{directory}/log.1.gz", text + "\n")


def change_status(act, path):
    """Calls `act` until the ctime has moved on."""
    def has_moved():
        act()
        return os.stat(path).st_ctime_ns > before
    before = os.stat(path).st_ctime_ns
    wait_until(has_moved, "a new ctime")


class ReportCase(WatchCase):
    def follow(self, *args):
        return self.start("in", "-r", "-f", "%c %P", *args)

    def report(self, *args, status=0):
        return self.complete("in", "-r", "--scan-only", *STATE, "-f", "%c %P", *args,
                             status=status).lines


class ByChange(ReportCase):
    def test_each_word_selects_its_change(self):
        write("in/a")
        runs = {word: self.follow("-e", word) for word in ("new", "changed", "renamed")}
        os.rename("in/a", "in/b")
        write("in/a")
        write("in/a")
        self.assertEqual({word: run.finish() for word, run in runs.items()}, {
            "new": ["new a", "new a"], "changed": ["changed a"], "renamed": ["renamed b"]})

    def test_what_is_left_out_is_remembered_all_the_same(self):
        write("in/a")
        self.assertEqual(self.report("-e", "changed"), [])
        write("in/a", "more")
        write("in/b")
        self.assertEqual(self.report("-e", "changed,removed"), ["changed a"])
        self.assertEqual(self.report(), [])

    def test_rotated_logs_are_loaded_once_each(self):
        for day in "1234":
            rotate(day)
            self.assertEqual(self.complete("in", "--scan-only", *STATE, "-e", "new", "-x",
                                           "cat").lines, [day])

    def test_new_only_loads_each_days_log_too(self):
        for day in "1234":
            rotate(day)
            self.assertIn(day, self.complete("in", "--scan-only", *STATE, "--new-only", "-x",
                                             "cat").lines)

    def test_a_log_is_new_although_the_name_of_the_rotated_one_is_not_selected(self):
        for number, choice in enumerate([["--new-only"], ["-e", "new"]]):
            log = f"in/{number}/a.log"
            args = ("--scan-only", f"in/{number}", *STATE, "-g", "*.log", *choice, "-x", "cat")
            for day in "123":
                write(log, day)
                self.assertEqual(self.complete(*args).out.text, day)
                os.rename(log, f"{log}.1")

    def test_nights_that_are_missed_or_fail_are_made_up_for(self):
        load = ("in", "--scan-only", *STATE, "-e", "new", "-x")
        rotate("1")
        self.complete(*load, "true")
        rotate("2")
        self.complete(*load, "false", status=3)
        rotate("3")
        self.assertCountEqual(self.complete(*load, "cat").lines, ["2", "3"])

    def test_a_name_that_is_vacated_is_still_removed_if_its_next_file_is_never_reported(self):
        for options in (("-e", "both"), ("-e", "both", "--new-only")):
            with self.subTest(options):
                args = ("--scan-only", "in", "--state", f"{len(options)}.db", "-f", "%c %f",
                        *options)
                write("in/log")
                self.complete(*args)
                os.rename("in/log", "in/log.1")
                with open("in/log", "w"):
                    lines = self.complete(*args).lines
                os.unlink("in/log")
                self.assertCountEqual(lines + self.complete(*args).lines,
                                      ["renamed log.1", "removed log"])
                os.unlink("in/log.1")

    def test_a_poll_and_a_gap_see_a_rotation_as_events_do(self):
        for number, options in enumerate([POLLED, []]):
            rotate("1", f"in/{number}")
            process = self.start(f"in/{number}", "-f", "%c %P", "--no-initial-scan", *options)
            with frozen(process) if options else unseen(process, f"in/{number}"):
                rotate("2", f"in/{number}")
            self.expect_in_any_order(process, "renamed log.2.gz", "new log.1.gz")

    def test_a_file_that_replaces_one_that_is_gone_is_not_new(self):
        write("in/a")
        self.report()
        os.rename(write("draft", "other"), "in/a")
        self.assertEqual(self.report("--new-only"), [])
        self.assertEqual(self.report(), ["changed a"])

    def test_a_file_that_is_renamed_before_its_turn_is_still_new(self):
        gate = Gate(self)
        write("in/slow")
        process = self.start("in", *CONTROL, "-e", "new", "-x", *sh(
            'echo "$DIRWATCH_NAME"', PASS_GATE))
        process.wait_for_lines(1)
        with frozen(process):
            os.rename(write("in/a"), "in/b")
        wait_for_status(known=2)
        gate.open()
        self.assertEqual(process.wait_for_lines(2), ["slow", "b"])


class Content(ReportCase):
    def test_other_bytes_under_the_same_size_and_mtime(self):
        write("in/a", "old", mtime=LONG_AGO)
        self.report("--compare", "content")
        write("other", "new", mtime=LONG_AGO)
        change_status(lambda: shutil.copy2("other", "in/a"), "in/a")
        self.assertEqual(self.report(), [])
        self.assertEqual(self.report("--compare", "content"), ["changed a"])

    def test_a_new_ctime_alone_costs_one_reading_and_no_event(self):
        write("in/a")
        self.report("--compare", "content")
        change_status(lambda: os.chmod("in/a", 0o600), "in/a")
        self.assertEqual(self.report("--compare", "content"), [])
        self.assertEqual(query("SELECT ctime FROM files"), [(os.stat("in/a").st_ctime_ns,)])


class Attributes(ReportCase):
    def setUp(self):
        super().setUp()
        write_old("in/a", "in/b")
        for name in "ab":
            os.chmod(f"in/{name}", 0o644)

    def test_live_polled_and_after_a_gap(self):
        for options in [], POLLED:
            process = self.start("in", "-e", "attrib", "-f", "%e %c %P", *options)
            os.utime("in/b")
            os.chmod("in/b", 0o644)
            os.chmod("in/a", 0o600)
            self.expect(process, "ATTRIB attributes a")
            with frozen(process) if options else unseen(process):
                os.chmod("in/a", 0o644)
            self.expect(process, "ATTRIB attributes a")
            self.expect_no_more(process)

    def test_across_runs_once(self):
        self.assertEqual(self.report("-e", "all"), ["new a", "new b"])
        os.chmod("in/a", 0o4777)
        self.assertEqual(self.report(), [])
        self.assertEqual(self.report("-e", "all"), ["attributes a"])
        self.assertEqual(self.report("-e", "all"), [])

    def test_a_state_without_modes_takes_them_in_silently(self):
        self.report()
        self.assertEqual(query("SELECT DISTINCT mode FROM files"), [(None,)])
        os.chmod("in/a", 0o600)
        self.assertEqual(self.report("-e", "all"), [])
        os.chmod("in/b", 0o600)
        self.assertEqual(self.report("-e", "all"), ["attributes b"])

    def test_no_other_change_hides_one(self):
        for number, options in enumerate([["-e", "all"], ["-e", "all", "--compare", "content"],
                                          ["-e", "attrib,renamed"]]):
            self.report(*options)
            write("in/a", "x" * (number + 2)).chmod(0o700 + number)
            os.rename("in/b" + "b" * number, "in/bb" + "b" * number)
            os.chmod("in/bb" + "b" * number, 0o700 + number)
            self.assertCountEqual(
                [line for line in self.report(*options) if line.startswith("attributes")],
                ["attributes a", "attributes bb" + "b" * number])
            self.assertEqual(self.report(*options), [])

    def test_a_new_file_under_a_rotated_name_has_no_former_mode(self):
        self.report("-e", "all")
        os.rename("in/a", "in/a.1")
        write("in/a").chmod(0o700)
        self.assertCountEqual(self.report("-e", "all", "--no-lease"), ["new a", "renamed a.1"])

    def test_json_has_the_new_values_and_long_has_the_old_ones_too(self):
        if os.geteuid() != 0:
            raise unittest.SkipTest("needs root")
        runs = [self.start("in", "-e", "attrib", style) for style in ("--json", "-l")]
        with frozen(runs[0]), frozen(runs[1]):
            os.chown("in/a", 7, 8)
            os.chmod("in/a", 0o4777)
        [record], [line] = (run.finish() for run in runs)
        self.assertLessEqual({"event": "ATTRIB", "change": "attributes", "mode": "4777", "uid": 7,
                              "gid": 8}.items(), json.loads(record).items())
        self.assertRegex(line,
                         r"attributes +1  in/a  \(mode 0644 -> 4777, uid 0 -> 7, gid 0 -> 8\)$")

    def test_a_directory_counts_with_dirs(self):
        process = self.follow("-e", "added,attrib", "--dirs", "--no-initial-scan")
        os.mkdir("in/d", 0o700)
        self.expect(process, "new d")
        os.chmod("in/d", 0o777)
        self.expect(process, "attributes d")

    def test_one_whose_command_fails_is_owed_and_its_file_is_not(self):
        args = ("in", "--scan-only", *STATE, "-e", "added,attrib", "-x")
        self.complete(*args, "true")
        os.chmod("in/a", 0o600)
        self.complete(*args, "false", status=3)
        self.assertEqual(self.complete(*args, *TELL).lines, ["attributes a"])
        self.assertEqual(self.complete(*STATE, "--list", "failed").lines, [])

    def test_one_does_not_displace_a_version_that_waits_for_its_command(self):
        args = ("in", "--scan-only", *STATE, "-e", "added,attrib", "-x", *TELL)
        self.complete(*args)
        write("in/a", "more").chmod(0o600)
        self.assertEqual(self.complete(*args).lines, ["changed a"])
        self.assertEqual(self.complete(*args).lines, [])


class Writing(ReportCase):
    def test_an_open_log_gets_one_a_second_and_its_last_write_is_not_left_out(self):
        for options in [], POLLED:
            with open(f"in/log{len(options)}", "wb", buffering=0) as log:
                process = self.start("in", "-e", "all", "-g", log.name[3:], "-f", "%e %c %s",
                                     "--no-initial-scan", *options)
                began = time.monotonic()
                wait_until(lambda: log.write(b"x") and len(process.lines) >= 2, "two events")
                log.write(b"x")
                process.out.wait_for(f"MODIFY writing {log.tell()}\n")
                self.assertLessEqual(len(process.lines), 1 + time.monotonic() - began)
            process.out.wait_for("changed")

    def test_a_file_that_is_written_in_one_go_has_only_its_arrival(self):
        process = self.follow("-e", "all")
        with frozen(process):
            write("in/a")
        with upload("in/b"):
            self.expect(process, "new a", "writing b")

    def test_alone_it_tells_of_a_log_that_is_opened_for_each_line(self):
        write_old("in/log")
        process = self.follow("-e", "modify")
        with frozen(process), open("in/log", "a") as log:
            log.write("line\n")
        self.expect(process, "writing log")

    def test_commands_run_on_the_open_file_and_the_state_keeps_nothing(self):
        for command in ["-x", *TELL], ["-f", "%c %P", "-X", "cat"]:
            process = self.start("in", "-e", "modify", *STATE, *command)
            with upload("in/log") as log:
                for count in 1, 2:
                    self.assertEqual(process.wait_for_lines(count), ["writing log"] * count)
                    log.write(b"more")
                process.finish()
                self.assertEqual(warnings_of(process)[1:], [])
                self.assertEqual(query("SELECT path FROM files UNION SELECT path FROM history"), [])
                os.unlink("in/log")

    def test_refusals(self):
        for option in ["--move-done", "d"], ["--delete-done"], ["--output-dir", "d"]:
            self.assert_refused("in", "-e", "all", *option, "-x", "true",
                                cause=f"{option[0]} .*-e modify")
        self.assert_refused("in", "-e", "modify", "--scan-only", cause="nothing to report")
        self.assert_refused("in", "-e", "new", "--new-only", cause="cannot be used together")


class Times(ReportCase):
    def times(self, *args):
        text = self.complete("in", "--scan-only", "-l", "--timefmt", "%s", *args).out.text
        return {line.split()[1]: int(line.split()[0]) for line in lines_of(text)}

    def test_a_scan_shows_when_each_file_changed(self):
        write_old("in/a", "in/b", "in/c")
        self.assertEqual(self.times(*STATE, "-e", "all"), {"new": LONG_AGO})
        write("in/a", mtime=LONG_AGO + 60)
        os.rename("in/b", "in/d")
        os.chmod("in/c", 0o400)
        changed = {name: int(os.stat(f"in/{name}").st_ctime) for name in "cd"}
        wait_until(lambda: time.time() > changed["c"] + 1, "the next second")
        self.assertEqual(self.times(*STATE, "-e", "all"), {
            "changed": LONG_AGO + 60, "renamed": changed["d"], "attributes": changed["c"]})
