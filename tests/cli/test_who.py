"""--who: which process is behind an event?"""

import json
import os
import re
import signal
import subprocess
import unittest
from pathlib import Path

import disks
from facilities import NOBODY, as_stranger, without_privilege
from harness import DIRWATCH, Case, write
from watch_case import frozen, warnings_of

# It stays until its stdin is closed, so that its name can always be read.
ACTOR = """
import os, sys
with open("/proc/self/comm", "wb") as comm:
    comm.write(os.fsencode(sys.argv[1]))
exec(sys.argv[2])
print(flush=True)
sys.stdin.read()
"""
WRITE = "open({!r}, 'w').write('x')".format


def require_fanotify():
    trial = subprocess.run([DIRWATCH, "--who", "--duration", "1ms", "in"], capture_output=True,
                           text=True)
    if re.search("--who (needs|cannot work|can name no process)", trial.stderr):
        raise unittest.SkipTest(trial.stderr.strip())


def act(case, name, code):
    """Has a process of that name run the code, and returns its pid."""
    actor = case.hold(subprocess.Popen(["python3", "-c", ACTOR, name, code],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    case.assertEqual(actor.stdout.readline(), b"\n")
    return actor.pid


class WhoCase(Case):
    def setUp(self):
        super().setUp()
        require_fanotify()

    def assert_names_each_kind(self, top):
        process = self.start("-r", "-e", "all", "-f", "%e %P %C %i %u", top)
        expected = []

        def step(name, code, *records):
            pid = act(self, name, code)
            expected.extend(f"{record} {name} {pid} 0" for record in records)
            for line in expected:
                process.out.wait_for(line)

        step("writer", WRITE(f"{top}/a"), "CLOSE_WRITE a")
        step("chmoder", f"os.chmod('{top}/a', 0o600)", "ATTRIB a")
        step("mover", f"os.rename('{top}/a', '{top}/b')", "MOVED_FROM a", "MOVED_TO b")
        step("logger", f"f = open('{top}/b', 'ab', 0); f.write(b'x')", "MODIFY b")
        step("remover", f"os.unlink('{top}/b')", "DELETE b")
        process.finish()
        self.assertEqual(warnings_of(process), [])


class Names(WhoCase):
    def test_each_kind_of_event_has_its_process(self):
        self.assert_names_each_kind("in")

    def test_a_file_in_a_new_directory_and_a_tree_that_is_removed(self):
        write("in/old/a")
        process = self.start("-r", "-e", "both", "--no-initial-scan", "-f", "%c %P %C", "in")
        with frozen(process):
            act(self, "maker", "os.makedirs('in/x/y');" + WRITE("in/x/y/a"))
            act(self, "remover", "import shutil; shutil.rmtree('in/old')")
        self.assertCountEqual(process.finish(), ["new x/y/a maker", "removed old/a remover",
                                                 "removed old remover"])

    def test_the_process_of_a_file_behind_a_link_and_of_a_path_that_was_missing(self):
        write("elsewhere/real")
        os.symlink("../elsewhere/real", "in/link")
        for args in ["in/link"], ["-L", "in"]:
            process = self.start("--no-initial-scan", "-f", "%f %C", *args)
            act(self, "editor", WRITE("elsewhere/real"))
            self.assertEqual(process.finish(), ["link editor"])
        process = self.start("-f", "%f %C", "in/lock")
        act(self, "locker", WRITE("in/lock"))
        self.assertEqual(process.wait_for_lines(1), ["lock locker"])

    def test_a_file_is_never_given_the_process_of_a_namesake(self):
        os.mkdir("out")
        process = self.start("-f", "%f %C", "in")
        with frozen(process):
            act(self, "inside", WRITE("in/a"))
            act(self, "outside", WRITE("out/a"))
            act(self, "first", WRITE("in/b"))
            act(self, "second", "os.unlink('in/b');" + WRITE("in/b"))
        self.assertEqual(process.wait_for_lines(3), ["a inside", "b -", "b -"])
        act(self, "third", "os.unlink('in/b');" + WRITE("in/b"))
        self.assertEqual(process.finish()[3:], ["b third"])

    def test_a_redirection_is_of_the_command_and_not_of_the_shell_that_closes_it(self):
        process = self.start("-f", "%i", "in")
        with open("in/a", "w") as file:
            writer = subprocess.Popen(["echo"], stdout=file)
            writer.wait()
        self.assertEqual(process.finish(), [str(writer.pid)])

    def test_an_overflow_of_fanotify_loses_names_and_no_record(self):
        limit = Path("/proc/sys/fs/fanotify/max_queued_events")
        events = int(limit.read_text()) if limit.exists() else 16384
        if events > 100_000:
            self.skipTest("fs.fanotify.max_queued_events is too high to reach")
        os.mkdir("out")
        process = self.start("-f", "%f %C", "in")
        act(self, "early", WRITE("in/a"))
        process.wait_for_lines(1)
        with frozen(process):
            for number in range(events):
                os.mknod(f"out/{number}")
            act(self, "unseen", WRITE("in/a"))
        process.wait_for_lines(2)
        act(self, "late", WRITE("in/a"))
        self.assertEqual(process.finish(), ["a early", "a -", "a late"])


class Output(WhoCase):
    def test_json_has_null_after_a_scan_and_for_a_process_that_is_gone(self):
        write("in/found")
        process = self.start("--who", "--json", "in")
        with frozen(process):
            gone = subprocess.Popen(["cp", "in/found", "in/copy"])
            gone.wait()
        pid = act(self, "user", f"f = open('in/own', 'w'); os.seteuid({NOBODY}); f.close()")
        records = [json.loads(line) for line in process.finish()]
        self.assertEqual([(it["pid"], it["process"]) for it in records],
                         [(None, None), (gone.pid, None), (pid, "user")])
        self.assertEqual([it["process_uid"] for it in records[:2]], [None, None])

    def test_the_uid_is_that_of_the_process(self):
        os.chmod(".", 0o755)
        os.chmod("in", 0o777)
        process = self.start("-f", "%u", "in")
        act(self, "user", f"os.setuid({NOBODY});" + WRITE("in/a"))
        self.assertEqual(process.finish(), [str(NOBODY)])

    def test_alone_it_means_long_and_a_name_cannot_forge_a_line(self):
        long, text = self.start("--who", "in"), self.start("-f", "%C", "in")
        pid = act(self, "a\nb\033", WRITE("in/a"))
        [line] = long.finish()
        self.assertEqual(line.split()[2:], ["new", "1", rf"a\nb\x1b[{pid}]", "in/a"])
        self.assertEqual(text.finish(), ["a\\nb\033"])

    def test_a_command_gets_the_process(self):
        write("in/found")
        script = "echo $DIRWATCH_PID $DIRWATCH_PROCESS"
        process = self.start("--who", "in", "-x", "sh", "-c", script)
        process.wait_for_lines(1)
        pid = act(self, "writer", WRITE("in/a"))
        self.assertEqual(process.wait_for_lines(2), ["- -", f"{pid} writer"])

    def test_the_record_of_an_output_has_the_process_of_its_source(self):
        process = self.start("-f", "%p %C", "--output-dir", "out", "in")
        act(self, "writer", WRITE("in/a"))
        self.assertEqual(process.wait_for_lines(1), [f"{self.dir}/out/a writer"])

    def test_top_has_it_unasked(self):
        process = self.start("--top", "--json", "in")
        act(self, "logger", "f = open('in/log', 'wb', 0); f.write(b'x')")
        process.signal(signal.SIGTERM)
        process.wait()
        self.assertEqual(json.loads(process.out.text)["process"], "logger")


class FileSystems(WhoCase):
    def check_image(self, mkfs, size):
        disks.mount(self, "disk", "-o", "loop", disks.image("disk", mkfs, "-q", size=size << 20))
        self.assert_names_each_kind("disk")

    def test_ext4(self):
        self.check_image("mkfs.ext4", 16)

    def test_xfs(self):
        self.check_image("mkfs.xfs", 300)

    def test_btrfs(self):
        self.check_image("mkfs.btrfs", 120)

    def test_tmpfs(self):
        disks.tmpfs(self, "disk", "1m")
        self.assert_names_each_kind("disk")

    def test_overlayfs(self):
        if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 8):
            self.skipTest("needs Linux 6.8, for fanotify on overlayfs")
        disks.tmpfs(self, "layers", "1m")
        for name in "lower", "upper", "work":
            os.mkdir(f"layers/{name}")
        disks.mount(self, "disk", "-t", "overlay", "none", "-o",
                    "lowerdir=layers/lower,upperdir=layers/upper,workdir=layers/work")
        self.assert_names_each_kind("disk")


class Refusals(Case):
    def test_without_privilege(self):
        wrapper = as_stranger() if os.geteuid() == 0 else []
        for args in ["--who"], ["-f", "%C"]:
            self.assert_refused(*args, "/", cause="--who (needs|cannot work)", wrapper=wrapper)

    def test_root_without_the_capability_is_not_told_to_be_root(self):
        if os.geteuid() != 0:
            self.skipTest("needs root")
        self.assert_refused("--who", "/", cause="--who (needs CAP_SYS_ADMIN|cannot work)",
                            wrapper=without_privilege())

    def test_where_it_could_show_nothing(self):
        self.assert_refused("--who", "--scan-only", "in", cause="no process to name")
        self.assert_refused("-f", "%i", "--poll", "always", "in", cause="no process to name")
        self.assert_refused("--who", "--csv", "in", cause="shows only with")
