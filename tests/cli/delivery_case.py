"""What the tests of commands, state, control and batches share."""

import errno
import fcntl
import json
import os
import signal
import socket
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from facilities import Mounts
from harness import DAY, PATIENCE, Case, lines_of, wait_until, write

CONTROL = ("--control", "sock")
STATE = ("--state", "s.db")

# Pieces of shell script. The second waits for as long as the test keeps the Gate shut.
BEGIN = 'echo "began $DIRWATCH_NAME" >&2'
PASS_GATE = "flock -s 9 9<gate"
NAME = 'echo "$DIRWATCH_NAME"'


def sh(*statements):
    return "sh", "-c", "; ".join(statements)


SLOW = sh(BEGIN, PASS_GATE, NAME)


def put(*names, directory="in"):
    """Makes old files, which hold their names, and which a scan finds in this order."""
    first = time.time() - DAY
    for number, name in enumerate(names):
        write(Path(directory, name), name, mtime=first + number)


def numbered(count, width=4):
    return [f"{number:0{width}}" for number in range(count)]


def contents(directory):
    """The text of every file below it, hidden ones too, by relative path."""
    texts = {}
    for path in Path(directory).rglob("*"):
        try:
            if not path.is_dir():
                texts[str(path.relative_to(directory))] = os.fsdecode(path.read_bytes())
        except FileNotFoundError:
            # The private names of a running dirwatch come and go.
            if ".dirwatch-" not in str(path):
                raise
    return texts


def unsealed(directory):
    """The contents, without the empty files by which dirwatch knows what it has handled."""
    return {path: text for path, text in contents(directory).items()
            if text or ".dirwatch-seal-" not in path}


def unkept(directory):
    """The same, also without the files that were taken on a guess and are kept hidden."""
    return {path: text for path, text in unsealed(directory).items()
            if ".dirwatch-kept-" not in path}


def batch_files(directory):
    """The lines of each file, by its name."""
    return {name: lines_of(text) for name, text in sorted(contents(directory).items())}


def query(sql, path="s.db"):
    with closing(sqlite3.connect(path, timeout=PATIENCE)) as database, database:
        return database.execute(sql).fetchall()


def remembered(path="s.db"):
    """The base names in a state, as of its last checkpoint."""
    rows = query("SELECT path FROM files", path)
    return sorted(os.path.basename(os.fsdecode(row[0])) for row in rows)


def fill(directory):
    """Takes all the room on its file system, with a file that it returns."""
    ballast = directory / "ballast"
    with open(ballast, "wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(65536))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    return ballast


def with_descriptors(limit):
    """A wrapper."""
    return sh(f"ulimit -n {limit}", 'exec "$0" "$@"')


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def peak_kilobytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0])


class Gate:
    """Holds up every command that comes to PASS_GATE, until it is opened or the test ends."""

    def __init__(self, case):
        self._file = open("gate", "w")
        case.addCleanup(self._file.close)
        self.shut()

    def shut(self):
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def open(self):
        fcntl.flock(self._file, fcntl.LOCK_UN)


class Client:
    """One connection to the control socket."""

    def __init__(self, path="sock"):
        self.socket = socket.socket(socket.AF_UNIX)
        try:
            self.socket.connect(path)
        except OSError:
            self.socket.close()
            raise
        self.socket.settimeout(PATIENCE)
        self._replies = self.socket.makefile("rb")

    def send(self, command, **keys):
        self.socket.sendall(json.dumps({"command": command, **keys}).encode() + b"\n")

    def receive(self):
        return json.loads(self._replies.readline())

    def close(self):
        self._replies.close()
        self.socket.close()


def ask(command, **keys):
    with closing(Client()) as client:
        client.send(command, **keys)
        return client.receive()


def wait_for_status(**wanted):
    """Returns the first status that has these values. The socket need not be there yet."""
    def matching():
        try:
            status = ask("status")
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        return status if wanted.items() <= status.items() else None
    return wait_until(matching, f"a status with {wanted}")


class DeliveryCase(Case):
    def path(self, name):
        return str(self.dir / "in" / name)

    def scan(self, *args, **options):
        """One --scan-only run over `in`."""
        return self.complete("--scan-only", "in", *args, **options)

    def send(self, *args, **options):
        return self.complete(*CONTROL, "--send", *args, **options)

    def connect(self):
        return self.hold(closing(Client()))

    def begin(self, command, **keys):
        """Returns the client of a request that dirwatch has taken, and may not have answered."""
        client = self.connect()
        client.send(command, **keys)
        ask("status")
        return client

    def terminate(self, process):
        process.signal(signal.SIGTERM)
        self.assertEqual(process.wait(), -signal.SIGTERM, process.err.text)

    def small_disk(self, name, size="1m"):
        """Returns the path of a new file system, and the wrapper under which it is at `name`."""
        mounts = Mounts(self)
        os.mkdir(name)
        mounts.tmpfs(name, f"size={size}")
        return mounts.inside(name), mounts.wrapper

    def assert_has(self, mapping, **wanted):
        self.assertEqual({key: mapping.get(key) for key in wanted}, wanted, mapping)
