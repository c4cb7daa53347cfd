"""--retry-on, for a command that says "not now", and the control command `retry`."""

import os
import re

import disks
from delivery_case import CONTROL, STATE, Gate, contents, put, wait_for_status
from faults import injecting
from harness import write
from loading import DONE, FAIL_IF_BAD, FAILED, WAIT_IF_SLOW, LoadCase, in_every_way

NOT_NOW = "[ -e database ] || exit 75"
UNLESS_MENDED = f"[ -e mended ] || {FAIL_IF_BAD}"


@in_every_way
class NotNow(LoadCase):
    def test_it_is_tried_past_every_limit_and_never_set_aside(self):
        put("f")
        watcher = self.start("in", "-n", 1, *STATE, "--max-resets", 1, "--retry-on", "69,75",
                             "--retries", 1, "--retry-delay", "1ms", *DONE, *FAILED,
                             *self.load("echo tried >&2", NOT_NOW))
        watcher.err.wait_for("tried", 6)
        write("database")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual((contents("done"), contents("failed")), ({"f": "f"}, {}))

    def test_a_scan_leaves_it_for_the_next_run_and_does_the_rest(self):
        put("f", "g")
        args = (*STATE, "--retry-on", 75, *DONE, *FAILED, *self.singly,
                *self.load(f'[ "$name" = g ] || {NOT_NOW}'))
        self.scan(*args, status=3)
        self.assertEqual((contents("in"), contents("failed")), ({"f": "f"}, {}))
        write("database")
        self.scan(*args)
        self.assertEqual(self.loads(), ["f=f", "g=g", "f=f"])

    def test_any_other_code_is_a_failure(self):
        put("bad")
        self.scan("--retry-on", 75, *FAILED, *self.load(FAIL_IF_BAD), status=3)
        self.assertEqual(contents("failed"), {"bad": "bad"})

    def test_the_pause_is_at_most_a_minute_and_holds_up_no_other_file_nor_the_end(self):
        put("f", "g")
        watcher = self.start("in", "--retry-on", 75, "--retry-delay", "1h", *FAILED, *self.singly,
                             *self.load(f'[ "$name" = g ] || {NOT_NOW}'))
        watcher.err.wait_for("again in")
        if self.way != "-X":  # Batches keep their order.
            self.wait_for_load("g=g")
        self.terminate(watcher)
        self.assertEqual(re.findall(r"again in (\w+)", watcher.err.text), ["60s"])
        self.assertEqual(contents("failed"), {})


class Codes(LoadCase):
    def test_an_outage_uses_up_none_of_the_retries(self):
        put("f")
        self.complete("in", "-n", 1, "--retry-on", 75, "--retries", 1, "--retry-delay", "1ms",
                      *self.load("case $DIRWATCH_ATTEMPT in [123]) exit 75;; 4) exit 1;; esac"))
        self.assertEqual(len(self.loads()), 5)

    def test_what_is_no_code_of_a_failure_is_refused(self):
        for codes in "0", "256", "-1", "x", "", "75,x":
            with self.subTest(codes):
                self.assert_refused("in", "--retry-on", codes, "-x", "true", cause="--retry-on")
        self.assert_refused("in", "--retry-on", 75, cause="--retry-on")


