"""--move-done and --move-failed."""

import os
from pathlib import Path

from delivery_case import (BEGIN, CONTROL, NAME, PASS_GATE, STATE, DeliveryCase, Gate, contents,
                           fill, put, remembered, sh, wait_for_status, unkept, unsealed)
from harness import write

DONE = ("--move-done", "done")
FAILED = ("--move-failed", "failed")


class Moves(DeliveryCase):
    def test_files_go_by_their_result_and_keep_their_path_below_path(self):
        put("sub/good", "sub/bad")
        self.scan("-r", "--move-done", "new/done", *FAILED, "-x", "grep", "-q", "good", status=3)
        self.assertEqual(contents("new/done"), {"sub/good": "sub/good"})
        self.assertEqual(contents("failed"), {"sub/bad": "sub/bad"})
        self.assertEqual(unkept("in"), {})

    def test_a_file_stays_if_its_result_has_no_destination(self):
        put("a")
        self.scan(*DONE, "-x", "false", status=3)
        self.scan(*FAILED, "-x", "true")
        self.assertEqual(contents(self.dir), {"in/a": "a"})

    def test_a_file_is_moved_as_failed_only_after_its_last_retry(self):
        put("a")
        run = self.scan(*FAILED, "--retries", 2, "--retry-delay", 0,
                        "-x", *sh('cat "$1"', "false"), status=3)
        self.assertEqual(run.out.text, "aaa")
        self.assertEqual(contents("failed"), {"a": "a"})

    def test_a_taken_name_gets_a_number(self):
        os.makedirs("done/b")
        for turn in "123":
            for name in ("a.csv", "b"):
                write(f"in/{name}", turn)
            self.scan(*DONE, "-x", "true")
        self.assertEqual(contents("done"), {"a.csv": "1", "a.1.csv": "2", "a.2.csv": "3",
                                            "b.1": "1", "b.2": "2", "b.3": "3"})

    def test_the_longest_name_can_get_a_number_too(self):
        name = "n" * 251 + ".txt"
        write(f"done/{name}", "old")
        write(f"in/{name}", "new")
        self.scan(*DONE, "-x", "true")
        self.assertEqual(contents("done"), {name: "old", "n" * 249 + ".1.txt": "new"})

    def test_parallel_moves_to_one_name_lose_nothing(self):
        paths = [f"in{number}" for number in range(20)]
        for path in paths:
            write(f"{path}/same", path)
        self.complete("--scan-only", *paths, *DONE, "-j", 20, "-x", "true")
        self.assertCountEqual(contents("done").values(), paths)

    def test_a_destination_inside_the_tree_gives_one_run_for_each_file(self):
        put("old", directory="in/done")
        watcher = self.start("in", "-r", "-e", "both", "--dirs", "--move-done", "in/done",
                             "--move-failed", "in/failed", "-x", *sh(NAME, 'grep -q good "$1"'))
        for count, name in enumerate(["good", "bad", "good.too", "last"], 1):
            write(f"in/{name}", name)
            watcher.wait_for_lines(count)
        self.assertEqual(watcher.finish(), ["good", "bad", "good.too", "last"])
        self.assertCountEqual(unkept("in"), ["done/old", "done/good", "done/good.too",
                                             "failed/bad", "failed/last"])

    def test_a_name_that_comes_again_is_handled_again(self):
        self.start("in", *CONTROL, *STATE, *DONE, "-x", "true")
        for turn in (1, 2, 3):
            write("in/a", str(turn))
            wait_for_status(delivered=turn)
        self.assertEqual(contents("done"), {"a": "1", "a.1": "2", "a.2": "3"})

    def test_a_moved_file_leaves_the_state_and_is_never_reported_as_deleted(self):
        put("a", "b")
        args = (*STATE, "-e", "both", *DONE, *FAILED, "-x", *sh(NAME, 'grep -q a "$1"'))
        self.assertEqual(self.scan(*args, status=3).lines, ["a", "b"])
        self.assertEqual(remembered(), [])
        self.assertEqual(self.scan(*args).lines, [])

    def test_a_file_that_changed_during_its_command_is_run_again_and_then_moved(self):
        put("a")
        gate = Gate(self)
        watcher = self.start("in", "-n", 1, *DONE, "-x", *sh('cat "$1"', "echo", BEGIN, PASS_GATE))
        watcher.err.wait_for("began a")
        write("in/a", "second")
        gate.open()
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(watcher.lines, ["a", "second"])
        self.assertEqual(contents("done"), {"a": "second"})

    def test_a_file_that_keeps_changing_fails_with_a_hint_and_stays(self):
        for moves in DONE, (*DONE, *FAILED):
            with self.subTest(moves):
                put("a")
                run = self.scan(*moves, "-x", *sh('printf + >> "$1"'), status=3)
                self.assertEqual(run.err.text.count("--output-dir"), 1)
                self.assertEqual(unkept(self.dir), {"in/a": "a+++"})

    def test_a_command_may_take_the_file_away_itself(self):
        put("a")
        self.assertEqual(self.scan(*DONE, "-f", "%f", "-x", "rm").lines, ["a"])
        self.assertEqual(contents(self.dir), {})

    def test_directories_and_removals_run_the_command_and_move_nothing(self):
        watcher = self.start("in", "-r", "--dirs", "-e", "both", "-n", 2, *DONE, "-x", *sh(NAME))
        os.mkdir("in/sub")
        watcher.wait_for_lines(1)
        os.rmdir("in/sub")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual((watcher.lines, os.listdir("done")), (["sub", "sub"], []))

    def test_a_destination_that_was_cleared_away_is_made_again(self):
        watcher = self.start("in", "-n", 1, *DONE, "-x", "true")
        os.rmdir("done")
        write("in/a")
        self.assertEqual(watcher.wait(), 0)
        self.assertEqual(contents("done"), {"a": "x"})

    def test_a_move_that_fails_leaves_the_file_and_does_not_repeat_the_command(self):
        put("sub/a")
        write("done/sub", "in the way")
        run = self.scan("-r", *STATE, *DONE, "--retries", 2, "-x", *sh(NAME), status=3)
        self.assertEqual((run.lines, unsealed("in"), remembered()), (["a"], {"sub/a": "sub/a"}, []))

    def test_an_unusable_destination_is_refused_at_start(self):
        write("file")
        os.symlink("in", "alias")
        for option in ("--move-done", "--move-failed", "--output-dir"):
            for place, cause in (("file", "Not a directory"), ("file/sub", "Not a directory"),
                                 ("/proc", "/proc"), ("in", "itself watched"),
                                 ("alias", "itself watched")):
                with self.subTest(option=option, place=place):
                    self.assert_refused("in", option, place, "-x", "true", cause=cause)

    def test_a_move_with_nothing_before_it_is_refused(self):
        self.assert_refused("in", *DONE, cause="-x true")


