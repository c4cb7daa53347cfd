"""-x: what a command is given, and when it runs."""

import json
import os
import signal
from pathlib import Path

from delivery_case import (BEGIN, CONTROL, NAME, PASS_GATE, SLOW, DeliveryCase, Gate, ask, numbered,
                           put, sh, wait_for_status)
from harness import write

ODD_NAMES = ["a b", "new\nline", "-rf", "$(touch ran)", "`touch ran`", "%s", "{}", "it's", "*",
             os.fsdecode(b"caf\xe9")]


class Arguments(DeliveryCase):
    def test_each_placeholder_gives_its_part_of_the_path(self):
        put("sub/a.tar.gz")
        run = self.scan("-r", "-x", "printf", r"%s\n", "{}", "{/}", "{//}", "{.}", "{/.}", "{rel}",
                        "{root}", "<{/}|{root}>", "{other}")
        self.assertEqual(run.lines, [
            self.path("sub/a.tar.gz"), "a.tar.gz", self.path("sub"), self.path("sub/a.tar"),
            "a.tar", "sub/a.tar.gz", "in", "<a.tar.gz|in>", "{other}"])

    def test_a_leading_dot_or_a_dot_in_a_directory_starts_no_extension(self):
        put(".profile", "v1.2/plain")
        self.assertEqual(self.scan("-r", "-x", "echo", "{/.}", "{.}").lines,
                         [f".profile {self.path('.profile')}", f"plain {self.path('v1.2/plain')}"])

    def test_a_path_that_is_a_file_is_its_own_relative_name(self):
        put("a")
        run = self.complete("--scan-only", "in/a", "-x", "echo", "{rel}", "{root}")
        self.assertEqual(run.lines, ["a a"])

    def test_without_a_placeholder_the_path_is_appended(self):
        put("a")
        self.assertEqual(self.scan("-x", "echo", "got").lines, [f"got {self.path('a')}"])

    def test_after_a_shell_script_the_path_is_its_first_argument(self):
        put("a")
        script = 'echo "$# ${1}"'
        for command in (["sh", "-c", script], ["sh", "-ec", script, "_"],
                        ["env", "/bin/sh", "-c", script], ["sh", "-c", script, "_", "{}"]):
            with self.subTest(command):
                self.assertEqual(self.scan("-x", *command).lines, [f"1 {self.path('a')}"])

    def test_braces_after_a_dollar_are_no_placeholder(self):
        put("a")
        self.assertEqual(self.scan("-x", *sh("rel=mine", "echo ${rel}")).lines, ["mine"])
        self.assertEqual(self.scan("-x", "echo", "${}").lines, [f"${{}} {self.path('a')}"])

    def test_a_placeholder_in_a_shell_script_is_refused_with_the_safe_form(self):
        shells = [[name, "-c"] for name in ("sh", "bash", "dash", "zsh", "ksh", "/bin/sh")]
        for shell in (*shells, ["bash", "-o", "pipefail", "-ec"], ["nice", "sh", "-c", "--"]):
            with self.subTest(shell):
                self.assert_refused("in", "-x", *shell, "cat {/}", cause=r""""\$1"' _ \{\}""")

    def test_no_shell_reads_the_command(self):
        put("a")
        self.assertEqual(self.scan("-x", "echo", "$HOME", "*", ">", "{/}").lines, ["$HOME * > a"])

    def test_a_lone_semicolon_ends_the_command(self):
        put("a", "b")
        run = self.complete("--exec", "echo", "{/}", "-r", ";", "--scan-only", "-g", "b", "in")
        self.assertEqual(run.lines, ["b -r"])

    def test_a_name_cannot_become_an_option(self):
        put("-n")
        run = self.scan("-x", "printf", r"%s\n", "{/}", "{rel}.bak", "--name={/}", "-k")
        self.assertEqual(run.lines, ["./-n", "./-n.bak", "--name=-n", "-k"])

    def test_odd_names_arrive_exactly_and_are_never_run(self):
        put(*ODD_NAMES)
        paths = [self.path(name) for name in ODD_NAMES]
        for args in (["-0"], ["-x", "printf", r"%s\0"], ["-x", *sh(r'printf "%s\0" "$1"')],
                     ["-x", *sh(r'printf "%s\0" "$DIRWATCH_PATH"')], ["-0", "-X", "cat"]):
            with self.subTest(args):
                self.assertEqual(self.scan(*args).out.text.split("\0")[:-1], paths)
        records = map(json.loads, self.scan("--json", "-x", "true").lines)
        self.assertEqual([os.fsdecode(bytes.fromhex(it["path_hex"])) if "path_hex" in it
                          else it["path"] for it in records], paths)
        self.assertEqual(os.listdir(), ["in"])

    def test_a_command_that_cannot_be_run_is_refused_at_start(self):
        write("plain")
        for option in ("-x", "-X"):
            for command, cause in (("no-such-command", "not found"), ("./plain", "denied"),
                                   ("./in", "directory"), ("echo hi", "no shell")):
                with self.subTest(option=option, command=command):
                    self.assert_refused("in", option, command, cause=cause)
            self.assert_refused("in", option, cause=option)