@in_every_way
class Retry(LoadCase):
    def serve(self, *args, **options):
        return self.start("-r", "in", *CONTROL, "--retry-delay", "10ms", *args, *self.singly,
                          *self.load(WAIT_IF_SLOW, UNLESS_MENDED), **options)

    def fail_two(self, *args, **options):
        write("in/d/a", "bad")
        write("in/b", "bad")
        put("good")
        watcher = self.serve(*args, **options)
        wait_for_status(failed_files=2, delivered=1, queued=0)
        write("mended")
        return watcher

    def assert_retry_runs_each_once(self):
        self.send("retry")
        # Files do not keep their order, so only the count says that both have been run.
        wait_for_status(failed_files=0, delivered=3)
        write("in/last")
        self.wait_for_load("last=x")
        wait_for_status(queued=0)
        self.assertCountEqual(self.loads(), ["a=bad", "b=bad"] * 2 + ["good=good", "last=x"])

    def test_one_that_comes_back_and_stays_is_not_run_again_by_the_next_poll(self):
        self.fail_two(*FAILED, "--poll", "always", "--poll-interval", "300ms")
        self.assert_retry_runs_each_once()

    def test_one_of_many_that_has_had_its_event_is_not_run_again_when_all_are_back(self):
        slowly = injecting("renameat2", "delay_enter=300ms")
        self.fail_two(*FAILED, wrapper=slowly)
        self.assert_retry_runs_each_once()

    def test_files_come_back_from_where_they_were_set_aside(self):
        disks.elsewhere(self, "failed")
        self.fail_two(*DONE, *FAILED, "--move-name", "x-{/}")
        self.send("retry")
        wait_for_status(failed_files=0, delivered=3)
        self.assertEqual(contents("done"), {"x-a": "bad", "x-b": "bad", "x-good": "good"})
        self.assertEqual((contents("in"), contents("failed")), ({}, {}))
        self.assertCountEqual(self.loads(), ["a=bad", "b=bad"] * 2 + ["good=good"])

    def test_also_after_a_restart(self):
        self.fail_two(*STATE, *DONE, *FAILED).finish()
        self.serve(*STATE, *DONE, *FAILED)
        self.send("retry")
        self.wait_for_files("done", {"d/a": "bad", "b": "bad", "good": "good"})

    def test_files_that_stayed_in_place_are_run_again(self):
        self.fail_two()
        self.send("retry")
        wait_for_status(failed_files=0, delivered=3)
        self.assertEqual(len(self.loads()), 5)

    def test_with_paths_just_those_are_run_even_if_they_were_delivered(self):
        self.fail_two(*FAILED)
        self.send("retry", "in/d/a", "in/good")
        wait_for_status(failed_files=1, delivered=3, queued=0)
        self.assertCountEqual(self.loads()[3:], ["a=bad", "good=good"])
        self.assertEqual(contents("failed"), {"b": "bad"})

    def test_a_running_command_is_not_disturbed(self):
        self.fail_two(*DONE, *FAILED)
        gate = Gate(self)
        write("in/slow", "slow")
        self.wait_for_load("slow=slow")
        self.send("retry")
        gate.open()
        wait_for_status(failed_files=0, delivered=4, queued=0)
        self.assertEqual(self.loads().count("slow=slow"), 1)


class RetryEdges(LoadCase):
    def setUp(self):
        super().setUp()
        write("in/f", "bad")
        self.watcher = self.start("in", *CONTROL, *DONE, *FAILED,
                                  *self.load(WAIT_IF_SLOW, UNLESS_MENDED))
        wait_for_status(failed_files=1, queued=0)

    def test_a_file_that_fails_again_is_set_aside_again_under_one_name(self):
        self.send("retry")
        wait_for_status(failed=2, failed_files=1, queued=0)
        self.assertEqual(contents("failed"), {"f": "bad"})

    def test_one_that_comes_back_does_not_replace_a_file_that_has_taken_its_name(self):
        write("mended")
        with open("in/f", "w") as upload:
            self.spawn(*CONTROL, "--send", "retry").wait()
            upload.write("newer")
        self.wait_for_load("f=newer")
        self.watcher.finish()
        self.assertCountEqual([text for place in ("in", "done", "failed")
                               for text in contents(place).values()], ["bad", "newer"])

    def test_one_that_has_been_thrown_away_stands_no_longer(self):
        os.remove("failed/f")
        self.spawn(*CONTROL, "--send", "retry").wait()
        wait_for_status(failed_files=0, queued=0)

    def test_a_path_outside_is_refused_and_left_alone(self):
        write("outside")
        for path in "outside", "in/../outside":
            self.assertIn("outside", self.send("retry", path, status=1).err.text)
        self.assertEqual((self.loads(), os.path.exists("outside")), (["f=bad"], True))


class RetryOfOtherFiles(LoadCase):
    def test_what_gets_no_run_of_its_own_is_refused_and_left_alone(self):
        names = ["lacks-sum.csv", "lone.csv.sum", "other.txt", "below/a.csv"]
        put(*names)
        self.start("in", *CONTROL, "-g", "*.csv", "--with", "{}.sum", *DONE, *self.load())
        wait_for_status(held=1, queued=0)
        for name in names:
            self.assertIn("cannot retry", self.send("retry", f"in/{name}", status=1).err.text)
        wait_for_status(held=1, queued=0)
        self.assertEqual((self.loads(), sorted(contents("in"))), ([], sorted(names)))

    def test_a_file_that_is_still_open_goes_on_to_wait_for_its_companion(self):
        put("first", "first.sum")
        self.start("in", *CONTROL, "--with", "{}.sum", *DONE, *self.load())
        wait_for_status(delivered=1, held=0)
        with open("in/a", "w"):
            wait_for_status(held=1)
            self.send("retry", "in/a")
        put("last", "last.sum")
        wait_for_status(delivered=2, held=1, queued=0)
        self.assertEqual(self.loads(), ["first=first", "last=last"])

    def test_an_archived_folder_comes_back_only_whole(self):
        put("job/a", "job/b")
        self.start("in", *CONTROL, "--folders", "--settle", "50ms", *DONE, "-x", "true")
        wait_for_status(delivered=1)
        self.assertIn("a part of a folder", self.send("retry", "done/job/a", status=1).err.text)
        self.send("retry", "done/job")
        wait_for_status(delivered=2)
        self.assertCountEqual(contents("done"), ["job/a", "job/b"])
