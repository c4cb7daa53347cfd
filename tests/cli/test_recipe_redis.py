"""The Redis recipe of dirwatch-recipes(7), against a server of its own with no TCP port."""

import os
import re
import shutil
import signal
import subprocess

from facilities import require_tool
from harness import PATIENCE, wait_until, write
from pasting import HOSTILE_NAMES, RecipeCase, recipe

SERVER, GROUP, FEEDER, WORKER = recipe("A REDIS STREAM")


def redis(*command):
    return subprocess.run(["redis-cli", "-s", "redis.sock", *command], capture_output=True,
                          text=True, timeout=PATIENCE).stdout.strip()


def drop(*names):
    return {str(write(f"in/{name}")) for name in names}


class RedisStream(RecipeCase):
    def setUp(self):
        super().setUp()
        require_tool("redis-cli")
        version = re.search(r"(\d+)\.(\d+)", redis("--version"))
        if (int(version[1]), int(version[2])) < (6, 2):
            self.skipTest("needs Redis 6.2")
        if not shutil.which("redis-server"):
            # One program has both names, and Debian's redis-tools installs only this one.
            require_tool("redis-check-rdb")
            os.symlink(shutil.which("redis-check-rdb"), "bin/redis-server")
        write("worker", WORKER)
        self.server = self.start_server()
        self.output_of(GROUP)

    def start_server(self):
        server = self.paste(SERVER)
        wait_until(lambda: redis("PING") == "PONG", "Redis")
        return server

    def wait_for_entries(self, count):
        wait_until(lambda: int(redis("XLEN", "files")) >= count, f"{count} entries")

    def wait_for_acknowledgements(self):
        wait_until(lambda: redis("XPENDING", "files", "workers") == "0", "acknowledgements")

    def assert_workers_load(self, paths):
        wait_until(lambda: set(self.loaded()) >= paths, "every file to be loaded")
        self.assertEqual(set(self.loaded()), paths)
        self.wait_for_acknowledgements()

    def test_no_file_is_lost_when_the_server_is_killed_midway(self):
        feeder = self.paste_watcher(FEEDER)
        paths = drop(*HOSTILE_NAMES)
        self.wait_for_entries(len(paths))
        self.server.end(signal.SIGKILL)
        for name in "w1", "w2":
            self.launch("sh", "worker", name).err.wait_for("Could not connect")
        paths |= drop(*range(20))
        feeder.err.wait_for("Could not connect")
        self.start_server()
        paths |= drop("last")
        self.assert_workers_load(paths)

    def test_a_batch_that_gets_an_error_reply_stays_owed(self):
        self.assertEqual(redis("CONFIG", "SET", "maxmemory", "1"), "OK")
        paths = drop("a", "b")
        feeder = self.paste_watcher(FEEDER)
        feeder.err.wait_for("OOM")
        feeder.end()
        self.assertEqual(redis("CONFIG", "SET", "maxmemory", "0"), "OK")
        self.paste_watcher(FEEDER)
        self.launch("sh", "worker", "w1")
        self.assert_workers_load(paths)

    def test_a_worker_takes_up_at_its_next_start_what_it_failed_to_load(self):
        write("in/a", "fail", mtime=1)
        write("in/b", mtime=2)
        feeder = self.paste_watcher(FEEDER)
        worker = self.launch("sh", "worker", "w1")
        self.assertEqual(self.wait_for_loads(1), ["in/b"])
        feeder.end()
        worker.end()
        write("in/a")
        self.launch("sh", "worker", "w1")
        self.assert_workers_load({"in/a", "in/b"})
