"""--folders: each directory directly in a PATH is one unit."""

import itertools
import json
import os
import shutil
import time

import disks
from delivery_case import (BEGIN, CONTROL, PASS_GATE, STATE, Gate, contents, fill, put, sh,
                           unsealed, wait_for_status)
from faults import Steps
from harness import wait_until, write
from loading import DONE, FAILED, LoadCase, visible

FOLDERS = ("--folders", "--settle", "100ms")
SIZES = ("-f", "%e %P %s")
COUNT = ("-x", *sh('echo "$DIRWATCH_NAME" $(find "$1" -type f | wc -l)'))


def put_folder(name):
    """Moves a whole folder in, and returns its contents by their paths below the PATH."""
    files = {f"{name}/{path}": path for path in ("a", "b", "sub/c")}
    for path, text in files.items():
        write(f"next/{path}", text, mtime=1000000000)
    os.rename(f"next/{name}", f"in/{name}")
    return files


class Reports(LoadCase):
    def test_a_folder_is_one_record_with_its_total_size_and_a_loose_file_is_another(self):
        put_folder("run")
        put("loose")
        run = self.complete("in", *FOLDERS, "--json", "-n", 2)
        records = {record["name"]: record for record in map(json.loads, run.lines)}
        self.assert_has(records["run"], event="EXISTING", type="dir", size=7, path=self.path("run"))
        self.assert_has(records["loose"], type="file", size=5)

    def test_a_batch_lists_it_once_however_many_files_it_has(self):
        put_folder("run")
        self.assertEqual(self.scan("--folders", "--settle", 0, "-f", "%P", "-X", "cat").lines,
                         ["run"])

    def test_a_scan_gives_a_fresh_file_its_second_look(self):
        put_folder("run")
        write("in/run/fresh")
        run = self.scan("--folders", "--settle", 0, "--no-lease", *SIZES)
        self.assertEqual(run.lines, ["EXISTING run 8"])

    def test_it_waits_for_a_selected_file_and_for_every_writer(self):
        watcher = self.start("in", *FOLDERS, "-g", "?", *SIZES)
        os.makedirs("in/empty/sub")
        write("in/other/unselected")
        os.makedirs("in/run/sub")
        with open("in/run/sub/a", "wb", buffering=0) as upload:
            write("in/run/b")
            put_folder("later")
            self.assertEqual(watcher.wait_for_lines(1), ["EXISTING later 7"])
            upload.write(b"whole")
        watcher.wait_for_lines(2)
        self.assertEqual(watcher.finish()[1:], ["EXISTING run 6"])

    def test_the_default_is_five_seconds(self):
        watcher = self.start("in", "--folders", "-n", 1)
        began = time.monotonic()
        write("in/run/a")
        self.assertEqual((watcher.wait(), watcher.lines), (0, [self.path("run")]))
        self.assertGreaterEqual(time.monotonic() - began, 4.9)

    def test_it_waits_for_its_marker(self):
        watcher = self.start("in", *FOLDERS, "--with", "{}/_SUCCESS", "-f", "%P")
        put_folder("early")
        put_folder("marked")
        write("in/marked/_SUCCESS", "")
        self.assertEqual(watcher.wait_for_lines(1), ["marked"])
        write("in/early/_SUCCESS", "")
        self.assertEqual(watcher.wait_for_lines(2), ["marked", "early"])

    def test_a_later_change_reports_it_again(self):
        put_folder("run")
        watcher = self.start("in", *FOLDERS, *SIZES)
        watcher.wait_for_lines(1)
        write("in/run/sub/more")
        watcher.wait_for_lines(2)
        os.remove("in/run/sub/c")
        self.assertEqual(watcher.wait_for_lines(3),
                         ["EXISTING run 7", "EXISTING run 8", "EXISTING run 3"])

    def test_the_state_repeats_only_a_folder_that_has_changed(self):
        for name in "same", "edited", "shrunk":
            put_folder(name)
        args = ("--folders", "--settle", 0, *STATE, "-f", "%P")
        self.assertCountEqual(self.scan(*args).lines, ["same", "edited", "shrunk"])
        self.assertEqual(self.scan(*args).lines, [])
        write("in/edited/sub/c", "SUB/C")
        os.remove("in/shrunk/sub/c")
        self.assertCountEqual(self.scan(*args).lines, ["edited", "shrunk"])

    def test_a_folder_that_has_gone_is_reported_if_removals_are_selected(self):
        put_folder("run")
        args = ("--folders", "--settle", 0, *STATE, "-e", "both", "-f", "%c %P")
        self.assertEqual(self.scan(*args).lines, ["new run"])
        shutil.rmtree("in/run")
        self.assertEqual(self.scan(*args).lines, ["removed run"])

    def test_a_folder_under_a_new_name_is_not_called_changed(self):
        put_folder("run")
        watcher = self.start("in", *FOLDERS, "-f", "%c %P")
        watcher.wait_for_lines(1)
        os.rename("in/run", "in/other")
        self.assertIn(watcher.wait_for_lines(2)[1], ("new other", "renamed other"))

    def test_a_scan_leaves_a_folder_that_is_young_or_has_a_writer(self):
        put_folder("run")
        self.assertEqual(self.scan("--folders", "--settle", "1h").lines, [])
        with open("in/run/sub/upload", "w"):
            self.assertEqual(self.scan("--folders", "--settle", 0).lines, [])

    def test_polling_finds_folders_too(self):
        watcher = self.start("in", *FOLDERS, "--poll", "always", "--poll-interval", "20ms", *SIZES)
        put_folder("run")
        self.assertEqual(watcher.wait_for_lines(1), ["EXISTING run 7"])

    def test_what_cannot_work_is_refused(self):
        for args in ["--output-dir", "out"], ["--dirs"]:
            self.assert_refused("in", "--folders", *args, cause="--folders")


