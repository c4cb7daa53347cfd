"""The server goes away and comes back while dirwatch watches from a client."""

import subprocess
import time

from harness import write
from share_case import ShareCase


class Restarts(ShareCase):
    turn = 2

    def check_restart(self, server, *shares):
        folders = [self.folder(share) for share in shares]
        watchers = [self.start(folder.client1 / "in", "-e", "both", "-f", "%c %f", "--settle", "0")
                    for folder in folders]

        def put(name):
            for folder in folders:
                write(folder.server / "in" / name)

        def wait_for_lines(count):
            for watcher in watchers:
                watcher.wait_for_lines(count)

        put("before")
        wait_for_lines(1)
        subprocess.run(["server", server, "stop"], check=True)
        put("meanwhile")
        # This is the length of the outage, in which several polls are due.
        time.sleep(8)
        subprocess.run(["server", server, "start"], check=True)
        wait_for_lines(2)
        put("after")
        wait_for_lines(3)
        for watcher in watchers:
            self.assertEqual(watcher.finish(), ["new before", "new meanwhile", "new after"])

    def test_nfs(self):
        self.check_restart("nfs", "nfs3", "nfs4")

    def test_smb(self):
        self.check_restart("smb", "smb")
