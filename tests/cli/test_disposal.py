"""What becomes of a handled file: --delete-done, --prune, --move-name and {date}."""

import json
import os
import time

import disks
from delivery_case import STATE, Gate, contents, put, remembered
from facilities import as_stranger
from faults import at_time
from harness import lines_of, wait_until, write
from loading import DONE, FAIL_IF_BAD, FAILED, WAIT, LoadCase, in_every_way

DELETE = "--delete-done"


@in_every_way
class Deletion(LoadCase):
    def test_only_a_file_that_succeeded_is_deleted(self):
        put("good", "bad")
        self.scan(DELETE, *self.singly, *self.load(FAIL_IF_BAD), status=3)
        self.assertEqual(contents("in"), {"bad": "bad"})
        self.scan(DELETE, *FAILED, *self.load(FAIL_IF_BAD), status=3)
        self.assertEqual((contents("in"), contents("failed")), ({}, {"bad": "bad"}))

    def test_a_deleted_file_leaves_the_state_and_is_not_reported_as_gone(self):
        args = (*STATE, "-e", "both", "-f", "%p", "--new-only", DELETE, *self.load())
        for text in "12":
            write("in/f", text)
            self.scan(*args)
        self.scan(*args)
        self.assertEqual((self.loads(), remembered()), (["f=1", "f=2"], []))
        if self.way == "--output-dir":
            self.assertEqual(contents("out"), {"f": "1", "f.1": "2"})

    def test_a_file_that_changed_during_its_command_is_run_again_first(self):
        put("f")
        gate = Gate(self)
        self.start("in", DELETE, *self.load(WAIT))
        self.wait_for_load("f=f")
        write("in/f", "newer")
        gate.open()
        self.wait_for_load("f=newer")
        self.wait_for_files("in", {})

    def test_a_deletion_that_fails_is_tried_again_alone(self):
        put("f")
        os.chmod("in", 0o1777)
        args = (*STATE, DELETE, *self.load())
        run = self.scan(*args, wrapper=as_stranger(), status=3)
        self.assertRegex(run.err.text, "(delet|remov).*not permitted")
        os.chmod("in", 0o777)
        self.scan(*args, wrapper=as_stranger())
        self.assertEqual((self.loads(), os.path.exists("in/f")), (["f=f"], False))


class DeletionOptions(LoadCase):
    def test_a_symlink_is_deleted_and_not_its_target(self):
        os.symlink(write("target").resolve(), "in/link")
        self.scan(DELETE, "-x", "true")
        self.assertEqual((os.listdir("in"), os.path.exists("target")), ([], True))

    def test_a_directory_that_is_reported_is_not_deleted_with_what_it_holds(self):
        put("d/unselected")
        watcher = self.start("-r", "--dirs", "-g", "?", "in", "-n", 1, "--no-initial-scan", DELETE,
                             "-x", "true")
        os.rename("in/d", "in/e")
        self.assertEqual((watcher.wait(), contents("in")), (0, {"e/unselected": "d/unselected"}))

    def test_what_cannot_work_is_refused(self):
        put("f")
        for args, cause in (([DELETE], DELETE), ([DELETE, *DONE, "-x", "true"], DELETE),
                            (["--prune", "-x", "true"], "--prune"),
                            (["--move-name", "{/}", "-x", "true"], "--move-name"),
                            (["--move-name", "{/}", DELETE, "-x", "true"], "--move-name")):
            with self.subTest(args):
                self.assert_refused("--scan-only", "-r", "in", *args, cause=cause)
        self.assertEqual(contents("in"), {"f": "f"})


class Pruning(LoadCase):
    ARGS = ("-r", "--prune", DELETE, "-x", "true")

    def test_the_end_of_the_run_removes_what_dirwatch_has_emptied_and_nothing_else(self):
        os.makedirs("in/was empty")
        os.makedirs("in/parent/was empty")
        for disposal in [DELETE], DONE, FAILED:
            with self.subTest(disposal):
                put("a/b/c/f", "a/g", "kept/f", "kept/unselected", "parent/f")
                fails = disposal == FAILED
                self.scan("-r", "-g", "?", "--prune", *disposal, "-x", "false" if fails else "true",
                          status=3 if fails else 0)
                self.assertCountEqual(os.listdir("in"), ["was empty", "parent", "kept"])

    def test_a_path_is_never_removed_even_inside_another(self):
        put("inner/d/f")
        self.scan("in/inner", *self.ARGS)
        self.assertEqual((os.listdir("in"), os.listdir("in/inner")), (["inner"], []))

    def test_nor_is_the_directory_of_a_path_that_is_a_file(self):
        put("d/f")
        self.complete("--scan-only", "in/d/f", *self.ARGS)
        self.assertEqual(os.listdir("in/d"), [])

    def test_a_directory_stays_for_a_second_and_goes_without_a_record(self):
        watcher = self.start("in", "-e", "both", "--dirs", "-f", "%e %P", *self.ARGS)
        began = time.monotonic()
        write("next/f").parent.rename("in/d")
        wait_until(lambda: os.listdir("in") == [], "the pruning")
        self.assertGreaterEqual(time.monotonic() - began, 1)
        self.assertEqual([line for line in watcher.finish() if "DELETE" in line], [])

    def test_a_directory_that_is_used_again_meanwhile_is_pruned_after_that(self):
        put("d/f", "e/f")
        self.start("in", "--settle", "20ms", *self.ARGS)
        wait_until(lambda: not os.path.exists("in/d/f"), "the deletion")
        os.makedirs("in/d", exist_ok=True)
        with open("in/d/upload", "w"):
            wait_until(lambda: os.listdir("in") == ["d"], "the pruning of the other")
        wait_until(lambda: os.listdir("in") == [], "the pruning")

    def test_a_symlink_in_the_place_of_an_emptied_directory_is_not_followed(self):
        put("d/e/f")
        os.makedirs("outside/e")
        watcher = self.start("in", "-g", "f", "-f", "%P", *self.ARGS)
        watcher.wait_for_lines(1)
        os.rename("in/d", "taken")
        os.symlink("../outside", "in/d")
        watcher.finish()
        self.assertEqual(os.listdir("outside"), ["e"])


