"""--with and --without: a file waits for its companions, and they go where it goes."""

import itertools
import os
import shutil
import time

import disks
from delivery_case import CONTROL, STATE, Gate, contents, numbered, put, sh, wait_for_status
from faults import Steps
from harness import wait_until, write
from loading import DONE, FAIL_IF_BAD, FAILED, GUESSING, WAIT, LoadCase, in_every_way, visible
from watch_case import LONG_AGO

SUM = ("--with", "{}.sum")
MARKED = ("--with", "{//}/_SUCCESS")


class Holding(LoadCase):
    def watch(self, *args):
        self.watcher = self.start("-r", "in", "-f", "%P", *args)
        self.seen = 0

    def assert_reported(self, *paths):
        """These, and no others, since the last call. A complete set follows them, to be sure."""
        fence = f"fence{self.seen}"
        for name in f"{fence}/x", f"{fence}/x.sum", f"{fence}/x.xml", f"{fence}/_SUCCESS":
            write(f"next/{name}", mtime=1)
        os.rename(f"next/{fence}", f"in/{fence}")
        wanted = {*paths, f"{fence}/x"}
        wait_until(lambda: wanted <= set(self.watcher.lines[self.seen:]), f"{wanted}")
        lines = self.watcher.lines[self.seen:]
        self.assertCountEqual([line for line in lines if not line.startswith("fence")], paths)
        self.seen += len(lines)

    def test_either_may_come_first_and_the_companion_is_not_reported(self):
        self.watch(*SUM)
        write("in/a")
        write("in/b.sum")
        self.assert_reported()
        write("in/a.sum")
        write("in/b")
        self.assert_reported("a", "b")

    def test_a_companion_has_to_be_finished(self):
        self.watch(*SUM)
        with open("in/a.sum", "wb", buffering=0) as companion:
            companion.write(b"half")
            write("in/a")
            self.assert_reported()
        self.assert_reported("a")

    def test_one_that_has_gone_again_does_not_count(self):
        self.watch(*SUM)
        write("in/a.sum").unlink()
        write("in/a")
        self.assert_reported()

    def test_a_companion_need_not_be_selected(self):
        self.watch(*SUM, "-g", "?", "--min-size", 1)
        write("in/a")
        write("in/a.sum", "")
        self.assert_reported("a")

    def test_every_companion_is_needed(self):
        self.watch(*SUM, "--with", "{.}.xml")
        write("in/a.tif")
        write("in/a.xml")
        self.assert_reported()
        write("in/a.tif.sum")
        self.assert_reported("a.tif")

    def test_one_marker_releases_the_files_of_its_directory(self):
        self.watch("--with", "{//}/_SUCCESS")
        put("d/a", "d/b", "d/deeper/c", "e/a")
        self.assert_reported()
        write("in/d/_SUCCESS", "")
        self.assert_reported("d/a", "d/b")

    def test_it_releases_them_in_the_order_in_which_they_came(self):
        names = [f"{number * 7 % 20}" for number in range(20)]
        for age, name in enumerate(names, 1):
            write(f"in/{name}", mtime=age)
        watcher = self.start("in", "-v", "-f", "%f", "--with", "_SUCCESS")
        watcher.err.wait_for("_SUCCESS", len(names))
        write("in/_SUCCESS", "")
        watcher.wait_for_lines(len(names))
        self.assertEqual(watcher.lines, names)

    def test_a_file_waits_while_any_blocker_exists_and_no_blocker_is_reported(self):
        self.watch("--without", "{}.aria2", "--without", "{}.lock")
        write("in/a.aria2")
        with open("in/a.lock", "w"):
            write("in/a")
            self.assert_reported()
            os.remove("in/a.aria2")
            self.assert_reported()
            os.remove("in/a.lock")
        self.assert_reported("a")

    def test_a_blocker_may_be_a_directory(self):
        self.watch("--without", "{}.lock")
        os.mkdir("in/a.lock")
        write("in/a")
        self.assert_reported()
        os.rmdir("in/a.lock")
        self.assert_reported("a")

    def test_a_file_that_goes_while_it_waits_has_no_event_at_all(self):
        self.watch(*SUM, "-e", "both")
        write("in/a")
        self.assert_reported()
        os.remove("in/a")
        write("in/a.sum").unlink()
        self.assert_reported()

    def test_a_reported_name_keeps_its_removal_if_a_waiting_file_is_renamed_over_it(self):
        put("a", "a.sum", "b")
        watcher = self.start("in", *SUM, *CONTROL, "-e", "both", "-f", "%c %P")
        wait_for_status(held=1, delivered=1)
        os.remove("in/a.sum")
        os.rename("in/b", "in/a")
        wait_until(lambda: "a.sum" in str(wait_for_status(held=1)["waiting"]), "a to wait")
        os.remove("in/a")
        self.assertEqual(watcher.wait_for_lines(2), ["new a", "removed a"])

    def test_or_if_it_is_removed_twice_behind_a_slow_command(self):
        gate = Gate(self)
        put("a", "a.sum", "slow", "slow.sum")
        script = sh('echo "$DIRWATCH_CHANGE $DIRWATCH_NAME"', f'[ "${{1##*/}}" != slow ] || {WAIT}')
        watcher = self.start("in", *SUM, *CONTROL, "-e", "both", "-x", *script)
        watcher.wait_for_lines(2)
        for change in os.remove, write, os.remove:
            change("in/a")
            wait_for_status(known=len(os.listdir("in")))
        gate.open()
        self.assertEqual(watcher.wait_for_lines(3), ["new a", "new slow", "removed a"])

    def test_polling_sees_a_companion_come_and_a_blocker_go(self):
        put("a", "b", "b.sum", "b.lock")
        self.watch(*SUM, "--without", "{}.lock", "--poll", "always", "--poll-interval", "20ms")
        self.assert_reported()
        write("in/a.sum")
        os.remove("in/b.lock")
        self.assert_reported("a", "b")

    def test_a_scan_leaves_a_file_for_the_run_that_finds_its_companion(self):
        put("a", "b.sum", "c", "c.sum", "c.lock")
        args = (*STATE, *SUM, "--without", "{}.lock", "-f", "%P")
        run = self.scan(*args)
        self.assertEqual((run.lines, run.err.text), ([], ""))
        put("a.sum", "b")
        os.remove("in/c.lock")
        self.assertCountEqual(self.scan(*args).lines, "abc")
        self.assertEqual(self.scan(*args).lines, [])

    def test_a_scan_gives_a_fresh_companion_its_second_look(self):
        for guessing in ("--no-lease",), GUESSING:
            with self.subTest(guessing):
                write("in/a", mtime=1)
                write("in/a.sum")
                self.assertEqual(self.scan(*SUM, *guessing, "-f", "%P").lines, ["a"])

    def test_a_signal_gives_it_that_too(self):
        write("in/a", mtime=1)
        write("in/a.sum")
        self.watch(*SUM, "--no-lease")
        self.terminate(self.watcher)
        self.assertEqual(self.watcher.lines, ["a"])

    def test_a_path_that_is_a_file_waits_for_a_companion_beside_it(self):
        put("a")
        watcher = self.start("in/a", *SUM, "-n", 1, "-f", "%f")
        write("in/a.sum")
        self.assertEqual((watcher.wait(), watcher.lines), (0, ["a"]))

    def test_a_waiting_file_does_not_keep_the_run_from_being_idle(self):
        put("a")
        self.assertEqual(self.complete("in", *SUM, "--idle", "50ms").lines, [])

    def test_nor_do_the_looks_for_a_blocker_once_a_second(self):
        put("a", "a.lock", "b", "b.lock", "c")
        run = self.complete("in", "--without", "{}.lock", "--idle", 1.5, "-f", "%P")
        self.assertEqual(run.lines, ["c"])

    def test_the_status_names_what_a_file_waits_for(self):
        put("a")
        self.watch(*SUM, *CONTROL)
        self.assertIn("a.sum", str(wait_for_status(held=1)["waiting"]))

    def test_a_later_version_waits_for_its_companion_to_be_written_again(self):
        self.watch(*SUM)
        put("a", "a.sum")
        self.assert_reported("a")
        write("in/a", "today's")
        self.assert_reported()
        write("in/a.sum")
        self.assert_reported("a")

    def test_also_in_a_later_run(self):
        args = (*STATE, *SUM, "-f", "%P")
        put("a", "a.sum")
        self.assertEqual(self.scan(*args).lines, ["a"])
        write("in/a", "today's")
        self.assertEqual(self.scan(*args).lines, [])
        write("in/a.sum")
        self.assertEqual(self.scan(*args).lines, ["a"])

    def use_up_companions_that_follow_at_once(self, *args):
        """The gaps vary, so that some companions come between a job's order and its look."""
        self.watch(*SUM, *args)
        names = numbered(200)
        for number, name in enumerate(names):
            write(f"in/{name}")
            for _ in range(number):
                os.stat("in")
            write(f"in/{name}.sum")
            self.watcher.wait_for_lines(number + 1)
        self.assert_reported(*names)
        for name in names:
            write(f"in/{name}", "today's")
        self.assert_reported()

    def test_a_companion_that_a_job_finds_before_the_watcher_is_used_up_too(self):
        self.use_up_companions_that_follow_at_once()

    def test_or_while_it_is_being_hashed(self):
        self.use_up_companions_that_follow_at_once("--compare", "content")

    def test_an_old_mtime_that_is_set_after_the_close_is_no_new_writing(self):
        self.watch(*SUM, *CONTROL, "-g", "?")
        write("in/a")
        write("in/a.sum")
        self.assert_reported("a")
        os.utime("in/a.sum", (1, 1))
        write("in/a", "before the watcher has looked at that")
        self.assert_reported()
        wait_for_status(held=1)
        write("in/a", "after it")
        self.assert_reported()
        write("in/a.sum", mtime=2)
        self.assert_reported("a")

    def test_nor_during_the_command_and_a_later_run_knows_that(self):
        gate = Gate(self)
        write("in/a")
        write("in/a.sum")
        args = (*STATE, *SUM, "-x", *sh('cat "$1"; echo', WAIT))
        watcher = self.start("in", *CONTROL, *args)
        watcher.wait_for_lines(1)
        os.utime("in/a.sum", (1, 1))
        write("in/fence")
        wait_for_status(known=3, held=0)
        gate.open()
        wait_for_status(delivered=1, held=1)
        self.terminate(watcher)
        write("in/a", "today's")
        self.assertEqual(self.scan(*args).lines, [])
        write("in/a.sum")
        self.assertEqual(self.scan(*args).lines, ["today's"])

    def test_a_touch_is_a_new_writing(self):
        put("a", "a.sum")
        self.watch(*SUM)
        self.assert_reported("a")
        for times in (time.time() - 60,) * 2, None:
            write("in/a", f"for {times}")
            self.assert_reported()
            os.utime("in/a.sum", times)
            self.assert_reported("a")

    def test_a_name_too_long_to_have_a_blocker_has_none(self):
        put("n" * 255)
        self.assertEqual(self.scan("--without", "{}.lock", "-f", "%P").lines, ["n" * 255])

    def test_with_i_a_companion_or_blocker_may_be_in_any_letter_case(self):
        self.watch(*SUM, "--without", "{}.lock", "-i")
        with open("in/b.Lock", "w"):
            for name in "a", "A", "b", "b.sum":
                write(f"in/{name}")
            self.assert_reported()
            write("in/a.SUM")
            self.assert_reported("a")
            os.remove("in/b.Lock")
        self.assert_reported("b")

    def test_a_template_that_cannot_work_is_refused(self):
        for option, template in itertools.product(
                ("--with", "--without"), ("", "{}", "{//}/../x", "{}/../../x", "/etc/{/}")):
            with self.subTest(option=option, template=template):
                self.assert_refused("--scan-only", "in", option, template, cause=option)


