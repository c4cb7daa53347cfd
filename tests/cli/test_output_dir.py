"""--output-dir: each file becomes a new one, which is whole or absent."""

import json
import os
import signal
from pathlib import Path

from delivery_case import (BEGIN, CONTROL, PASS_GATE, STATE, DeliveryCase, Gate, ask, contents,
                           numbered, peak_kilobytes, put, remembered, sh, wait_for_status,
                           with_descriptors)
from harness import write

OUT = ("--output-dir", "out")
ROT13 = ("-x", "tr", "A-Za-z", "N-ZA-Mn-za-m")
HALF_THEN_WAIT = ("-x", *sh("printf half-", BEGIN, PASS_GATE, "cat"))


class Content(DeliveryCase):
    def test_arriving_texts_are_converted_and_a_second_pass_restores_them(self):
        texts = {"hello": "Hello, World!\n", "empty": "",
                 "every byte": os.fsdecode(bytes(range(256)) * 1000)}
        first = self.start("in", "-n", 3, *OUT, *ROT13)
        second = self.start("out", "-n", 3, "--output-dir", "back", *ROT13)
        for name, text in texts.items():
            write(f"in/{name}", text)
        self.assertEqual((first.wait(), second.wait()), (0, 0))
        self.assertEqual(Path("out/hello").read_text(), "Uryyb, Jbeyq!\n")
        self.assertEqual(contents("back"), texts)
        self.assertEqual(contents("in"), texts)

    def test_a_copy_keeps_mode_and_mtime_and_a_link_stays_a_link(self):
        source = write("in/sub/a", "text")
        source.chmod(0o751)
        os.utime(source, ns=(0, 10**18 + 123456789))
        os.symlink("sub/a", "in/link")
        self.scan("-r", *OUT)
        copy = os.stat("out/sub/a")
        self.assertEqual((copy.st_mode & 0o777, copy.st_mtime_ns),
                         (0o751, source.stat().st_mtime_ns))
        self.assertEqual(contents("out"), {"sub/a": "text", "link": "text"})
        self.assertEqual(os.readlink("out/link"), "sub/a")

    def test_a_command_gets_files_as_its_streams_and_no_appended_path(self):
        put("a")
        self.scan(*OUT, "-x", *sh("echo $#", "readlink /proc/self/fd/0", "test -f /dev/stdout"),
                  umask=0o027)
        self.assertEqual(contents("out"), {"a": f"0\n{self.path('a')}\n"})
        self.assertEqual(os.stat("out/a").st_mode & 0o777, 0o640)

    def test_a_link_is_not_followed_to_feed_a_command(self):
        os.symlink(write("private").resolve(), "in/link")
        self.assertIn("symlink", self.scan(*OUT, "-x", "cat", status=3).err.text)
        self.assertEqual(contents("out"), {})

    def test_the_record_describes_the_new_file(self):
        put("a.gz")
        run = self.scan(*OUT, "--output-name", "{/.}", "--json", "-x", "printf", "1234567")
        self.assert_has(json.loads(run.out.text), path=f"{self.dir}/out/a", name="a", size=7,
                        directory=f"{self.dir}/out", mtime=int(os.stat("out/a").st_mtime))
        self.assertEqual(self.scan(*OUT).lines, [f"{self.dir}/out/a.gz"])

    def test_a_large_file_passes_by_dirwatch_and_is_only_ever_seen_whole(self):
        size = 96 << 20
        for out, command in (("copied", ()), ("filtered", ("-x", "cat"))):
            with self.subTest(out):
                watcher = self.start("in", "--no-initial-scan", "--output-dir", out, *command)
                observer = self.start("--inotifywait", "-m", "--format", "%e %f", out,
                                      "-e", "create,modify,attrib,close_write,moved_to")
                before = peak_kilobytes(watcher.pid)
                with open("in/large", "wb") as file:
                    file.truncate(size)
                watcher.wait_for_lines(1)
                self.assertLess(peak_kilobytes(watcher.pid) - before, 16 << 10)
                self.assertEqual(os.path.getsize(f"{out}/large"), size)
                self.terminate(watcher)
                write(f"{out}/end")
                observer.out.wait_for("CREATE end")
                self.assertEqual([line for line in observer.lines if line.endswith(" large")],
                                 ["MOVED_TO large"])

    def test_more_jobs_than_there_are_descriptors_for_make_no_file_fail(self):
        put(*numbered(30))
        run = self.scan(*OUT, "-j", 30, "-x", *sh("sleep 0.1", "cat"), wrapper=with_descriptors(64))
        self.assertIn("ulimit -n", run.err.text)
        self.assertEqual(contents("out"), contents("in"))

    def test_removals_and_directories_are_ignored(self):
        put("a")
        watcher = self.start("in", "-r", "--dirs", "-e", "both", "-f", "%f", *OUT, "-x", "cat")
        watcher.wait_for_lines(1)
        os.remove("in/a")
        os.mkdir("in/sub")
        write("in/last")
        self.assertEqual(watcher.wait_for_lines(2), ["a", "last"])
        self.assertCountEqual(os.listdir("out"), ["a", "last"])


