"""No file starves another, however often it is written, reopened or failing."""

import threading

from delivery_case import numbered
from harness import write
from loading import DONE, FAIL_IF_BAD, LoadCase, in_every_way, publish

OTHERS = numbered(20)


def append():
    with open("in/busy", "a") as log:
        log.write("+")


@in_every_way
class Fairness(LoadCase):
    def load(self, *then):
        """A busy file keeps a default batch open for five seconds, which is too long to wait."""
        return *(["--batch-duration", "50ms"] if self.way == "-X" else []), *super().load(*then)

    def keep_on(self, action):
        """Does it every 5 ms, until the test ends."""
        def repeat():
            while not over.wait(0.005):
                action()

        over = threading.Event()
        thread = threading.Thread(target=repeat)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(over.set)

    def assert_others_get_their_turns(self):
        for name in OTHERS:
            write(f"in/{name}", name)
        self.wait_for_load(*(f"{name}={name}" for name in OTHERS))

    def test_a_log_that_one_process_holds_open_and_another_appends_to(self):
        self.start("in", *self.jobs(4), *self.load())
        self.hold(open("in/busy", "a"))
        append()
        self.keep_on(append)
        self.assert_others_get_their_turns()

    def check_a_file_that_outruns_its_command(self, change, *args):
        write("in/busy", "first")
        self.start("in", *args, *self.load('[ "$name" != busy ] || sleep 0.05'))
        self.wait_for_load("busy=first")
        self.keep_on(change)
        self.assert_others_get_their_turns()

    def test_a_file_that_is_written_faster_than_its_command_runs(self):
        self.check_a_file_that_outruns_its_command(append)

    def test_a_file_that_is_replaced_faster_than_it_can_be_moved(self):
        self.check_a_file_that_outruns_its_command(lambda: publish("in/busy", "next"), *DONE)

    def test_a_file_that_fails_and_is_written_again_and_again(self):
        self.start("in", "--retries", 3, "--retry-delay", 0, *self.load(FAIL_IF_BAD))
        self.keep_on(lambda: publish("in/busy", "bad"))
        self.wait_for_load("busy=bad")
        self.assert_others_get_their_turns()

    def test_a_file_that_cannot_be_moved(self):
        write("in/d/stuck", "stuck")
        write("done/d", "in the way")
        watcher = self.start("-r", "in", "--retries", 5, "--retry-delay", "1h", *DONE, *self.load())
        watcher.err.wait_for("Not a directory")
        self.assert_others_get_their_turns()
