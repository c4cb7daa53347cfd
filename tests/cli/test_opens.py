"""What another user's dirwatch makes of writers that it cannot ask about with a lease."""

import contextlib
import os
import shutil
import time

from delivery_case import STATE, Gate, contents
from facilities import as_stranger
from harness import wait_until, write
from loading import DONE, WAIT, LoadCase, in_every_way, visible
from watch_case import WatchCase, frozen, upload

OPEN = "it may still be open in some program"


class OutstandingOpens(LoadCase):
    def watch(self, *args):
        return self.start("-v", "in", *args, wrapper=as_stranger(), default_waits=True)

    def test_a_writer_that_appends_slowly_is_waited_for(self):
        watcher = self.watch("--delete-done", *self.load())
        write("in/a", "head")
        watcher.err.wait_for("may yet be opened again")
        with open("in/a", "a") as file:
            watcher.err.wait_for(OPEN)
            file.write("+row")
        self.wait_for_load("a=head+row")
        wait_until(lambda: not os.listdir("in"), "an empty inbox")
        self.assertEqual(self.loads(), ["a=head+row"])

    def test_of_two_writers_from_before_the_start_the_first_close_proves_nothing(self):
        write("in/a", "head")
        with open("in/a", "a") as first, open("in/a", "a"):
            watcher = self.watch("--delete-done", *self.load())
            watcher.err.wait_for("40 seconds")
            first.close()
            watcher.err.wait_for(OPEN)

    def test_the_last_close_of_a_reader_ends_the_guess(self):
        watcher = self.watch(*DONE, *self.load())
        write("in/a")
        watcher.err.wait_for("may yet be opened again")
        with open("in/a"):
            watcher.err.wait_for(OPEN)
        self.wait_for_files("done", {"a": "x"})
        wait_until(lambda: not os.listdir("in"), "an empty inbox")


@in_every_way
class OpensAndCommands(LoadCase):
    def test_an_open_during_the_command_gets_the_safety_net_and_no_second_run(self):
        gate = Gate(self)
        self.start("in", *DONE, *self.load(WAIT), wrapper=as_stranger())
        write("in/a", "head")
        self.wait_for_load("a=head")
        with open("in/a", "a") as file:
            gate.open()
            wait_until(lambda: any("-kept-" in name for name in os.listdir("in")), "the move")
            self.assertEqual(self.loads(), ["a=head"])
            file.write("+row")
        self.wait_for_load("a=head+row")

    def test_the_opens_of_dirwatch_and_its_commands_leave_nothing_behind(self):
        watcher = self.start("in", *DONE, *self.load(), wrapper=as_stranger())
        for number in range(30):
            write(f"in/{number}")
        wait_until(lambda: len(visible("done")) == 30, "the moves")
        watcher.finish()
        self.assertEqual(contents("in"), {})


class GuessesThatEndAWait(LoadCase):
    def check_stall(self, *args):
        file = self.hold(upload("in/a"))
        watcher = self.start("-v", "-f", "%s", *args, "in", wrapper=as_stranger())
        watcher.err.wait_for("has a writer that cannot be seen")
        time.sleep(1.5)  # Longer than the guess of a run that goes on.
        file.write(b"+rest")
        file.close()
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["9"]))

    def test_an_upload_that_stalls_does_not_end_until_ready(self):
        self.check_stall("--until", "ready")

    def test_nor_a_wait_for_one_file(self):
        self.check_stall("-n", 1)

    def test_a_short_deadline_leaves_half_of_its_time_for_the_file_to_come(self):
        write("in/a")
        self.complete("--until", "ready", "-t", 4, "in/a", wrapper=as_stranger())

    def test_a_deadline_names_the_file_that_lacked_only_quiet(self):
        self.hold(upload("in/a"))
        watcher = self.start("--until", "ready", "-t", 3, "in", wrapper=as_stranger())
        while watcher.is_running:
            os.utime("in/a")
            time.sleep(0.2)
        self.assertEqual(watcher.wait(), 2)
        self.assertIn(self.path("a"), watcher.err.text.splitlines()[-1])


class AwaitedFiles(LoadCase):
    """A PATH that does not exist yet needs no guess: its directory shows how the file comes."""

    def watch_late(self, act, *args):
        """All that `act` does is over before dirwatch hears of any of it."""
        os.chmod(".", 0o755)
        watcher = self.start("-v", "-f", "%e %s", *args, "in/a", wrapper=as_stranger())
        with frozen(watcher):
            act()
        return watcher

    def test_the_close_of_the_first_file_is_seen(self):
        watcher = self.watch_late(lambda: write("in/a", "whole"), "--until", "ready")
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["CLOSE_WRITE 5"]))

    def test_so_is_its_rename(self):
        watcher = self.watch_late(lambda: write("a", "whole").rename("in/a"), "-n", 1)
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["MOVED_TO 5"]))

    def test_and_a_writer_that_stalls_is_waited_for(self):
        for head in b"", b"head":
            with self.subTest(head=head), contextlib.ExitStack() as stack:
                watcher = self.watch_late(
                    lambda: stack.enter_context(open("in/a", "wb", 0)).write(head), "-n", 1)
                watcher.err.wait_for("is being written and has not been closed")
                stack.close()
                self.assertEqual((watcher.wait(), watcher.lines), (0, [f"CLOSE_WRITE {len(head)}"]))
                os.remove("in/a")


class OtherKinds(WatchCase):
    def test_a_file_that_gives_way_to_a_fifo_is_removed(self):
        write("in/a")
        watcher = self.watch("-e", "both", "in")
        self.expect(watcher, "EXISTING a")
        os.mkfifo("in/p")
        os.rename("in/p", "in/a")
        self.expect(watcher, "DELETED a")
        self.expect_no_more(watcher)

    def test_that_empties_a_folder(self):
        write("in/a")
        watcher = self.start("--until", "empty", "in")
        os.mkfifo("p")
        shutil.move("p", "in/a")
        self.assertEqual(watcher.wait(), 0)


class OpenLogs(WatchCase):
    def report(self, *args):
        return self.complete("--scan-only", *STATE, "-f", "%c %P %s", *args, "in").lines

    def test_a_single_scan_tells_of_an_open_file_that_differs_from_the_state(self):
        for args in ("-e", "all"), ("-e", "all", "--compare", "content"):
            with self.subTest(args):
                write("in/log", "one")
                self.report(*args)
                with open("in/log", "ab", buffering=0) as log:
                    self.assertEqual(self.report(*args), [])
                    log.write(b"two")
                    self.assertEqual(self.report(*args), ["writing log 6"])
                    self.assertEqual(self.report(), [])
                self.assertEqual(self.report(*args), ["changed log 6"])

    def test_with_modify_alone_it_tells_of_no_other_file(self):
        write("in/log", "one")
        self.assertEqual(self.report("-e", "modify"), [])
        with open("in/log", "ab", buffering=0) as log:
            self.assertEqual(self.report("-e", "modify"), [])
            log.write(b"two")
            write("in/closed")
            self.assertEqual(self.report("-e", "modify"), ["writing log 6"])
        self.assertEqual(self.report("-e", "modify"), [])
