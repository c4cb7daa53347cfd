"""File systems that any user can enter, mounted where only this process and its children see them.

Each skips the test where it is not to be had. All but `elsewhere` need root.
"""

import ctypes
import functools
import os
import shutil
import subprocess
import tempfile
import unittest

from facilities import require_tool
from harness import PATIENCE, Case, wait_until

CLONE_NEWNS = 0x20000


def elsewhere(case: Case, name: str) -> None:
    """Makes `name` a symlink to an empty directory on another file system."""
    if not os.access("/dev/shm", os.W_OK) or os.stat("/dev/shm").st_dev == os.stat(".").st_dev:
        raise unittest.SkipTest("needs /dev/shm, as a second file system")
    directory = tempfile.mkdtemp(prefix="dirwatch-", dir="/dev/shm")
    case.addCleanup(shutil.rmtree, directory)
    os.chmod(directory, 0o777)
    os.symlink(directory, name)


def move_onto(mount: str, *names: str) -> None:
    """Replaces these empty or missing directories by symlinks to new ones on a mount."""
    for name in names:
        if os.path.isdir(name):
            os.rmdir(name)
        os.mkdir(f"{mount}/{name}")
        os.chmod(f"{mount}/{name}", 0o777)
        os.symlink(f"{mount}/{name}", name)


def tmpfs(case: Case, target: str, size: str) -> None:
    _mount(case, target, "-t", "tmpfs", "-o", f"size={size}", "none")


def whole_seconds(case: Case, target: str) -> None:
    """An ext4 whose inodes have no room for the fraction of a time."""
    _mount(case, target, "-o", "loop", _image(target, "mkfs.ext4", "-q", "-I", "128"))


def bindfs(case: Case, target: str) -> None:
    """A view of TARGET.backing, with no cache. It is polled, and has no RENAME_NOREPLACE."""
    os.mkdir(f"{target}.backing")
    os.chmod(f"{target}.backing", 0o777)
    _serve(case, target, "bindfs", "-f", "-o", "attr_timeout=0,entry_timeout=0,negative_timeout=0",
           f"{target}.backing", target)


def rclone(case: Case, target: str) -> None:
    """A mount with the stock options, whose remote is the directory TARGET.remote."""
    os.makedirs(f"{target}.remote", exist_ok=True)
    _serve(case, target, "rclone", "--config=", f"--cache-dir={case.dir}/{target}.cache",
           "mount", f"{case.dir}/{target}.remote", target)


def exfat(case: Case, target: str) -> None:
    """It ignores letter case, and has no links, owners or modes."""
    _enter_own_namespace()
    device = _run("losetup", "--find", "--show", _image(target, "mkfs.exfat"))
    case.addCleanup(_run, "losetup", "--detach", device)
    _serve(case, target, "mount.exfat-fuse", "-d", device, target)


@functools.cache
def _enter_own_namespace() -> None:
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        raise unittest.SkipTest("needs root, to mount")
    _run("mount", "--make-rprivate", "/")


def _run(*command: str) -> str:
    require_tool(command[0])
    run = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    if run.returncode != 0:
        raise unittest.SkipTest(f"needs {command[0]} to work: {run.stderr.strip()}")
    return run.stdout.strip()


def _image(target: str, *mkfs: str) -> str:
    with open(f"{target}.image", "wb") as image:
        image.truncate(16 << 20)
    _run(*mkfs, image.name)
    return image.name


def _unmount_at_the_end(case: Case, target: str) -> None:
    case.addCleanup(subprocess.run, ["umount", "--lazy", os.path.abspath(target)], check=True)


def _mount(case: Case, target: str, *arguments: str) -> None:
    _enter_own_namespace()
    os.makedirs(target, exist_ok=True)
    _run("mount", *arguments, target)
    _unmount_at_the_end(case, target)
    os.chmod(target, 0o777)


def _serve(case: Case, target: str, *command: str) -> None:
    require_tool(command[0])
    _enter_own_namespace()
    os.makedirs(target, exist_ok=True)
    server = case.hold(subprocess.Popen(command, stdout=subprocess.DEVNULL,
                                        stderr=subprocess.DEVNULL))
    case.addCleanup(server.kill)
    wait_until(lambda: server.poll() is not None or os.path.ismount(target), "the FUSE mount")
    if server.poll() is not None:
        raise unittest.SkipTest(f"needs FUSE, for {command[0]}")
    _unmount_at_the_end(case, target)
