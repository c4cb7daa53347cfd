"""One loader, run by -x, by -X and by --output-dir, for the promises that hold for all three."""

import os
import sys
from pathlib import Path

from delivery_case import PASS_GATE, DeliveryCase, contents
from harness import Process, lines_of, wait_until, write

DONE = ("--move-done", "done")
FAILED = ("--move-failed", "failed")
#: No lease and no close, so that "no writer" is a guess, and one that is made quickly.
GUESSING = ("--no-lease", "--poll", "always", "--poll-interval", "50ms")

# Pieces of shell script for LoadCase.load().
WAIT = PASS_GATE
WAIT_IF_SLOW = f'[ "$name" != slow ] || {PASS_GATE}'
FAIL_IF_BAD = '[ "$text" != bad ] || exit 7'


def visible(directory: str) -> dict[str, str]:
    """The contents, without what lies under one of dirwatch's private names."""
    return {path: text for path, text in contents(directory).items() if ".dirwatch-" not in path}


def publish(path: str, text: str) -> None:
    """Puts a whole file in place by a rename, from beside the PATH that it goes into."""
    write(Path(Path(path).parts[0]).resolve().with_name("next"), text).rename(path)


class LoadCase(DeliveryCase):
    """`way` is the option that runs the loader. Any user may write in `in` and beside it."""

    way = "-x"

    def setUp(self) -> None:
        super().setUp()
        write("loads", "").chmod(0o666)
        os.chmod(".", 0o777)
        os.chmod("in", 0o777)
        self._processes: list[Process] = []
        self.addCleanup(self._wait_for_orphans)

    def spawn(self, *args: object, **options: object) -> Process:
        self._processes.append(super().spawn(*args, **options))
        return self._processes[-1]

    def _wait_for_orphans(self) -> None:
        """A loader outlives a killed dirwatch, and would write in a directory that is going."""
        for process in self._processes:
            process.wait()

    def load(self, *then: str) -> tuple[str, ...]:
        """The last arguments of dirwatch. The loader notes a file in `loads`, and goes on with
        the statements `then`, which have $file, $name and $text."""
        read = "cat" if self.way == "--output-dir" else 'cat "$file"'
        script = "; ".join(["name=${file##*/}", f"text=$({read}) || exit",
                            'echo "$name=$text" >> loads', *then])
        if self.way == "-x":
            return "-x", "sh", "-c", f"file=$1; {script}"
        if self.way == "-X":
            return "-X", "sh", "-c", f"while read -r file; do ({script}) || s=$?; done; exit $s"
        return ("--output-dir", "out",
                "-x", "sh", "-c", f'file=$DIRWATCH_PATH; {script}; printf %s "$text"')

    @property
    def singly(self) -> tuple[str, ...]:
        """The options under which each run has one file."""
        return ("--batch-count", "1") if self.way == "-X" else ()

    def jobs(self, count: int) -> tuple[str, ...]:
        return () if self.way == "-X" else ("-j", str(count))

    def loads(self) -> list[str]:
        """NAME=TEXT for each time that the loader has read a file."""
        return lines_of(Path("loads").read_text())

    def wait_for_load(self, *wanted: str) -> None:
        try:
            wait_until(lambda: set(wanted) <= set(self.loads()), "a load")
        except AssertionError:
            self.fail(f"wanted {wanted[:20]} among the loads {self.loads()[-20:]}")

    def wait_for_files(self, directory: str, wanted: dict[str, str]) -> None:
        """Waits until these are all the files there that have no private name."""
        def has_them() -> bool:
            try:
                return visible(directory) == wanted
            except FileNotFoundError:
                return False
        try:
            wait_until(has_them, f"the files of {directory}")
        except AssertionError:
            self.assertEqual(visible(directory), wanted, directory)


def in_every_way(case: type[LoadCase]) -> type[LoadCase]:
    """The class tests -x. This puts two more beside it, for -X and for --output-dir."""
    for suffix, way in ("InBatches", "-X"), ("WithOutputs", "--output-dir"):
        name = case.__name__ + suffix
        setattr(sys.modules[case.__module__], name,
                type(name, (case,), {"way": way, "__module__": case.__module__}))
    return case
