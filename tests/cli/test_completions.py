"""The completions, each in its real shell."""

import re

import shells
from harness import Case, write
from manual import help_text, options_in_help, section


class InEveryShell:
    def setUp(self):
        super().setUp()
        write("inventory.txt")
        write("bin/frobnicate").chmod(0o755)
        write("bin/dirwatch").chmod(0o755)  # fish completes only commands that exist.
        self.offers = self.open_shell().offers

    def assert_offers(self, arguments, *expected):
        self.assertEqual(self.offers(f"dirwatch {arguments}"), set(expected), arguments)

    def test_the_options_are_those_of_the_help(self):
        self.assertEqual({name.rstrip("=") for name in self.offers("dirwatch -")},
                         options_in_help())

    def test_keywords_are_offered(self):
        self.assert_offers("--poll ", "auto", "always", "never")
        self.assert_offers("--until ", "ready", "exists", "gone", "empty", "listening", "line=")
        self.assert_offers("--compare ", "mtime", "content")
        self.assert_offers("--list ", "failed", "history")
        self.assert_offers("--batch-label ", "counter", "date")
        self.assert_offers("in --checkpoint-trigger ", "periodic", "delivery")
        self.assert_offers("--poll=n", "--poll=never")

    def test_the_events_are_those_of_the_manual(self):
        names = re.findall(r"^\.B (\w+)$", section("dirwatch.1", "EVENTS"), re.MULTILINE)
        self.assertEqual({name.rstrip(",") for name in self.offers("dirwatch -e ")},
                         {"both", *map(str.lower, names)})

    def test_a_list_of_events_goes_on_after_a_comma(self):
        for option in "-e ", "-re ", "--events ", "--events=":
            offers = self.offers(f"dirwatch {option}delete,existing,clo")
            self.assertEqual([offer.rstrip(",").split("=")[-1] for offer in offers],
                             ["delete,existing,close_write"], option)

    def test_the_commands_to_send_are_those_of_the_help(self):
        commands = re.split(r",\s+| or ", re.search(r"COMMAND is ([^.]*)", help_text())[1])
        self.assert_offers("--control s --send ", *commands)

    def test_paths_are_offered_where_they_fit(self):
        self.assert_offers("-r i", "in", "inventory.txt")
        self.assert_offers("--state inv", "inventory.txt")
        self.assert_offers("--send add inv", "inventory.txt")
        self.assert_offers("--move-done i", "in")
        self.assert_offers("--settle inv")

    def test_a_command_follows_the_exec_options(self):
        for option in "-x", "-X", "--exec", "--exec-batch", "-rx", "-lvx":
            self.assert_offers(f"in {option} frobn", "frobnicate")

    def test_the_words_of_a_command_are_its_own(self):
        self.assert_offers("in -x frobnicate inv", "inventory.txt")
        self.assert_offers("in -x frobnicate --scan-o")

    def test_inotifywait_mode_gets_paths_and_none_of_the_native_options(self):
        self.assert_offers("--inotifywait inv", "inventory.txt")
        self.assert_offers("--inotifywait --scan-o")
        self.assert_offers("in --inotifyw")


class AfterACommand:
    """Not for bash, which takes even a quoted semicolon for the end of dirwatch's line."""

    def test_options_come_back_after_a_semicolon(self):
        for semicolon in r"\;", "';'":
            self.assert_offers(f"in -x frobnicate {semicolon} --scan-o", "--scan-only")


class Bash(InEveryShell, Case):
    open_shell = shells.bash


class Zsh(InEveryShell, AfterACommand, Case):
    open_shell = shells.zsh


class Fish(InEveryShell, AfterACommand, Case):
    def open_shell(self):
        return shells.Fish(self)
