"""--shared: several dirwatches serve one inbox, and each file goes to one of them."""

import os
import shutil
import signal
from pathlib import Path

import disks
from delivery_case import Gate, contents, numbered, put
from facilities import as_stranger
from faults import injecting
from harness import lines_of, wait_until, write
from loading import DONE, FAIL_IF_BAD, FAILED, WAIT, WAIT_IF_SLOW, LoadCase, in_every_way, publish

SHARED = ("in", "--shared", "--sync-interval", "100ms")


@in_every_way
class Sharing(LoadCase):
    def check_each_file_runs_once(self, *args):
        names = numbered(60)
        put(*names[:30])
        watchers = [self.spawn(*SHARED, *args, *self.jobs(2), *self.load()) for _ in range(3)]
        for watcher in watchers:
            watcher.err.wait_for("Watches established")
        for name in names[30:]:
            publish(f"in/{name}", name)
        self.wait_for_load(*(f"{name}={name}" for name in names))
        self.wait_for_files("in", {})
        for watcher in watchers:
            watcher.finish()
            self.assertNotIn("fail", watcher.err.text)
        self.assertEqual(len(self.loads()), len(names))
        self.assertEqual(os.listdir("in"), [])
        if self.way == "--output-dir":
            self.assertCountEqual(contents("out"), names)
        return names

    def test_each_file_is_run_and_moved_once(self):
        self.assertCountEqual(self.check_each_file_runs_once(*DONE), contents("done"))

    def test_also_across_file_systems(self):
        disks.elsewhere(self, "done")
        self.assertCountEqual(self.check_each_file_runs_once(*DONE), contents("done"))

    def test_or_deleted(self):
        self.check_each_file_runs_once("--delete-done")

    def test_a_claimed_file_is_passed_over_until_its_owner_dies(self):
        put("slow")
        gate = Gate(self)
        args = (*SHARED, *DONE, *self.singly, *self.load(WAIT_IF_SLOW))
        owner = self.start(*args)
        self.wait_for_load("slow=slow")
        self.start(*args)
        write("in/other", "other")
        self.wait_for_files("done", {"other": "other"})
        self.assertEqual(self.loads(), ["slow=slow", "other=other"])
        owner.signal(signal.SIGKILL)
        gate.open()
        self.wait_for_files("done", {"other": "other", "slow": "slow"})
        self.assertEqual(self.loads()[2:], ["slow=slow"])


class Claims(LoadCase):
    def test_a_failure_is_set_aside_once(self):
        args = (*SHARED, *DONE, *FAILED, *self.load(FAIL_IF_BAD))
        watchers = [self.start(*args) for _ in range(2)]
        write("in/f", "bad")
        self.wait_for_files("failed", {"f": "bad"})
        for watcher in watchers:
            watcher.finish()
        self.assertEqual(self.loads(), ["f=bad"])

    def test_a_scan_passes_over_a_claimed_file_in_silence(self):
        put("slow")
        Gate(self)
        self.start(*SHARED, *DONE, *self.load(WAIT))
        self.wait_for_load("slow=slow")
        run = self.scan("--shared", *DONE, *self.load())
        self.assertEqual((run.err.text, self.loads()), ("", ["slow=slow"]))

    def test_a_directory_that_goes_just_before_the_claim_is_no_failure(self):
        watcher = self.start(*SHARED, "-r", *DONE, *self.load(),
                             wrapper=injecting("openat", "delay_enter=30ms"))
        claims = Path("trace").read_text().count("-claim-")
        write("d/f").parent.rename("in/d")
        wait_until(lambda: Path("trace").read_text().count("-claim-") > claims, "a claim")
        # On a busy machine this may come after the claim, and then proves less.
        shutil.rmtree("in/d", ignore_errors=True)
        publish("in/last", "x")
        self.wait_for_load("last=x")
        self.assertNotIn("cannot take a lock", watcher.err.text)

    def test_another_user_takes_up_what_a_dead_one_had(self):
        put("slow")
        os.mkdir("done")
        os.chmod("done", 0o777)
        gate = Gate(self)
        owner = self.start(*SHARED, *DONE, *self.load(WAIT), umask=0o077)
        self.wait_for_load("slow=slow")
        self.start(*SHARED, *DONE, *self.load(), wrapper=as_stranger())
        owner.signal(signal.SIGKILL)
        gate.open()
        self.wait_for_files("done", {"slow": "slow"})

    def test_a_command_may_lock_its_own_file(self):
        put("f")
        self.scan("--shared", *DONE, "-x", "flock", "-n", "{}", "true")
        self.assertEqual(contents("done"), {"f": "f"})

    def test_the_longest_name_can_be_claimed(self):
        put("n" * 255)
        self.scan("--shared", "--delete-done", "-x", "true")
        self.assertEqual(os.listdir("in"), [])

    def test_a_mount_without_locks_gets_one_line_and_no_file_is_run(self):
        put("a", "b", "c")
        run = self.spawn("--scan-only", "in", "--shared", *DONE, *FAILED, *self.load(),
                         wrapper=injecting("flock,fcntl", "error=ENOLCK"))
        self.assertIn(run.wait(), (1, 3))
        [line] = lines_of(run.err.text)
        self.assertIn("lock", line)
        self.assertEqual((self.loads(), sorted(contents("in"))), ([], ["a", "b", "c"]))

    def test_it_is_refused_unless_files_leave_the_inbox(self):
        for args in [], FAILED:
            self.assert_refused("in", "--shared", *args, "-x", "true", cause="--move-done")
