"""Formats, and names that are hard to print."""

import csv
import io
import json
import os
import subprocess
import time
from datetime import datetime
from pathlib import Path

from facilities import Terminal
from harness import wait_until, write
from watch_case import LONG_AGO, WatchCase, frozen, warnings_of, write_old

LATIN_1 = os.fsdecode(b"caf\xe9")
HARD_NAMES = ["a b", " lead", "new\nline", "-rf", "$(touch ran)", "`touch ran`", "%s%n", "it's",
              '"quoted",x', "back\\n", "tab\t", "cr\r", "\x1b[2J", "é😀", "*", "n" * 255, LATIN_1]
INDIA = {**os.environ, "TZ": "IST-5:30"}


class Formats(WatchCase):
    def setUp(self):
        super().setUp()
        write("in/sub/a.txt", "12345", LONG_AGO + 0.25)
        self.path = f"{self.dir}/in/sub/a.txt"

    def printed(self, *options):
        return self.complete("--scan-only", "-r", "in", *options, env=INDIA).out.text

    def test_the_default_is_the_path_and_has_the_event_if_both_groups_are_selected(self):
        self.assertEqual(self.printed(), f"{self.path}\n")
        for events in "both", "existing,delete":
            self.assertEqual(self.printed("-e", events), f"EXISTING {self.path}\n")

    def test_each_conversion(self):
        for text, wanted in {
            "%p": self.path, "%q": self.path, "%P": "sub/a.txt", "%f": "a.txt",
            "%d": f"{self.dir}/in/sub", "%w": f"{self.dir}/in/sub/", "%e": "EXISTING", "%s": "5",
            "%t": "1000000000", "%M": "2001-09-09T07:16:40+05:30", "%b": "", "%R %A": "1 1",
            "a%nb%0c%%d": "a\nb\0c%d", r"a\nb\tc\0d\\n\q": "a\nb\tc\0d\\n\\q",
            "[%-12e][%8s][%03s][%2f][%.1f]": "[EXISTING    ][       5][005][a.txt][a]",
            "%f%0%s%0": "a.txt\0" "5\0",
        }.items():
            self.assertEqual(self.printed("--format", text), f"{wanted}\n", text)

    def test_timefmt_shapes_both_times(self):
        self.assertEqual(self.printed("-f", "%M", "--timefmt", "%d.%m.%y %H:%M"),
                         "09.09.01 07:16\n")
        began = int(time.time())
        shaped, default = self.printed("-f", "%T", "--timefmt", "%s"), self.printed("-f", "%T")
        for moment in int(shaped), datetime.fromisoformat(default.strip()).timestamp():
            self.assertTrue(began <= moment <= time.time(), (began, moment))

    def test_nanoseconds_show_in_every_style(self):
        self.assertEqual(self.printed("--nanoseconds", "-f", "%t %M"),
                         "1000000000.250000000 2001-09-09T07:16:40.250000000+05:30\n")
        self.assertRegex(self.printed("--nanoseconds", "--csv"), r",1000000000\.250000000\n")
        record = json.loads(self.printed("--nanoseconds", "--json"))
        self.assertEqual((record["mtime"], record["mtime_nsec"]), (LONG_AGO, 250_000_000))

    def test_records_may_end_with_nul_or_nothing(self):
        for option, end in ("-0", "\0"), ("--null", "\0"), ("--no-newline", ""):
            self.assertEqual(self.printed(option), self.path + end)

    def test_json_has_exactly_the_documented_keys(self):
        record = json.loads(self.printed("--json"))
        self.assertRegex(record.pop("time"), r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+05:30$")
        self.assertEqual(record, {"event": "EXISTING", "path": self.path, "name": "a.txt",
                                  "directory": f"{self.dir}/in/sub", "type": "file", "size": 5,
                                  "mtime": LONG_AGO, "change": "new"})

    def test_json_tells_the_types_apart(self):
        os.symlink("sub", "in/link")
        records = map(json.loads, self.printed("--json", "--dirs").splitlines())
        self.assertEqual({record["name"]: record["type"] for record in records},
                         {"a.txt": "file", "link": "symlink", "sub": "dir"})

    def test_csv_is_event_path_size_and_mtime(self):
        self.assertEqual(self.printed("-c"), f"EXISTING,{self.path},5,{LONG_AGO}\n")

    def test_the_marker_follows_the_scan_in_every_style(self):
        for options, end in (([], "\nSCAN_END\n"), (["-0"], "\0SCAN_END\0"),
                             (["--csv"], "\nSCAN_END\n"), (["--json"], '\n{"event":"SCAN_END"}\n')):
            self.assertEqual(self.printed("--marker", *options)[-len(end):], end)

    def test_a_removed_file_has_its_last_known_size_and_mtime(self):
        process = self.start("in/sub", "-e", "removed", "-f", "%s %t")
        os.unlink(self.path)
        self.assertEqual(process.finish(), [f"5 {LONG_AGO}"])

    def test_size_and_mtime_that_were_never_known_are_zero_or_null(self):
        text, objects = self.start("in", "-f", "%s %t"), self.start("in", "--json")
        with frozen(text), frozen(objects):
            os.unlink(write("in/fleeting"))
        self.assertEqual(text.finish(), ["0 0"])
        (record,) = map(json.loads, objects.finish())
        self.assertEqual((record["size"], record["mtime"]), (None, None))

    def test_the_count_of_watched_paths_is_that_of_the_moment(self):
        process = self.start("in", "late", "-f", "%f %A/%R")
        write("in/a")
        self.expect(process, "a 1/2")
        write("late/b")
        self.expect(process, "b 2/2")

    def test_symlinks_stay_as_typed_in_the_path_and_in_the_working_directory(self):
        os.symlink("in", "link")
        wanted = [f"{self.dir}/link/sub/a.txt"]
        self.assertEqual(self.complete("--scan-only", "link/sub/").lines, wanted)
        shell = {"cwd": "link", "env": {**os.environ, "PWD": f"{self.dir}/link"}}
        self.assertEqual(self.complete("--scan-only", "sub", **shell).lines, wanted)


class LongStyle(WatchCase):
    def listing(self, *args, **options):
        return self.complete("--scan-only", "-l", *args, **options).lines

    def test_the_columns_are_aligned(self):
        write("in/small", "12345", LONG_AGO)
        write("in/a larger one", "x" * 1536, LONG_AGO + 1)
        small, large = self.listing("in")
        self.assertRegex(small, r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d  new         5  in/small$")
        self.assertEqual(large[19:], "  new      1.5K  in/a larger one")

    def test_the_path_is_as_it_was_typed(self):
        write_old("in/sub/a")
        for typed, shown in (("in/", "in/sub/a"), ("./in", "./in/sub/a"), (".", "./in/sub/a"),
                             ("in/sub/a", "in/sub/a"), (self.dir, f"{self.dir}/in/sub/a")):
            self.assertEqual([line.split()[-1] for line in self.listing("-r", typed)], [shown])

    def test_a_name_cannot_forge_a_line(self):
        write_old("in/a\n\x1b")
        self.assertEqual(self.listing("in", "--timefmt", "T"), [r"T  new         1  in/a\n\x1b"])

    def test_only_a_terminal_gets_colour_unless_that_is_unwanted(self):
        write_old("in/a")
        for no_colour, change in ("", "\x1b[32mnew    \x1b[m"), ("1", "new    "):
            terminal = Terminal(self)
            self.complete("--scan-only", "-l", "in", stdout=terminal.fd,
                          env={**os.environ, "NO_COLOR": no_colour})
            self.assertEqual(terminal.wait_for("\n")[len("2001-09-09 01:46:40"):],
                             f"  {change}     1  in/a\n")


class Destinations(WatchCase):
    def test_an_output_file_is_appended_to_and_stdout_stays_empty(self):
        write_old("in/a")
        for option in "-o", "--output", "--outfile":
            self.assertEqual(self.scan("in", option, "log"), [])
        self.assertEqual(Path("log").read_text(), "a\n" * 3)

    def test_a_dash_as_the_output_file_is_stdout(self):
        write_old("in/a")
        self.assertEqual(self.scan("in", "-o", "-"), ["a"])

    def test_output_inside_the_watched_directory_is_not_reported(self):
        with open("in/stdout", "w") as stdout:
            for log, options, popen in (("in/stdout", [], {"stdout": stdout}),
                                        ("in/log", ["-o", "in/log", "--exclude", "stdout"], {})):
                process = self.watch("in", *options, **popen)
                os.unlink(write("in/a"))
                wait_until(Path(log).read_text, "a record without delay")
                process.finish()
                self.assertEqual(Path(log).read_text(), "CLOSE_WRITE a\n")

    def test_quiet_drops_status_lines_and_keeps_warnings(self):
        write_old("in/a")
        process = self.complete("in", "gone", "-n", 1, "--quiet")
        self.assertRegex(process.err.text, r"\Adirwatch: \S+/gone does not exist.*\n\Z")
        self.assertEqual(len(process.lines), 1)

    def test_twice_quiet_drops_the_events_and_still_counts_them(self):
        write_old("in/a")
        process = self.complete("in", "-n", 1, "-qq", "--marker")
        self.assertEqual((process.out.text, process.err.text), ("", ""))


class HardNames(WatchCase):
    def printed(self, *options):
        """The names come once from a scan and once from events."""
        write_old(*(f"in/{name}" for name in HARD_NAMES))
        self.process = self.start("in", *options)
        for name in HARD_NAMES:
            write(f"in/{name}")
        self.process.finish()
        self.paths = [f"{self.dir}/in/{name}" for name in HARD_NAMES] * 2
        return self.process.out.text

    def test_they_are_exact_between_nuls(self):
        for options in ["-0"], ["-f", "%p%0", "--no-newline"]:
            self.assertCountEqual(self.printed(*options).split("\0")[:-1], self.paths)
            self.assertEqual(warnings_of(self.process), [])

    def test_they_are_exact_in_json(self):
        records = [json.loads(line) for line in self.printed("--json").encode().splitlines()]
        exact = [os.fsdecode(bytes.fromhex(it["path_hex"])) if "path_hex" in it else it["path"]
                 for it in records]
        self.assertCountEqual(exact, self.paths)
        self.assertEqual({it["path"] for it in records if "path_hex" in it},
                         {f"{self.dir}/in/caf\ufffd"})

    def test_they_are_exact_in_csv(self):
        rows = csv.reader(io.StringIO(self.printed("--csv"), newline=""), strict=True)
        self.assertCountEqual([path for _, path, _, _ in rows], self.paths)

    def test_a_shell_reads_them_back_from_their_quoted_form(self):
        script = os.fsencode(self.printed("-f", r"printf '%%s\\0' %q"))
        self.assertEqual(script.count(b"\n"), len(self.paths))
        echoed = subprocess.run(["bash"], input=script, capture_output=True, check=True).stdout
        self.assertCountEqual(os.fsdecode(echoed).split("\0")[:-1], self.paths)

    def test_in_lines_only_a_newline_is_escaped_with_one_warning(self):
        self.assertCountEqual(self.printed().split("\n")[:-1],
                              [path.replace("\n", "\\n") for path in self.paths])
        self.assert_one_warning(self.process, "-0 and --json")

    def test_a_terminal_gets_no_control_character_in_any_style(self):
        write_old("in/a\x1b[2J\r\x7f\x9b\aé")
        for options in [], ["-f", "%q %f %P"], ["--json"], ["--csv"]:
            terminal = Terminal(self)
            self.complete("in", "--scan-only", *options, stdout=terminal.fd)
            shown = terminal.wait_for("\n")
            self.assertTrue(shown[:-1].isprintable(), repr(shown))
            if not options:
                self.assertEqual(shown, rf"{self.dir}/in/a\x1b[2J\r\x7f\xc2\x9b\x07é" + "\n")

    def test_a_message_has_no_control_character(self):
        process = self.complete("--scan-only", "a\n\x1bb", status=1)
        self.assertEqual(process.err.text, f"dirwatch: {self.dir}/a\\n\\x1bb does not exist\n")
