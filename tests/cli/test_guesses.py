"""A guess never costs data: an upload that only seemed finished is delivered whole in the end."""

import os
import signal

import disks
from delivery_case import STATE, contents, put, unsealed
from facilities import as_stranger
from faults import at_time
from harness import wait_until, write
from loading import DONE, FAILED, GUESSING, LoadCase, in_every_way, publish, visible


class UploadCase(LoadCase):
    def stall(self, *args, **options):
        """Starts dirwatch during an upload, and returns it once it has taken the first half."""
        self.upload = self.hold(open("in/f", "wb", buffering=0))
        self.upload.write(b"head")
        watcher = self.start("in", *args, **options)
        self.wait_for_load("f=head")
        wait_until(lambda: any("-kept-" in name for name in os.listdir("in")), "the move")
        return watcher

    def finish_upload(self):
        self.upload.write(b"+tail")
        self.upload.close()

    def assert_delivered_whole(self, watcher):
        self.wait_for_load("f=head+tail")
        self.wait_for_files("in", {})
        watcher.finish()
        self.assertIn("head+tail", visible("done").values())
        self.assertEqual(self.loads().count("f=head+tail"), 1)
        if self.way == "--output-dir":
            self.assertIn("head+tail", visible("out").values())


@in_every_way
class Stalls(UploadCase):
    def check_as_another_user(self):
        watcher = self.stall(*DONE, *self.load(), wrapper=as_stranger())
        said = len(watcher.err.text)
        self.finish_upload()
        self.assert_delivered_whole(watcher)
        self.assertIn(self.path("f"), watcher.err.text[said:])

    def test_another_users_upload_comes_back_and_the_destination_is_left_alone(self):
        self.check_as_another_user()
        self.assertEqual(contents("done"), {"f": "head", "f.1": "head+tail"})

    def test_watching_over_a_guess_does_not_keep_the_run_from_being_idle(self):
        write("in/f")
        self.complete("in", *GUESSING, *DONE, "--idle", 1.5, *self.load())
        self.assertEqual(contents("done"), {"f": "x"})

    def test_another_users_upload_outlasts_a_move_across_file_systems(self):
        disks.elsewhere(self, "done")
        self.check_as_another_user()


@in_every_way
class Restarts(UploadCase):
    def check_growth_while_down(self, number, *args):
        args = (*args, *GUESSING, *DONE, *self.load())
        watcher = self.stall(*args)
        watcher.signal(number)
        watcher.wait()
        self.finish_upload()
        self.assert_delivered_whole(self.start("in", *args))

    def test_a_hidden_source_needs_no_state_and_no_orderly_end(self):
        disks.elsewhere(self, "done")
        self.check_growth_while_down(signal.SIGKILL)

    def test_nor_does_a_state_get_in_its_way(self):
        self.check_growth_while_down(signal.SIGTERM, *STATE)