class Names(DeliveryCase):
    def test_several_paths_need_a_template(self):
        put("a")
        put("a", directory="other")
        self.assert_refused("in", "other", *OUT, cause="--output-name")
        self.scan("other", *OUT, "--output-name", "{root}/{rel}.copy")
        self.assertCountEqual(contents("out"), ["in/a.copy", "other/a.copy"])

    def test_a_second_path_cannot_be_added_without_a_template(self):
        self.start("in", *CONTROL, *OUT)
        self.assertIn("--output-name", self.send("add", "other", status=1).err.text)
        self.assert_has(ask("status"), requested_watches=1)

    def test_a_template_that_leaves_the_directory_is_refused(self):
        for template in ("../{/}", "/tmp/{/}", "a/../../{/}", ""):
            with self.subTest(template):
                self.assert_refused("in", *OUT, "--output-name", template, cause="--output-name")
        self.assert_refused("in", "--output-name", "{/}", cause="--output-dir")

    def test_an_absolute_placeholder_stays_inside(self):
        put("a")
        self.scan(*OUT, "--output-name", "{}")
        self.assertEqual(contents("out"), {self.path("a")[1:]: "a"})

    def test_neither_a_name_nor_a_link_leads_outside(self):
        put("...x")
        self.scan(*OUT, "--output-name", "{/.}/escaped", status=3)
        os.symlink(self.dir, "out/link")
        self.scan(*OUT, "--output-name", "link/escaped", status=3)
        self.assertCountEqual(os.listdir(), ["in", "out"])

    def test_a_rewritten_source_replaces_its_output_and_another_source_gets_a_number(self):
        write("out/a.txt", "from an earlier run")
        watcher = self.start("in", *OUT, "--output-name", "{/.}.txt", "-f", "%f")
        for count, name in enumerate(["a.1", "a.2", "a.1", "a.2"], 1):
            write(f"in/{name}", str(count))
            watcher.wait_for_lines(count)
        self.assertEqual(watcher.finish(), ["a.txt", "a.1.txt", "a.txt", "a.1.txt"])
        self.assertEqual(contents("out"), {"a.txt": "3", "a.1.txt": "4"})

    def test_with_a_state_each_source_keeps_its_output_across_runs(self):
        args = (*STATE, *OUT, "--output-name", "{/.}")
        put("r.csv", "r.txt")
        self.scan(*args)
        write("in/r.txt", "edited")
        self.scan(*args)
        self.assertEqual(contents("out"), {"r": "r.csv", "r.1": "edited"})
        write("in/r.xml", "third")
        write("in/r.csv", "edited too")
        self.scan(*args)
        self.assertEqual(contents("out"), {"r": "edited too", "r.1": "edited", "r.2": "third"})

    def test_a_reset_does_not_forget_who_made_an_output(self):
        put("r.csv")
        watcher = self.start("in", *STATE, *CONTROL, *OUT, "--output-name", "{/.}")
        watcher.wait_for_lines(1)
        ask("checkpoint")
        ask("reset")
        write("in/r.txt", "r.txt")
        watcher.wait_for_lines(2)
        self.assertEqual(contents("out"), {"r": "r.csv", "r.1": "r.txt"})

    def test_outputs_are_never_replaced_when_the_sources_are_consumed(self):
        for turn in "12":
            write("in/a", turn)
            self.scan(*OUT, "--move-done", "done")
        self.assertEqual(contents("out"), {"a": "1", "a.1": "2"})
        self.assertEqual(contents("done"), contents("out"))

    def test_an_output_that_would_land_on_a_watched_input_fails(self):
        put("a", directory="out/in")
        run = self.complete("--scan-only", "out/in", *OUT, "--output-name", "in/{/}",
                            "-x", "echo", status=3)
        self.assertIn("watched input", run.err.text)
        self.assertEqual(contents("out"), {"in/a": "a"})

    def test_outputs_inside_the_tree_are_not_inputs(self):
        watcher = self.start("in", "-r", "--output-dir", "in/out", "-f", "%P")
        for count, name in enumerate(["a", "sub/b", "c"], 1):
            write(f"in/{name}")
            watcher.wait_for_lines(count)
        self.assertEqual(watcher.finish(), ["a", "sub/b", "c"])


