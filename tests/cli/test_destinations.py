"""Moves and outputs work wherever mv and cp do, keep what mv keeps, and fail where writes fail."""

import errno
import os
import struct

import disks
from delivery_case import STATE, contents, fill, put, unsealed
from facilities import NOBODY, as_stranger
from faults import injecting
from harness import write
from loading import DONE, LoadCase, visible

OUT = ("--output-dir", "out")
QUICK = ("--poll-interval", "20ms")
ACL = "system.posix_acl_access"


class MountCase(LoadCase):
    def check_moves(self, **options):
        """Twice for one name, so that the second finds it taken."""
        for way, text in ("-x", "first"), ("-X", "second"):
            write("in/d/f.txt", text).parent.chmod(0o777)
            self.complete("-r", "in", "-n", 1, *QUICK, *DONE, way, "true", **options)
        self.assertEqual(visible("in"), {})
        self.assertEqual(contents("done"), {"d/f.txt": "first", "d/f.1.txt": "second"})

    def check_outputs(self):
        for command, text in ([], "first"), (["-x", "cat"], "second"):
            write("in/d/f.txt", text)
            self.scan("-r", *OUT, *command)
            self.assertEqual(contents("out"), {"d/f.txt": text})


class Bindfs(MountCase):
    def test_another_users_file_is_moved_within_the_mount(self):
        disks.bindfs(self, "mount")
        disks.move_onto("mount", "in", "done")
        self.check_moves(wrapper=as_stranger())


class Rclone(MountCase):
    def test_files_are_moved_within_the_mount(self):
        disks.rclone(self, "mount")
        disks.move_onto("mount", "in", "done")
        self.check_moves()

    def test_files_are_moved_onto_it(self):
        disks.rclone(self, "done")
        self.check_moves()

    def test_outputs_are_made_on_it(self):
        disks.rclone(self, "out")
        self.check_outputs()

    def test_a_full_remote_fails_the_file_and_leaves_it_owed(self):
        disks.tmpfs(self, "out.remote", "64k")
        disks.rclone(self, "out")
        ballast = fill(self.dir / "out.remote")
        put("f")
        for args in OUT, (*OUT, "-x", "cat"), ("--move-done", "out", "-x", "true"):
            with self.subTest(args):
                self.assertIn(self.path("f"), self.scan(*STATE, *args, status=3).err.text)
                self.assertEqual(unsealed("in"), {"f": "f"})
        ballast.unlink()
        self.scan(*STATE, "--move-done", "out", "-x", "true")
        self.assertEqual(visible("out.remote"), {"f": "f"})


class Exfat(MountCase):
    def test_files_are_moved_within_the_mount(self):
        disks.exfat(self, "mount")
        disks.move_onto("mount", "in", "done")
        self.check_moves()

    def test_files_are_moved_onto_it(self):
        disks.exfat(self, "done")
        self.check_moves()

    def test_outputs_are_made_on_it(self):
        disks.exfat(self, "out")
        self.check_outputs()

    def test_names_that_differ_only_in_case_get_an_output_each(self):
        disks.exfat(self, "out")
        names = ["A.txt", "a.txt", "É.txt", "é.txt", "D/f", "d/f"]
        put(*names)
        self.scan("-r", *STATE, *OUT, "-j", 4)
        self.assertCountEqual(contents("out").values(), names)
        write("in/a.txt", "edited")
        self.scan("-r", *STATE, *OUT)
        self.assertCountEqual(contents("out").values(), {*names, "edited"} - {"a.txt"})

    def test_and_are_moved_side_by_side(self):
        disks.exfat(self, "done")
        put("A.txt", "a.txt")
        self.scan(*DONE, "-j", 2, "-x", "true")
        self.assertCountEqual(contents("done").values(), ["A.txt", "a.txt"])


class Copies(LoadCase):
    def setUp(self):
        super().setUp()
        disks.elsewhere(self, "done")

    def set_attribute(self, path, name, value):
        """Skips the test unless both file systems have such attributes."""
        probe = write("done/probe")
        try:
            for file in probe, path:
                os.setxattr(file, name, value)
        except OSError as error:
            if error.errno != errno.ENOTSUP:
                raise
            self.skipTest(f"needs {name} in /dev/shm and in {self.dir}")
        probe.unlink()

    def test_plain_reads_and_writes_serve_where_the_kernel_will_not_copy(self):
        text = "0123456789" * 100000
        write("in/f", text)
        self.scan(*OUT, *DONE, wrapper=injecting("sendfile,copy_file_range,splice", "error=EINVAL"))
        self.assertTrue(contents("out") == contents("done") == {"f": text})

    def test_holes_stay_holes(self):
        with open("in/f", "wb") as file:
            file.write(b"head")
            file.seek(8 << 20)
            file.write(b"middle")
            file.truncate(16 << 20)
        before = contents("in")
        self.scan(*OUT, *DONE)
        for place in "out", "done":
            self.assertTrue(contents(place) == before, place)
            self.assertLess(os.stat(f"{place}/f").st_blocks * 512, 5 << 20, place)

    def test_extended_attributes_are_moved_along(self):
        put("f")
        self.set_attribute("in/f", "user.origin", b"a partner\0")
        os.chmod("in/f", 0o444)
        self.scan(*DONE, "-x", "true")
        self.assertEqual(os.getxattr("done/f", "user.origin"), b"a partner\0")

    def test_an_acl_is_moved_along_so_that_the_group_gains_nothing(self):
        # user::rw-, user:nobody:rw-, group::---, mask::rw-, other::---
        entries = [(1, 6, -1), (2, 6, NOBODY), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        put("f")
        self.set_attribute("in/f", ACL, acl)
        self.scan(*DONE, "-x", "true")
        self.assertEqual(os.getxattr("done/f", ACL), acl)

    def test_root_keeps_the_owner_and_makes_no_setuid_file_of_its_own(self):
        if os.geteuid() != 0:
            self.skipTest("needs root, to give a file away")
        put("f")
        os.chown("in/f", NOBODY, NOBODY)
        os.chmod("in/f", 0o6750)
        self.scan(*OUT, *DONE)
        moved, copy = os.stat("done/f"), os.stat("out/f")
        self.assertEqual((moved.st_uid, moved.st_gid), (NOBODY, NOBODY))
        self.assertFalse(copy.st_uid == 0 and copy.st_mode & 0o6000)
