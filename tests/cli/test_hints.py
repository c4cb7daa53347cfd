"""Slips of a first use get one line with the form that works, and sound uses get none."""

import os
import re
import shlex

from watch_case import WatchCase, warnings_of, write_old


class HintCase(WatchCase):
    def hints_for(self, line):
        process = self.spawn("--scan-only", *shlex.split(line))
        process.wait()
        return [hint for hint in warnings_of(process) if not hint.endswith("does not exist")]

    def assert_hint(self, line, text):
        hints = self.hints_for(line)
        self.assertEqual(len(hints), 1, (line, hints))
        self.assertIn(text, hints[0])
        return hints[0]

    def assert_sound(self, *lines):
        for line in lines:
            self.assertEqual(self.hints_for(line), [], line)

    def follow(self, line, rest=""):
        """What a scan finds with the form that the hint gives."""
        advice = self.assert_hint(line, "you may mean ").partition("you may mean ")[2]
        return sorted(self.scan(*shlex.split(f"{advice} {rest}")))


class Paths(HintCase):
    def test_a_command_without_its_option(self):
        os.mkdir("test")
        write_old("check", "notes")
        os.chmod("check", 0o755)
        self.assert_hint("--dev make test", "write -X make")
        self.assert_hint("--dev in ./check", "write -X ./check")
        self.assert_sound("--dev in notes later/on", "make test", "--dev later -x true")

    def test_a_tcp_address_for_a_socket(self):
        for address in "localhost:8080", ":80", "80", "[::1]:5432", "http://localhost/health":
            self.assertIn("no TCP address", self.hints_for(f"--until listening {address}")[0])
        for line in "--until listening run/app.sock", "--until exists localhost:8080":
            self.assertNotIn("TCP", str(self.hints_for(line)))


class Globs(HintCase):
    def test_a_glob_as_a_path(self):
        write_old("build/x/out/a.zip", "build/x/b.zip", "c.zip")
        self.assertEqual(self.follow("'build/*/out/*.zip'"), ["x/out/a.zip"])
        self.assertEqual(self.follow("'build/x/?.zip'"), ["b.zip"])
        self.assertEqual(self.follow("'*.zip'"), ["c.zip"])

    def test_a_name_that_only_looks_like_a_glob(self):
        os.mkdir("why?")
        self.assert_sound("'why?'", "'why?/later'", "'pages/[id].js'")

    def test_a_glob_for_every_depth_without_recursion(self):
        self.assert_hint("in -g '**/*.zip'", "without --recursive")
        self.assert_sound("in -r -g '**/*.zip'", "in --max-depth 1 -g '**/*.zip'", "in -g '**'")

    def test_a_list_in_one_glob(self):
        write_old("in/a.csv", "in/b.txt", "in/c.xml", "in/d")
        for globs in "*.csv,*.txt,*.xml", "*.csv, *.txt, *.xml", "*.csv|*.txt;*.xml":
            self.assertEqual(self.follow(f"in -g '{globs}'", "in"), ["a.csv", "b.txt", "c.xml"])
        self.assert_sound("in -g '{*.csv,*.txt}'", "in -g '*.{csv,txt}'", "in -g '*.c,v'",
                          "in -g '*,*.csv'", "in -g '* *.txt'")

    def test_a_negated_glob(self):
        self.assert_hint("in -r -g '!build/'", "use --exclude-dir 'build/'")
        self.assert_sound("in -g '!*.csv'", r"in -g '\!*'", "in -g '[!.]*'")

    def test_an_extglob_and_a_blank_in_braces(self):
        for typed, meant in (("*.@(a|b)", "*.{a,b}"), ("!(*.o)", "!*.o"), ("*.!(a|b)", "!*.{a,b}"),
                             ("x?(a|b).@(c)", "x{,a,b}.c"), ("*.{a, b,  c}", "*.{a,b,c}")):
            self.assert_hint(f"in -g '{typed}'", f"you may mean '{meant}'")
        self.assert_sound("in -g '*(1).pdf'", "in -g 'Doe, J.{a,b}'")

    def test_a_regex_that_is_anchored_before_the_slash(self):
        for option in "--exclude", "--include":
            for rest in "build/", "(a|b)", r"\.git":
                self.assert_hint(f"in {option} '^{rest}'", f"you may mean '^/{rest}'")
        self.assert_hint("in --exclude '^a|^b|^/c'", "you may mean '^/a|^/b|^/c'")
        self.assert_sound(*(f"in --exclude '{it}'" for it in ("^/a", "^(/a|/b)", "^.*x", "[^a]")))

    def test_the_options_of_other_watchers(self):
        for option, way in ("--once", "-n 1"), ("--clear", "'clear; CMD'"), ("--ext=c", "-g '*."):
            self.assert_hint(f"in {option}", way)

    def test_a_glob_that_the_shell_has_expanded(self):
        write_old("a.csv", "b.csv", "c.csv")
        for option in "-g", "-rg", "--glob":
            self.assert_hint(f"{option} a.csv b.csv c.csv in", "quote it, as in -g '*.csv'")
        self.assert_sound("-g a.csv in", "-g a.csv .", "in -g a.csv", "-g '*.csv' a.csv b.csv")


