"""The command line: what it accepts, and one line with status 1 for all that it does not."""

import os
import re
import subprocess

from harness import write
from watch_case import WatchCase, warnings_of, write_old

DURATIONS = ["--settle", "--init-delay", "--sync-interval", "--poll-interval", "--duration",
             "--idle", "--timeout"]


class Accepted(WatchCase):
    def test_help_is_grouped_and_has_examples(self):
        process = self.complete("--help")
        self.assertRegex(process.out.text, "(?s)Usage: .*\nWhen to end:\n.*\nExamples:\n")
        self.assertEqual(process.err.text, "")
        self.assertLessEqual(max(map(len, process.lines)), 80)

    def test_the_short_help_fits_a_screen_and_points_to_the_rest(self):
        process = self.complete("-h")
        self.assertRegex(process.out.text, r"(?s)\AUsage: .* --help ")
        self.assertLess(len(process.lines), 24)
        for wanted in "-X, ", "--no-initial-scan", "--dev", "--unless", "appends the path":
            self.assertIn(wanted, process.out.text)
        self.assertLessEqual(max(map(len, process.lines)), 80)
        self.assertNotIn("--move", process.out.text)

    def test_help_lists_every_conversion_of_a_format(self):
        listed = set(re.findall("%(.) ", self.complete("--help").out.text))
        self.assertLessEqual(set("pPqfdwestMTbRAcon0%"), listed)

    def test_version_is_one_line(self):
        self.assertRegex(self.complete("--version").out.text, r"\Adirwatch \d+\.\d+\.\d+\n\Z")

    def test_options_and_paths_mix_in_any_order(self):
        write_old("in/a", "other/sub/b")
        self.assertEqual(self.scan("in", "-r", "other", "-m"), ["a", "sub/b"])

    def test_two_dashes_end_the_options(self):
        write_old("-r/a", "--json/b")
        self.assertCountEqual(self.scan("--", "-r", "--json"), ["a", "b"])

    def test_values_may_be_attached_and_short_options_joined(self):
        write_old("in/sub/A.ZIP", "in/b")
        for options in ["-rig*.zip"], ["-rig", "*.zip"], ["-ri", "--glob=*.zip"]:
            self.assertEqual(self.scan("in", *options), ["sub/A.ZIP"])

    def test_a_value_or_a_path_is_never_taken_for_syntax(self):
        for number, word in enumerate(["[a,b]", "[]", "{}", "++", "--", "-r", "--json", "'a'",
                                       '"a"', "a=b", "a,b", " ", ";", "[[aa]]"]):
            with self.subTest(word):
                write_old(f"{number}/{word}/a")
                self.assertEqual(self.scan("-f", word, "--", word, cwd=str(number)), [word])
        self.assertEqual(self.scan("-r", "0", "-f", "%%"), ["%"])
        self.assertEqual(self.scan("-r", "0", "-f", ""), [""])
        self.assertEqual(self.scan("-r", "0", "--format="), [""])
        self.assertEqual(self.scan("--format=", "-r", "0"), [""])
        self.assertEqual(self.scan("-r", "-f", "--format=", "0"), ["--format="])
        self.assertEqual(self.scan("-r", "-f", "--format=", "-fa", "0"), ["a"])
        for attached in "-f[[aa]]", "--format=[[aa]]":
            self.assertEqual(self.scan("-r", attached, "0"), ["[[aa]]"])

    def test_keywords_may_be_in_any_case(self):
        write_old("in/a")
        self.assertEqual(self.scan("in", "--event", "Added,MOVED_FROM", "--poll", "NEVER"), ["a"])

    def test_a_duration_is_seconds_or_has_a_unit(self):
        write("in/a", mtime=os.stat("in").st_mtime - 5400)
        for shorter, longer in [("5000", "6000.5"), ("5000000ms", "6000000MS"), ("5000s", "6000s"),
                                ("80m", "100m"), ("1h", "2h"), (".05d", "1d")]:
            self.assertEqual(self.scan("in", "--max-age", shorter), [], shorter)
            self.assertEqual(self.scan("in", "--max-age", longer), ["a"], longer)

    def test_an_option_without_effect_gets_a_warning(self):
        for option, *rest in (["--timefmt", "%Y"], ["--timefmt", "%Y", "-f", "%%T"],
                              ["--exclude-dir", "a"], ["--poll-interval", "1", "--poll", "never"]):
            with self.subTest(option):
                process = self.start("in", option, *rest)
                self.assert_one_warning(process, f"{option} has no effect")

    def test_a_glob_that_needs_recursion_gets_a_warning_without_it(self):
        process = self.complete("--scan-only", "in", "-g", "sub/*", "-g", "./a")
        self.assert_one_warning(process, r"'sub/\*' .*--recursive")

    def test_an_option_with_effect_gets_none(self):
        for options in (["--timefmt", "%Y", "-f", "%8M"], ["--exclude-dir", "a", "-r"],
                        ["--exclude-dir", "a", "-e", "removed"], ["--poll-interval", "1"],
                        ["-g", "sub/*", "--max-depth", "2"]):
            self.assertEqual(warnings_of(self.complete("--scan-only", "in", *options)), [])