class Surroundings(DeliveryCase):
    def test_the_environment_describes_the_event(self):
        write("in/a", "12345", mtime=1000000000)
        run = self.scan("--batch-count", 5, "-x", *sh("env | grep -e ^DIRWATCH_ -e ^MINE="),
                        env={"PATH": os.defpath, "MINE": "kept", "DIRWATCH_NAME": "stale"})
        self.assertCountEqual(run.lines, [
            "DIRWATCH_EVENT=EXISTING", f"DIRWATCH_PATH={self.path('a')}", "DIRWATCH_NAME=a",
            f"DIRWATCH_DIR={self.dir}/in", "DIRWATCH_SIZE=5", "DIRWATCH_MTIME=1000000000",
            "DIRWATCH_BATCH=000001", "DIRWATCH_ATTEMPT=1", "DIRWATCH_CHANGE=new", "DIRWATCH_FROM=",
            "MINE=kept"])

    def test_the_environment_says_what_kind_of_change_it_is(self):
        put("a")
        watcher = self.start("in", "-e", "both", "-x", *sh(
            'echo "$DIRWATCH_CHANGE $DIRWATCH_NAME ${DIRWATCH_FROM-}"'),
            env={**os.environ, "DIRWATCH_FROM": "stale"})
        watcher.out.wait_for("new a \n")
        write("in/a", "edited")
        watcher.out.wait_for("changed a \n")
        os.rename("in/a", "in/b")
        watcher.out.wait_for(f"renamed b {self.path('a')}\n")
        os.remove("in/b")
        watcher.out.wait_for("removed b \n")

    def test_so_it_does_across_runs_and_on_a_retry(self):
        put("a", "b")
        self.scan("--state", "s.db")
        os.rename("in/a", "in/c")
        write("in/b", "edited")
        run = self.scan("--state", "s.db", "--retries", 1, "--retry-delay", 0, "-x", *sh(
            '[ $DIRWATCH_ATTEMPT = 2 ] && echo "$DIRWATCH_CHANGE $DIRWATCH_NAME $DIRWATCH_FROM"'))
        self.assertCountEqual(run.lines, [f"renamed c {self.path('a')}", "changed b "])

    def test_a_file_that_is_rewritten_before_its_first_run_is_still_new(self):
        put("first")
        gate = Gate(self)
        watcher = self.start("in", *CONTROL, "-n", 2, "-x", *sh(
            BEGIN, PASS_GATE, 'echo "$DIRWATCH_CHANGE $DIRWATCH_NAME"'))
        watcher.err.wait_for("began first")
        write("in/a", "one")
        wait_for_status(queued=2)
        write("in/a", "second")
        watcher.stop()
        gate.open()
        self.assertEqual(watcher.wait_for_lines(2), ["new first", "new a"])

    def test_stdin_is_empty_and_only_inherited_descriptors_are_passed_on(self):
        put("a")
        run = self.scan("--state", "s.db", *CONTROL, "-o", "log", "--ready-fd", 4,
                        "-x", *sh("readlink /proc/self/fd/0", "ls /proc/$$/fd", "echo mine >&3"),
                        wrapper=sh('exec "$0" "$@" <in/a 3>third 4>ready'))
        self.assertEqual(run.lines, ["/dev/null", "0", "1", "2", "3"])
        self.assertEqual(Path("third").read_text(), "mine\n")

    def test_a_command_that_starts_before_readiness_does_not_hold_the_ready_fd(self):
        watcher = self.spawn("in", "--ready-fd", 3, "--restart",
                             "-X", *sh("ls /proc/$$/fd", "echo end"),
                             wrapper=sh('exec "$0" "$@" 3>ready'))
        watcher.out.wait_for("end")
        self.assertEqual(watcher.lines, ["0", "1", "2", "end"])

    def test_no_signal_is_blocked_or_ignored(self):
        put("a")
        run = self.scan("-x", "grep", "-hE", "^Sig(Blk|Ign)", "/proc/self/status",
                        wrapper=["nohup"])
        self.assertEqual([int(line.split()[1], 16) for line in run.lines], [0, 0])

    def test_records_are_printed_only_on_request_and_after_success(self):
        put("good", "bad")
        command = ("-x", *sh("echo ran", '[ "$DIRWATCH_NAME" = good ]'))
        self.assertEqual(self.scan(*command, status=3).lines, ["ran", "ran"])
        self.assertEqual(self.scan("-f", "%f", *command, status=3).lines, ["ran", "good", "ran"])
        self.scan("-o", "log", *command, status=3)
        self.assertEqual(Path("log").read_text(), self.path("good") + "\n")

    def test_the_marker_follows_the_commands_of_the_scan_and_runs_none(self):
        put("a", "b")
        self.assertEqual(self.scan("--marker", "-x", *sh(NAME)).lines, ["a", "b", "SCAN_END"])


