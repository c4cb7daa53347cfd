"""What a long run costs: wake-ups, memory, watches and descriptors.

DIRWATCH_CHURN is the number of files that come and go.
"""

import os
import shutil
import time
from pathlib import Path

from harness import DIRWATCH, wait_until, write
from watch_case import WatchCase, status_field, watched_inodes, write_many, write_old

CHURN = int(os.environ.get("DIRWATCH_CHURN", 30_000))
ROUND = 2000


def wake_ups(process):
    return int(status_field(process, "voluntary_ctxt_switches"))


def wait_until_asleep(process):
    wait_until(lambda: (status_field(process, "Threads"), status_field(process, "State"))
               == ("1", "S"), "the process to sleep")


class Idling(WatchCase):
    def test_with_nothing_happening_it_wakes_only_for_the_sync(self):
        write_old("in/sub/a")
        sleepers = [self.start("in", "missing", "-r", "--sync-interval", "1h", *options)
                    for options in ([], ["--settle", 1, "--idle", "1h", "-t", "1h"], [])]
        sleepers[1].wait_for_lines(1)  # The file is young, whatever its mtime says.
        sleepers[-1].stop()
        began = time.monotonic()
        syncing = self.start("in", "-r", "--sync-interval", "100ms")
        for process in *sleepers, syncing:
            wait_until_asleep(process)
        before = [wake_ups(process) for process in sleepers]
        at_start = wake_ups(syncing)
        for _ in range(100):
            Path("in/sub/a").read_bytes()
        self.complete("in", "--duration", "1500ms")

        self.assertEqual([wake_ups(process) for process in sleepers], before)
        self.assertEqual({status_field(process, "State") for process in sleepers}, {"S"})
        count, syncs = wake_ups(syncing) - at_start, (time.monotonic() - began) / 0.1
        self.assertTrue(0 < count <= 4 * syncs, f"{count} wake-ups for {syncs} syncs")


class Churn(WatchCase):
    def test_files_that_come_and_go_leave_memory_watches_and_descriptors_as_they_were(self):
        log = self.dir / "log"
        process = self.start("in", "-r", "-g", "0*", "-g", "end", "-f", "%f", "-o", log)

        def churn(rounds):
            for _ in range(rounds):
                for number in range(20):
                    write_many(f"in/{time.monotonic_ns()}/{number}", ROUND // 20)
                for name in os.listdir("in"):
                    shutil.rmtree(f"in/{name}")
            ends = log.read_text().count("end")
            write("in/end")
            wait_until(lambda: log.read_text().count("end") > ends, "the last record")
            os.unlink("in/end")

        def usage():
            return len(watched_inodes(process)), len(os.listdir(f"/proc/{process.pid}/fd"))

        at_start = usage()
        churn(1)
        kilobytes = int(status_field(process, "RssAnon"))
        churn(CHURN // ROUND)
        wait_until(lambda: usage() == at_start, f"watches and descriptors to be {at_start}")
        if b"__asan_init" not in Path(DIRWATCH).read_bytes():  # It keeps what is freed.
            wait_until(lambda: int(status_field(process, "RssAnon")) < kilobytes + 1024,
                       f"memory to return to {kilobytes} kB")
