"""Commands and the terminal, typed at an interactive shell with job control."""

import contextlib
import fcntl
import os
import signal
import subprocess
import termios
from pathlib import Path

from delivery_case import PASS_GATE, Gate, ask, is_alive, put, sh, wait_for_status
from facilities import require_tool
from harness import lines_of, wait_until, write
from pasting import RecipeCase

CTRL_C, CTRL_Z = "\x03", "\x1a"
SCRIPTS = {
    # It asks twice, so that two commands that shared the terminal would mix their answers.
    "ask": 'exec </dev/tty; echo $$ > pid; echo "question?" >&2; read -r one; echo "and?" >&2\n'
           'read -r two; echo "$one $two" >> answers',
    "pager": 'exec </dev/tty; saved=$(stty -g); stty -icanon -echo; echo "more?"\n'
             'head -c 1 >> answers; echo >> answers; stty "$saved"',
    "slow": f'echo "began $DIRWATCH_NAME$DIRWATCH_BATCH."; {PASS_GATE}; echo done >> answers',
    "server": 'sleep 1000 & echo $! > pid; echo "serving."; while read -r line; do\n'
              'echo "$line" >> answers; done',
}


class TerminalCase(RecipeCase):
    def setUp(self):
        super().setUp()
        require_tool("bash")
        for name, script in SCRIPTS.items():
            write(name, f"#!/bin/sh\n{script}\n").chmod(0o755)
        write("answers", "")
        try:
            self._screen, terminal = os.openpty()
        except OSError as error:
            self.skipTest(f"needs a pseudo-terminal: {error}")
        self.addCleanup(os.close, self._screen)
        self.addCleanup(os.close, terminal)
        os.set_blocking(self._screen, False)
        self.shown = ""
        self._shell = subprocess.Popen(
            ["bash", "--norc", "--noprofile", "--noediting", "-i"], start_new_session=True,
            env={**self.environment, "PS1": "[$?]$ ", "HISTFILE": ""}, preexec_fn=self._log_in,
            stdin=terminal, stdout=terminal, stderr=terminal)
        self.addCleanup(self._end_session)
        self.expect("[0]$ ")

    @staticmethod
    def _log_in():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in signal.SIGINT, signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU:
            signal.signal(number, signal.SIG_DFL)

    def _end_session(self):
        def kill_all():
            found = False
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(ProcessLookupError):
                    if os.getsid(int(pid)) == self._shell.pid and is_alive(pid):
                        os.kill(int(pid), signal.SIGKILL)
                        found = True
            return found
        wait_until(lambda: not kill_all(), "the end of the session")
        self._shell.wait()
        self.assertNotRegex(self.shown, "Sanitizer|runtime error:")

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def expect(self, text, times=1):
        def has_come():
            with contextlib.suppress(BlockingIOError):
                while True:
                    self.shown += os.fsdecode(os.read(self._screen, 65536))
            return self.shown.count(text) >= times
        try:
            wait_until(has_come, text)
        except AssertionError:
            self.fail(f"wanted {times} of {text!r} in {self.shown!r}")

    def answers(self):
        return lines_of(Path("answers").read_text())

    def wait_for_answers(self, *answers):
        wait_until(lambda: len(self.answers()) >= len(answers), f"the answers {answers}")
        self.assertEqual(self.answers(), list(answers))

    def command_pid(self):
        return int(Path("pid").read_text())

    def wait_until_the_command_has_the_terminal(self):
        wait_until(lambda: os.tcgetpgrp(self._screen) == os.getpgid(self.command_pid()),
                   "the command to get the terminal")
        # The SIGCONT that follows would undo a Ctrl-Z.
        stat = Path(f"/proc/{self.command_pid()}/stat")
        wait_until(lambda: ") T " not in stat.read_text(), "the command to go on")


class Prompts(TerminalCase):
    def test_a_prompt_gets_the_terminal_and_dirwatch_gets_it_back(self):
        put("a")
        self.type("dirwatch in --control sock -x ./ask\n")
        self.expect("question?")
        self.type("yes\nplease\n")
        wait_for_status(delivered=1)
        self.assertEqual(self.answers(), ["yes please"])
        self.type(CTRL_C)
        self.expect("[130]$ ")

    def test_a_pager_gets_it_for_each_batch(self):
        self.type("dirwatch in -n 2 -X ./pager\n")
        self.expect("Watches established")
        for count, key in enumerate("qQ", 1):
            write(f"in/{key}")
            self.expect("more?", count)
            self.type(key)
            self.wait_for_answers(*"qQ"[:count])
        self.expect("[0]$ ", 2)

    def test_several_commands_get_it_one_at_a_time(self):
        put(*"abc")
        self.type("dirwatch --scan-only in -j 3 -x ./ask\n")
        self.expect("question?", 3)
        for turn in 1, 2, 3:
            self.type(f"{turn}a\n")
            self.expect("and?", turn)
            self.type(f"{turn}b\n")
            self.wait_for_answers(*["1a 1b", "2a 2b", "3a 3b"][:turn])
        self.expect("[0]$ ", 2)

    def test_so_it_does_when_dirwatch_is_part_of_a_script_and_a_pipeline(self):
        put("a")
        self.type("sh -c 'dirwatch --scan-only in -x ./ask | cat; ./ask'\n")
        for turn in 1, 2:
            self.expect("question?", turn)
            self.type(f"turn\n{turn}\n")
        self.wait_for_answers("turn 1", "turn 2")

    def test_in_the_background_a_prompt_fails_with_a_message(self):
        put("a")
        for count, command in enumerate(("-x ./ask", "-X ./pager"), 1):
            self.type(f"dirwatch --scan-only in {command} & wait $!\n")
            self.expect("[3]$ ", count)
            self.expect("terminal", count)

    def test_so_does_one_that_stops_for_a_terminal_where_there_is_none(self):
        put("a")
        run = self.complete("--scan-only", "in", "-x", *sh("kill -TTIN $$"), status=3,
                            start_new_session=True)
        self.assertIn("terminal", run.err.text)