class Refused(WatchCase):
    def test_no_arguments_give_the_short_help_on_stderr(self):
        process = self.complete(status=1)
        self.assertEqual((process.out.text, process.err.text), ("", self.complete("-h").out.text))

    def test_no_path(self):
        self.assert_refused("-r", "--", cause="no PATH.*--help")

    def test_an_empty_or_overlong_path(self):
        self.assert_refused("", cause="empty")
        self.assert_refused("a/" * 2500, cause="PATH_MAX")
        self.assert_refused("in", "-o", "", cause="--output: .*empty")

    def test_an_unknown_option(self):
        for word, shown in [("--bogus", "--bogus"), ("--bogus=1", "--bogus"), ("-rZ", "-Z"),
                            ("--recur", "--recur"), ("-5", "-5"), ("---", "---"), ("-é", "-é"),
                            ("--=", "--")]:
            self.assert_refused("in", word, cause=f"unknown option {shown};.*--help")

    def test_a_missing_or_unwanted_value(self):
        self.assert_refused("in", "-g", cause="-g needs a value")
        self.assert_refused("in", "--json=yes", cause="--json takes no value")
        self.assert_refused("in", "--json=", cause="--json takes no value")
        self.assert_refused("in", "-x", ";", cause="-x needs a command")
        self.assert_refused("in", "-x", "a", ";", "-x", "b", cause="only once")

    def test_a_bad_duration(self):
        for option in DURATIONS:
            self.assert_refused("in", option, "soon", cause=f"{option}: 'soon' is not a duration")
            self.assert_refused("in", option, "-1", cause=f"{option}: '-1' is negative")
        for text in "", "s", ".", "1x", "1.2.3", "1,5", "1e3", "inf", "nan", "1h30":
            self.assert_refused("in", "-t", text, cause="not a duration, such as")
        for text in "99999d", "9" * 400:
            self.assert_refused("in", "-t", text, cause="longer than the limit")

    def test_a_bad_number(self):
        for option in "--count", "--max-depth":
            for text in "0", "-1", "1.5", "", "ten", "1k":
                self.assert_refused("in", option, text, cause=f"{option}: .* at least 1")
            self.assert_refused("in", option, "9" * 30, cause=f"{option}: .* the limit")
        self.assert_refused("in", "--poll-interval", "0", cause="--poll-interval: .*than zero")

    def test_a_bad_keyword(self):
        self.assert_refused("in", "--poll", "often", cause="'often' is not auto, always or never")
        self.assert_refused("in", "-e", "added,old", cause="'old' is not added, removed, both")
        self.assert_refused("in", "-e", ",", cause="at least one of added")

    def test_a_raw_kernel_event_points_to_the_inotifywait_mode(self):
        for name in "access", "CREATE", "move", "open":
            self.assert_refused("in", "-e", name, cause=f"--inotifywait .*-e {name.lower()}")

    def test_a_bad_regex_with_its_position(self):
        for option in "-p", "--include", "--exclude":
            self.assert_refused("in", option, "ab(c", cause=r"'ab\(c' at position 4: missing")

    def test_a_glob_given_as_a_regex_points_to_the_glob_option(self):
        self.assert_refused("in", "-p", "*.csv", cause=" -g ")

    def test_a_bad_format(self):
        for text, shown in ("%z", "%z"), ("a%", "%"), ("%-8", "%-8"), ("%5é", "%5é"):
            self.assert_refused("in", "-f", text, cause=f"'{shown}' is no conversion")
        self.assert_refused("in", "-f", "%99999999999999999999p", cause="width")

    def test_options_that_conflict(self):
        for options in (["--json", "--csv"], ["--format=%p", "--json"], ["--format=%p", "--csv"],
                        ["--null", "--no-newline"], ["--scan-only", "--stopped"],
                        ["--scan-only", "--no-initial-scan"]):
            cause = " .*".join(option.split("=")[0] for option in options)
            self.assert_refused("in", *options, cause=cause)

    def test_a_bad_size_condition_or_comparison(self):
        self.assert_refused("in", "--min-size", "1kk", cause="--min-size: '1kk' is not a size")
        self.assert_refused("in", "--max-age", "0", cause="--max-age: .*more than zero")
        self.assert_refused("in", "--until", "done", cause="not ready, exists, gone, empty, ")
        self.assert_refused("in", "--compare", "size", cause="not mtime or content")
        self.assert_refused("in", "--compare", "mtime", "--new-only", cause="--new-only")
        self.assert_refused("in", "--compare", "content", "-e", "removed", cause="added files")

    def test_a_condition_with_what_it_would_ignore(self):
        for option, value in ("--count", "1"), ("--idle", "1"), ("--sync-interval", "0"):
            self.assert_refused("in", "--until=ready", option, value, cause=f"--until and {option}")
        for option in "--exec=true", "--glob=a", "--json", "--recursive", "--state=s":
            self.assert_refused("in", "--until=gone", option,
                                cause=f"--until gone and {option.split('=')[0]}")
        self.assert_refused("--until=empty", "--control=s", cause="no PATH")
        for option, *values in (("--until", "line=a", "line=b"), ("--pid", "1", "2"),
                                ("--newer", ".", "..")):
            self.assert_refused("in", *(f"{option}={it}" for it in values),
                                cause=f"{option} can be given only once")

    def test_hot_folder_options_that_cannot_work(self):
        for line, cause in {
            "--delete-done": "--delete-done follows .*-x true",
            "--delete-done --move-done d -x true": "--delete-done and --move-done",
            "--delete-done -e removed -x true": "--delete-done is for added files",
            "--prune -r -x true": "--prune needs --move-done",
            "--prune --delete-done -x true": "--prune needs --recursive",
            "--move-name {/} -x true": "--move-name needs --move-done or --move-failed",
            "--move-done d --move-name /{/} -x true": "not a name inside --move-done",
            "--move-failed d --move-name a/../../{/} -x true": "not a name inside --move-failed",
            "--retry-on 75": "--retry-on needs --exec",
            "--retry-on 75,0 -x true": "--retry-on: '0' is not",
            "--retry-on 256 -x true": "--retry-on: '256' .* limit of 255",
            "--shared --move-failed d -x true": "--shared needs --move-done or --delete-done",
            "--folders --dirs": "--folders and --dirs",
            "--folders --output-dir d": "--folders and --output-dir",
            "--folders --max-depth 1": "--folders and --max-depth 1",
            "--dry-run --control s": "--dry-run and --control",
            "--dry-run --no-initial-scan": "--dry-run with --no-initial-scan",
        }.items():
            self.assert_refused("in", *line.split(), cause=cause)

    def test_a_list_without_a_state_or_with_a_run(self):
        self.assert_refused("--list", "failed", cause="--list needs --state")
        self.assert_refused("--list", "all", "--state", "s", cause="not failed or history")
        self.assert_refused("--list", "failed", "--state", "s", "in", cause="takes no PATH")
        self.assert_refused("--list", "failed", "--state", "s", "-r", cause="--list and --recur")

    def test_an_empty_list_of_files_to_retry_does_not_mean_all(self):
        self.assert_refused("--control", "s", "--send", "retry", "--fromfile", "/dev/null",
                            cause="no PATH to retry")

    def test_restart_with_what_it_cannot_honour(self):
        self.assert_refused("in", "--restart", "-x", "true", cause="--restart needs -X")
        for option, *value in (["--state", "s"], ["--move-done", "d"], ["--move-failed", "d"],
                               ["--delete-done"], ["--scan-only"], ["--retries", "1"], ["--json"]):
            self.assert_refused("in", "--restart", option, *value, "-X", "true", cause=option)

    def test_the_long_style_with_another(self):
        for option in "--json", "--csv", "--format=%p", "--null", "-qq":
            self.assert_refused("in", "-l", option, cause=f"--long and {option.split('=')[0]}")

    def test_the_inotifywait_switch_after_another_argument(self):
        self.assert_refused("in", "--inotifywait", cause="first argument")

    def test_an_output_file_that_cannot_be_made(self):
        self.assert_refused("in", "-o", "no/log", cause="no/log: No such file")
        self.assert_refused("in", "-o", ".", cause="Is a directory")

    def test_a_ready_descriptor_that_is_not_open(self):
        self.assert_refused("in", "--ready-fd", "9", cause="descriptor 9 is not open")
        self.assert_refused("in", "--ready-fd", "-1", cause="--ready-fd: ")

    def test_a_missing_path_with_must_exist(self):
        for delay in "0", "1ms":
            self.assert_refused("in", "gone", "--must-exist", "--init-delay", delay,
                                cause="gone: No such file")

    def test_the_line_has_no_control_characters(self):
        self.assert_refused("in", "--poll", "a\nb\x1b[2J", cause=re.escape(r"'a\nb\x1b[2J'"))


