"""What the tests on real shares have in common. They run only in the guest."""

import hashlib
import os
import re
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import PATIENCE, Case, Process, lines_of

SHARES = ["nfs3", "nfs4", "smb"]
ON_SERVER = {"nfs3": "/server/nfs/nfs3", "nfs4": "/server/nfs/nfs4", "smb": "/server/smb"}
ROUTINE = re.compile(r"Watches established|[Pp]olling|waits for 40 quiet seconds|Stopped\.$"
                     r"|Waiting for commands and output")


@dataclass
class Folder:
    """One directory, by its path on each machine.

    A test looks at it only on the server, since a look from a client would refresh a cache or
    flush an upload, and so do dirwatch's work for it.
    """

    server: Path
    client1: Path
    client2: Path


def md5(content):
    return hashlib.md5(content).hexdigest()


def visible(directory):
    """The checksum of each file whose name is not hidden."""
    return {path.name: md5(path.read_bytes()) for path in directory.glob("[!.]*")}


def on_each(*values):
    """Marks a method of a ShareCase that is to be one test for each value."""
    def mark(method):
        method.values = values
        return method
    return mark


class CalmProcess(Process):
    def wait(self):
        """Python would ask for the status twenty times a second, which is dear under emulation."""
        self.err.wait_for_end()
        return super().wait()


class ShareCase(Case):
    def __init_subclass__(cls):
        for name, method in list(vars(cls).items()):
            if hasattr(method, "values"):
                delattr(cls, name)
                for value in method.values:
                    setattr(cls, f"{name}_{value}", lambda self, m=method, v=value: m(self, v))

    def setUp(self):
        super().setUp()
        self.processes = []

    def folder(self, share):
        """Makes a fresh directory that has an empty `in`."""
        server = Path(tempfile.mkdtemp(dir=ON_SERVER.get(share, "/fat")))
        (server / "in").mkdir()
        if share == "fat":
            return Folder(server, server, server)
        server.chmod(0o777)
        (server / "in").chmod(0o777)
        return Folder(server, *(Path(f"/client{it}", share, server.name) for it in (1, 2)))

    def mount(self, share, client, directory, mount_point, *options):
        subprocess.run(["share", share, str(client), directory, mount_point, *options], check=True)
        self.addCleanup(lambda: os.path.ismount(mount_point) and self.unmount(mount_point))

    def unmount(self, mount_point):
        subprocess.run(["umount", "--lazy", mount_point], check=True)

    def spawn(self, *args, **options):
        process = CalmProcess(args, default_waits=True, **options)
        self.addCleanup(process.kill)
        self.processes.append(process)
        return process

    def transcript(self):
        """All that the test's dirwatches have printed."""
        return "".join(process.out.text + process.err.text for process in self.processes)

    def wait_until(self, condition, what):
        """Unlike the harness's, it looks seldom enough for a hundred tests to wait at once."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                self.fail(f"gave up waiting for {what}:\n{self.transcript()}")
            time.sleep(1)

    def assert_no_warning(self, but=()):
        for process in self.processes:
            warnings = [line for line in lines_of(process.err.text)
                        if not ROUTINE.search(line) and not any(it in line for it in but)]
            self.assertEqual(warnings, [], self.transcript())