@in_every_way
class GoingAlong(LoadCase):
    def test_companions_go_by_the_result_of_their_file(self):
        put("good", "good.sum", "bad", "bad.sum", "early.sum")
        self.scan(*SUM, *DONE, *FAILED, *self.singly, *self.load(FAIL_IF_BAD), status=3)
        self.assertEqual(self.loads(), ["good=good", "bad=bad"])
        self.assertEqual([sorted(contents(place)) for place in ("in", "done", "failed")],
                         [["early.sum"], ["good", "good.sum"], ["bad", "bad.sum"]])

    def test_they_are_deleted_with_it(self):
        put("a.tif", "a.tif.sum", "a.xml")
        self.scan(*SUM, "--with", "{.}.xml", "--delete-done", *self.load())
        self.assertEqual((self.loads(), contents("in")), (["a.tif=a.tif"], {}))

    def test_one_whose_file_the_command_took_is_not_left_to_vouch_for_the_next(self):
        put("a", "a.sum")
        self.scan(*SUM, *DONE, *self.load('rm "$file"'))
        self.assertEqual((contents("in"), contents("done")), ({}, {"a.sum": "a.sum"}))

    def test_a_marker_that_came_last_follows_the_last_file(self):
        put("a", "b", "_SUCCESS")
        self.scan(*MARKED, *DONE, *self.load())
        self.assertEqual((os.listdir("in"), sorted(contents("done"))), ([], ["_SUCCESS", "a", "b"]))
        put("a")
        self.scan(*MARKED, *DONE, *self.load())
        self.assertEqual((os.listdir("in"), len(self.loads())), (["a"], 2))

    def test_one_that_came_first_stays_for_the_files_that_may_be_on_their_way(self):
        marker = write("in/_SUCCESS")
        wait_until(lambda: write("in/a").stat().st_ctime > marker.stat().st_ctime, "a tick")
        self.scan(*MARKED, *DONE, *self.load())
        self.assertEqual((os.listdir("in"), list(contents("done"))), (["_SUCCESS"], ["a"]))

    def test_a_shared_companion_stays_for_a_file_that_is_still_being_written(self):
        put("a.jpg", "a.xmp")
        with open("in/a.raw", "w"):
            self.start("in", "--with", "{.}.xmp", *DONE, *self.load())
            self.wait_for_files("done", {"a.jpg": "a.jpg"})
        self.wait_for_files("done", {"a.jpg": "a.jpg", "a.raw": "", "a.xmp": "a.xmp"})

    def test_a_companion_that_two_files_share_is_there_for_both(self):
        put("a.tif", "a.jpg", "a.xml")
        self.scan("--with", "{.}.xml", *DONE, *self.singly, *self.load("[ -e in/a.xml ] || exit 1"))
        self.assertEqual(self.loads(), ["a.tif=a.tif", "a.jpg=a.jpg"])

    def test_a_companion_that_is_replaced_during_the_command_is_not_deleted_unread(self):
        put("a", "a.sum")
        gate = Gate(self)
        watcher = self.start("in", *SUM, "--delete-done", "-n", 1,
                             *self.load('echo "sum=$(cat "$file.sum")" >> loads', WAIT))
        self.wait_for_load("sum=a.sum")
        write("next", "newer").rename("in/a.sum")
        gate.open()
        watcher.wait()
        self.assertTrue("sum=newer" in self.loads() or contents("in").get("a.sum") == "newer")


