"""The ways in which files are uploaded. Their pauses are the input of a test, not its waits."""

import multiprocessing
import os
import time

PIECE = 8 * 1024
PAUSE = 0.4
#: At that pace an upload outlasts both a client's 35 s of caching and dirwatch's 40 quiet seconds.
LONG = 120
LONG_AGO = 1_000_000_000


def fast(path, content):
    with open(path, "wb") as file:
        file.write(content)


def trickle(file, content):
    for start in range(0, len(content), PIECE):
        file.write(content[start:start + PIECE])
        time.sleep(PAUSE)


def steady(path, content):
    with open(path, "wb", buffering=0) as file:
        trickle(file, content)


def stalled(path, content):
    """Stops for many polls, but for well under 40 seconds, with its first half on the server."""
    with open(path, "wb", buffering=0) as file:
        file.write(content[:len(content) // 2])
        os.fsync(file.fileno())
        time.sleep(15)
        file.write(content[len(content) // 2:])


def preallocating(path, content):
    """Sets the size first and an old mtime last, as Windows does when it copies."""
    with open(path, "wb", buffering=0) as file:
        file.truncate(len(content))
        trickle(file, content)
        os.utime(file.fileno(), (LONG_AGO, LONG_AGO))


def renaming(path, content):
    steady(f"{path}.part", content)
    os.rename(f"{path}.part", path)


#: For each kind of writer: how it writes, and the pieces in each file that it sends under one name.
WRITERS = {
    "fast": (fast, [16]),
    "large": (fast, [7500]),
    "steady": (steady, [LONG]),
    "stalled": (stalled, [16]),
    "preallocating": (preallocating, [LONG]),
    "renaming": (renaming, [20]),
    "reusing": (fast, [2, 2]),
}


class Upload(multiprocessing.Process):
    """A writer with a process of its own.

    Any close of a file flushes it to the server, even that of a descriptor which a child has
    inherited. So a writer must not share its process with a test that starts programs.
    """

    def __init__(self, write, path, content):
        super().__init__(target=write, args=[path, content], daemon=True)
        self.start()

    def finish(self):
        self.join()
        if self.exitcode != 0:
            raise AssertionError("the writer got an error")
