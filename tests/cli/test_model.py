"""Random changes, stalls and overflows, after which the records must add up to the disk.

DIRWATCH_SEEDS is the number of seeds, and DIRWATCH_FIRST_SEED the first of them.
"""

import collections
import contextlib
import os
import random
import shutil
import signal

from watch_case import WatchCase, fill_event_queue

FIRST_SEED = int(os.environ.get("DIRWATCH_FIRST_SEED", 1))
SEEDS = range(FIRST_SEED, FIRST_SEED + int(os.environ.get("DIRWATCH_SEEDS", 6)))
STEPS = 400


class Mischief:
    """Changes a tree and a place outside it. There are few names, so that they are reused."""

    def __init__(self, seed, top, outside):
        self._random = random.Random(seed)
        self._places = [top] * 5 + [outside]
        self._open_files = []
        self._size = 0
        self.closes = collections.Counter()

    def step(self):
        actions = [self._write] * 5 + [self._make_directory, self._rename] * 3 + [
            self._unlink, self._remove_tree, self._link, self._symlink, self._begin_upload,
            self._end_upload, self._truncate] + [self._write_unique] * 2
        # Many of them make no sense for the names drawn, and the kernel refuses those.
        with contextlib.suppress(OSError):
            self._random.choice(actions)()

    def finish(self):
        while self._open_files:
            self._end_upload()

    def _name(self):
        path = self._random.choice(self._places)
        while True:
            path += "/" + self._random.choice("abcd")
            if not os.path.isdir(path) or self._random.random() < 0.3:
                return path

    def _content(self):
        """Each has a size of its own, so that a record shows which version it is about."""
        self._size += 1
        return b"x" * self._size

    def _open(self):
        return open(self._name(), "wb", buffering=0)

    def _close(self, file):
        path = os.readlink(f"/proc/self/fd/{file.fileno()}")
        file.write(self._content())
        file.close()
        self.closes[os.path.basename(path)] += 1

    def _write(self):
        self._close(self._open())

    def _write_unique(self):
        """A name that is used once shows a doubled close that others might hide."""
        self._close(open(f"{os.path.dirname(self._name())}/{self._size}", "wb", buffering=0))

    def _begin_upload(self):
        self._open_files.append(self._open())

    def _end_upload(self):
        if self._open_files:
            self._close(self._open_files.pop(0))

    def _truncate(self):
        os.truncate(self._name(), len(self._content()))

    def _make_directory(self):
        os.mkdir(self._name())

    def _rename(self):
        os.rename(self._name(), self._name())

    def _unlink(self):
        os.unlink(self._name())

    def _remove_tree(self):
        shutil.rmtree(self._name())

    def _link(self):
        with open("draft", "wb") as file:
            file.write(self._content())
        try:
            os.link("draft", self._name())
        finally:
            os.unlink("draft")

    def _symlink(self):
        os.symlink("leads/nowhere", self._name())


class Model(WatchCase):
    def run_seed(self, seed, *options):
        top, outside = f"{seed}/in", f"{seed}/out"
        for directory in top, outside:
            os.makedirs(directory)
        mischief, chance = Mischief(seed, top, outside), random.Random(-seed)
        for _ in range(STEPS // 4):
            mischief.step()
        process = self.start(top, "-r", "-e", "both", "-f", "%e %P %s", *options)
        mischief.closes.clear()
        overflow_at = chance.sample(range(STEPS), seed % 3)
        for step in range(STEPS):
            if step in overflow_at:
                process.freeze()
                fill_event_queue(top)
            elif chance.random() < 0.02:
                process.freeze()
            elif chance.random() < 0.1:
                process.signal(signal.SIGCONT)
            mischief.step()
        mischief.finish()
        process.signal(signal.SIGCONT)

        self.assert_replay_matches(process, top)
        # By base name, since a close may be reported under a later name of its directory.
        closes = collections.Counter(os.path.basename(line.split()[1]) for line in process.lines
                                     if line.startswith("CLOSE_WRITE "))
        self.assertEqual(closes - mischief.closes, {}, "closes were doubled")

    def run_seeds(self, *options):
        for seed in SEEDS:
            with self.subTest(seed=seed):
                self.run_seed(seed, *options)

    def test_watching(self):
        self.run_seeds()

    def test_watching_with_settle(self):
        self.run_seeds("--settle", "5ms")

    def test_polling(self):
        self.run_seeds("--poll", "always", "--poll-interval", "1ms")
