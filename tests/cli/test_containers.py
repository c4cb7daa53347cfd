"""What containers do differently: their mounts, their capabilities and their process 1."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import disks
from delivery_case import STATE, contents, put, sh, unsealed
from facilities import NOBODY, Mounts, as_stranger, require_tool, working
from faults import injecting, preloading
from harness import ESTABLISHED, REPOSITORY, Case, lines_of, wait_until, write
from watch_case import WatchCase, upload, warnings_of, write_old

INIT = [sys.executable, str(Path(__file__).with_name("container_init.py"))]
OWN_PROCESSES = ["--pid", "--fork", "--kill-child", "--mount-proc"]
DOCKER_CAPABILITIES = ("chown dac_override fowner fsetid kill setgid setuid setpcap "
                       "net_bind_service net_raw sys_chroot mknod audit_write setfcap").split()


def left_behind():
    return lines_of(Path("left").read_text())


class ReadmeInAContainer(Case):
    """The root is read-only, and the file `conf` is mounted into each watched folder."""

    def namespaces(self):
        return working(["unshare", *OWN_PROCESSES], "root, for namespaces")

    def container(self):
        setup = ('mount --bind . .; cd "$PWD"; mount --bind host/conf in/conf; '
                 'mount --bind host/conf incoming/conf; mount -o remount,bind,ro /; exec "$@"')
        kept = ",".join(["-all", *(f"+{name}" for name in DOCKER_CAPABILITIES)])
        return [*self.namespaces(), "sh", "-ec", setup, "sh",
                "setpriv", f"--bounding-set={kept}", *INIT]

    def furnish(self):
        """Makes all that the examples name. Each of their commands notes its run in `runs`."""
        for name in "host/conf", "in/conf", "incoming/conf", "out/app.deb", "out/app.rpm":
            write_old(name)
        write("server.log", "listening on 80\n")
        write("runs", "")
        write(".gitignore", "runs\n")
        for name, rest in ("load", ""), ("bin/make", ""), ("server", "sleep 600 & wait"):
            write(name, f'#!/bin/sh\necho "$1" >> runs\n{rest}\n').chmod(0o755)
        os.mkdir("run")
        listener = self.hold(socket.socket(socket.AF_UNIX))
        listener.bind("run/app.sock")
        listener.listen()

    def try_example(self, args):
        reader, writer = (self.hold(open(fd, mode)) for fd, mode in zip(os.pipe(), "rw"))
        run = self.spawn(*args, wrapper=self.container(), default_waits=True, stdin=reader,
                         env={**os.environ, "PATH": f"{os.getcwd()}/bin:{os.environ['PATH']}"})
        ends_by_itself = "--until" in args or "--scan-only" in args
        if not ends_by_itself:
            run.err.wait_for(ESTABLISHED)
            self.give_it_work(run, args)
            writer.close()
        self.assertEqual(run.wait(), 0 if ends_by_itself else 128 + signal.SIGTERM, run.err.text)
        self.assertEqual(left_behind(), [])
        self.assertNotRegex(run.err.text, "CAP_|sudo|fs\\.inotify|Read-only|polling")

    def give_it_work(self, run, args):
        def runs():
            return lines_of(Path("runs").read_text())
        if "--move-done" in args:
            write("new", "rows").rename("in/new")
            wait_until(Path("done/new").exists, "the move")
        elif "--dev" in args:
            before = len(wait_until(runs, "the first run"))
            write("host/conf", "changed")
            wait_until(lambda: len(runs()) > before, "the second run")
        elif "--top" not in args:
            before = run.out.text.count("/conf")
            write("host/conf", "changed")
            run.out.wait_for("/conf", before + 1)

    def test_each_example_works_and_leaves_no_process(self):
        self.namespaces()
        block = re.search(r"## Examples\s+```sh\n(.*?)```", (REPOSITORY / "README.md").read_text(),
                          re.DOTALL)[1]
        examples = re.findall(r"^dirwatch (.*)", block, re.MULTILINE)
        self.assertGreater(len(examples), 5)
        for number, example in enumerate(examples):
            with self.subTest(example):
                os.mkdir(self.dir / str(number))
                os.chdir(self.dir / str(number))
                self.furnish()
                self.try_example(["in" if word.startswith("/") else word
                                  for word in shlex.split(example, comments=True)])


class ReadmeInAUserNamespace(ReadmeInAContainer):
    def namespaces(self):
        return working(["unshare", "-Ur", *OWN_PROCESSES], "a user namespace")


class Advice(Case):
    def test_cap_lease_is_advised_only_where_it_would_count(self):
        wrapper = as_stranger()
        os.chmod(".", 0o755)
        write("in/a")
        for inside, is_advised in ([], True), (["unshare", "-Ur"], False):
            run = self.start("in", wrapper=working([*wrapper, *inside], "a user namespace"))
            run.err.wait_for("run as its owner")
            self.assertEqual("CAP_LEASE" in run.err.text, is_advised)


class Processes(Case):
    def under_init(self, *args):
        stdin, _ = self.small_pipe()
        wrapper = working(["unshare", "-Ur", *OWN_PROCESSES], "a user namespace")
        return self.complete(*args, wrapper=[*wrapper, *INIT], stdin=stdin)

    def test_a_run_with_a_state_and_a_command_leaves_no_zombie(self):
        put("a")
        self.under_init("--scan-only", *STATE, "in", "-x", "true")
        self.assertEqual(left_behind(), [])

    def test_the_relay_stays_for_a_process_that_still_has_its_pipe(self):
        put("a")
        self.under_init("--scan-only", *STATE, "in", "-x", *sh("sleep 600 &"))
        self.assertIn("stderr-relay", left_behind())

    def test_a_daemon_that_a_supervised_command_stops_is_gone_at_once(self):
        script = sh("(setsid sleep 600 & echo $! > pid)", "kill $(cat pid)",
                    "while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done", "echo gone")
        for option in "--dev", "--restart":
            with self.subTest(option):
                run = self.start("in", option, "-X", *script)
                run.out.wait_for("gone")

    def test_a_process_lives_as_long_as_any_thread_does_even_without_a_pidfd(self):
        program = ("import ctypes, os, threading\n"
                   "threading.Thread(target=lambda: (os.read(0, 1), os._exit(0))).start()\n"
                   "ctypes.CDLL(None).pthread_exit(None)")
        other = self.hold(subprocess.Popen([sys.executable, "-c", program], stdin=subprocess.PIPE))
        wait_until(lambda: ") Z" in Path(f"/proc/{other.pid}/stat").read_text(), "its first thread")
        run = self.spawn("in", "--pid", other.pid, wrapper=injecting("pidfd_open", "error=ENOSYS"))
        run.err.wait_for(ESTABLISHED)
        for count, name in enumerate("ab", 1):
            write(f"in/{name}")
            run.wait_for_lines(count)
        other.stdin.close()
        self.assertEqual(run.wait(), 0)


class MountedFiles(WatchCase):
    def setUp(self):
        super().setUp()
        self.mounts = Mounts(self)
        write_old("host/conf", "in/conf")

    def follow(self, *args):
        return self.watch("in", "--no-initial-scan", *args, wrapper=self.mounts.wrapper)

    def test_a_write_from_either_side_is_reported_at_its_close(self):
        self.mounts.bind("host/conf", "in/conf")
        process = self.follow()
        with upload("host/conf"):
            write("in/other")
            self.expect(process, "CLOSE_WRITE other")
        self.expect(process, "CLOSE_WRITE conf")
        write(self.mounts.inside("in/conf"), "from inside")
        self.expect(process, "CLOSE_WRITE conf")
        self.expect_no_more(process)
        self.assertEqual(warnings_of(process), [])

    def test_one_is_followed_from_when_it_is_mounted_until_it_is_unmounted(self):
        process = self.follow("--sync-interval", "20ms")
        self.mounts.bind("host/conf", "in/conf")
        self.expect(process, "EXISTING conf")
        write("host/conf", "new")
        self.expect(process, "CLOSE_WRITE conf")
        self.mounts.unmount("in/conf")
        self.expect(process, "EXISTING conf")
        write("host/conf", "newer")
        self.expect_no_more(process)

    def test_one_that_inotify_cannot_watch_has_its_directory_polled(self):
        self.mounts.fuse("host", "view")
        self.mounts.bind("view/conf", "in/conf")
        process = self.follow("--poll-interval", "20ms")
        write("next", "new").rename("host/conf")
        self.expect(process, "EXISTING conf")
        self.expect_no_more(process)
        self.assert_one_warning(process, "polling")


class SharedFolders(WatchCase):
    def test_a_folder_that_the_host_can_write_to_is_polled(self):
        wrapper = preloading("mount_type.cpp")
        for name, magic in ("fakeowner", 0x6a656a63), ("9p", 0x01021997), ("wslfs", 0x53464846):
            with self.subTest(name):
                process = self.watch("in", wrapper=[*wrapper, f"MOUNT_TYPE={magic}"])
                self.assert_one_warning(process, "cannot see every change.*polling")


class Exports(WatchCase):
    """/var/lib/nfs is mounted from the host, as the manual advises."""

    def setUp(self):
        super().setUp()
        os.makedirs("lib/nfs")
        self.wrapper = working(["unshare", "-Urm", *sh("mount --bind lib /var/lib", 'exec "$@"'),
                                "sh"], "a mount namespace")

    def export(self, path):
        """As exportfs does it."""
        text = re.sub(r'[\s#"\\]', lambda it: f"\\{ord(it[0]):03o}", str(self.dir / path))
        write("lib/nfs/etab.tmp", f"{text}\t*(rw,sync,nocrossmnt,sec=sys)\n").rename("lib/nfs/etab")

    def is_taken_as_exported(self, path):
        process = self.start(path, wrapper=self.wrapper)
        process.finish()
        return "NFS" in process.err.text

    def test_an_export_may_have_any_name(self):
        for name in "a#1", 'a"b', "a b\\c":
            os.mkdir(name)
            self.export(name)
            self.assertTrue(self.is_taken_as_exported(name), name)
        self.assertFalse(self.is_taken_as_exported("in"))

    def test_a_table_that_is_replaced_is_read_again(self):
        self.export("lib")
        process = self.start("in", "--sync-interval", "50ms", wrapper=self.wrapper)
        self.export("in")
        process.err.wait_for("NFS")

    def test_a_subvolume_is_exported_with_its_mount_and_another_mount_is_not(self):
        require_tool("btrfs")
        disks.mount(self, "disk", "-o", "loop", disks.image("disk", "mkfs.btrfs", size=128 << 20))
        subprocess.run(["btrfs", "-q", "subvolume", "create", "disk/sub"], check=True)
        disks.tmpfs(self, "disk/other", "1m")
        self.export("disk")
        self.assertTrue(self.is_taken_as_exported("disk/sub"))
        self.assertFalse(self.is_taken_as_exported("disk/other"))


class Moves(Case):
    """mv is the judge of what can be moved, and of what is kept."""

    FOLDERS = ("--scan-only", "--folders", "--settle", "0")

    def described(self, top):
        def describe(path):
            info = path.lstat()
            names = os.listxattr(path, follow_symlinks=False)
            return (info.st_mode, info.st_uid, info.st_gid, info.st_mtime_ns, info.st_nlink,
                    {name: os.getxattr(path, name, follow_symlinks=False) for name in names})
        return {str(path.relative_to(top)): describe(path) for path in Path(top).rglob("*")}

    def make_folder(self, top):
        put("a", "sub/b", "sub/deep/c", directory=top)
        os.link(f"{top}/a", f"{top}/sub/again")
        os.symlink("a", f"{top}/link")
        for name in "a", "link", "sub":
            os.lchown(f"{top}/{name}", NOBODY, NOBODY)
        os.chmod(f"{top}/sub", 0o3775)
        os.chmod(f"{top}/a", 0o4755)
        for name in "security.NTACL", "trusted.origin":
            os.setxattr(f"{top}/a", name, b"value")
        for path in Path(top).rglob("*"):
            os.utime(path, (1e9, 1e9), follow_symlinks=False)
        os.utime(top, (1e9, 1e9))

    def test_a_move_to_another_disk_keeps_what_mv_keeps(self):
        for name in "one", "other":
            disks.tmpfs(self, name, "1m")
        for name in "one/in/run", "one/model/run":
            self.make_folder(name)
        subprocess.run(["mv", "one/model", "other"], check=True)
        self.complete("one/in", *self.FOLDERS, "--move-done", "other/done", "-x", "true")
        self.assertEqual(self.described("other/done"), self.described("other/model"))

    def test_a_move_gives_no_rights_that_the_file_lacked_where_it_was(self):
        disks.mount(self, "one", "-t", "tmpfs", "-o", "nosuid", "none")
        write_old("one/a")
        os.chmod("one/a", 0o6755)
        self.complete("one", "--scan-only", "--move-done", "done", "-x", "true")
        self.assertEqual(os.stat("done/a").st_mode & 0o7777, 0o755)

    def overlay(self, size="1m"):
        disks.tmpfs(self, "top", size)
        for name in "top/upper", "top/work":
            os.mkdir(name)
        disks.mount(self, "merged", "-t", "overlay", "-o",
                    "lowerdir=lower,upperdir=top/upper,workdir=top/work,redirect_dir=off", "none")

    def test_a_folder_from_a_lower_layer_is_moved_after_one_run(self):
        put("a", "sub/b", "sub/deep/c", directory="lower/in/run")
        os.chmod("lower/in/run/sub", 0o750)
        self.overlay()
        run = self.complete("merged/in", *self.FOLDERS, "--move-done", "merged/done", "-x", "echo")
        self.assertEqual((len(run.lines), os.listdir("merged/in")), (1, []))
        self.assertEqual(contents("merged/done"), contents("lower/in"))
        self.assertEqual(self.described("merged/done/run"), self.described("lower/in/run"))

    def test_such_a_folder_stays_whole_if_the_upper_layer_fills_up(self):
        put(*(f"sub{number % 3}/{number}" for number in range(30)), directory="lower/in/run")
        self.overlay("64k")
        run = self.complete("merged/in", *self.FOLDERS, "--delete-done", "-x", "true", status=3)
        self.assertIn("No space left", run.err.text)
        self.assertEqual(unsealed("merged/in"), contents("lower/in"))

    def test_a_file_with_holes_is_moved_where_nobody_can_say_where_they_are(self):
        disks.elsewhere(self, "done")
        with open("in/f", "wb") as file:
            file.seek(1 << 20)
            file.write(b"middle")
            file.truncate(2 << 20)
        before = contents("in")
        self.complete("in", "--scan-only", "--move-done", "done", "-x", "true",
                      wrapper=injecting("lseek", "error=EINVAL"))
        self.assertTrue(contents("done") == before)


class IgnoreFiles(WatchCase):
    def test_another_users_rules_count_without_proc(self):
        wrapper = working(["unshare", "-m", *sh("mount -t tmpfs none /proc", 'exec "$@"'), "sh"],
                          "root, and a binary that needs no /proc")
        write_old("in/a.o", "in/a.c")
        write("in/.gitignore", "*.o\n.*\n")
        for path in "in", "in/.gitignore":
            os.chown(path, NOBODY, NOBODY)
        self.assertEqual(self.scan("in", "--gitignore", wrapper=wrapper), ["a.c"])

    def test_a_git_directory_counts_only_once_it_holds_a_repository(self):
        require_tool("git")
        write_old("in/sub/a.o", "in/sub/deep/a.o", "in/sub/deep/a.c")
        write("in/.gitignore", "*.o\n.*\n")
        subprocess.run(["git", "init", "-q", "in"], check=True)
        os.mkdir("in/sub/.git")
        self.assertEqual(self.scan("in/sub", "-r", "--gitignore"), ["deep/a.c"])
        self.assertEqual(self.scan("in/sub/deep", "--gitignore"), ["a.c"])
        process = self.watch("in", "-r", "--gitignore")
        self.expect(process, "EXISTING sub/deep/a.c")
        subprocess.run(["git", "init", "-q", "in/sub"], check=True)
        self.expect_in_any_order(process, "EXISTING sub/a.o", "EXISTING sub/deep/a.o")
