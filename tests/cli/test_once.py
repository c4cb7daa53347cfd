"""With no option for it, a file that is moved has one run: whoever else is there, and whatever
becomes of the move."""

import os
import shutil
from pathlib import Path

import disks
from delivery_case import CONTROL, STATE, Gate, ask, contents, numbered, put, wait_for_status
from facilities import Mounts
from faults import injecting
from harness import wait_until, write
from loading import DONE, WAIT, LoadCase, in_every_way, publish, visible

SOON = ("--retry-delay", "10ms")


@in_every_way
class Overlaps(LoadCase):
    def test_runs_that_overlap_share_the_files(self):
        names = numbered(40)
        put(*names)
        runs = [self.spawn("--scan-only", "in", *DONE, *self.singly, *self.load())
                for _ in range(3)]
        self.assertEqual([(run.wait(), run.err.text) for run in runs], [(0, "")] * 3)
        self.assertCountEqual(self.loads(), [f"{name}={name}" for name in names])
        self.assertEqual((os.listdir("in"), sorted(contents("done"))), ([], names))

    def test_the_command_of_a_killed_dirwatch_is_waited_for(self):
        put("a")
        gate = Gate(self)
        first = self.start("in", *DONE, *self.load(
            "exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-", "echo closed >> loads", WAIT,
            "echo ended >> loads"))
        self.wait_for_load("closed")
        first.kill()
        second = self.spawn("--scan-only", "-v", "in", *DONE, *self.load())
        second.err.wait_for("a dirwatch that has died")
        gate.open()
        self.assertEqual((second.wait(), self.loads()), (0, ["a=a", "closed", "ended", "a=a"]))
        self.assertEqual(os.listdir("in"), [])

    def test_a_daemon_that_a_command_leaves_behind_keeps_no_claim(self):
        Gate(self)
        for text in "first", "second":
            publish("in/a", text)
            run = self.spawn("--scan-only", "in", *DONE,
                             *self.load(f"({WAIT}) >/dev/null 2>&1 & true"))
            self.assertEqual((run.wait(), os.listdir("in")), (0, []))


@in_every_way
class FailedMoves(LoadCase):
    """The move of whatever is in `in/d` fails until the test removes `done/d`."""

    def setUp(self):
        super().setUp()
        write("done/d", "in the way")

    def test_neither_a_retry_nor_another_instance_runs_a_file_again(self):
        args = ("-r", "in", "--retries", 2, *SOON, *DONE, *self.load())
        watchers = [self.start(*args), self.start("--shared", *args)]
        os.mkdir("in/d")
        files = {f"d/{name}": name for name in numbered(30)}
        for path, text in files.items():
            publish(f"in/{path}", text)
        for watcher in watchers:
            watcher.err.wait_for("tried again until it works", len(files))
        os.remove("done/d")
        self.wait_for_files("done", files)
        self.assertCountEqual(self.loads(), [f"{name}={name}" for name in files.values()])
        for watcher in watchers:
            watcher.finish()
        self.assertEqual(visible("in"), {})

    def test_nor_does_a_later_run_that_has_no_state(self):
        put("d/a")
        for _ in range(2):
            self.scan("-r", *DONE, *self.load(), status=3)
        os.remove("done/d")
        self.scan("-r", *DONE, *self.load())
        self.assertEqual((self.loads(), contents("in")), (["a=d/a"], {}))

    def test_but_a_new_version_is_run(self):
        put("d/a")
        self.scan("-r", *DONE, *self.load(), status=3)
        write("in/d/a", "new")
        os.remove("done/d")
        self.scan("-r", *DONE, *self.load())
        self.assertEqual((self.loads(), contents("in")), (["a=d/a", "a=new"], {}))


class Inboxes(LoadCase):
    def test_one_on_a_mount_without_locks_is_served_all_the_same(self):
        put("a")
        self.scan(*DONE, "-x", "true", wrapper=injecting("flock,fcntl", "error=ENOLCK"))
        self.assertEqual((visible("in"), contents("done")), ({}, {"a": "a"}))


class Destinations(LoadCase):
    def test_one_that_is_made_anew_is_looked_up_again(self):
        self.start("in", *DONE, *self.load())
        publish("in/a", "a")
        self.wait_for_files("done", {"a": "a"})
        shutil.rmtree("done")
        os.mkdir("done")
        publish("in/b", "b")
        self.wait_for_files("done", {"b": "b"})

    def test_an_output_whose_name_cannot_be_synced_is_made_once(self):
        put("a")
        os.mkdir("out")
        self.scan("--output-dir", "out", *DONE, "--retries", 3, *SOON, status=3,
                  wrapper=[*injecting("fsync", "error=EIO"), "-P", f"{self.dir}/out"])
        self.assertEqual((contents("out"), visible("in")), ({"a": "a"}, {"a": "a"}))

    def unmounted_later(self):
        mounts = Mounts(self)
        for directory in "nas", "disk":
            os.mkdir(directory)
        mounts.bind("disk", "nas")
        return mounts

    def test_while_its_mount_is_gone_files_wait_and_nothing_is_written_under_it(self):
        mounts = self.unmounted_later()
        self.start("in", *CONTROL, "--move-done", "nas/done", *self.load(), wrapper=mounts.wrapper)
        mounts.unmount("nas")
        publish("in/a", "a")
        wait_until(lambda: "mount" in str(wait_for_status()["waiting"]), "the file to wait")
        wait_until(lambda: "nas" in ask("health")["message"], "health to fail")
        self.assertEqual((os.listdir("nas"), self.loads()), ([], []))
        mounts.bind("disk", "nas")
        self.wait_for_files("disk/done", {"a": "a"})

    def test_a_state_remembers_its_mount_for_the_next_run(self):
        mounts = self.unmounted_later()
        args = (*STATE, "--move-done", "nas/done", *self.load())
        self.scan(*args, wrapper=mounts.wrapper)
        mounts.unmount("nas")
        put("a")
        self.assertIn("nas", self.scan(*args, wrapper=mounts.wrapper, status=1).err.text)
        self.assertEqual((os.listdir("nas"), self.loads()), ([], []))

    def test_one_that_is_full_for_a_while_gets_its_file_afterwards(self):
        disks.tmpfs(self, "done", "16k")
        write("done/ballast", "x" * 16384)
        put("a")
        self.start("in", *SOON, *DONE, *self.load()).err.wait_for("No space left")
        os.remove("done/ballast")
        self.wait_for_files("done", {"a": "a"})
        self.assertEqual(self.loads(), ["a=a"])


class Loops(LoadCase):
    EDIT = ("-x", "sed", "-i", "s/^/#/")

    def test_a_single_scan_gives_up_after_three_runs_and_leaves_the_file(self):
        put("a")
        run = self.scan("-g", "a", *DONE, "--move-failed", "failed", *self.EDIT, status=3)
        self.assertIn("three times", run.err.text)
        self.assertEqual(contents("in"), {"a": "###a"})

    def test_without_a_move_it_gets_a_warning_and_pauses(self):
        put("a")
        watcher = self.start("in", "-g", "a", *CONTROL, *self.EDIT)
        watcher.err.wait_for("that is a loop")
        wait_until(lambda: "has changed during" in str(wait_for_status()["waiting"]), "a pause")
        self.assertLessEqual(Path("in/a").read_text().count("#"), 30)
