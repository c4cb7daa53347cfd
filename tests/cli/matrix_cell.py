"""Runs the tests of finished files, recursion and moves on one file system, as one user.

    DIRWATCH=../../build/dirwatch python3 -B matrix_cell.py xfs stranger [PART_OF_A_NAME]

It needs root. The tests run unchanged, in a temporary directory on that file system. DIRWATCH is
pointed at a script, which starts the binary as the chosen user.
"""

import os
import shlex
import sys
import tempfile
import unittest
from typing import Callable, Iterator

import disks
import harness
from facilities import as_stranger
from watch_case import WatchCase

MODULES = ("test_finished", "test_recursion", "test_moves")
SKIPPED = 77

# Parts of the names of the tests that a cell leaves out. dirwatch(7) says what holds instead.
#: These bring their own file system, or are about the length of paths.
NOT_ABOUT_THE_DISK = ["AcrossFileSystems", "DeepTrees"]
#: Only a lease shows a writer that was not seen to start, or that there is none.
NEEDS_A_LEASE = [
    "open_at_start", "paused_for_minutes", "open_during_an_overflow", "moved_in_while_open",
    "directory_that_is_moved_in_is_held", "leaves_an_open_file", "writer_that_came_by_the_other",
    "truncation_by_name", "without_being_opened_for_writing", "mapped_file", "silent_writer",
    "silent_for_long"]
#: A poll sees neither closes nor watches, nor a state that is over before the next poll.
NEEDS_EVENTS = [
    "test_finished.Writers.test_one_", "break_a_lease", "WithoutLeases", "a_busy_file",
    "no_kernel_watch", "rename_to_an_excluded_name", "gives_its_files_before_itself",
    "left_and_came_back", "deleted_and_made_again", "a_thousand_files"]


def loop(*mkfs: str) -> Callable[[harness.Case], None]:
    return lambda case: disks.mount(case, "disk", "-o", "loop",
                                    disks.image("disk", *mkfs, size=320 << 20))


def overlay(case: harness.Case) -> None:
    for directory in "lower", "upper", "work":
        os.mkdir(directory)
    disks.mount(case, "disk", "-t", "overlay", "-o", "lowerdir=lower,upperdir=upper,workdir=work",
                "none")


#: The slowest comes first, so that the others run beside it.
FILE_SYSTEMS = {
    "bindfs": lambda case: disks.bindfs(case, "disk"),
    "ext4": loop("mkfs.ext4", "-q", "-I", "256"),
    "ext4_seconds": loop("mkfs.ext4", "-q", "-I", "128"),
    "xfs": loop("mkfs.xfs", "-q"),
    "btrfs": loop("mkfs.btrfs", "-q"),
    "tmpfs": lambda case: disks.tmpfs(case, "disk", "320m"),
    "overlayfs": overlay,
}
USERS = ("owner", "stranger")


def start_through_script(user: str, *options: str) -> None:
    wrapper = as_stranger() if user == "stranger" else []
    command = shlex.join([*wrapper, harness.DIRWATCH, *options])
    script = harness.write("dirwatch", f'#!/bin/sh\nchmod 777 . && exec {command} "$@"\n')
    script.chmod(0o755)
    harness.DIRWATCH = str(script.resolve())


def expect_what_a_poll_reports() -> None:
    """A poll sees what is there and what is gone, but neither how it came nor in which order."""
    kinds = {"CLOSE_WRITE": "EXISTING", "MOVED_TO": "EXISTING", "DELETE": "DELETED",
             "MOVED_FROM": "DELETED"}
    expect = WatchCase.expect_in_any_order

    def expect_polled(case: WatchCase, process: harness.Process, *lines: str) -> None:
        words = (line.partition(" ") for line in lines)
        expect(case, process, *(kinds.get(kind, kind) + "".join(rest) for kind, *rest in words))
    WatchCase.expect = WatchCase.expect_in_any_order = expect_polled


def each_test(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for item in suite:
        yield from each_test(item) if isinstance(item, unittest.TestSuite) else [item]


def run_tests(file_system: str, user: str, wanted: str) -> bool:
    tests = list(each_test(unittest.defaultTestLoader.loadTestsFromNames(MODULES)))
    left_out = [*NOT_ABOUT_THE_DISK]
    if file_system == "bindfs":
        left_out += NEEDS_EVENTS
    if file_system == "bindfs" or user == "stranger":
        left_out += NEEDS_A_LEASE
    chosen = [test for test in tests if wanted in test.id()
              and not any(it in test.id() for it in left_out)]
    return unittest.TextTestRunner().run(unittest.TestSuite(chosen)).wasSuccessful()


def main(file_system: str, user: str, wanted: str = "") -> int:
    os.umask(0)
    place = harness.Case()
    place.setUp()
    try:
        os.chmod(".", 0o755)
        FILE_SYSTEMS[file_system](place)
        tempfile.tempdir = os.path.abspath("disk")
        if file_system == "bindfs":
            start_through_script(user, "--poll-interval", "50ms")
            expect_what_a_poll_reports()
        else:
            start_through_script(user)
        return 0 if run_tests(file_system, user, wanted) else 1
    except unittest.SkipTest as reason:
        print(reason)
        return SKIPPED
    finally:
        place.doCleanups()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