class WholePaths(WatchCase):
    def test_a_glob_that_starts_with_the_path_gets_a_hint(self):
        for glob in ("in/nm", self.dir / "in/nm"):
            run = self.complete("--scan-only", "-r", "in", "--exclude-dir", glob)
            self.assertIn("you may mean '/nm'", run.err.text)

    def test_a_glob_below_the_working_directory_gets_none(self):
        run = self.complete("--scan-only", "-r", ".", "--exclude-dir", "in/nm")
        self.assertEqual(run.err.text, "")


class PathLists(WatchCase):
    def setUp(self):
        super().setUp()
        write_old("in/a", "my café/b", "other/c")

    def test_lists_add_to_the_paths_and_to_each_other(self):
        write("one", "my café\n")
        write("two", f"{self.dir}/other")
        self.assertEqual(self.scan("in", "--fromfile", "one", "--fromfile", "two"), list("abc"))

    def test_a_dash_is_stdin(self):
        with open(write("list", "in\nother\n")) as stdin:
            self.assertEqual(self.scan("--fromfile", "-", stdin=stdin), ["a", "c"])

    def test_a_list_may_be_saved_by_any_editor(self):
        for text in ("\ufeffin\r\n\r\nmy café\r\n", "\n \t\nin\n\nmy café",
                     "  in \n\tmy café\t\r\n"):
            write("list", text)
            self.assertEqual(self.scan("--fromfile", "list"), ["a", "b"], repr(text))

    def test_blanks_around_a_path_count_if_that_name_exists(self):
        write_old("in /padded")
        write("list", "in \n")
        self.assertEqual(self.scan("--fromfile", "list"), ["padded"])

    def test_a_list_that_cannot_be_read_is_refused(self):
        self.assert_refused("--fromfile", "none", cause="cannot read none: No such file")
        self.assert_refused("--fromfile", "in", cause="cannot read in: Is a directory")

    def test_a_file_that_is_no_list_is_refused_with_the_line(self):
        with open("wide", "w", encoding="utf-16") as file:
            file.write("in\n")
        self.assert_refused("--fromfile", "wide", cause="line 1 of wide .*UTF-16")
        write("long", "in\n" + "a" * 5000)
        self.assert_refused("--fromfile", "long", cause="line 2 of long .*PATH_MAX")

    def test_an_empty_list_is_named_as_the_cause_of_having_no_path(self):
        write("list", "\n")
        self.assert_refused("--fromfile", "list", cause="no PATH .*--fromfile")

    def test_an_endless_list_is_refused_with_the_limit(self):
        for line in "in", "", "a" * 4000:
            endless = self.hold(subprocess.Popen(["yes", line], stdout=subprocess.PIPE))
            self.assert_refused("--fromfile", "-", stdin=endless.stdout,
                                cause="limit of 1000000 lines or 64 MiB")
