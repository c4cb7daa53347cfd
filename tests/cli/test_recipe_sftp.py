"""The SFTP drop folder of dirwatch-recipes(7), with real clients and servers joined by pipes."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

from delivery_case import PASS_GATE, Gate, contents
from facilities import as_stranger, require_tool
from harness import PATIENCE, wait_until, write
from loading import visible
from pasting import UnprivilegedCase, recipe

SERVE, PUT_AND_RENAME, RSYNC = recipe("Uploads by SFTP")
# Where the server cannot see a close, the recipe waits for 40 seconds.
SERVE_AT_ONCE = SERVE.replace("dirwatch ", "dirwatch --settle 0 ", 1)
DATA = "".join(f"{number},a row\n" for number in range(10000))
# Pieces of shell script: what the line to the server carries.
WHOLE = "cat"
CUT = "dd bs=1 count=45000 2>/dev/null"
STALLED = f"{CUT}; {PASS_GATE}; cat"


class DropFolder(UnprivilegedCase):
    def setUp(self):
        super().setUp()
        write("load", '#!/bin/sh\nprintf "%s %s\\0" "${1##*/}" $(wc -c < "$1") >> loaded\n')
        write("a.csv", DATA).chmod(0o644)
        os.mkdir("drop")
        self.whole = f"a.csv {len(DATA)}"

    def sftp(self, commands, line):
        require_tool("sftp")
        server = shutil.which("sftp-server",
                              path="/usr/lib/openssh:/usr/libexec/openssh:/usr/lib/ssh")
        if not server:
            self.skipTest("sftp-server is not installed")
        # Only the server keeps the way back open, so that the client sees it end.
        write("server", f"#!/bin/bash\nexec {server} -d drop < <({line})\n").chmod(0o755)
        batch = write("batch", commands)
        client = self.hold(subprocess.Popen(["sftp", "-B", "10000", "-b", batch, "-D", "./server"],
                                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        self.addCleanup(client.kill)
        return client

    def rsync(self, command, line):
        require_tool("rsync")
        write("shell", f'#!/bin/bash\nshift\nexec "$@" < <({line})\n').chmod(0o755)
        return subprocess.run(command, shell=True, env={**os.environ, "RSYNC_RSH": "./shell"},
                              capture_output=True, timeout=PATIENCE).returncode

    def assert_loads_until_now(self, loads):
        write("drop/later", "")
        wait_until(lambda: "later 0" in self.loaded(), "the load of a later file")
        self.assertEqual(self.loaded(), [*loads, "later 0"])

    def assert_only_a_part_is_loaded(self):
        [load] = self.wait_for_loads(1)
        self.assertRegex(load, r"^a\.csv \d+$")
        self.assertNotEqual(load, self.whole)

    def start_stalled_upload(self):
        gate = Gate(self)
        client = self.sftp("put a.csv\n", STALLED)
        # The line carries four whole writes, and stalls in the fifth.
        wait_until(lambda: os.path.exists("drop/a.csv") and os.path.getsize("drop/a.csv") == 40000,
                   "the upload to stall")
        return gate, client

    def test_an_upload_that_stalls_in_sight_is_loaded_once(self):
        self.paste_watcher(SERVE)
        gate, client = self.start_stalled_upload()
        self.assert_loads_until_now([])
        gate.open()
        self.assertEqual(client.wait(PATIENCE), 0)
        self.assertEqual(self.wait_for_loads(2)[1:], [self.whole])

    def test_one_that_stalls_across_a_restart_is_loaded_whole_in_the_end(self):
        as_stranger()
        job = self.paste_watcher(SERVE_AT_ONCE)
        gate, client = self.start_stalled_upload()
        job.end(signal.SIGKILL)
        job = self.paste_watcher(SERVE_AT_ONCE)
        self.assert_only_a_part_is_loaded()
        wait_until(lambda: os.path.exists("done/a.csv"), "the move of the part")
        job.end()
        job = self.paste_watcher(SERVE_AT_ONCE)
        gate.open()
        self.assertEqual(client.wait(PATIENCE), 0)
        wait_until(lambda: self.whole in self.loaded(), "the load of the whole file")
        wait_until(lambda: os.listdir("drop") == [], "the move of the whole file")
        job.end()
        wanted = {"a.csv": DATA[:40000], "a.1.csv": DATA}
        self.assertTrue(contents("done") == wanted, list(contents("done")))
        self.assertIn("drop/a.csv", job.err.text)

    def test_one_whose_connection_drops_looks_finished(self):
        self.paste_watcher(SERVE)
        self.assertNotEqual(self.sftp("put a.csv\n", CUT).wait(PATIENCE), 0)
        self.assert_only_a_part_is_loaded()

    def test_unless_it_has_a_temporary_name(self):
        self.paste_watcher(SERVE)
        self.assertNotEqual(self.sftp(PUT_AND_RENAME, CUT).wait(PATIENCE), 0)
        self.assertEqual(list(visible("drop")), ["a.csv.part"])
        self.assert_loads_until_now([])
        self.assertEqual(self.sftp(PUT_AND_RENAME, WHOLE).wait(PATIENCE), 0)
        self.assertEqual(self.wait_for_loads(2)[1:], [self.whole])

    def test_what_rsync_keeps_with_partial_looks_finished(self):
        self.paste_watcher(SERVE)
        command = self.changed(RSYNC, "--partial-dir=.partial", "--partial")
        self.assertNotEqual(self.rsync(command, CUT), 0)
        self.assert_only_a_part_is_loaded()

    def test_but_not_in_a_partial_directory(self):
        self.paste_watcher(SERVE_AT_ONCE)
        self.assertNotEqual(self.rsync(RSYNC, CUT), 0)
        self.assertTrue(Path("drop/.partial/a.csv").exists())
        self.assert_loads_until_now([])
        self.assertEqual(self.rsync(RSYNC, WHOLE), 0)
        self.assertEqual(self.wait_for_loads(2)[1:], [self.whole])