class Names(LoadCase):
    def on_the_day(self, *args):
        """At half past eleven at night, in a zone where it is the next day in UTC."""
        return self.scan(*args, wrapper=at_time("@2031-02-03 23:30:00"),
                         env={**os.environ, "TZ": "WEST+9"})

    def test_the_template_names_files_in_both_destinations_and_overwrites_none(self):
        put("d/good.txt", "e/good.txt", "d/bad.txt")
        self.scan("-r", *DONE, *FAILED, "--move-name", "{root}/{/.}.old",
                  "-x", "grep", "-q", "good", status=3)
        self.assertEqual(contents("done"), {"in/good.old": "d/good.txt",
                                            "in/good.1.old": "e/good.txt"})
        self.assertEqual(contents("failed"), {"in/bad.old": "d/bad.txt"})

    def test_the_date_is_the_local_day_or_has_a_format(self):
        put("f")
        self.on_the_day(*DONE, "--move-name", "{date}/{date:%Y/%m}-{/}", "--output-dir", "out",
                        "--output-name", "{date:%H}/{date}-{/}")
        self.assertEqual(contents("done"), {"2031-02-03/2031/02-f": "f"})
        self.assertEqual(contents("out"), {"23/2031-02-03-f": "f"})

    def test_the_date_is_no_placeholder_in_a_command_or_in_a_name(self):
        put("{date}%Y")
        run = self.scan(*DONE, "--move-name", "{/}", "-x", "echo", "{date}", "{date:%Y}", "{/}")
        self.assertEqual((run.lines, os.listdir("done")),
                         (["{date} {date:%Y} {date}%Y"], ["{date}%Y"]))

    def test_a_destination_that_looks_like_a_template_stays_literal_with_a_warning(self):
        for option, place, hint in (("--move-done", "done/%Y", "--move-name"),
                                    ("--move-done", "done/{date}", "--move-name"),
                                    ("--output-dir", "out/{/.}", "--output-name")):
            with self.subTest(place):
                put("f")
                run = self.complete("-q", "in", "-n", 1, option, place, "-x", "true")
                [line] = lines_of(run.err.text)
                self.assertIn(hint, line)
                self.assertEqual(os.listdir(place), ["f"])

    def test_a_template_that_leads_outside_is_refused(self):
        put("f")
        for template in "../{/}", "/tmp/{/}", "a/../../{/}", "", "{date:..}/{/}", "{date:/}{/}/..":
            with self.subTest(template):
                run = self.spawn("--scan-only", "in", *DONE, "--move-name", template, "-x", "true")
                self.assertIn(run.wait(), (1, 3))
                self.assertEqual((len(lines_of(run.err.text)), contents("in")), (1, {"f": "f"}))

    def test_a_name_that_would_lead_outside_leaves_its_file_in_place(self):
        put("...x")
        run = self.scan(*DONE, "--move-name", "{/.}/escaped", "-x", "true", status=3)
        self.assertEqual((len(lines_of(run.err.text)), contents("in")), (1, {"...x": "...x"}))

    def test_a_name_that_would_land_in_a_path_leaves_its_file_in_place(self):
        put("f", directory="done/in")
        run = self.spawn("done/in", "-n", 1, *DONE, "--move-name", "in/{/}.again", "-x", "true")
        self.assertIn(run.wait(), (1, 3))
        self.assertEqual(contents("done"), {"in/f": "f"})

    def test_a_json_record_says_where_the_file_went(self):
        disks.elsewhere(self, "done")
        write("done/f")
        put("f")
        self.assert_has(json.loads(self.scan("--json", *DONE, "-x", "true").out.text),
                        path=self.path("f"), moved_to=f"{self.dir}/done/f.1")
        put("f")
        self.assertIsNone(json.loads(self.scan("--json", "-x", "true").out.text).get("moved_to"))
