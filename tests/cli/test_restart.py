"""--restart, and the ceiling on a default batch."""

import contextlib
import os
import signal
import sys

from delivery_case import CONTROL, STATE, DeliveryCase, ask, is_alive, put, sh
from faults import injecting
from harness import PATIENCE, wait_until, write
from pasting import PR_SET_CHILD_SUBREAPER

# Each prints its own process id and its child's, once it has set its traps.
SERVER = sh("sleep 1000 & echo $$ $!", "wait")
DEAF_CHILD = sh("""sh -c 'trap "" TERM; echo $PPID $$; exec sleep 1000' & wait""")


class Restart(DeliveryCase):
    def serve(self, *args, command=SERVER, **options):
        watcher = self.start("in", "--restart", *args, "-X", *command, **options)
        self.addCleanup(self.end_survivors, watcher)
        watcher.wait_for_lines(1)
        return watcher

    def end_survivors(self, watcher):
        watcher.kill()
        for pid in self.alive(watcher.lines):
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), signal.SIGKILL)

    def alive(self, lines):
        return [word for line in lines for word in line.split()
                if word.isdigit() and is_alive(word)]

    def test_the_command_starts_unasked_and_the_files_of_the_scan_do_not_restart_it(self):
        put("a", "b")
        watcher = self.serve("--duration", "500ms")
        self.assertEqual((watcher.wait(), len(watcher.lines)), (0, 1))

    def test_each_batch_ends_the_whole_group_before_the_next_start(self):
        watcher = self.serve(command=sh(
            "exec 9> port", "flock -n 9 || echo the port is taken",
            "(trap 'sleep 0.1; exit' TERM; sh -c 'echo $PPID $$; exec sleep 1000' & wait) & wait"))
        for count in 2, 3:
            write("in/a")
            self.assertEqual(self.alive(watcher.wait_for_lines(count)[:-1]), [])
        self.assertNotIn("taken", watcher.out.text)
        self.assertNotIn("fail", watcher.err.text)

    def test_a_child_that_ignores_term_is_killed_with_a_warning(self):
        watcher = self.serve("--stop-timeout", "100ms", command=DEAF_CHILD)
        write("in/a")
        self.assertEqual(self.alive(watcher.wait_for_lines(2)[:1]), [])
        self.assertIn("not ended 0.1s after SIGTERM, so it gets SIGKILL", watcher.err.text)

    def test_a_server_that_is_slow_to_stop_gets_the_time(self):
        watcher = self.serve(command=sh("trap 'sleep 3; echo clean; exit' TERM", SERVER[2]))
        write("in/a")
        self.assertEqual(watcher.wait_for_lines(3)[1], "clean")

    def test_the_stop_signal_can_be_chosen(self):
        for name, typed in ("HUP", "hup"), ("USR2", "SIGUSR2"), ("WINCH", "WINCH"), ("INT", 2):
            script = f"trap 'echo got {name}; kill $!; exit' {name}"
            watcher = self.serve("--stop-signal", typed, "--stop-timeout", "1h",
                                 command=sh(script, SERVER[2]))
            write("in/a")
            self.assertEqual(watcher.wait_for_lines(3)[1], f"got {name}")
            self.terminate(watcher)

    def test_so_can_that_of_a_time_limit(self):
        put("a")
        run = self.scan("--exec-timeout", "10ms", "--stop-signal", "WINCH", "--stop-timeout", 0,
                        "-x", *sh("exec sleep 1000"), status=3)
        self.assertIn("not ended 0s after SIGWINCH", run.err.text)

    def test_children_in_other_groups_are_ended_too(self):
        for script in ("true && timeout 1000 sh -c 'echo $PPID $$; exec sleep 1000'; true",
                       "(timeout 1000 sh -c 'echo $PPID $$; exec sleep 1000' &)"):
            watcher = self.serve(command=sh(script))
            write("in/a")
            self.assertEqual(self.alive(watcher.wait_for_lines(2)[:1]), [])
            self.terminate(watcher)
            self.assertEqual(self.alive(watcher.lines), [])

    def test_a_daemon_and_a_child_of_the_calling_shell_are_spared(self):
        watcher = self.serve(
            command=sh("setsid sh -c 'echo $$; exec sleep 1000' & wait"),
            wrapper=sh("sleep 1000 & echo $!", 'exec "$0" "$@"'))
        watcher.wait_for_lines(2)
        write("in/a")
        self.assertEqual(len(self.alive(watcher.wait_for_lines(3))), 3)

    def test_a_removal_restarts_it(self):
        put("a")
        watcher = self.serve()
        os.remove("in/a")
        self.assertEqual(self.alive(watcher.wait_for_lines(2)[:1]), [])

    def test_a_program_that_does_not_exist_yet_is_waited_for(self):
        watcher = self.start("in", "--restart", "-X", "./server")
        watcher.err.wait_for("waiting for it")
        write("server", "#!/bin/sh\necho up\n").chmod(0o755)
        self.assertEqual(watcher.wait_for_lines(1), ["up"])
        self.assert_refused("in", "--restart", "-X", "./in", cause="Is a directory")
        self.assert_refused("in", "--restart", "-X", "npm start", cause="there is no shell")

    def test_its_orphans_are_reaped_even_where_no_init_would_do_it(self):
        # Like the first process of many a container, this adopts orphans and never waits for them.
        adopter = [sys.executable, "-c", "import ctypes, subprocess, sys;"
                   f"ctypes.CDLL(None).prctl({PR_SET_CHILD_SUBREAPER}, ctypes.c_ulong(1));"
                   "subprocess.run(sys.argv[1:])"]
        watcher = self.serve("-n", 2, "-t", PATIENCE, wrapper=adopter)
        write("in/a")
        old = watcher.wait_for_lines(2)[0].split()
        left = [pid for pid in old if os.path.exists(f"/proc/{pid}")]
        write("in/b")
        self.assertEqual((watcher.wait(), left), (0, []))

    def test_a_command_that_is_stopped_is_ended_too(self):
        watcher = self.serve()
        os.killpg(int(watcher.lines[0].split()[0]), signal.SIGSTOP)
        write("in/a")
        self.assertEqual(self.alive(watcher.wait_for_lines(2)[:1]), [])

    def test_one_that_exits_is_started_at_the_next_batch_and_not_before(self):
        watcher = self.serve(command=sh("echo $(ls in).", "exit 7"))
        watcher.err.wait_for("exit status 7")
        write("in/a")
        watcher.wait_for_lines(2)
        self.assertEqual(watcher.finish(), [".", "a."])

    def test_what_it_left_running_when_it_exited_is_ended_too(self):
        watcher = self.serve(command=sh("sleep 1000 & echo $$ $!"))
        write("in/a")
        self.assertEqual(self.alive(watcher.wait_for_lines(2)[:1]), [])
        self.terminate(watcher)
        self.assertEqual(self.alive(watcher.lines), [])

    def test_it_gets_the_stdin_of_dirwatch_and_no_records(self):
        reader, writer = self.small_pipe()
        watcher = self.serve(command=sh("echo started", "exec cat"), stdin=reader)
        write("in/a")
        watcher.wait_for_lines(2)
        writer.write(b"typed\n")
        writer.flush()
        self.assertEqual(watcher.wait_for_lines(3), ["started", "started", "typed"])

    def test_no_process_outlasts_a_signal_that_ends_dirwatch(self):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT,
                       signal.SIGALRM):
            with self.subTest(number):
                watcher = self.serve(preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
                                     wrapper=sh("ulimit -c 0", 'exec "$0" "$@"'))
                watcher.signal(number)
                wait_until(lambda: not watcher.is_running, "the end")
                wait_until(lambda: not self.alive(watcher.lines), "the end of the command")

    def test_nor_one_that_comes_just_as_the_command_has_started(self):
        watcher = self.spawn("in", "--restart", "-X", *sh("echo $$", "exec sleep 1000"),
                             wrapper=injecting("?fork,clone", "delay_enter=300ms"))
        self.addCleanup(self.end_survivors, watcher)
        watcher.wait_for_lines(1)
        watcher.kill()
        wait_until(lambda: not self.alive(watcher.lines), "the end of the command")

    def test_nor_a_second_signal_that_skips_the_wait(self):
        watcher = self.serve(command=DEAF_CHILD)
        watcher.signal(signal.SIGTERM)
        watcher.err.wait_for("a second signal ends them")
        watcher.signal(signal.SIGTERM)
        self.assertEqual((watcher.wait(), self.alive(watcher.lines)), (-signal.SIGTERM, []))

    def test_nor_an_end_by_an_option(self):
        for args, status in (["--duration", 0.5], 0), (["--idle", 0.5], 0), (["-t", 0.5], 2):
            with self.subTest(args):
                run = self.complete("in", "--restart", *args, "-X", *SERVER, status=status)
                self.assertEqual(self.alive(run.lines), [])

    def test_nor_a_fatal_error(self):
        watcher = self.serve("--sync-interval", 0)
        os.rmdir("in")
        self.assertEqual((watcher.wait(), self.alive(watcher.lines)), (1, []))

    def test_stop_and_resume_leave_the_command_alone(self):
        watcher = self.serve(*CONTROL)
        ask("stop")
        ask("resume")
        self.assertEqual(len(self.alive(watcher.lines[:1])), 2)

    def test_what_cannot_work_is_refused(self):
        for args in ([], ["-x", "true"], [*STATE, "-X", "true"], ["--delete-done", "-X", "true"],
                     ["--move-done", "done", "-X", "true"], ["--scan-only", "-X", "true"],
                     ["--move-failed", "failed", "-X", "true"]):
            with self.subTest(args):
                self.assert_refused("in", "--restart", *args, cause="--restart")


class Ceiling(DeliveryCase):
    def test_a_default_batch_closes_although_events_keep_coming(self):
        watcher = self.start("in", "-X", "echo", "ran")
        wait_until(lambda: write("in/a") and watcher.lines, "a batch")
        self.assertEqual(watcher.lines[0], "ran")

    def test_a_long_debounce_holds_a_batch_open(self):
        watcher = self.start("in", "--debounce", "1h", "-f", "%f",
                             "-X", *sh("echo $(cat)"))
        write("in/a")
        self.complete("in", "--duration", 0.3)
        write("in/b")
        self.assertEqual(watcher.finish(), ["a b"])

    def test_options_that_would_have_no_effect_are_refused(self):
        for args, cause in ((["--debounce", 1], "needs --exec-batch"),
                            (["--debounce", 1, "--batch-count", 2, "-X", "true"], "together"),
                            (["--stop-timeout", 1, "-x", "true"], "needs --restart"),
                            (["--stop-signal", "INT", "-x", "true"], "needs --restart"),
                            (["--stop-signal", "STOP"], "'STOP' is not TERM")):
            self.assert_refused("in", *args, cause=cause)