class Moves(LoadCase):
    def handle_one(self, *args, **options):
        return self.complete("in", *FOLDERS, "-n", 1, *args, **options)

    def test_the_command_gets_the_folder_which_is_moved_whole_and_never_merged(self):
        write("done/run/earlier")
        files = put_folder("run")
        self.assertEqual(self.handle_one("-g", "a", *DONE, *COUNT).lines, ["run 3"])
        moved = {path.replace("run", "run.1"): text for path, text in files.items()}
        self.assertEqual((os.listdir("in"), contents("done")), ([], {"run/earlier": "x", **moved}))

    def test_a_batch_gets_folders_too_and_a_failure_sets_them_aside_whole(self):
        files = put_folder("run")
        run = self.handle_one(*FAILED, "-X", *sh("cat", "false"), status=3)
        self.assertEqual((run.lines, os.listdir("in")), ([self.path("run")], []))
        self.assertEqual(contents("failed"), files)

    def test_across_file_systems_links_modes_and_empty_directories_go_along(self):
        disks.elsewhere(self, "done")
        files = put_folder("run")
        os.mkdir("in/run/empty", 0o750)
        os.symlink("sub/c", "in/run/link")
        self.handle_one(*DONE, *COUNT)
        self.assertEqual((os.listdir("in"), contents("done")), ([], {**files, "run/link": "sub/c"}))
        self.assertEqual(os.stat("done/run/empty").st_mode & 0o777, 0o750)
        self.assertEqual(os.readlink("done/run/link"), "sub/c")

    def test_deletion_follows_no_symlink(self):
        put_folder("run")
        os.symlink(write("outside/f").parent.resolve(), "in/run/sub/link")
        self.handle_one("--delete-done", *COUNT)
        self.assertEqual((os.listdir("in"), contents("outside")), ([], {"f": "x"}))

    def test_only_what_was_selected_is_deleted(self):
        put("run/a.csv", "run/notes.pdf", "run/b.csv.part", "run/sub/c.csv")
        run = self.handle_one("--ignore-temp", "-g", "*.csv", "--delete-done", "-x", "true")
        self.assertCountEqual(os.listdir("in/run"), ["notes.pdf", "b.csv.part"])
        self.assertEqual(run.err.text.count("stays, with 2 files"), 1, run.err.text)

    def test_a_writer_of_a_file_that_is_not_selected_holds_the_folder(self):
        put("run/a.csv")
        with open("in/run/b.part", "w"):
            self.scan("--folders", "--settle", 0, "-g", "*.csv", *DONE, "-x", "true")
        self.assertEqual(os.listdir("in"), ["run"])

    def test_what_nfs_keeps_of_a_deleted_file_is_not_copied_along(self):
        disks.elsewhere(self, "done")
        files = put_folder("run")
        put("run/.nfs000000000000a1b200000003")
        self.handle_one(*DONE, *COUNT)
        self.assertEqual(contents("done"), files)

    def test_a_later_step_may_write_in_a_folder_that_was_moved_on_a_guess(self):
        put("run/a", "run/_SUCCESS")
        args = (*FOLDERS, "--no-lease", "--with", "{}/_SUCCESS", *STATE, *DONE, *COUNT)
        self.assertEqual(self.complete("in", "-n", 1, *args).lines, ["run 2"])
        write("done/run/report")
        self.assertEqual((self.scan(*args).lines, os.listdir("in")), ([], []))

    def test_a_full_destination_leaves_the_folder_whole_and_no_part_of_it(self):
        disks.tmpfs(self, "done", "64k")
        write("done/room", "x" * 4096)
        fill(self.dir / "done")
        os.remove("done/room")
        files = put_folder("run")
        self.assertIn("No space left", self.handle_one(*DONE, *COUNT, status=3).err.text)
        self.assertEqual((unsealed("in"), os.listdir("done")), (files, ["ballast"]))

    def test_a_file_that_cannot_be_copied_is_named_and_the_folder_stays_whole(self):
        disks.elsewhere(self, "done")
        files = put_folder("run")
        os.mkfifo("in/run/sub/pipe")
        self.assertIn("pipe", self.handle_one(*DONE, *COUNT, status=3).err.text)
        os.remove("in/run/sub/pipe")
        self.assertEqual((unsealed("in"), os.listdir("done")), (files, []))

    def check_a_change_during_the_command(self, change, count):
        put_folder("run")
        gate = Gate(self)
        watcher = self.start("in", *FOLDERS, "--delete-done",
                             *COUNT[:-1], f"{COUNT[-1]}; {BEGIN}; {PASS_GATE}")
        watcher.err.wait_for("began")
        change()
        gate.open()
        self.assertEqual(watcher.wait_for_lines(2), ["run 3", f"run {count}"])
        wait_until(lambda: os.listdir("in") == [], "the deletion")

    def test_a_folder_that_gains_a_file_during_its_command_is_run_again(self):
        self.check_a_change_during_the_command(lambda: write("in/run/sub/more"), 4)

    def test_so_is_one_in_which_a_file_is_rewritten(self):
        self.check_a_change_during_the_command(lambda: write("in/run/sub/c", "SUB/C"), 3)

    def test_a_name_that_comes_again_is_a_new_folder(self):
        self.start("in", *FOLDERS, *CONTROL, *STATE, *DONE, *COUNT)
        for turn in 1, 2:
            put_folder("run")
            wait_for_status(delivered=turn)
        self.assertCountEqual(os.listdir("done"), ["run", "run.1"])

    def test_retry_brings_a_folder_back(self):
        files = put_folder("run")
        self.start("in", *FOLDERS, *CONTROL, *DONE, *FAILED, "-x", *sh("test -e mended"))
        wait_for_status(failed_files=1, queued=0)
        write("mended")
        self.send("retry")
        self.wait_for_files("done", files)