class MatchingNames(LoadCase):
    ARGS = (*SUM, "--with", "{.}.xml", *DONE, "-x", "true")

    def test_a_set_gets_one_number_whichever_of_its_names_is_taken(self):
        for taken in "a.tif", "a.tif.sum", "a.xml":
            with self.subTest(taken):
                shutil.rmtree("done", ignore_errors=True)
                write(f"done/{taken}", "earlier")
                put("a.tif", "a.tif.sum", "a.xml")
                self.scan(*self.ARGS)
                self.assertEqual(contents("done"), {taken: "earlier", "a.1.tif": "a.tif",
                                                    "a.1.tif.sum": "a.tif.sum", "a.1.xml": "a.xml"})

    def test_companions_follow_the_name_that_the_template_gives(self):
        put("a.tif", "a.tif.sum", "a.xml")
        self.scan("--move-name", "old/x-{/}", *self.ARGS)
        self.assertCountEqual(contents("done"), ["old/x-a.tif", "old/x-a.tif.sum", "old/x-a.xml"])

    def test_an_output_without_a_command_has_the_companions_too(self):
        write("out/a.xml", "earlier")
        put("a.jpg", "a.xml")
        self.scan("--with", "{.}.xml", "--output-dir", "out", "--delete-done")
        self.assertEqual((contents("in"), contents("out")),
                         ({}, {"a.xml": "earlier", "a.1.jpg": "a.jpg", "a.1.xml": "a.xml"}))

    def test_a_shared_companion_is_copied_unless_its_very_bytes_are_there(self):
        for name, text in ("a.jpg", "one"), ("a.raw", "two"), ("a.tif", "one"):
            put(name)
            write("in/a.xml", text, mtime=LONG_AGO)
            self.scan("--with", "{.}.xml", "--output-dir", "out", "--delete-done")
        self.assertEqual(contents("in"), {})
        self.assertEqual(contents("out"), {"a.jpg": "a.jpg", "a.xml": "one", "a.1.raw": "a.raw",
                                           "a.1.xml": "two", "a.tif": "a.tif"})

    def test_a_marker_is_copied_after_the_last_file_of_its_directory(self):
        for jobs in "1", "4":
            with self.subTest(jobs=jobs):
                names = [*"abcdefgh", "_SUCCESS"]
                put(*names, directory=f"in/{jobs}")
                self.scan("-r", *MARKED, "-j", jobs, "--output-dir", "out", "--delete-done")
                self.assertEqual(contents("in"), {})
                self.assertEqual(contents(f"out/{jobs}"), {name: name for name in names})
                times = [os.stat(f"out/{jobs}/{name}").st_ctime_ns for name in names]
                self.assertEqual(max(times), times[-1])

    def test_with_i_a_companion_keeps_its_spelling_there_and_back(self):
        put("bad", "bad.SUM")
        write("done/bad.SUM", "earlier")
        self.start("in", "-i", *CONTROL, *SUM, *DONE, *FAILED, "-x", *sh("test -e mended"))
        wait_for_status(failed_files=1, queued=0)
        write("mended")
        self.send("retry")
        self.wait_for_files("done", {"bad.SUM": "earlier", "bad.1": "bad", "bad.1.SUM": "bad.SUM"})

    def test_a_second_file_of_the_same_name_waits_for_a_companion_of_its_own(self):
        put("a", "a.sum")
        self.start("in", *CONTROL, *SUM, *DONE, *self.load())
        wait_for_status(delivered=1)
        write("in/a", "second")
        wait_for_status(held=1, delivered=1)
        write("in/a.sum", "its sum")
        self.wait_for_files("done", {"a": "a", "a.sum": "a.sum", "a.1": "second",
                                     "a.1.sum": "its sum"})

    def test_retry_brings_the_companions_back_too(self):
        put("bad", "bad.sum")
        self.start("in", *CONTROL, *SUM, *DONE, *FAILED,
                   *self.load(f'[ -e mended ] || {FAIL_IF_BAD}'))
        wait_for_status(failed_files=1, queued=0)
        write("mended")
        self.send("retry")
        self.wait_for_files("done", {"bad": "bad", "bad.sum": "bad.sum"})
        self.assertEqual(contents("failed"), {})