class AcrossFileSystems(DeliveryCase):
    def setUp(self):
        super().setUp()
        self.done, self.wrapper = self.small_disk("done")

    def test_content_mode_mtime_and_links_survive_and_nothing_is_overwritten(self):
        write(self.done / "sub/a", "old")
        write("in/sub/a", "new" * 100000, mtime=1000000000).chmod(0o640)
        os.symlink("sub/a", "in/link")
        self.scan("-r", *DONE, "-x", "true", wrapper=self.wrapper)
        self.assertEqual(contents(self.done),
                         {"sub/a": "old", "sub/a.1": "new" * 100000, "link": "old"})
        moved = (self.done / "sub/a.1").stat()
        self.assertEqual((moved.st_mode & 0o777, moved.st_mtime), (0o640, 1000000000))
        self.assertEqual(os.readlink(self.done / "link"), "sub/a")
        self.assertEqual(list(Path("in").rglob("*")), [Path("in/sub")])

    def test_a_full_destination_leaves_the_source_and_no_part_of_it(self):
        put("a")
        ballast = fill(self.done)
        run = self.scan(*STATE, *DONE, "-x", "true", wrapper=self.wrapper, status=3)
        self.assertIn("No space left", run.err.text)
        self.assertEqual((unsealed("in"), os.listdir(self.done)), ({"a": "a"}, ["ballast"]))
        ballast.unlink()
        self.scan(*STATE, *DONE, "-x", "true", wrapper=self.wrapper)
        self.assertEqual((contents("in"), contents(self.done)), ({}, {"a": "a"}))
