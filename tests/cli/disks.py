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


def move_onto(top: str, *names: str) -> None:
    """Replaces these empty or missing directories by symlinks to new ones on a mount."""
    for name in names:
        if os.path.isdir(name):
            os.rmdir(name)
        os.mkdir(f"{top}/{name}")
        os.chmod(f"{top}/{name}", 0o777)
        os.symlink(f"{top}/{name}", name)


def mount(case: Case, target: str, *arguments: str) -> None:
    """Runs mount(8) with these arguments and the target."""
    _enter_own_namespace()
    os.makedirs(target, exist_ok=True)
    _run("mount", *arguments, target)
    _unmount_at_the_end(case, target)
    os.chmod(target, 0o777)


def image(target: str, *mkfs: str, size: int = 16 << 20) -> str:
    """Returns the name of a sparse file that this command has formatted."""
    with open(f"{target}.image", "wb") as file:
        file.truncate(size)
    _run(*mkfs, file.name)
    return file.name


def tmpfs(case: Case, target: str, size: str) -> None:
    mount(case, target, "-t", "tmpfs", "-o", f"size={size}", "none")


def whole_seconds(case: Case, target: str) -> None:
    """An ext4 whose inodes have no room for the fraction of a time."""
    mount(case, target, "-o", "loop", image(target, "mkfs.ext4", "-q", "-I", "128"))


def bindfs(case: Case, target: str, cache: float = 0) -> None:
    """A view of TARGET.backing that caches for so many seconds. It has no RENAME_NOREPLACE."""
    os.mkdir(f"{target}.backing")
    os.chmod(f"{target}.backing", 0o777)
    options = f"attr_timeout={cache},entry_timeout={cache},negative_timeout=0"
    _serve(case, target, "bindfs", "-f", "-o", options, f"{target}.backing", target)


def rclone(case: Case, target: str) -> None:
    """A mount with the stock options, whose remote is the directory TARGET.remote."""
    os.makedirs(f"{target}.remote", exist_ok=True)
    _serve(case, target, "rclone", "--config=", f"--cache-dir={case.dir}/{target}.cache",
           "mount", f"{case.dir}/{target}.remote", target)


def exfat(case: Case, target: str) -> None:
    """It ignores letter case, and has no links, owners or modes."""
    _enter_own_namespace()
    device = _run("losetup", "--find", "--show", image(target, "mkfs.exfat"))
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


def _unmount_at_the_end(case: Case, target: str) -> None:
    case.addCleanup(subprocess.run, ["umount", "--lazy", os.path.abspath(target)], check=True)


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
