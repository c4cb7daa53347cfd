"""dirwatch's troubles are not the file's: they set no file aside, and end no run."""

import itertools
import os
import re
import resource

import disks
from delivery_case import NAME, contents, numbered, put, sh, unsealed
from facilities import without_privilege
from faults import injecting, with_processes
from harness import lines_of, wait_until, write
from loading import DONE, FAILED, LoadCase, in_every_way

WAYS = (["-x"], ["-X"], ["--output-dir", "out", "-x"])


class Kernel(LoadCase):
    def test_one_without_statx_is_refused(self):
        put("f")
        self.assert_refused("in", *DONE, "-x", "true", cause="statx.*Linux 4.11",
                            wrapper=injecting("statx", "error=ENOSYS"))


class Commands(LoadCase):
    def test_a_command_line_in_one_word_is_refused_at_start(self):
        put("f")
        for way, command in itertools.product(WAYS, ("wc -l {}", "./load {}", "cat {} > {}.new")):
            with self.subTest(way=way, command=command):
                self.assert_refused("--scan-only", "in", *FAILED, *way, command,
                                    cause="no shell|No such file|placeholder")
                self.assertEqual(contents("in"), {"f": "f"})

    def test_a_script_with_no_interpreter_line_is_run_by_sh(self):
        write("script", 'echo "$1" >&2\n').chmod(0o755)
        for way in WAYS:
            with self.subTest(way):
                put("f")
                run = self.scan(*DONE, *FAILED, *way, "./script", "a word")
                self.assertEqual((run.err.text, os.listdir("in")), ("a word\n", []))

    def test_a_command_that_cannot_be_started_leaves_its_file_in_place(self):
        spoilers = {"No such file": lambda script: script.unlink(),
                    "Permission denied": lambda script: script.chmod(0o644),
                    "No such file|interpreter": lambda script: write(script, "#!/no/such\n")}
        for way, (cause, spoil) in itertools.product(WAYS, spoilers.items()):
            with self.subTest(way=way, cause=cause):
                script = write("script", "#!/bin/sh\n")
                script.chmod(0o755)
                watcher = self.start("in", "--no-initial-scan", "-n", 1, *DONE, *FAILED,
                                     *way, "./script")
                spoil(script)
                write("in/f")
                self.assertEqual(watcher.wait(), 3)
                self.assertEqual((contents("in"), contents("failed")), ({"f": "x"}, {}))
                self.assertRegex(watcher.err.text, f"script.*({cause})")


class Threads(LoadCase):
    def test_more_jobs_than_there_may_be_processes_go_on_with_fewer(self):
        put(*numbered(64))
        run = self.scan("-j", 32, *DONE, *FAILED, "-x", *sh(NAME, "exec sleep 0.1"),
                        wrapper=with_processes(24))
        self.assertCountEqual(run.lines, numbered(64))
        self.assertEqual((len(contents("done")), contents("failed")), (64, {}))

    def test_a_scan_gets_by_with_the_threads_that_it_can_have(self):
        names = [f"{directory}/{name}" for directory in numbered(30) for name in "ab"]
        put(*names)
        for limit in 2, 3:
            with self.subTest(limit):
                run = self.scan("-r", "-f", "%P", wrapper=with_processes(limit))
                self.assertEqual(run.lines, names)

    def test_idle_threads_leave_room_for_a_command(self):
        for way in WAYS:
            with self.subTest(way):
                put(*numbered(10))
                self.scan("--state", "s.db", *DONE, *FAILED, *way, "true",
                          wrapper=with_processes(6))
                self.assertEqual(contents("failed"), {})


@in_every_way
class Shortages(LoadCase):
    def test_a_file_that_comes_while_there_is_no_descriptor_is_handled_when_there_is_one(self):
        watcher = self.start("in", "--retry-delay", "20ms", *DONE, *FAILED, *self.load())
        write("in/first", "first")
        self.wait_for_files("done", {"first": "first"})
        # A descriptor that the job gave back later would let a command start, under this limit.
        fds = f"/proc/{watcher.pid}/fd"
        wait_until(lambda: not any(os.path.isdir(f"{fds}/{fd}") for fd in os.listdir(fds)),
                   "the end of the first job")
        taken = set(map(int, os.listdir(fds)))
        limits = resource.prlimit(watcher.pid, resource.RLIMIT_NOFILE)
        lowest_free = min(set(range(len(taken) + 1)) - taken)
        resource.prlimit(watcher.pid, resource.RLIMIT_NOFILE, (lowest_free, limits[1]))
        write("in/f", "text")
        watcher.err.wait_for("open files")
        resource.prlimit(watcher.pid, resource.RLIMIT_NOFILE, limits)
        self.wait_for_files("done", {"first": "first", "f": "text"})
        self.assertEqual(contents("failed"), {})

    def test_a_lack_of_memory_to_start_the_command_sets_no_file_aside(self):
        watcher = self.start("in", "--retry-delay", "20ms", *DONE, *FAILED, *self.load(),
                             wrapper=injecting("execve", "error=ENOMEM"))
        write("in/f", "text")
        watcher.err.wait_for("Cannot allocate memory")
        watcher.finish()
        self.assertEqual((contents("in"), contents("failed")), ({"f": "text"}, {}))


class Messages(LoadCase):
    """A failure names the file, the step and the cause."""

    def assert_named(self, run, step, cause):
        [line] = lines_of(run.err.text)
        self.assertIn(self.path("d/f"), line)
        self.assertRegex(line.replace(str(self.dir), ""), step)
        self.assertIn(cause, line)
        self.assertNotRegex(line, r"std::|errno|\bE[A-Z]{3,}\b")

    def setUp(self):
        super().setUp()
        put("d/f")

    def test_a_move(self):
        write("done/d")
        for way in "-x", "-X":
            self.assert_named(self.scan("-r", *DONE, way, "true", status=3), "mov",
                              "Not a directory")

    def test_an_output(self):
        write("out/d")
        self.assert_named(self.scan("-r", "--output-dir", "out", status=3),
                          "output|write|create|cop", "Not a directory")

    def test_a_source_that_cannot_be_read(self):
        os.chmod("in/d/f", 0)
        run = self.scan("-r", "--output-dir", "out", wrapper=without_privilege(), status=3)
        self.assert_named(run, "read|open", "Permission denied")

    def test_a_copy_that_does_not_reach_the_disk_keeps_its_source(self):
        disks.elsewhere(self, "done")
        run = self.scan("-r", *DONE, "-x", "true", status=3,
                        wrapper=injecting("fsync,fdatasync,syncfs", "error=EIO"))
        self.assert_named(run, "mov|cop|sync|write", "Input/output error")
        self.assertEqual((unsealed("in"), contents("done")), ({"d/f": "d/f"}, {}))

    def test_a_batch_that_was_set_aside_is_not_called_dropped_or_owed(self):
        for state in [], ["--state", "s.db"]:
            put("d/f")
            run = self.scan("-r", *state, *FAILED, "--retry-delay", 0, "-X", "false", status=3)
            self.assertRegex(run.err.text, "exit status 1")
            self.assertRegex(run.err.text, f"moved|{re.escape(str(self.dir))}/failed")
            self.assertNotRegex(run.err.text, "dropped|owed")