class WholeOrAbsent(DeliveryCase):
    def start_half_way(self, *args):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", *OUT, *args, *HALF_THEN_WAIT)
        watcher.err.wait_for("began a")
        return watcher, gate

    def test_an_output_is_hidden_and_unacknowledged_until_it_is_whole(self):
        watcher, gate = self.start_half_way(*CONTROL)
        self.assertEqual([(name[0], text) for name, text in contents("out").items()],
                         [(".", "half-")])
        self.assert_has(ask("status"), delivered=0)
        gate.open()
        wait_for_status(delivered=1)
        self.assertEqual(contents("out"), {"a": "half-a"})

    def test_a_second_dirwatch_reports_no_hidden_output(self):
        first = self.start("in", *OUT, "-n", 1)
        second = self.start("out", "-e", "both", "-f", "%e %f")
        write("in/a")
        self.assertEqual(first.wait(), 0)
        self.assertEqual(second.finish(), ["MOVED_TO a"])

    def test_a_failed_command_leaves_the_earlier_output(self):
        put("a")
        write("out/a", "earlier")
        run = self.scan(*OUT, "--move-failed", "failed", "-x", *sh("echo half", "false"), status=3)
        self.assertEqual(run.lines, [])
        self.assertEqual(contents(self.dir), {"out/a": "earlier", "failed/a": "a"})

    def test_a_retry_reads_and_writes_from_the_start(self):
        put("abc")
        self.scan(*OUT, "--retries", 1, "--retry-delay", 0,
                  "-x", *sh("cat", "[ $DIRWATCH_ATTEMPT = 2 ]"))
        self.assertEqual(contents("out"), {"abc": "abc"})

    def test_a_source_that_changes_meanwhile_is_converted_again(self):
        watcher, gate = self.start_half_way("-n", 1)
        write("new", "second").rename("in/a")
        gate.open()
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(contents("out"), {"a": "half-second"})

    def test_a_drain_that_is_cut_short_leaves_nothing(self):
        watcher, _ = self.start_half_way("--drain-timeout", 0.05)
        self.terminate(watcher)
        self.assertEqual(contents("out"), {})

    def test_what_a_crash_left_is_removed_at_the_next_start_and_not_before(self):
        watcher, _ = self.start_half_way()
        write("out/.mine.part")
        os.mkdir("empty")
        self.complete("--scan-only", "empty", *OUT)
        self.assertEqual(len(contents("out")), 2)
        watcher.signal(signal.SIGKILL)
        os.waitid(os.P_PID, watcher.pid, os.WEXITED | os.WNOWAIT)
        self.scan(*OUT)
        self.assertCountEqual(contents("out"), ["a", ".mine.part"])

    def test_a_full_disk_leaves_the_source_in_place_and_no_partial_output(self):
        out, wrapper = self.small_disk("out", size="256k")
        write("in/large", "x" * 500000)
        for command in ((), ("-x", "cat"), ("-x", *sh("cat", "true"))):
            with self.subTest(command):
                run = self.scan(*STATE, *OUT, "--move-done", "done", "--move-failed", "failed",
                                *command, wrapper=wrapper, status=3)
                self.assertRegex(run.err.text, "dirwatch: .*large.*No space left")
                self.assertEqual((os.listdir("in"), os.listdir(out), remembered()),
                                 (["large"], [], []))