class Growth(UploadCase):
    def check_growth_after_the_restart(self):
        args = (*STATE, *GUESSING, *DONE, *self.load())
        self.stall(*args).finish()
        watcher = self.start("in", *args)
        self.finish_upload()
        self.assert_delivered_whole(watcher)

    def test_a_later_run_goes_on_looking_at_a_hidden_source(self):
        self.check_growth_after_the_restart()

    def test_also_if_the_destination_is_on_another_file_system(self):
        disks.elsewhere(self, "done")
        self.check_growth_after_the_restart()

    def test_a_later_scan_takes_up_what_grew_after_the_last(self):
        disks.elsewhere(self, "done")
        self.stall(*GUESSING, *DONE, *self.load()).finish()
        self.finish_upload()
        wait_until(lambda: self.scan(*DONE, *self.load()) and "f=head+tail" in self.loads(),
                   "a scan to load the whole file")
        self.assertIn("head+tail", visible("done").values())

    def test_half_a_file_that_failed_comes_back_when_it_grows(self):
        watcher = self.stall(*GUESSING, *DONE, *FAILED, *self.load('[ "$text" != head ]'))
        self.finish_upload()
        self.assert_delivered_whole(watcher)
        self.assertEqual(contents("failed"), {"f": "head"})

    def test_an_upload_that_was_deleted_comes_back_when_it_shrinks_too(self):
        self.stall(*GUESSING, "--delete-done", *self.load())
        self.upload.truncate(2)
        self.wait_for_load("f=he")

    def test_an_upload_may_stall_twice(self):
        disks.elsewhere(self, "done")
        self.stall(*GUESSING, *DONE, *self.load())
        self.upload.write(b"+body")
        self.wait_for_load("f=head+body")
        self.wait_for_files("in", {})
        self.finish_upload()
        self.wait_for_load("f=head+body+tail")

    def test_one_that_comes_back_does_not_replace_a_file_that_has_taken_its_name(self):
        disks.elsewhere(self, "done")
        watcher = self.stall(*GUESSING, *DONE, *self.load('[ "$text" != another ]'))
        publish("in/f", "another")
        watcher.err.wait_for("exit status 1")
        self.finish_upload()
        wait_until(lambda: any(load.endswith("=head+tail") for load in self.loads()),
                   "the whole file to be loaded")
        self.assertEqual(visible("in").get("f"), "another")

    def test_on_a_polled_mount_even_root_only_guesses(self):
        disks.bindfs(self, "mount")
        disks.move_onto("mount", "in")
        self.upload = self.hold(open("mount.backing/in/f", "wb", buffering=0))
        self.upload.write(b"head")
        watcher = self.start("in", "--poll-interval", "50ms", *DONE, *self.load())
        self.wait_for_files("done", {"f": "head"})
        self.wait_for_files("in", {})
        self.finish_upload()
        self.assert_delivered_whole(watcher)


class HiddenSources(UploadCase):
    def setUp(self):
        super().setUp()
        disks.elsewhere(self, "done")

    def hide(self):
        self.stall(*GUESSING, *DONE, *self.load()).finish()
        self.upload.close()
        [(path, text)] = unsealed("in").items()
        self.assertRegex(f"{path} {text}", r"^\.dirwatch-[^/]*\.part head$")

    def test_no_run_reports_one(self):
        self.hide()
        self.assertEqual(self.scan("-r", "--dirs").lines, [])
        self.scan("-r", *DONE, *self.load())
        self.assertEqual((self.loads(), contents("done")), (["f=head"], {"f": "head"}))

    def test_a_later_run_clears_one_after_a_quiet_hour_and_no_sooner(self):
        self.hide()
        self.scan(*DONE, *self.load(), wrapper=at_time("+55m"))
        self.assertEqual(list(unsealed("in").values()), ["head"])
        self.scan(*DONE, *self.load(), wrapper=at_time("+62m"))
        self.assertEqual((os.listdir("in"), self.loads()), ([], ["f=head"]))

    def test_one_that_grew_is_delivered_however_late_the_next_run_is(self):
        self.stall(*GUESSING, *DONE, *self.load()).finish()
        self.finish_upload()
        for _ in range(2):
            self.scan(*DONE, *self.load(), wrapper=at_time("+1d"))
        self.assertEqual(self.loads(), ["f=head", "f=head+tail"])

    def test_a_run_that_selects_other_files_leaves_one_to_the_run_that_selects_it(self):
        self.stall(*GUESSING, *DONE, *self.load()).finish()
        self.finish_upload()
        self.scan("-g", "*.csv", "--move-done", "others", *self.load())
        self.assertEqual((self.loads(), contents("others")), (["f=head"], {}))
        self.assert_delivered_whole(self.start("in", *DONE, *self.load()))

    def test_a_lease_or_a_close_leaves_nothing_hidden(self):
        put("leased")
        self.scan(*DONE, *self.load())
        watcher = self.start("in", "--no-lease", "-n", 1, *DONE, *self.load())
        write("in/closed")
        self.assertEqual((watcher.wait(), os.listdir("in")), (0, []))
