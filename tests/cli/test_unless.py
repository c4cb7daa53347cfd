"""--unless: a wait gives up at a sign of failure, and never passes once that came first."""

import os

from facilities import as_stranger
from harness import Case, wait_until, write
from watch_case import frozen, write_old

NEVER_POLLS = ("--poll", "always", "--poll-interval", "1h")


class Files(Case):
    def assert_gives_up(self, process, name="failed"):
        self.assertEqual(process.wait(), 2)
        self.assertIn(f"giving up: {self.dir}/{name} exists\n", process.err.text)

    def test_each_kind_of_wait_ends_when_one_of_the_files_comes(self):
        waits = [["-n", 1]] + [["--until", it] for it in ("ready", "exists", "listening", "line=a")]
        runs = [self.start(*wait, "--unless", "other", "--unless", "later/failed", "in/a", *polls)
                for wait in waits for polls in ((), NEVER_POLLS)]
        write("later/failed")
        for run in runs:
            self.assert_gives_up(run, "later/failed")

    def test_without_the_file_the_wait_passes(self):
        run = self.start("--until", "ready", "--unless", "failed", "in")
        write("in/a")
        self.assertEqual((run.wait(), run.lines), (0, [f"{self.dir}/in/a"]))

    def test_one_that_is_there_at_start_keeps_any_command_from_running(self):
        write_old("in/a")
        os.symlink("no disk space", "failed")
        run = self.spawn("--until", "ready", "--unless", "failed", "in", "-x", "echo")
        self.assert_gives_up(run)
        self.assertEqual(run.lines, [])

    def test_one_that_comes_just_before_the_success_is_not_missed(self):
        for wait in ["-n", 1], ["--until", "ready"]:
            run = self.start(*wait, "--unless", "failed", "--no-initial-scan", "in")
            write("failed")
            write("in/a")
            self.assert_gives_up(run)
            os.remove("failed")

    def test_nor_is_one_that_the_last_command_makes(self):
        write_old("in/a")
        self.assert_gives_up(self.spawn("-n", 1, "--unless", "failed", "in",
                                        "-x", "sh", "-c", ": > failed"))

    def test_no_last_batch_is_run(self):
        run = self.start("-n", 2, "--unless", "failed", "--debounce", "1h", "in", "-X", "cat")
        write("in/a")
        write("failed")
        self.assert_gives_up(run)
        self.assertEqual(run.lines, [])

    def test_the_inbox_is_still_tidied(self):
        write_old("in/sub/a")
        run = self.start("-n", 2, "--unless", "failed", "-r", "--prune", "--settle", 0, "in",
                         "--delete-done", "-x", "sh", "-c", ": > failed")
        self.assert_gives_up(run)
        self.assertEqual(os.listdir("in"), [])

    def test_it_is_never_selected(self):
        run = self.start("-n", 1, "--unless", "in/failed", "in")
        write("in/failed")
        self.assert_gives_up(run, "in/failed")
        self.assertEqual(run.lines, [])

    def test_with_newer_one_of_an_earlier_build_does_not_count(self):
        old = write("failed")
        wait_until(lambda: write("start").stat().st_mtime_ns > old.stat().st_ctime_ns, "a tick")
        args = ("--until", "ready", "--newer", "start", "--unless", "failed")
        passing, failing = self.start(*args, "in/a"), self.start(*args, "in/b")
        write("in/a")
        self.assertEqual(passing.wait(), 0)
        write("failed", "again")
        self.assert_gives_up(failing)

    def test_a_user_who_owns_nothing_needs_only_to_search_its_directory(self):
        os.mkdir("private", 0o711)
        os.chmod(".", 0o755)
        args = ("--until", "exists", "--unless", "private/failed")
        run = self.start(*args, "in/a", wrapper=as_stranger())
        write("private/failed").chmod(0o600)
        self.assert_gives_up(run, "private/failed")
        os.chmod("private", 0o700)
        run = self.complete(*args, "in", wrapper=as_stranger(), status=2)
        self.assertRegex(run.err.text, "cannot tell whether .*failed exists: Permission denied")

    def test_what_cannot_work_is_refused(self):
        self.assert_refused("in", "--unless", "failed", cause="--unless needs --until or --count")
        self.assert_refused("in", "-n", 1, "--unless", "line=a", cause="needs --until line=")
        self.assert_refused("in", "--until", "line=a", "--unless", "line=(", cause=r"'\('")


class Lines(Case):
    WAIT = ("--until", "line=up", "--unless", "line=FATAL", "--unless", "line=^panic")

    def test_the_line_is_shown_on_stderr_even_under_quiet(self):
        write("log", "starting\npanic: no \033[2Jdisk\n")
        run = self.complete(*self.WAIT, "-q", "log", status=2)
        self.assertRegex(run.err.text, r"\Adirwatch: giving up: .*/log has the line: panic: no "
                                       r"[^\033]*disk\n\Z")

    def test_in_one_file_the_earlier_line_decides_and_a_tie_gives_up(self):
        for text, status in ("up\nFATAL\n", 0), ("FATAL\nup\n", 2), ("FATAL: not up\n", 2):
            write("log", text)
            for once in (), ("--scan-only",):
                run = self.complete(*self.WAIT, *once, "log", status=status)
                self.assertEqual(run.lines, [] if status else ["up"])

    def test_old_lines_are_skipped_for_both(self):
        write("log", "FATAL\nis not ")
        run = self.start(*self.WAIT, "--no-initial-scan", "log")
        with open("log", "a") as log:
            log.write("FATAL\nup\n")
        self.assertEqual((run.wait(), run.lines), (0, ["up"]))

    def test_a_failure_in_another_file_is_found_before_the_wait_passes(self):
        for polls in (), ("--poll", "always", "--poll-interval", "100ms"):
            write("in/server.log", "starting\n")
            run = self.start(*self.WAIT, *polls, "-r", "in")
            with frozen(run):
                errors = write("in/sub/errors.log", "FATAL\n")
                write("in/server.log", "starting\nup\n")
            self.assertEqual(run.wait(), 2)
            errors.unlink()

    def test_it_is_found_at_start_too_if_that_file_is_read_last(self):
        write("in/a", "up\n", mtime=1)
        write("in/b", "FATAL\n", mtime=2)
        self.assertEqual(self.complete(*self.WAIT, "in", status=2).lines, [])
