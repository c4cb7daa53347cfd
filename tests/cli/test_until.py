"""What --until ready, listening and line= wait for, and --pid, which gives a wait up."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from delivery_case import STATE, sh
from facilities import Terminal, as_stranger
from faults import injecting
from harness import DIRWATCH, lines_of, wait_until, write
from watch_case import LONG_AGO, WatchCase, frozen, status_field, unseen, upload, write_many

READY = ("--until", "ready", "-f", "%f")
POLLED = ("--poll", "always", "--poll-interval", "20ms")
#: No process has this number, since the kernel's limit is 2 ** 22.
DEAD = ("--pid", 2 ** 30)


def append(path, text):
    with open(path, "ab") as file:
        file.write(os.fsencode(text))


class WaitCase(WatchCase):
    def process(self):
        """One that runs until it is killed."""
        child = self.hold(subprocess.Popen(["cat"], stdin=subprocess.PIPE))
        self.addCleanup(child.kill)
        return child

    def said(self, run):
        return lines_of(run.err.text)[-1].removeprefix("dirwatch: ").replace(f"{self.dir}/", "")

    def lack(self, *args, **options):
        """What one look finds lacking."""
        run = self.complete(*args, *DEAD, status=2, **options)
        return next(line for line in lines_of(run.err.text) if "has ended" in line).partition(
            "; ")[2].replace(f"{self.dir}/", "")

    def lack_after(self, act, *args):
        """What is still lacking after `act`, which is called once the watches are in place."""
        child = self.process()
        run = self.start(*args, "--pid", child.pid)
        act()
        child.kill()
        self.assertEqual(run.wait(), 2, run.err.text)
        return self.said(run).partition("; ")[2]


class Ready(WaitCase):
    def test_yesterdays_file_does_not_count_without_the_initial_scan(self):
        write("in/app.deb")
        args = ("in/app.deb", *READY, "--no-initial-scan")
        self.assertEqual(self.lack(*args), "in/app.deb has not been reported by this run")
        for options in [], POLLED:
            run = self.start(*args, *options)
            append("in/app.deb", "new")
            self.assertEqual((run.wait(), run.lines), (0, ["app.deb"]))

    def test_nor_do_the_same_bytes_again_under_compare_content(self):
        write("in/a", "same")
        args = ("in", *READY, *STATE, "--compare", "content")
        self.assertEqual(self.complete(*args).lines, ["a"])
        self.assertIn("not been reported", self.lack_after(lambda: write("in/a", "same"), *args))
        write("in/a", "other")
        self.assertEqual(self.complete(*args, "--scan-only").lines, ["a"])

    def test_a_file_counts_for_each_path_that_has_it(self):
        os.symlink("in", "alias")
        run = self.start("in", "alias", "in/a", *READY, "--no-initial-scan")
        write("in/a")
        self.assertEqual((run.wait(), run.lines), (0, ["a"]))

    def test_a_half_written_match_holds_it_up_but_not_a_single_scan(self):
        write("in/a.whl")
        args = ("in", *READY, "-g", "*.whl")
        self.hold(upload("in/build.log"))
        with upload("in/b.whl"):
            self.assertEqual(self.lack(*args), "in/b.whl is still open for writing")
            self.assertEqual(self.complete(*args, "--scan-only").lines, ["a.whl"])
            run = self.start(*args)
        self.assertEqual((run.wait(), run.lines), (0, ["a.whl", "b.whl"]))

    def test_so_does_one_that_was_begun_before_the_baseline(self):
        with upload("in/b"):
            self.assertEqual(self.lack_after(lambda: write("in/a"), "in", *READY,
                                             "--no-initial-scan"), "in/b is still open for writing")

    def test_a_symlink_counts_by_what_it_leads_to(self):
        os.symlink("../target", "in/link")
        self.assertEqual(self.lack("in", *READY), "in/link is a symlink that leads nowhere")
        os.mkdir("target")
        self.assertIn("not a regular file", self.lack("in", *READY))
        os.rmdir("target")
        run = self.start("in", *READY)
        with upload("target"):
            self.assertEqual(self.lack("in", *READY),
                             "in/link leads to a file that is still open for writing")
            self.complete("in", *READY, "--scan-only", status=2)
        self.assertEqual(run.wait(), 0)
        self.complete("in", *READY, "--scan-only", "--no-lease")
        self.assertIn("smaller than --min-size", self.lack("in", *READY, "--min-size", 5))

    def test_a_link_to_an_unfinished_file_holds_it_up_and_a_dangling_one_does_not(self):
        write("in/a")
        os.symlink("../target", "in/link")
        self.complete("in", *READY)
        with upload("target"):
            self.assertIn("in/link leads to", self.lack("in", *READY))


class Pid(WaitCase):
    def test_the_end_of_a_process_that_nobody_has_waited_for_ends_the_wait(self):
        child = self.process()
        run = self.start("in/app.deb", *READY, "--pid", child.pid)
        child.kill()
        self.assertEqual(run.wait(), 2)
        self.assertEqual(self.said(run), f"process {child.pid} has ended: 0 of 1 paths ready; "
                                         "in/app.deb does not exist")

    def test_what_it_wrote_last_is_found_however_seldom_the_polls_come(self):
        for number, wait in enumerate([READY, ("-n", 1, "-f", "%f"), ("-f", "%f")]):
            child = self.process()
            run = self.start(f"out{number}/sub", *wait, "--poll", "always", "--sync-interval", "1h",
                             "--poll-interval", "200ms", "--pid", child.pid)
            with frozen(run):
                write(f"out{number}/sub/a")
                child.kill()
                child.wait()
            self.assertEqual((run.wait(), run.lines), (0, ["a"]))

    def test_it_sits_out_a_default_wait_and_settle(self):
        for name, options in ("a", []), ("b", ["--settle", "300ms"]):
            write(f"in/{name}")
            self.complete("in", *READY, *DEAD, *options, "--move-done", "done", "-x", "true",
                          default_waits=True)
            self.assertIn(name, os.listdir("done"))

    def test_with_no_condition_it_finishes_what_is_there(self):
        write("in/a")
        with upload("in/b"):
            run = self.complete("in", *DEAD, "-x", *sh('echo "$DIRWATCH_NAME"'))
            self.assertEqual(run.lines, ["a"])
            self.assertIn("in/b is still open", self.said(run))
            self.complete("in", *DEAD, "--idle", "1h", status=2)
        self.complete("in", *DEAD, "--idle", "1h", "--init-delay", "1h")
        self.complete("in", *DEAD, "-x", "false", status=3)

    def test_a_count_that_is_not_reached_is_lacking(self):
        write("in/a")
        self.assertIn("1 of 2 events", self.said(self.complete("in", *DEAD, "-n", 2, status=2)))

    def test_its_own_moves_can_still_empty_the_folder(self):
        write("in/a")
        self.complete("in", *DEAD, "--until", "empty", "--move-done", "done", "-x", "true")

    def test_a_companion_is_not_waited_for(self):
        write("in/a")
        self.assertIn("a.sum", self.said(
            self.complete("in", *DEAD, *READY, "--with", "{}.sum", status=2)))

    def test_another_users_process_is_waited_for(self):
        os.chmod(".", 0o755)
        child = self.process()
        run = self.start("in", *READY, "--pid", child.pid, wrapper=as_stranger())
        write("in/a")
        self.assertEqual((run.wait(), run.lines), (0, ["a"]))

    def test_refusals(self):
        self.assert_refused("in", "--pid", 0, cause="--pid: '0' is not")
        self.assert_refused("in", *DEAD, "--scan-only", cause="--pid and --scan-only")


class Listening(WaitCase):
    UNTIL = ("--until", "listening")

    def bind(self, path, kind=socket.SOCK_STREAM):
        server = self.hold(socket.socket(socket.AF_UNIX, kind))
        server.bind(path)
        return server

    def test_only_a_socket_that_answers_counts(self):
        self.bind("dead").close()
        write("file")
        os.mkfifo("fifo")
        self.assertEqual(self.lack(*self.UNTIL, "dead", "file", "fifo"),
                         "dead is a socket that nothing listens on; file is not a socket; "
                         "fifo is not a socket")

    def test_it_waits_for_each_listen_and_leaves_a_server_that_is_up_alone(self):
        for options in [], POLLED:
            name = f"run{len(options)}"
            first = self.bind(f"{name}.sock")
            first.listen(1)
            run = self.start(*self.UNTIL, f"{name}.sock", f"{name}/b.sock", *options)
            os.mkdir(name)
            second = self.bind(f"{name}/b.sock")
            self.complete(*self.UNTIL, f"{name}/b.sock", "--scan-only", status=2)
            self.assertTrue(run.is_running)
            second.listen()
            self.assertEqual((run.wait(), run.lines), (0, []))

    def test_other_kinds_of_socket_and_a_long_path(self):
        os.makedirs("d" * 120)
        self.bind("packets", socket.SOCK_SEQPACKET).listen()
        self.bind("datagrams", socket.SOCK_DGRAM)
        os.rename("packets", "d" * 120 + "/packets")
        self.complete(*self.UNTIL, "d" * 120 + "/packets", "datagrams", "--scan-only")

    def test_another_user_needs_the_right_to_connect(self):
        os.chmod(".", 0o755)
        self.bind("s").listen()
        os.chmod("s", 0o600)
        self.assertEqual(self.lack(*self.UNTIL, "s", wrapper=as_stranger()),
                         "s cannot be connected to: Permission denied")
        os.chmod("s", 0o666)
        self.complete(*self.UNTIL, "s", wrapper=as_stranger())

    def test_options_for_files_are_refused(self):
        self.assert_refused(*self.UNTIL, "s", "-r", cause="--until listening and --recursive")


class Lines(WaitCase):
    UP = ("--until", "line=^up")
    NEW = (*UP, "--no-initial-scan")
    options = ()

    def wait(self, *args, **options):
        return self.start(*args, *self.options, **options)

    def assert_finds(self, run, *lines):
        self.assertEqual((run.wait(), run.lines), (0, list(lines)), run.err.text)

    def test_a_log_that_comes_later_and_stays_open(self):
        run = self.wait(*self.UP, "logs/a.log")
        os.mkdir("logs")
        with open("logs/a.log", "wb", buffering=0) as log:
            log.write(b"starting\nup")
            self.assertEqual(self.lack(*self.UP, "logs/a.log"),
                             "logs/a.log ends in a line that matches, but lacks its newline")
            log.write(b" at last\r\nup again\n")
            self.assert_finds(run, "up at last")

    def test_each_path_needs_one_in_a_selected_file(self):
        write("in/a.log", "up a\n")
        write("two/a.txt", "up in another file\n")
        run = self.wait(*self.UP, "in", "two", "-r", "-g", "*.log")
        run.wait_for_lines(1)
        write("two/sub/b.log", "up b\n")
        self.assert_finds(run, "up a", "up b")

    def test_old_lines_can_be_left_out_wherever_their_file_goes(self):
        write("in/log", "up yesterday\n")
        run = self.wait(*self.NEW, "in")
        os.utime("in/log")
        append("in/log", "stopping\n")
        os.rename("in/log", "in/log.1")
        write("in/log", "up today\n")
        self.assert_finds(run, "up today")

    def test_a_log_whose_folder_is_away_just_as_it_is_read(self):
        write("in/log", "up\n")
        slowly = [*injecting("openat", "delay_enter=500ms"), "-P", self.dir / "in/log"]
        run = self.spawn("--until", "line=up", "in", "--poll-interval", "50ms", wrapper=slowly)
        wait_until(lambda: "in/log" in Path("trace").read_text(), "the open of the log")
        os.rename("in", "away")
        wait_until(lambda: "DELAYED" in Path("trace").read_text(), "the end of that")
        os.rename("away", "in")
        self.assertEqual((run.wait(), run.lines), (0, ["up"]))

    def test_a_log_that_is_truncated_and_grows_past_its_old_end(self):
        write("log", "1 starting\n")
        run = self.wait(*self.NEW, "log")
        with frozen(run):
            write("log", "up\nand running for long\n")
        self.assert_finds(run, "up")

    def test_the_last_line_of_a_log_that_is_rotated_away(self):
        write("log", "starting\n")
        run = self.wait(*self.NEW, "log")
        with frozen(run):
            append("log", "up\n")
            os.rename("log", "log.1")
        self.assert_finds(run, "up")

    def test_another_user_waits_until_the_log_can_be_read(self):
        os.chmod(".", 0o755)
        write("log", "up\n").chmod(0o600)
        self.assertEqual(self.lack(*self.UP, "log", wrapper=as_stranger()),
                         "log cannot be read: Permission denied")
        run = self.wait(*self.UP, "log", wrapper=as_stranger())
        os.chmod("log", 0o644)
        self.assert_finds(run, "up")


class PolledLines(Lines):
    options = POLLED


class EitherUser(WaitCase):
    """Its tests run as the user of the tests, and in a subclass as one who owns nothing."""

    def spawn(self, *args, **options):
        os.chmod(".", 0o755)
        return super().spawn(*args, **{"wrapper": self.user(), **options})

    def user(self):
        return []


class OddLogs(EitherUser):
    def assert_finds(self, act, line, *args):
        for options in [], POLLED:
            with open("log", "wb", buffering=0) as log:
                steps = act(log)
                next(steps)
                run = self.start(*Lines.UP, "log", *args, *options)
                for _ in steps:
                    run.stop()
                    run.resume()
                self.assertEqual((run.wait(), run.lines), (0, [line]), run.err.text)

    def test_the_rest_of_an_old_line_is_no_new_line(self):
        def act(log):
            yield log.write(b"the server is not ")
            log.write(b"up\nup now\n")
        self.assert_finds(act, "up now", "--no-initial-scan")

    def test_a_log_that_is_truncated_under_its_writer(self):
        def act(log):
            yield log.write(b"starting\n" * 300_000)
            os.truncate("log", 0)
            log.write(b"up\n")
        self.assert_finds(act, "up")

    def test_a_log_that_is_given_its_size_first(self):
        def act(log):
            log.truncate(2 ** 22)
            yield log.write(b"starting\n")
            yield log.write(b"u")
            log.write(b"p\n")
        for options in [], ["--no-initial-scan"]:
            self.assert_finds(act, "up", *options)

    def test_text_far_inside_such_a_log(self):
        def act(log):
            yield log.truncate(2 ** 22)
            os.pwrite(log.fileno(), b"up\n", 2 ** 21)
        self.assert_finds(act, "up", "--poll-interval", "50ms")

    def test_a_late_line_of_a_file_that_has_no_size(self):
        """The stack comes after all the libraries, and one read gives a page at most."""
        run = self.complete("--scan-only", "--until", r"line=\[stack\]", "/proc/self/smaps")
        self.assertRegex(run.lines[0], "stack")

    def test_files_that_come_and_go_leave_no_memory_behind(self):
        run = self.start(*Lines.UP, "in", "-r", "--poll-interval", "20ms",
                         env={**os.environ, "MALLOC_ARENA_MAX": "1"})

        def memory_after(rounds):
            for number in rounds:
                write_many(f"in/{number}", 500)
                run.stop()
                run.resume()
                shutil.rmtree(f"in/{number}")
            return int(status_field(run, "RssAnon"))
        before = memory_after(range(6))
        if b"__asan_init" not in Path(DIRWATCH).read_bytes():  # It keeps what is freed.
            self.assertLess(memory_after(range(6, 30)) - before, 1024)


class OddLogsOfAnotherUser(OddLogs):
    def user(self):
        return as_stranger()


class Messages(EitherUser):
    def test_a_file_as_old_as_the_stamp_is_not_newer(self):
        ctime = write("in/app", "up\n").stat().st_ctime_ns
        os.utime(write(".start"), ns=(ctime, ctime))
        for options in [], POLLED:
            newer = ("in/app", "--newer", ".start", *options)
            self.assertRegex(self.lack(*READY, *newer), "^in/app has the very same time as ")
            self.assertRegex(self.lack(*Lines.UP, *newer), "^in/app has the very same time as ")
        run = self.start("in/app", "--newer", ".start", *READY)
        wait_until(lambda: write("in/app").stat().st_ctime_ns > ctime, "a tick")
        self.assertEqual(run.wait(), 0)

    def test_empty_counts_the_files_and_names_the_oldest(self):
        empty = ("in", "-r", "--until", "empty")
        write("in/sub/old", mtime=time.time() - 5.5 * 3600)
        self.assertEqual(self.lack(*empty), "in/sub/old is still there (1 file, 5h old)")
        write("in/a", mtime=time.time() - 600)
        with upload("in/open"):
            self.assertEqual(self.lack(*empty),
                             "in/sub/old is still there (the oldest of 3 files, 5h old)")
            self.assertIn("the oldest of 3 files",
                          self.complete(*empty, "--scan-only", status=2).err.text)


class MessagesOfAnotherUser(Messages):
    def user(self):
        return as_stranger()


class Comparisons(EitherUser):
    def test_other_bytes_under_a_new_name_are_no_rename(self):
        os.mkdir("states")
        os.chmod("states", 0o777)

        def reports():
            return [self.complete("--scan-only", "--state", f"states/{events}", "--compare=content",
                                  "--settle=0", "-e", events, "-f", "%c %f", "in").lines
                    for events in ("new,changed", "renamed")]
        for name in "edited", "kept", "log":
            write(f"in/{name}", "old", LONG_AGO)
        reports()
        for name in "edited", "kept", "log":
            os.rename(f"in/{name}", f"in/{name}.1")
        for name in "edited.1", "log.1", "log":
            write(f"in/{name}", "new", LONG_AGO)
        self.assertEqual([sorted(lines) for lines in reports()],
                         [["new edited.1", "new log", "new log.1"], ["renamed kept.1"]])
        self.assertEqual(reports(), [[], []])

    def test_a_wait_that_ends_while_its_file_is_being_read_has_failed(self):
        write("in/a")
        slowly = [*injecting("read", "delay_enter=6s:when=1"), "-P", self.dir / "in/a"]
        run = self.complete("in", "--compare", "content", *READY, "--settle", 0, "-t", "1s",
                            "-x", "true", wrapper=[*slowly, *self.user()], status=2)
        self.assertRegex(run.err.text, "timed out after 1s: ")


class ComparisonsOfAnotherUser(Comparisons):
    def user(self):
        return as_stranger()


class LineDetails(WaitCase):
    def find(self, regex, *args, status=0):
        return self.complete("--scan-only", "--until", f"line={regex}", *args, status=status).lines

    def test_a_server_that_writes_what_its_last_run_wrote(self):
        write("log", "up\n", mtime=1)
        self.assertEqual(self.lack_after(lambda: os.utime("log"), *Lines.NEW, "log"),
                         "log has no new line that matches")
        run = self.start(*Lines.NEW, "log")
        with frozen(run):
            write("log", "up\n", mtime=2)
        self.assertEqual((run.wait(), run.lines), (0, ["up"]))

    def test_a_line_whose_event_is_lost(self):
        run = self.start(*Lines.NEW, "in")
        with unseen(run):
            write("in/log", "up\n")
        self.assertEqual((run.wait(), run.lines), (0, ["up"]))

    def test_a_line_is_matched_on_its_first_mebibyte(self):
        write("log", "x" * (2 ** 20 - 1) + "ab" + "y" * 2 ** 21 + "\nlast\n")
        self.assertEqual(self.find(".*a$", "log"), ["x" * (2 ** 20 - 1) + "a"])
        self.find("b|y", "log", status=2)
        self.assertEqual(self.find("^last$", "log"), ["last"])

    def test_lines_are_bytes_and_no_match_spans_two(self):
        write("log", "a\nb\ncaf\udce9\0 UP\nCAFÉ\n\n")
        self.find(r"a\sb", "log", status=2)
        self.assertEqual(self.find("up", "log", "-i"), ["caf\udce9\0 UP"])
        self.assertEqual(self.find("^café$", "log", "-i"), ["CAFÉ"])
        self.assertEqual(self.find("^$", "log"), [""])
        self.assertEqual(self.find("a", "log", "-qq"), [])

    def test_a_line_cannot_steer_a_terminal(self):
        terminal = Terminal(self)
        write("log", "up \x1b[2J!\n")
        self.complete(*Lines.UP, "log", stdout=terminal.fd)
        self.assertNotIn("\x1b", terminal.wait_for("!"))

    def test_a_link_below_a_path_is_not_followed_and_a_fifo_is_not_opened(self):
        write("secret", "up\n")
        os.symlink("../secret", "in/link")
        os.mkfifo("in/fifo")
        self.find("up", "in", status=2)
        self.assertEqual(self.find("up", "in/link"), ["up"])

    def test_many_files_need_few_descriptors_and_each_byte_is_read_once(self):
        for number in range(300):
            write(f"in/{number}", "down\n" * 10_000)
        run = self.start(*Lines.UP, "in", wrapper=["prlimit", "--nofile=100"])

        def bytes_read():
            with open(f"/proc/{run.pid}/io") as counts:
                return int(counts.readline().split()[1])
        wait_until(lambda: bytes_read() >= 300 * 50_000, "all files to be read")
        for number in range(299):
            append(f"in/{number}", "down\n")
        run.stop()
        self.assertLess(bytes_read(), 330 * 50_000)
        append("in/0", "up\n")
        run.signal(signal.SIGUSR2)
        self.assertEqual((run.wait(), run.lines), (0, ["up"]))

    def test_a_pattern_that_runs_away_gets_one_warning(self):
        write("log", ("a" * 50 + "!\n") + "aa\n")
        run = self.complete("--until", r"line=^(a|aa|a+)+$", "log", "-q")
        self.assertEqual(run.lines, ["aa"])
        self.assert_one_warning(run, "takes too long on a line of")

    def test_refusals(self):
        self.assert_refused("in", "--until", "line=(", cause="bad regex")
        self.assert_refused("in", "--until", "line", cause="listening or line=REGEX")
        self.assert_refused("in", *Lines.NEW, "--scan-only", cause="nothing to report")
        for option in ["--json"], STATE, ["-x", "true"]:
            self.assert_refused("in", *Lines.UP, *option, cause="--until line= and --")