class Turns(DeliveryCase):
    def test_files_that_arrive_during_a_slow_command_are_all_handled_in_order(self):
        gate = Gate(self)
        watcher = self.start("in", "-n", 5, "-x", *SLOW)
        write("in/first")
        watcher.err.wait_for("began first")
        for name in "dcba":
            write(f"in/{name}")
        gate.open()
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(watcher.lines, ["first", *"dcba"])

    def test_as_many_commands_run_at_once_as_there_are_jobs(self):
        put(*"abcde")
        gate = Gate(self)
        watcher = self.start("in", *CONTROL, "-n", 5, "-j", 3, "-x", *SLOW)
        watcher.err.wait_for("began", 3)
        self.assert_has(ask("status"), queued=5, delivered=0)
        self.assertEqual(watcher.err.text.count("began"), 3)
        gate.open()
        self.assertEqual(watcher.wait(), 0)
        self.assertCountEqual(watcher.lines, "abcde")

    def test_one_path_never_has_two_commands_at_once(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", "-n", 3, "-j", 4, "-x", *SLOW)
        watcher.err.wait_for("began a")
        write("in/a", "again")
        write("in/b")
        watcher.err.wait_for("began b")
        self.assertEqual(watcher.err.text.count("began a"), 1)
        gate.open()
        self.assertEqual(watcher.wait(), 0)
        self.assertCountEqual(watcher.lines, "aab")

    def hold_up_the_queue(self, *args):
        put("first")
        gate = Gate(self)
        watcher = self.start("in", *args, "-x", *sh(
            BEGIN, PASS_GATE, 'echo "$DIRWATCH_EVENT $DIRWATCH_NAME $DIRWATCH_SIZE"'))
        watcher.err.wait_for("began first")
        return watcher, gate

    def lines_between(self, watcher, gate):
        write("in/last")
        watcher.stop()
        gate.open()
        watcher.out.wait_for("last 1\n")
        return watcher.lines[1:-1]

    def test_waiting_events_of_one_path_merge_under_the_latest_name(self):
        watcher, gate = self.hold_up_the_queue()
        for size in (1, 2, 3):
            write("in/a", "x" * size)
        write("new", "1234").rename("in/a")
        self.assertEqual(self.lines_between(watcher, gate), ["MOVED_TO a 4"])

    def test_a_file_that_has_vanished_by_its_turn_is_skipped(self):
        watcher, gate = self.hold_up_the_queue(*CONTROL)
        write("in/gone")
        write("in/old")
        wait_for_status(queued=3)
        os.remove("in/gone")
        os.rename("in/old", "in/new")
        self.assertEqual(self.lines_between(watcher, gate), ["MOVED_TO new 1"])

    def test_a_file_that_is_reopened_before_its_turn_waits_for_its_writer(self):
        watcher, gate = self.hold_up_the_queue(*CONTROL)
        write("in/a")
        write("in/b")
        wait_for_status(queued=3)
        with open("in/a", "a") as writer:
            gate.open()
            self.assertEqual(watcher.wait_for_lines(2)[1], "CLOSE_WRITE b 1")
            writer.write("more")
        self.assertEqual(watcher.wait_for_lines(3)[2], "CLOSE_WRITE a 5")

    def test_removals_run_the_command_when_they_are_selected(self):
        put("a")
        watcher = self.start("in", "-e", "removed", "-n", 1,
                             "-x", *sh('echo "$DIRWATCH_EVENT $1"'))
        os.remove("in/a")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(watcher.lines, [f"DELETE {self.path('a')}"])

    def test_a_count_starts_no_more_commands_than_it_needs(self):
        put(*"abcdef")
        self.assertCountEqual(self.complete("in", "-n", 2, "-j", 4, "-x", *sh(NAME)).lines, "ab")

    def test_finished_commands_leave_no_zombies_or_descriptors(self):
        def children():
            stats = []
            for path in Path("/proc").glob("[0-9]*/stat"):
                try:
                    stats.append(path.read_text().rpartition(") ")[2].split())
                except OSError:
                    continue
            return [stat for stat in stats if int(stat[1]) == watcher.pid]

        watcher = self.start("in", *CONTROL, "-j", 4, "--move-done", "done", "--output-dir", "out",
                             "-x", "cat")
        descriptors = len(os.listdir(f"/proc/{watcher.pid}/fd"))
        for name in numbered(40):
            write(f"in/{name}")
        wait_for_status(delivered=40)
        self.assertEqual(children(), [])
        # The client that has just left may not have been noticed.
        self.assertLessEqual(len(os.listdir(f"/proc/{watcher.pid}/fd")), descriptors + 2)

    def test_exit_statuses_are_seen_even_if_sigchld_was_ignored(self):
        put("a")
        run = self.scan("-x", *sh("exit 7"), status=3,
                        preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
        self.assertIn("exit status 7", run.err.text)
