"""Files are published again under the same names as fast as they are read, with SIGKILL at random.

A name gets its next version only when the last has been read, so the publisher never replaces one
that is unread. A version that is never read was therefore destroyed or stranded by dirwatch.

DIRWATCH_VERSIONS is the number of versions in each test, and DIRWATCH_SEED chooses the moments.
"""

import heapq
import os
import random
import select
import signal
import time

import disks
from delivery_case import STATE, DeliveryCase, contents
from harness import PATIENCE, wait_until
from loading import DONE, visible

VERSIONS = int(os.environ.get("DIRWATCH_VERSIONS", 160))
SEED = int(os.environ.get("DIRWATCH_SEED", 1))
NAMES = min(max(VERSIONS // 50, 32), 1000)
KILLS = max(VERSIONS // 1000, 3)
QUICK = ("--poll-interval", "10ms", "--checkpoint-period", "20ms", "--retry-delay", "10ms")

# Each writes what it reads to the FIFO `reads`, which is also dirwatch's stdout.
EACH = ("-j", 4, "-x", "cat")
BATCHES = ("-0", "--batch-count", NAMES // 4, "--batch-duration", "5ms", "-X", "xargs", "-0", "cat")
OUTPUTS = ("-j", 4, "--output-dir", "out", "-o", "/dev/null", "-x", "tee", "reads")


class Publisher:
    """A version is one line, with its number. Version N has the name N modulo NAMES."""

    def __init__(self, reads, stage):
        self.unread = set()
        self.read = 0
        self._reads = reads
        self._stage = stage
        self._random = random.Random(SEED)
        self._due = [(0, version) for version in range(NAMES)]
        self._rest = b""
        self._last_progress = time.monotonic()

    @property
    def is_stuck(self):
        return time.monotonic() - self._last_progress > PATIENCE

    def step(self):
        while self._due and self._due[0][0] <= time.monotonic():
            self._publish(heapq.heappop(self._due)[1])
        pause = max(self._due[0][0] - time.monotonic(), 0) if self._due else 0.1
        if select.select([self._reads], [], [], pause)[0]:
            *lines, self._rest = (self._rest + self._reads.read(65536)).split(b"\n")
            for line in lines:
                self._take(int(line))

    def _publish(self, version):
        with open(self._stage, "w") as file:
            file.write(f"{version}\n")
        os.rename(self._stage, f"in/{version % NAMES}")
        self.unread.add(version)

    def _take(self, version):
        if version not in self.unread:
            return
        self.unread.remove(version)
        self.read += 1
        self._last_progress = time.monotonic()
        if version + NAMES < VERSIONS:
            # From 0.1 to 100 ms, so that it falls before, inside and after the move.
            delay = 10 ** self._random.uniform(-4, -1)
            heapq.heappush(self._due, (time.monotonic() + delay, version + NAMES))


class OneFileSystem(DeliveryCase):
    def check(self, *args):
        os.mkfifo("reads")
        reads = self.hold(open("reads", "r+b", buffering=0))
        publisher = Publisher(reads, (self.dir / "in").resolve().with_name("next"))
        kills = sorted(random.Random(SEED).sample(range(VERSIONS), KILLS))
        watchers = []
        for goal in *kills, VERSIONS:
            if watchers:
                watchers[-1].kill()
            watchers.append(self.spawn("in", *STATE, *QUICK, *args, stdout=reads))
            while publisher.read < goal:
                publisher.step()
                self.assertTrue(watchers[-1].is_running, watchers[-1].err.text[-2000:])
                if publisher.is_stuck:
                    self.fail(f"DIRWATCH_SEED={SEED}: {sorted(publisher.unread)} were never read; "
                              f"left in place: {visible('in')}; {watchers[-1].err.text[-2000:]}")
        watchers[-1].err.wait_for("Watches established")
        # A file under any other hidden name may yet come back.
        wait_until(lambda: all(name.startswith((".dirwatch-kept-", ".dirwatch-seal-", ".fuse"))
                               for name in os.listdir("in")), "an empty inbox")
        watchers[-1].finish()
        for watcher in watchers:
            self.assertIn(watcher.wait(), (-signal.SIGKILL, -signal.SIGTERM))
        self.assert_nothing_is_left()

    def assert_nothing_is_left(self):
        self.assertEqual(contents("in"), {})

    def assert_last_versions_are_in(self, directory):
        last = {f"{version}\n" for version in range(VERSIONS - NAMES, VERSIONS)}
        self.assertEqual(last - set(visible(directory).values()), set())

    def test_moves_after_commands(self):
        self.check(*DONE, *EACH)
        self.assert_last_versions_are_in("done")

    def test_moves_after_batches(self):
        self.check(*DONE, *BATCHES)
        self.assert_last_versions_are_in("done")

    def test_moves_after_outputs(self):
        self.check(*DONE, *OUTPUTS)
        self.assert_last_versions_are_in("done")
        self.assertEqual(set(visible("done").values()) - set(visible("out").values()), set())

    def test_deletion_after_commands(self):
        self.check("--delete-done", *EACH)

    def test_deletion_after_batches(self):
        self.check("--delete-done", *BATCHES)


class TwoFileSystems(OneFileSystem):
    test_deletion_after_commands = test_deletion_after_batches = None

    def setUp(self):
        super().setUp()
        disks.elsewhere(self, "done")

    def assert_nothing_is_left(self):
        """A source whose move a kill cut short may be taken for a guess, and stay hidden."""
        self.assertEqual(visible("in"), {})


class Bindfs(OneFileSystem):
    def setUp(self):
        super().setUp()
        disks.bindfs(self, "mount")
        disks.move_onto("mount", "in", "done")

    def assert_nothing_is_left(self):
        """Every file is a guess here, so the deleted ones stay hidden for an hour."""
        self.assertEqual([name for name in visible("in") if not name.startswith(".fuse")], [])