class Interrupts(TerminalCase):
    def hold_up(self, option):
        """Returns once one command runs, and another file waits."""
        put("a")
        gate = Gate(self)
        self.type(f"sh -c 'echo $$ > pid; exec dirwatch in --control sock {option} ./slow'\n")
        self.expect("began")
        write("in/b")
        wait_for_status(queued=2)
        return gate

    def let_it_end(self, gate):
        wait_until(lambda: ask("resume")["message_id"] == "exiting", "the drain")
        gate.open()
        self.expect("[130]$ ")

    def check_one_ctrl_c(self, option):
        gate = self.hold_up(option)
        self.type(CTRL_C)
        self.let_it_end(gate)
        self.assertEqual((self.shown.count("began"), self.answers()), (1, ["done"]))

    def test_one_ctrl_c_lets_a_command_finish_and_starts_no_other(self):
        self.check_one_ctrl_c("-x")

    def test_nor_another_batch(self):
        self.check_one_ctrl_c("-X")

    def test_a_sigint_from_a_process_still_runs_the_last_batch(self):
        gate = self.hold_up("-X")
        os.kill(self.command_pid(), signal.SIGINT)
        self.let_it_end(gate)
        self.assertEqual(self.answers(), ["done", "done"])

    def test_one_ctrl_c_ends_both_while_a_command_has_the_terminal_and_fails_no_file(self):
        put("a", "b")
        self.type("dirwatch in --move-failed failed -x ./ask\n")
        self.expect("question?")
        self.wait_until_the_command_has_the_terminal()
        self.type(CTRL_C)
        self.expect("[130]$ ")
        self.assertEqual((self.shown.count("question?"), os.listdir("failed")), (1, []))

    def test_a_restarted_server_reads_the_terminal_and_one_ctrl_c_ends_both(self):
        self.type("dirwatch in --restart -X ./server\n")
        self.expect("serving.")
        self.type("first\n")
        self.wait_for_answers("first")
        write("in/a")
        self.expect("serving.", 2)
        self.type("second\n")
        self.wait_for_answers("first", "second")
        self.type(CTRL_C)
        self.expect("[130]$ ")
        self.assertFalse(is_alive(self.command_pid()))

    def test_so_it_does_if_the_server_never_reads(self):
        self.type("dirwatch in --restart -X sh -c 'sleep 1000 & echo $! > pid; echo up$?; wait'\n")
        self.expect("up0")
        self.type(CTRL_C)
        self.expect("[130]$ ")
        self.assertFalse(is_alive(self.command_pid()))

    def test_and_if_it_catches_the_interrupt_and_exits_in_good_order(self):
        write("polite", "#!/bin/sh\ntrap 'exit 0' INT\n. ./server\n").chmod(0o755)
        self.type("dirwatch in --restart -X ./polite\n")
        self.expect("serving.")
        self.wait_until_the_command_has_the_terminal()
        self.type(CTRL_C)
        self.expect("[130]$ ")


class Suspension(TerminalCase):
    def test_what_arrives_between_ctrl_z_and_fg_is_handled(self):
        self.type("dirwatch in -n 1 -x ./ask\n")
        self.expect("Watches established")
        self.type(CTRL_Z)
        self.expect("[148]$ ")
        write("in/a")
        self.type("fg\n")
        self.expect("question?")
        self.type("one\ntwo\n")
        self.wait_for_answers("one two")

    def suspend_a_prompt(self):
        put("a")
        self.type("dirwatch --scan-only in -x ./ask\n")
        self.expect("question?")
        self.wait_until_the_command_has_the_terminal()
        self.type(CTRL_Z)
        self.expect("]$ ", 2)
        self.assertIn("Stopped", self.shown)

    def test_ctrl_z_at_a_prompt_gives_the_shell_and_fg_gives_the_prompt_again(self):
        self.suspend_a_prompt()
        self.type("fg\n")
        self.wait_until_the_command_has_the_terminal()
        self.type("one\ntwo\n")
        self.wait_for_answers("one two")
        self.expect("[0]$ ", 2)

    def test_bg_makes_the_prompt_fail_and_leaves_the_terminal_to_the_shell(self):
        self.suspend_a_prompt()
        self.type("bg; wait %1\n")
        self.expect("[3]$ ")
        self.expect("terminal")


class EditLoop(TerminalCase):
    def test_enter_runs_the_command_again_and_ctrl_c_ends_it_all(self):
        self.type("dirwatch --dev in -X ./ask\n")
        for turn in 1, 2:
            self.expect("question?", turn)
            self.type(f"turn\n{turn}\n")
            self.expect("or on Enter", turn)
            self.assertEqual(self.shown.count("question?"), turn)
            self.type("\n" if turn == 1 else CTRL_C)
        self.expect("[130]$ ")
        self.assertEqual(self.answers(), ["turn 1", "turn 2"])

    def test_in_the_background_it_leaves_the_keys_to_the_shell(self):
        self.type("dirwatch --dev in -X true &\n")
        self.expect("or on Enter")
        self.type("echo $((40 + 2)) > in/a\n")
        self.expect("or on Enter", 2)
        self.assertEqual(Path("in/a").read_text(), "42\n")
