"""SIGKILL at seeded moments, while files arrive.

DIRWATCH_KILLS is the number of kills in each test, and DIRWATCH_SEED chooses the moments.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from contextlib import contextmanager

from delivery_case import NAME, STATE, DeliveryCase, batch_files, contents, query, sh
from harness import write

KILLS = int(os.environ.get("DIRWATCH_KILLS", 20))
SEED = int(os.environ.get("DIRWATCH_SEED", 1))
JOBS = 3


class Crashes(DeliveryCase):
    def setUp(self):
        super().setUp()
        self.names = []
        self.note = f"DIRWATCH_SEED={SEED} DIRWATCH_KILLS={KILLS}"

    @contextmanager
    def arrivals(self):
        def arrive():
            pauses = random.Random(SEED)
            while not over.wait(pauses.uniform(0, 0.01)):
                name = f"{len(self.names):06}"
                write(f"in/{name}", name)
                self.names.append(name)

        over = threading.Event()
        writer = threading.Thread(target=arrive)
        writer.start()
        try:
            yield
        finally:
            over.set()
            writer.join()

    def crash_and_finish(self, *args):
        """Returns the lines of each run, with those of the commands that outlived it."""
        moments = random.Random(SEED)
        runs = []
        with self.arrivals():
            for _ in range(KILLS):
                # Some kills fall in the start-up, and so in the recovery from the last one.
                is_early = moments.random() < 0.25
                watcher = (self.spawn if is_early else self.start)("in", *STATE, *args)
                time.sleep(moments.uniform(0, 0.02 if is_early else 0.12))
                watcher.signal(signal.SIGKILL)
                self.assertEqual(watcher.wait(), -signal.SIGKILL, (self.note, watcher.err.text))
                runs.append(watcher.lines)
        runs.append(self.scan(*STATE, *args).lines)
        self.assertEqual(self.scan(*STATE).lines, [], self.note)
        self.assertEqual(query("PRAGMA integrity_check"), [("ok",)], self.note)
        return runs

    def assert_each_once(self, names):
        found, wanted = Counter(names), Counter(self.names)
        self.assertEqual({"lost": wanted - found, "extra": found - wanted},
                         {"lost": {}, "extra": {}}, self.note)

    def test_no_file_misses_its_command(self):
        runs = self.crash_and_finish("--checkpoint-period", "30ms", "-j", JOBS, "-x", *sh(NAME))
        self.assert_each_once(set().union(*runs))

    def test_with_the_delivery_trigger_a_kill_repeats_at_most_one_file_for_each_job(self):
        runs = self.crash_and_finish("--checkpoint-trigger", "delivery", "-j", JOBS,
                                     "-x", *sh(NAME))
        self.assert_each_once(set().union(*runs))
        later = set()
        for lines in reversed(runs):
            self.assertEqual(len(lines), len(set(lines)), self.note)
            self.assertLessEqual(len(later.intersection(lines)), JOBS, self.note)
            later.update(lines)

    def test_every_file_is_in_exactly_one_published_batch(self):
        os.mkdir("logs")
        self.crash_and_finish("-o", "logs/events.log", "-f", "%f", "--batch-count", 7,
                              "--checkpoint-period", "10ms")
        files = batch_files("logs")
        for name, lines in files.items():
            self.assertRegex(name, r"^events_\d{6}\.log$", self.note)
            self.assertIn(len(lines), range(1, 8), self.note)
        self.assert_each_once(sum(files.values(), []))

    def test_every_file_is_moved_once_and_has_a_whole_output(self):
        self.crash_and_finish("--output-dir", "out", "--move-done", "done", "-j", JOBS, "-x", "cat")
        self.assertEqual(os.listdir("in"), [], self.note)
        self.assert_each_once(contents("done").values())
        outputs = contents("out")
        self.assert_each_once(set(outputs.values()))
        self.assertEqual([name for name in outputs if name.startswith(".")], [], self.note)
