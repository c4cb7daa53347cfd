"""What is particular to one file system: caches, copy-ups, skipped names and missing proofs."""

import fcntl
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import disks
import faults
from harness import wait_until, write
from watch_case import WatchCase, status_field, unseen, upload, write_many, write_old

QUICKLY = ("--poll-interval", "20ms")


class Overlay(WatchCase):
    """The first change to a file or directory of the lower layer gives it a new birth time."""

    def setUp(self):
        super().setUp()
        write_old("lower/top/a", "lower/top/sub/b")
        for directory in "upper", "work":
            os.mkdir(directory)
        disks.mount(self, "in", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work",
                    "none")

    def test_a_chmod_is_no_event(self):
        process = self.watch("in/top", "-r", "--no-initial-scan")
        os.chmod("in/top/a", 0o600)
        os.symlink("x", "in/top/later")  # Looked at after the file is.
        self.expect(process, "EXISTING later")
        process.stop()
        os.chmod("in/top/sub/b", 0o600)
        process.resume()
        self.expect_no_more(process)

    def test_between_runs_a_chmod_is_no_change_and_a_replacement_is(self):
        self.assertEqual(self.scan("in/top", "-r", "--state", "s.db"), ["a", "sub/b"])
        os.chmod("in/top/a", 0o600)
        write_old("in/draft")
        os.rename("in/draft", "in/top/sub/b")
        self.assertEqual(self.scan("in/top", "-r", "--state", "s.db"), ["sub/b"])

    def test_a_path_that_is_copied_up_has_not_moved(self):
        process = self.watch("in/top", "--no-initial-scan", "--sync-interval", "0")
        write("in/top/new")
        self.expect(process, "CLOSE_WRITE new")
        with unseen(process, "in/top"):  # An overflow has the PATH looked up again.
            write_old("in/top/unseen")
        self.expect(process, "EXISTING unseen")
        self.assert_one_warning(process, "overflowed")

    def test_a_file_of_the_lower_layer_is_run_once_and_moved(self):
        process = self.complete("--scan-only", "in/top", "--move-done", "in/done", "-x", "cat")
        self.assertEqual((process.out.text, process.err.text), ("x", ""))
        self.assertEqual((os.listdir("in/top"), os.listdir("in/done")), (["sub"], ["a"]))

    def test_a_state_of_format_1_repeats_nothing(self):
        stat = subprocess.check_output(["stat", "-c", "%i %.9W", "in/top/a"], text=True)
        inode, birth = map(int, stat.replace(".", "").split())
        identity = (inode * 0x9e3779b97f4a7c15 ^ birth) % 2**64
        with closing(sqlite3.connect("s.db")) as state, state:
            state.executescript((Path(__file__).parent / "state_v1.sql").read_text())
            state.executescript("DELETE FROM paths; DELETE FROM segments")
            state.execute("INSERT INTO files VALUES (?, 0, ?, 1, ?)",
                          (bytes(self.dir / "in/top/a"), identity - 2**64 * (identity >> 63),
                           os.stat("in/top/a").st_mtime_ns))
        self.assertEqual(self.scan("in/top", "-r", "--state", "s.db"), ["sub/b"])


class Btrfs(WatchCase):
    def setUp(self):
        super().setUp()
        disks.mount(self, "disk", "-o", "loop", disks.image("disk", "mkfs.btrfs", size=128 << 20))

    def test_a_file_that_comes_between_a_directorys_open_and_its_watch_is_reported(self):
        os.mkdir("disk/in")
        process = self.start("disk/in", "-r", "-f", "%P",
                             wrapper=faults.injecting("inotify_add_watch", "delay_enter=200ms"))
        os.mkdir("disk/in/new")
        wait_until(lambda: "/in/new" in Path("trace").read_text(), "the watch to be asked for")
        write("disk/in/new/a")
        self.assertEqual(process.wait_for_lines(1), ["new/a"])

    def test_files_that_are_replaced_during_a_scan_are_not_deleted(self):
        names = write_many("disk/in", 3000, mtime=1)
        arguments = ("--scan-only", "disk/in", "--state", "s.db", "-e", "both", "-f", "%e %P")
        self.complete(*arguments)
        is_over = threading.Event()

        def replace():
            while not is_over.is_set():
                for name in names[-20:]:
                    os.rename(write("disk/draft"), f"disk/in/{name}")
        writer = threading.Thread(target=replace)
        writer.start()
        self.addCleanup(writer.join)
        self.addCleanup(is_over.set)
        for name in names[:8]:
            os.unlink(f"disk/in/{name}")
            lines = self.complete(*arguments).lines
            self.assertEqual([it for it in lines if "DELETED" in it], [f"DELETED {name}"])


