"""With default settings, every upload is handled once and whole, and its writer gets no error."""

import itertools
import os
import threading
from typing import NamedTuple

from share_case import SHARES, ShareCase, md5, on_each, visible
from writers import LONG_AGO, PIECE, WRITERS, Upload, fast, preallocating

#: Where dirwatch runs. The writer is always on client 2.
PLACES = ["client1", "client2", "server"]
MODES = ["watch", "cron", "until"]
ACTIONS = ["report", "run", "batch", "copy", "move", "delete"]
KINDS = ["fast", "steady", "stalled", "preallocating", "renaming", "reusing"]
CRON_PAUSE = 10


class Cell(NamedTuple):
    share: str
    place: str
    writer: str
    mode: str
    action: str

    def __str__(self):
        return "_".join(self)

    @property
    def takes_files(self):
        return self.action in ("move", "delete")


def spread():
    """Each writer on each share in each place, with the modes and actions dealt out in turn."""
    for (s, share), (p, place), (w, writer) in itertools.product(
            enumerate(SHARES), enumerate(PLACES), enumerate(KINDS)):
        yield Cell(share, place, writer, MODES[(w + s + 2 * p) % 3], ACTIONS[(w + 3 * s + p) % 6])


def pairs(cells):
    return {pair for cell in cells for pair in itertools.combinations(cell, 2)}


assert pairs(spread()) == pairs(itertools.product(SHARES, PLACES, KINDS, MODES, ACTIONS))

ON_FAT = [Cell("fat", "server", writer, MODES[w % 3], ACTIONS[(w + 3) % 6])
          for w, writer in enumerate(KINDS)]

#: Each of these has lost data, or has reported a part of a file.
KNOWN_TRAPS = [
    Cell("nfs3", "server", "large", "watch", "delete"),
    Cell("nfs3", "server", "steady", "watch", "report"),
    *(Cell(share, "client1", "steady", mode, action) for share in SHARES
      for mode, action in [("watch", "report"), ("until", "report"), ("cron", "move")]),
    Cell("smb", "client1", "preallocating", "watch", "move"),
    *(Cell(share, place, "reusing", "watch", "move") for share in ("nfs3", "nfs4")
      for place in ("client1", "server")),
]


class Matrix(ShareCase):
    @on_each(*spread(), *ON_FAT, *KNOWN_TRAPS)
    def test(self, cell):
        self.cell = cell
        self.place = self.folder(cell.share)
        write, sizes = WRITERS[cell.writer]
        self.uploads = [("a.dat", write, os.urandom(size * PIECE)) for size in sizes]
        if cell.mode != "until":
            # A repeat of the first file would be due before this one is.
            self.uploads.append(("last.dat", preallocating if write is preallocating else fast,
                                 b"last"))
        self.expected = []
        getattr(self, cell.mode)()
        self.assert_outcome()

    def arguments(self):
        top = getattr(self.place, self.cell.place)
        filters = ["--ignore-temp"] if self.cell.writer == "renaming" else []
        # The size alone would not tell a preallocated file from a whole one.
        record = ["-f", "%s,%t %p" if self.cell.writer == "preallocating" else "%s %p"]
        return [top / "in", *filters, *{
            "report": record,
            "run": ["-x", "md5sum"],
            "batch": ["-X", "xargs", "md5sum"],
            "copy": ["--output-dir", top / "out", *record],
            "move": ["--move-done", top / "done", "--move-failed", top / "failed", "-x", "md5sum"],
            "delete": ["--delete-done", "-x", "md5sum"],
        }[self.cell.action]]

    def watch(self):
        watcher = self.start(*self.arguments())
        for upload in self.uploads:
            self.send(*upload)
            self.wait_until_handled()
        watcher.finish()

    def cron(self):
        state = [] if self.cell.takes_files else ["--state", "s.db"]
        is_over = threading.Event()
        statuses = []

        def repeat():
            while not is_over.wait(CRON_PAUSE):
                statuses.append(self.spawn("--scan-only", *state, *self.arguments()).wait())

        (cron := threading.Thread(target=repeat)).start()
        try:
            for upload in self.uploads:
                self.send(*upload)
                self.wait_until_handled()
        finally:
            is_over.set()
            cron.join()
        self.assertEqual(statuses, [0] * len(self.processes), self.transcript())

    def until(self):
        """The first wait starts before its file comes. A later one would find the old file."""
        arguments = ["--until", "ready", *self.arguments()]
        for number, upload in enumerate(self.uploads):
            waiter = self.spawn(*arguments) if number == 0 else None
            self.send(*upload)
            self.assertEqual((waiter or self.spawn(*arguments)).wait(), 0, self.transcript())

    def send(self, name, write, content):
        Upload(write, self.place.client2 / "in" / name, content).finish()
        if self.cell.action not in ("report", "copy"):
            self.expected.append((name, md5(content)))
        elif self.cell.writer == "preallocating":
            self.expected.append((name, f"{len(content)},{LONG_AGO}"))
        else:
            self.expected.append((name, str(len(content))))

    def handled(self):
        """The name of each file that was handled, with its checksum or its size and mtime."""
        lines = [line.split() for process in self.processes for line in process.lines]
        return [(os.path.basename(path), version) for version, path in lines]

    def wait_until_handled(self):
        name, version = last = self.expected[-1]
        self.wait_until(lambda: self.handled().count(last) >= self.expected.count(last),
                        f"{name} as {version}")
        if self.cell.takes_files:
            self.wait_until(lambda: not (self.place.server / "in" / name).exists(), f"{name} to go")

    def assert_outcome(self):
        self.assertEqual(self.handled(), self.expected, self.transcript())
        self.assert_no_warning()
        top, action = self.place.server, self.cell.action
        latest = {name: md5(content) for name, _, content in self.uploads}
        self.assertEqual(visible(top / "in"), {} if self.cell.takes_files else latest)
        self.assertEqual(visible(top / "out"), latest if action == "copy" else {})
        self.assertCountEqual(visible(top / "done").values(),
                              [md5(content) for *_, content in self.uploads if action == "move"])
