"""With --state, a command's stderr passes through dirwatch, and the command is none the worse."""

import os

from delivery_case import BEGIN, PASS_GATE, STATE, DeliveryCase, Gate, put, sh
from facilities import Terminal

#: Far more than a pipe holds.
FLOOD = "seq 100000 >&2"
FLOODED = "".join(f"{number + 1}\n" for number in range(100000))


class Relay(DeliveryCase):
    def test_all_of_it_comes_before_the_line_about_the_failure(self):
        put("a")
        run = self.scan(*STATE, "-x", *sh(FLOOD, "echo last > /dev/stderr", "exit 7"), status=3)
        self.assertTrue(run.err.text.startswith(FLOODED + "last\ndirwatch: "), run.err.text[-200:])

    def test_it_comes_at_once_and_still_after_dirwatch_is_killed(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", *STATE, "-x", *sh(BEGIN, PASS_GATE, f"{FLOOD} && echo lived"))
        watcher.err.wait_for("began a")
        watcher.kill()
        gate.open()
        watcher.wait()
        self.assertEqual(watcher.lines, ["lived"])
        self.assertTrue(watcher.err.text.endswith(FLOODED))

    def test_a_child_that_is_left_behind_does_not_hold_up_the_exit(self):
        put("a")
        gate = Gate(self)
        run = self.spawn("--scan-only", "in", *STATE,
                         "-x", *sh(f"({PASS_GATE}; echo late >&2) & true"))
        os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
        gate.open()
        self.assertEqual((run.wait(), run.err.text), (0, "late\n"))

    def test_a_time_limit_holds_while_nobody_reads_stderr(self):
        put("a")
        _, writer = self.small_pipe()
        self.scan(*STATE, "--exec-timeout", "100ms", "-x", *sh(FLOOD), stderr=writer, status=3)

    def test_a_terminal_is_passed_through(self):
        put("a")
        self.scan(*STATE, "-x", *sh("test -t 2"), stderr=Terminal(self).fd)