class Crashes(LoadCase):
    """SIGKILL before the first step of a move, before the second, and so on."""

    def check_each_step(self, *args):
        """Returns the files that there were, which have all left the inbox."""
        args = (*SUM, "--with", "{.}.xml", *args, *self.load())
        files = {}
        for step in itertools.count(1):
            names = [f"{step}.tif", f"{step}.tif.sum", f"{step}.xml"]
            put(*names)
            files.update(zip(names, names))
            steps = Steps()
            run = self.spawn("--scan-only", "in", *args, wrapper=steps.wrapper)
            is_killed = steps.reach(step, lambda: not run.is_running)
            run.kill()
            run.wait()
            self.scan(*args)
            self.assertEqual(visible("in"), {}, f"after a kill at step {step}")
            self.assertIn(f"{step}.tif={step}.tif", self.loads())
            if not is_killed:
                return files

    def assert_together(self, files):
        """A kill after a copy may leave a second, numbered one."""
        moved = visible("done")
        self.assertLessEqual(files.items(), moved.items())
        for name in moved:
            stem = name.removesuffix(".sum").rpartition(".")[0]
            self.assertLessEqual({f"{stem}.tif", f"{stem}.tif.sum", f"{stem}.xml"}, set(moved))

    def test_a_set_ends_up_together(self):
        self.assert_together(self.check_each_step(*DONE))

    def test_also_on_another_file_system(self):
        disks.elsewhere(self, "done")
        self.assert_together(self.check_each_step(*DONE))

    def test_or_is_deleted_whole(self):
        self.check_each_step("--delete-done")