class Crashes(LoadCase):
    """SIGKILL before the first step of a move, before the second, and so on."""

    def assert_all_whole(self, *places):
        for place in filter(os.path.exists, places):
            for name in os.listdir(place):
                if not name.startswith("."):
                    self.assertCountEqual(contents(f"{place}/{name}"), ["a", "b", "sub/c"], name)

    def check_each_step(self, *args):
        args = ("--folders", "--settle", 0, *args, *COUNT)
        files = {}
        for step in itertools.count(1):
            files.update(put_folder(f"run{step}"))
            steps = Steps()
            run = self.spawn("--scan-only", "in", *args, wrapper=steps.wrapper)
            is_killed = steps.reach(step, lambda: not run.is_running)
            run.kill()
            run.wait()
            self.assert_all_whole("in", "done")
            self.assertEqual({*run.lines, *self.scan(*args).lines}, {f"run{step} 3"})
            self.assert_all_whole("done")
            self.assertEqual(visible("in"), {}, f"after a kill at step {step}")
            if not is_killed:
                return files

    def test_a_folder_is_never_half_moved(self):
        self.assertEqual(self.check_each_step(*DONE), visible("done"))

    def test_nor_half_copied(self):
        disks.elsewhere(self, "done")
        self.assertLessEqual(self.check_each_step(*DONE).items(), visible("done").items())
        self.assertEqual([name for name in os.listdir("done") if name.startswith(".")], [])

    def test_nor_half_deleted(self):
        self.check_each_step("--delete-done")