class Commands(HintCase):
    def test_an_option_after_the_command(self):
        for option in "-x", "-X":
            self.assert_hint(f"in {option} true --move-done done", "--move-done goes to true")
        self.assert_hint("in -x true {} --settle=1", "put it before the command")

    def test_options_that_the_command_may_have_too(self):
        self.assert_sound("in -x true --json --state open --output-dir out -r --dry-run",
                          "in -x true ';' --move-done done", "in -x env dirwatch --scan-only")

    def test_a_placeholder_in_a_batch_command(self):
        for word in "{}", "out/{/}", "{.}.o":
            self.assert_hint(f"in -X echo {word}", "-0 -X xargs -0 echo")

    def test_braces_that_are_the_batch_commands_own(self):
        self.assert_sound("in -X xargs -I {} echo {}", "in -X env xargs -i echo {}",
                          "in -X find in -exec echo {} +", "in -X awk {}",
                          "in -X sh -c 'sort | xargs -I {} echo {}'", "in -X echo 'x = {}' '${}'")


class Folders(HintCase):
    def test_dirs_with_what_is_only_for_files(self):
        for options in "--settle 1", "--move-done done -x true":
            self.assert_hint(f"in --dirs {options}", "use --folders")
        self.assert_sound("in --dirs", "in --dirs -x true", "in --settle 1")

    def test_a_date_or_a_placeholder_in_a_destination_stays_literal(self):
        for option, cure in (("--move-done", "--move-name"), ("--move-failed", "--move-name"),
                             ("--output-dir", "--output-name")):
            for directory in "to/%Y", "to/{date}", "to/{//}":
                self.assert_hint(f"in {option} {directory} -x true", f"use {cure}")
                self.assertTrue(os.path.isdir(directory))

    def test_a_folder_as_the_name_after_a_move(self):
        line = "in --move-done done --move-name '{}' -x true".format
        self.assert_hint(line("{date}"), "'{date}/{rel}'")
        self.assert_hint(line("old/"), "'old/{rel}'")
        self.assert_sound(line("{date}/{/}"), line("report-{date}.csv"), line("{/.}-{date}"))

    def test_a_percent_sign_elsewhere(self):
        os.makedirs("%Y/in")
        self.assert_sound("in --move-done 100% -x true", "in --move-done my%20files -x true")
        run = self.complete("--scan-only", "in", "--move-done", "done", "-x", "true", cwd="%Y")
        self.assertEqual(run.err.text, "")


class Refusals(WatchCase):
    def test_a_misspelt_option(self):
        for typed, meant in (("--recusive", "--recursive"), ("--timout=5", "--timeout"),
                             ("--recur", "--recursive"), ("--jsno", "--json"),
                             ("--scan_only", "--scan-only"), ("--JSON", "--json")):
            self.assert_refused("in", typed, cause=re.escape(f"did you mean {meant}?"))

    def test_an_option_that_is_like_none(self):
        for typed in "--bogus", "--foo", "-Z", "--" + "x" * 100_000:
            self.assert_refused("in", typed, cause="; see dirwatch --help")

    def test_a_glob_is_not_gone_while_it_has_matches(self):
        write_old("in/a.lock")
        self.assert_refused("--until", "gone", "in/*.lock", cause="--until empty -g")
        os.unlink("in/a.lock")
        self.assert_one_warning(self.complete("--until", "gone", "in/*.lock"), "--until empty -g")

    def test_create_points_to_the_default_first(self):
        self.assert_refused("in", "-e", "create", cause="new files leave out -e.*--inotifywait")
