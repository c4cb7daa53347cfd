"""--dev, away from a terminal."""

import os

from delivery_case import PASS_GATE, STATE, DeliveryCase, Gate, put, sh
from harness import write


class Defaults(DeliveryCase):
    def test_the_working_directory_is_watched_less_the_files_of_git_and_editors(self):
        write("in/.gitignore", "*.o")
        watcher = self.start("--dev", "--no-initial-scan", "-f", "%e %P", cwd="in")
        for name in ("a.o", ".a.c.swp", ".a.c.swx", "4913", "a.c~", ".#a.c", "#a.c#",
                     "a.c___jb_tmp___", ".env"):
            write(f"in/{name}")
        os.remove("in/.env")
        self.assertEqual(watcher.finish(), ["CLOSE_WRITE .env", "DELETE .env"])

    def test_options_that_are_given_win(self):
        put("a", "sub/b", "sub/deep/c")
        self.assertEqual(self.scan("--dev", "-f", "%P").lines, ["a", "sub/b", "sub/deep/c"])
        self.assertEqual(self.scan("--max-depth", 2, "-e", "added", "--dev").lines,
                         [self.path("a"), self.path("sub/b")])


class Command(DeliveryCase):
    def test_it_runs_at_start_and_a_change_lets_it_finish(self):
        gate = Gate(self)
        watcher = self.start("--dev", "in", "-X", *sh("echo began", PASS_GATE, "echo ended"))
        watcher.wait_for_lines(1)
        write("in/a.c")
        self.complete("in", "--duration", 0.3)
        gate.open()
        watcher.err.wait_for("sh is done", 2)
        self.assertEqual(watcher.finish(), ["began", "ended"] * 2)
        self.assertIn(f"{self.path('a.c')} has changed; starting sh", watcher.err.text)

    def test_idle_waits_for_it_and_quiet_hides_the_status_lines(self):
        run = self.complete("--dev", "in", "-q", "--idle", 0, "-X", *sh("sleep 0.2", "echo ended"))
        self.assertEqual((run.lines, run.err.text), (["ended"], ""))

    def test_what_cannot_work_is_refused(self):
        for args in STATE, ["-n", 1], ["--json"], ["--scan-only"]:
            self.assert_refused("--dev", *args, "-X", "true", cause="--dev -X")