class Fuse(WatchCase):
    def test_a_growing_file_is_held_although_the_cache_shows_it_unchanged(self):
        disks.bindfs(self, "share", cache=60)
        with upload("share.backing/a") as file:
            process = self.spawn("share", "-f", "%P %s", "--poll-interval", "100ms", "--marker")
            wait_until(lambda: file.write(b".") and process.lines, "two looks")
            self.assertEqual(process.lines, ["SCAN_END"])
        size = os.stat("share.backing/a").st_size
        process.out.wait_for(f"a {size}\n")
        self.assertEqual(process.finish(), ["SCAN_END", f"a {size}"])

    def test_a_file_that_is_deleted_while_open_does_not_arrive_under_a_hidden_name(self):
        disks.bindfs(self, "share")
        write_old("share/a")
        process = self.watch("share", "-e", "both", "--no-initial-scan", *QUICKLY)
        with open("share/a"):
            os.unlink("share/a")
            self.assertRegex(os.listdir("share.backing")[0], "^.fuse_hidden")
            self.expect(process, "DELETED a")
            os.rename(write("draft"), "share.backing/later")
            self.expect(process, "EXISTING later")
        self.expect_no_more(process)

    def test_a_scan_of_a_share_needs_neither_many_threads_nor_many_descriptors(self):
        disks.bindfs(self, "share")
        os.chmod(".", 0o755)
        paths = [f"{number}/{name}" for number in range(100)
                 for name in write_many(f"share.backing/{number}", 6, mtime=1)]
        for wrapper in faults.with_processes(3), ["prlimit", "--nofile=24"]:
            self.assert_once_each(self.scan("share", "-r", *QUICKLY, wrapper=wrapper), paths)


class UnknownMounts(WatchCase):
    def check_polled(self, fault):
        process = self.watch("in", *QUICKLY, wrapper=faults.injecting("statfs,fstatfs", fault))
        os.rename(write("draft"), "in/a")
        self.expect(process, "EXISTING a")
        self.assert_one_warning(process, "cannot see every change .*; polling")
        process.finish()
        os.unlink("in/a")

    def test_one_whose_type_cannot_be_learnt_is_polled(self):
        self.check_polled("error=EIO")

    def test_cluster_and_hypervisor_mounts_are_polled(self):
        lustre, gpfs, vboxsf = 0x0bd00bd0, 0x47504653, 0x786f4256
        for magic in lustre, gpfs, vboxsf:
            self.check_polled(f"poke_exit=@arg2={magic.to_bytes(8, sys.byteorder).hex()}")


class Leases(WatchCase):
    def test_a_stalled_writer_with_a_write_lease_holds_its_file(self):
        self.addCleanup(signal.signal, signal.SIGIO, signal.signal(signal.SIGIO, signal.SIG_IGN))
        with upload("in/a") as file:
            os.utime("in/a", (time.time() - 60,) * 2)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
            process = self.watch("in", "--marker")
            self.expect(process, "SCAN_END")
            file.write(b"rest")
        self.expect(process, "CLOSE_WRITE a")
        self.expect_no_more(process)


class Threads(WatchCase):
    def setUp(self):
        super().setUp()
        os.chmod(".", 0o755)
        self.paths = [f"{number}/{name}" for number in range(50)
                      for name in write_many(f"in/{number}", 2, mtime=1)]
        self.paths += write_many("in", 3000, mtime=1)

    def test_a_scan_goes_on_with_the_threads_that_it_can_get(self):
        for limit in 1, 2, 3:
            self.assert_once_each(self.scan("in", "-r", wrapper=faults.with_processes(limit)),
                                  self.paths)

    def test_a_local_scan_starts_few(self):
        process = self.spawn("in", "-r", "--poll", "always", "--poll-interval", "1ms")
        counts = []
        wait_until(lambda: counts.append(int(status_field(process, "Threads"))) or len(counts) > 50
                   and len(process.lines) == len(self.paths), "the scan")
        self.assertLess(max(counts), 24)
