"""A name that was consumed, or whose command failed, can be used again."""

import os

from delivery_case import DeliveryCase, contents, put
from harness import wait_until, write

POLLED = ("--poll", "always", "--poll-interval", "0.2")


class SecondChances(DeliveryCase):
    def test_a_polled_name_that_was_moved_away_is_new_again(self):
        watcher = self.start("in", *POLLED, "--new-only", "--move-done", "done", "-f", "%f",
                             "-x", "true")
        for turn in (1, 2, 3):
            write("next", str(turn)).rename("in/a")
            watcher.wait_for_lines(turn)
        self.assertEqual(contents("done"), {"a": "1", "a.1": "2", "a.2": "3"})

    def test_a_failed_file_that_is_moved_back_before_the_next_poll_runs_again(self):
        put("a")
        watcher = self.start("in", *POLLED, "--move-failed", "failed", "-x", "false")
        for turn in (1, 2, 3):
            watcher.err.wait_for("failed on", turn)
            os.rename("failed/a", "in/a")
        wait_until(lambda: contents("failed") == {"a": "a"}, "the fourth run")

    def test_the_correction_of_a_failed_file_is_no_mere_rewrite(self):
        write("in/a", "bad\n")
        watcher = self.start("in", "--new-only", "-x", "grep", "good")
        watcher.err.wait_for("failed on")
        write("in/a", "good\n")
        self.assertEqual(watcher.wait_for_lines(1), ["good"])
