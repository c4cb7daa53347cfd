"""A hot folder loses and strands no file, whether root runs it or a user who owns nothing."""

import os
import subprocess
from pathlib import Path

import disks
from delivery_case import CONTROL, STATE, Gate, ask, contents, put, unsealed, wait_for_status
from facilities import as_stranger
from harness import wait_until, write
from loading import DONE, FAILED, GUESSING, WAIT, LoadCase, publish, visible

SUM = ("--with", "{}.sum")
MARKED = ("--with", "{//}/_SUCCESS")
UNLESS_BAD = '[ "$name" != bad ]'


def write_after(earlier, path, text="x"):
    """Writes a file whose ctime is later than that of another."""
    wait_until(lambda: write(path, text).stat().st_ctime > os.stat(earlier).st_ctime, "a tick")


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


class AsOwner(LoadCase):
    def wrapper(self):
        return []

    def spawn(self, *args, wrapper=(), **options):
        return super().spawn(*args, wrapper=[*wrapper, *self.wrapper()], **options)

    def test_a_senders_fifth_version_in_five_runs_is_loaded(self):
        write("in/a", "+")
        send_next = 'printf $text+ > in/.a.XXXXXX; mv -f in/.a.XXXXXX "$file"'
        self.start("in", "--ignore-temp", *DONE, *FAILED,
                   *self.load(f"[ $text = +++++ ] || {{ {send_next}; }}"))
        self.wait_for_files("done", {"a": "+++++"})
        self.assertEqual((self.loads()[-1], contents("failed")), ("a=+++++", {}))

    def keep(self, *names):
        """Has these files loaded on a guess, and returns their seals."""
        put(*names)
        self.complete("in", "-n", len(names), *GUESSING, *DONE, *self.load())
        return sorted(set(contents("in")) - set(unsealed("in")), key=lambda it: it[-6:])

    def check_a_clean_up_by_age(self):
        self.assertEqual(len(self.keep("a")), 1)
        subprocess.run(["find", "in", "-type", "f", "-mtime", "+30", "-delete"], check=True)
        self.scan(*DONE, *self.load())
        self.assertEqual((self.loads(), len(os.listdir("in"))), (["a=a"], 2))

    def test_a_clean_up_by_age_leaves_a_kept_file_its_seal(self):
        self.check_a_clean_up_by_age()

    def test_also_where_mtimes_are_whole_seconds(self):
        disks.whole_seconds(self, "disk")
        disks.move_onto("disk", "in")
        os.chmod("in", 0o777)
        self.check_a_clean_up_by_age()

    def test_the_seal_of_one_file_cannot_be_renamed_into_that_of_another(self):
        first, second = self.keep("a", "b")
        os.rename(f"in/{first}", f"in/{second}")
        self.scan(*DONE, *self.load())
        self.assertIn("b=b", self.loads()[2:])

    def test_a_program_for_another_processor_cannot_start_and_blames_no_file(self):
        program = bytearray(Path("/bin/true").read_bytes())
        program[18:20] = b"\xfe\xfe"  # e_machine
        write("foreign", bytes(program)).chmod(0o755)
        write("script", f"#!{self.dir}/foreign\nexit 1\n").chmod(0o755)
        put("a")
        for command in "./foreign", "./script":
            run = self.scan(*DONE, *FAILED, "-x", command, status=3)
            self.assertIn("cannot be started: Exec format error", run.err.text)
            self.assertEqual((os.listdir("in"), contents("failed")), (["a"], {}))
        self.start("in", "--restart", "-X", "./foreign").err.wait_for("Exec format error")

    def test_a_script_with_no_first_line_is_still_for_the_shell(self):
        write("plain", 'echo "ran $#"\n').chmod(0o755)
        put("a")
        self.assertEqual(self.scan("-x", "./plain").lines, ["ran 1"])
        self.start("in", "--restart", "-X", "./plain").out.wait_for("ran 0")

    def guess_at(self, *args):
        watcher = self.start("in", *CONTROL, *GUESSING, *SUM, *args, *self.load())
        wait_for_status(delivered=1)
        return watcher

    def test_an_upload_that_stalls_after_its_checksum_is_loaded_again_when_it_is_whole(self):
        write_after(write("in/a.sum"), "in/a", "one")
        watcher = self.guess_at(*STATE)
        append("in/a", "+two")
        wait_for_status(delivered=2)
        self.terminate(watcher)
        append("in/a", "+three")
        self.guess_at(*STATE)
        self.assertEqual(self.loads(), ["a=one", "a=one+two", "a=one+two+three"])

    def check_that_it_waits(self):
        wait_until(lambda: "written again" in str(wait_for_status()["waiting"]), "the wait")
        self.assertEqual(self.loads(), ["a=one"])

    def test_but_another_file_of_that_name_needs_a_new_checksum(self):
        write_after(write("in/a.sum"), "in/a", "one")
        self.guess_at()
        publish("in/a", "a longer one")
        self.check_that_it_waits()

    def test_and_so_does_a_file_that_grows_after_its_checksum_came_last(self):
        write_after(write("in/a", "one"), "in/a.sum")
        self.guess_at()
        append("in/a", "+two")
        self.check_that_it_waits()

    def check_a_rewrite_while_the_destination_is_full(self, instances):
        disks.tmpfs(self, "done", "16k")
        write("done/ballast", "x" * 16384)
        for _ in range(instances):
            self.start("in", "--shared", "--retry-delay", "20ms", *DONE, *self.load())
        for number, text in enumerate(("one", "second"), 1):
            publish("in/a", text)
            # Each try takes the file's name away for a moment, so the file cannot be read here.
            wait_until(lambda: len(set(self.loads())) == number
                       and any("-seal-" in it for it in os.listdir("in")), "a failed move")
        os.remove("done/ballast")
        wait_until(lambda: "second" in contents("done").values(), "the move")
        wait_until(lambda: all("-kept-" in it or "-seal-" in it for it in os.listdir("in"))
                   and len(os.listdir("in")) == 2 * len(unsealed("in")), "the last lone seal")

    def test_no_seal_stays_after_a_rewrite_while_the_destination_is_full(self):
        self.check_a_rewrite_while_the_destination_is_full(1)

    def test_nor_with_three_dirwatches(self):
        self.check_a_rewrite_while_the_destination_is_full(3)

    def fail_once(self, *args):
        """With the default waits, in which another user's file that is moved in takes 40 s."""
        self.gate = Gate(self)
        self.gate.open()
        watcher = self.start("in", *CONTROL, *args, *FAILED, *self.load(WAIT, "[ -e mended ]"),
                             default_waits=True)
        write("in/a", "one")
        wait_for_status(failed_files=1, queued=0)
        write("mended")
        return watcher

    def check_a_retry(self, *args):
        watcher = self.fail_once(*args)
        self.gate.shut()
        self.send("retry")
        wait_until(lambda: len(self.loads()) == 2 or "40 seconds" in str(ask("status")), "a run")
        waiting = [(it["path"], it["reason"]) for it in ask("status")["waiting"]]
        self.assertEqual(waiting, [(self.path("a"), "is being worked on")])
        self.assertIn("1 file failed", self.send("health", status=1).err.text)
        self.gate.open()
        wait_for_status(delivered=1, failed_files=0)
        self.terminate(watcher)
        self.assertEqual(self.loads(), ["a=one"] * 2)

    def test_a_retry_runs_at_once_and_is_a_failure_until_it_has_succeeded(self):
        self.check_a_retry(*DONE)
        self.assertEqual((os.listdir("in"), contents("done")), ([], {"a": "one"}))

    def test_also_if_the_file_then_stays(self):
        self.check_a_retry()

    def test_a_file_that_is_being_mended_is_not_retried_before_it_is_finished(self):
        self.fail_once(*DONE)
        with open("failed/a", "ab", buffering=0) as file:
            file.write(b"+half")
            self.send("retry")
            wait_until(lambda: ask("status")["waiting"], "its return")
            write("in/fence")
            self.wait_for_load("fence=x")
            self.assertEqual(self.loads(), ["a=one", "fence=x"])

    def test_the_marker_of_a_set_with_a_failure_is_set_aside(self):
        for jobs in "1", "4":
            put("bad", "b", "c", "_SUCCESS", directory=f"in/{jobs}")
            os.chmod(f"in/{jobs}", 0o777)
            self.scan("-r", "-j", jobs, *MARKED, *DONE, *FAILED, *self.load(UNLESS_BAD), status=3)
            self.assertEqual([sorted(visible(f"{it}/{jobs}")) for it in ("in", "done", "failed")],
                             [[], ["b", "c"], ["_SUCCESS", "bad"]])

    def test_also_if_the_other_files_stay(self):
        put("bad", "b", "_SUCCESS")
        self.scan(*MARKED, *FAILED, *self.load(UNLESS_BAD), status=3)
        self.assertEqual((list(visible("in")), sorted(visible("failed"))),
                         (["b"], ["_SUCCESS", "bad"]))

    def test_or_if_only_the_state_knows_but_the_next_set_is_not_to_blame(self):
        args = (*STATE, *MARKED, *DONE, *FAILED, *self.load(UNLESS_BAD))
        put("bad", "b", "b.lock", "_SUCCESS")
        self.scan("--without", "{}.lock", *args, status=3)
        self.assertEqual(list(visible("failed")), ["bad"])
        os.unlink("in/b.lock")
        self.scan(*args)
        self.assertEqual((list(visible("done")), sorted(visible("failed"))),
                         (["b"], ["_SUCCESS", "bad"]))
        put("c", "_SUCCESS")
        self.scan(*args)
        self.assertEqual(sorted(visible("done")), ["_SUCCESS", "b", "c"])

    def test_without_a_place_for_failures_it_stays(self):
        put("bad", "b", "_SUCCESS")
        self.scan(*MARKED, *DONE, *self.load(UNLESS_BAD), status=3)
        self.assertEqual(sorted(visible("in")), ["_SUCCESS", "bad"])

    def assert_marker_is_last(self, directory, names):
        self.assertCountEqual(os.listdir(directory), names)
        times = {name: os.stat(f"{directory}/{name}").st_ctime_ns for name in names}
        self.assertEqual(max(times.values()), times["_SUCCESS"])

    def test_a_marker_is_copied_last_when_the_files_stay(self):
        names = [*"abcdefgh", "_SUCCESS"]
        put(*names)
        for jobs in "1", "4":
            self.scan(*MARKED, "-j", jobs, "--output-dir", jobs)
            self.assert_marker_is_last(jobs, names)

    def test_also_if_an_earlier_run_has_copied_some_of_them(self):
        args = (*STATE, *MARKED, "--output-dir", "out")
        put("a", "b", "_SUCCESS")
        self.scan("-n", 1, *args)
        self.assertIn(os.listdir("out"), (["a"], ["b"]))  # Files that wait may change places.
        self.scan(*args)
        self.assert_marker_is_last("out", ["a", "b", "_SUCCESS"])

    def test_but_not_if_it_came_first(self):
        write_after(write("in/_SUCCESS"), "in/a")
        self.scan(*MARKED, "--output-dir", "out")
        self.assertEqual(os.listdir("out"), ["a"])

    def test_nor_if_a_file_could_not_be_copied(self):
        put("a", "b", "_SUCCESS")
        write("out/a/in the way")
        os.chmod("out", 0o777)
        self.scan(*MARKED, "--output-dir", "out", status=3)
        self.assertCountEqual(os.listdir("out"), ["a", "b"])

    def test_max_wait_does_not_start_again_with_the_next_reason(self):
        self.start("in", *CONTROL, "--max-wait", 2, *MARKED, *self.load())
        with open("in/a", "wb", buffering=0) as upload:
            upload.write(b"half")
            wait_until(lambda: "--max-wait" in ask("health")["message"], "a long upload")
        wait_until(lambda: "_SUCCESS" in str(ask("status")["waiting"]), "the wait for the marker")
        self.assertRegex(ask("health")["message"], "longer than --max-wait: it waits for")
        write("in/a", "again")
        self.assertIn("longer than --max-wait", ask("health")["message"])


class AsStranger(AsOwner):
    def wrapper(self):
        return as_stranger()
