"""What the tests of watching share: short records, stalls, overflows and a view of /proc."""

import collections
import contextlib
import os
import signal
import unittest
from pathlib import Path

from harness import Case, lines_of, wait_until, write

#: An mtime so old that nobody is taken to be writing the file any more.
LONG_AGO = 1_000_000_000
OVERFLOWED = "queue overflowed"
GUESSING = "dirwatch: Cannot take a lease"
STATUS_LINES = ("dirwatch: Watches established", "dirwatch: Stopped.", GUESSING)


def write_old(*paths):
    for path in paths:
        write(path, mtime=LONG_AGO)


def write_many(directory, count, mtime=None):
    """Returns the names, in the order of their bytes."""
    os.makedirs(directory, exist_ok=True)
    names = [f"{number:06}" for number in range(count)]
    for name in names:
        fd = os.open(f"{directory}/{name}", os.O_WRONLY | os.O_CREAT, 0o644)
        os.write(fd, b"x")
        if mtime is not None:
            os.utime(fd, (mtime, mtime))
        os.close(fd)
    return names


def upload(path):
    """Returns a file that is half written and still open."""
    file = open(path, "wb", buffering=0)
    file.write(b"half")
    return file


def files_below(top):
    """The regular files and symlinks, as paths below `top`."""
    found, directories = [], [str(top)]
    while directories:
        for entry in list(os.scandir(directories.pop())):
            if entry.is_dir(follow_symlinks=False):
                directories.append(entry.path)
            elif entry.is_symlink() or entry.is_file():
                found.append(entry.path[len(str(top)) + 1:])
    return found


def replay(lines):
    """The files that a consumer of "%e %P %s" records believes to exist, with their sizes."""
    sizes = {}
    for event, path, size in map(str.split, lines):
        if event in ("CLOSE_WRITE", "MOVED_TO", "EXISTING"):
            sizes[path] = int(size)
        else:
            sizes.pop(path, None)
    return sizes


def repoint(link, target):
    os.symlink(target, f"{link}.new")
    os.replace(f"{link}.new", link)


@contextlib.contextmanager
def frozen(process):
    """All that happens inside is over before the process reads the first event."""
    process.freeze()
    try:
        yield
    finally:
        process.signal(signal.SIGCONT)


def fill_event_queue(directory):
    """Overflows the queue of a frozen watcher with events that report nothing."""
    limit = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if limit > 200_000:
        raise unittest.SkipTest("fs.inotify.max_queued_events is too high to reach")
    fifos = [f"{directory}/fifo{number}" for number in range(2)]
    for fifo in fifos:
        os.mkfifo(fifo)
    for number in range(limit):
        os.utime(fifos[number % 2])  # Equal events in a row would merge.
    for fifo in fifos:
        os.unlink(fifo)


@contextlib.contextmanager
def unseen(process, directory="in"):
    """The events of all that happens inside are lost to an overflow."""
    before = process.err.text.count(OVERFLOWED)
    with frozen(process):
        fill_event_queue(directory)
        yield
    process.err.wait_for(OVERFLOWED, before + 1)


def warnings_of(process):
    return [line for line in lines_of(process.err.text) if not line.startswith(STATUS_LINES)]


def watched_inodes(process):
    """One inode number for each kernel watch."""
    inodes = []
    for info in Path(f"/proc/{process.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            inodes += [int(line.split()[2].removeprefix("ino:"), 16)
                       for line in info.read_text().splitlines() if line.startswith("inotify ")]
    return inodes


def status_field(process, name):
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return dict(line.split(":", 1) for line in lines)[name].split()[0]


def wait_for_event_loop(process):
    """For a run that prints nothing at start: returns once it handles signals."""
    def has_signalfd():
        with contextlib.suppress(FileNotFoundError):
            return any("signalfd" in os.readlink(fd)
                       for fd in Path(f"/proc/{process.pid}/fd").iterdir())
    wait_until(has_signalfd, "the event loop")


class WatchCase(Case):
    """Records are the event and the path below PATH, unless a test gives its own format."""

    def watch(self, *args, **options):
        return self.start("-f", "%e %P", *args, **options)

    def scan(self, *args, **options):
        """The paths below PATH that one scan reports."""
        return self.complete("--scan-only", "-f", "%P", *args, **options).lines

    def expect(self, process, *lines):
        """Waits for the next records, which are these, in this order."""
        self.assertEqual(self._next_lines(process, len(lines)), list(lines))

    def expect_in_any_order(self, process, *lines):
        self.assert_once_each(self._next_lines(process, len(lines)), lines)

    def expect_no_more(self, process):
        """Ends the process, which has no record beyond those expected so far."""
        self.assertEqual(process.finish()[getattr(process, "checked", 0):], [])

    def _next_lines(self, process, count):
        start = getattr(process, "checked", 0)
        process.checked = start + count
        return process.wait_for_lines(start + count)[start:start + count]

    def assert_once_each(self, reported, wanted):
        reported, wanted = collections.Counter(reported), collections.Counter(wanted)
        lost, extra = sorted(wanted - reported), sorted(reported - wanted)
        self.assertFalse(lost or extra, f"{len(lost)} lost: {lost[:5]}; "
                                        f"{len(extra)} repeated or false: {extra[:5]}")

    def assert_replay_matches(self, process, top):
        """Ends a process that prints "%e %P %s", once its records add up to what is on disk."""
        disk = {path: os.lstat(f"{top}/{path}").st_size for path in files_below(top)}
        with contextlib.suppress(AssertionError):  # The comparison below says more.
            wait_until(lambda: replay(process.lines) == disk, "the records to match the disk")
        self.assert_once_each(replay(process.finish()).items(), disk.items())

    def assert_one_warning(self, process, pattern):
        warnings = warnings_of(process)
        self.assertEqual(len(warnings), 1, warnings)
        self.assertRegex(warnings[0], pattern)
