"""--top: what is filling this disk?"""

import fcntl
import json
import math
import os
import random
import re
import shutil
import signal
import struct
import subprocess
import termios
from collections import Counter
from pathlib import Path

import disks
from facilities import Terminal, as_stranger, require_tool
from harness import DIRWATCH, Case, lines_of, wait_until, write
from watch_case import frozen, unseen


def du(top):
    """The apparent size of the files directly in each directory."""
    listing = subprocess.check_output(["du", "--all", "--bytes", "--null", top], text=True)
    sizes = Counter()
    for size, path in (line.split("\t") for line in listing.split("\0")[:-1]):
        if os.path.islink(path) or not os.path.isdir(path):
            sizes[os.path.dirname(path)] += int(size)
    return sizes


def sum_below(top, sizes):
    return sum(size for path, size in sizes.items() if f"{path}/".startswith(f"{top}/"))


class TopCase(Case):
    def rows_of(self, process):
        rows = [json.loads(line) for line in process.lines]
        return {os.path.relpath(row.pop("directory")): row for row in rows}

    def end(self, process):
        process.signal(signal.SIGTERM)
        self.assertEqual(process.wait(), -signal.SIGTERM, process.err.text)
        return process

    def sums_of(self, process):
        return {directory: (row["bytes"], row["new"], row["changed"], row["removed"], row["file"])
                for directory, row in self.rows_of(process).items()}

    def scan(self, *args, **options):
        return self.complete("--top", "--scan-only", "--state", "s.db", *args, **options)


class Mess:
    """Random work in `in`, with some files left open."""

    #: Any other may be removed and made again, and have passed its row on in between.
    LASTING = "in", "in/a", "in/a/b", "in/c"

    def __init__(self, case, seed):
        self.case, self.random, self.open_files = case, random.Random(seed), []
        for directory in self.LASTING:
            os.mkdir(directory)

    def work(self, steps):
        for _ in range(steps):
            self.directories = [path for path, _, _ in sorted(os.walk("in"))]
            self.files = sorted(str(it) for it in Path("in").rglob("f*") if not it.is_symlink())
            self.random.choice([self.create, self.create, self.append, self.append, self.truncate,
                                self.rename, self.remove, self.link, self.make_directory,
                                self.move_or_remove_tree])()

    def some_name(self, kind):
        return f"{self.random.choice(self.directories)}/{kind}{self.random.randrange(6)}"

    def some_bytes(self):
        return bytes(self.random.randrange(5000))

    def create(self):
        file = self.case.hold(open(self.some_name("f"), self.random.choice(["wb", "ab"]), 0))
        file.write(self.some_bytes())
        self.open_files.append(file) if self.random.random() < 0.3 else file.close()

    def append(self):
        if self.open_files:
            self.random.choice(self.open_files).write(self.some_bytes())

    def truncate(self):
        if self.files:
            os.truncate(self.random.choice(self.files), self.random.randrange(3000))

    def rename(self):
        if self.files:
            os.rename(self.random.choice(self.files), self.some_name("f"))

    def remove(self):
        if self.files:
            os.unlink(self.random.choice(self.files))

    def link(self):
        if not os.path.lexists(name := self.some_name("l")):
            os.symlink("x" * self.random.randrange(1, 50), name)

    def make_directory(self):
        os.makedirs(self.some_name("d"), exist_ok=True)

    def move_or_remove_tree(self):
        top, target = self.random.choice(self.directories), self.some_name("d")
        if top in self.LASTING:
            return
        if self.random.random() < 0.3:
            shutil.rmtree(top)
        elif not target.startswith(top) and not os.path.exists(target):
            os.rename(top, target)


class AgainstDu(TopCase):
    """These runs are slow, so each counts as 25 of $DIRWATCH_SCENARIOS."""

    def scenarios(self):
        for seed in range(math.ceil(int(os.environ.get("DIRWATCH_SCENARIOS", 100)) / 25)):
            shutil.rmtree("in")
            mess = Mess(self, seed)
            mess.work(150)
            yield seed, mess

    def assert_adds_up(self, process, before, seed, tops):
        """Each of these directories, with all that is below it, has changed by what du says."""
        rows = {directory: row["bytes"] for directory, row in self.rows_of(process).items()}
        after = du("in")
        self.assertEqual([it for it in rows if not os.path.isdir(it)], [], seed)
        for top in tops:
            self.assertEqual(sum_below(top, rows), sum_below(top, after) - sum_below(top, before),
                             (seed, top))

    def test_the_rows_of_a_run_add_up_with_an_overflow_in_it(self):
        for seed, mess in self.scenarios():
            before = du("in")
            process = self.start("--top", "--json", "in")
            mess.work(150)
            with frozen(process):
                mess.work(60)
            with unseen(process):
                mess.work(60)
            mess.work(60)
            self.assert_adds_up(self.end(process), before, seed, Mess.LASTING)

    def test_the_rows_add_up_from_one_scan_to_the_next(self):
        for seed, mess in self.scenarios():
            self.scan("in")
            for _ in range(3):
                before = du("in")
                mess.work(60)
                self.assert_adds_up(self.scan("--json", "in"), before, seed,
                                    [path for path, _, _ in os.walk("in")])


class Rows(TopCase):
    def test_each_kind_of_change_is_counted_and_the_greatest_comes_first(self):
        for name in "in/a/moved", "in/b/shrinks", "in/c/gone/deep/x", "in/d/mode", "in/e/same":
            write(name, "x" * 100)
        process = self.start("--top", "--json", "in")
        with frozen(process):
            os.rename("in/a/moved", "in/b/moved")
            write("in/b/shrinks", "x" * 70)
            write("in/c/small", "x")
            shutil.rmtree("in/c/gone")
            os.chmod("in/d/mode", 0o600)
            log = self.hold(open("in/open.log", "wb", 0))
            log.write(bytes(500))
            write("in/tiny")
        self.assertEqual(list(self.sums_of(self.end(process)).items()), [
            ("in", (501, 2, 0, 0, "open.log")), ("in/a", (-100, 0, 0, 1, "moved")),
            ("in/c", (-99, 1, 0, 1, "small")), ("in/b", (70, 1, 1, 0, "moved")),
            ("in/d", (0, 0, 1, 0, "mode"))])

    def test_a_file_that_keeps_changing_counts_once(self):
        write("in/a", "")
        process = self.start("--top", "--json", "in")
        for size in range(1, 50):
            write("in/a", "x" * size)
        self.assertEqual(self.sums_of(self.end(process)), {"in": (49, 0, 1, 0, "a")})

    def test_a_pipe_gets_twenty_rows_and_the_total_of_all(self):
        self.scan("in")
        for number in range(1, 26):
            write(f"in/{number}/new\nline", "x" * number)
        lines = [line.split() for line in self.scan("in").lines]
        self.assertEqual(len(lines), 22)
        self.assertEqual(lines[0], ["BYTES", "NEW", "CHANGED", "REMOVED", "DIRECTORY", "FILE"])
        self.assertEqual(lines[1], ["+25", "1", "0", "0", f"{self.dir}/in/25", r"new\nline"])
        self.assertEqual(lines[-1], ["+325", "25", "0", "0", "total", "of", "25"])

    def test_the_first_scan_says_that_it_only_takes_the_sizes_and_no_change_is_no_output(self):
        log = self.hold(open("in/log", "wb", 0))
        log.write(b"12345")
        first, second = self.scan("in"), self.scan("in")
        self.assertIn("only takes the sizes", first.err.text)
        self.assertEqual(first.out.text + second.out.text + second.err.text, "")
        log.write(b"678")
        self.assertEqual(self.sums_of(self.scan("--json", "in")), {"in": (3, 0, 1, 0, "log")})

    def test_a_table_that_cannot_be_written_comes_again(self):
        self.scan("in")
        write("in/log", "12345")
        reader, closed = self.small_pipe()
        reader.close()
        for stdout, status in (self.hold(open("/dev/full", "wb")), 1), (closed, 0):
            self.scan("in", stdout=stdout, status=status)
        self.assertEqual(self.sums_of(self.scan("--json", "in")), {"in": (5, 1, 0, 0, "log")})

    def test_filters_choose_files_but_one_that_was_counted_does_not_drop_out(self):
        write("in/big.log", "x" * 100)
        write("in/old.log", "x" * 50)
        write("stamp")
        options = "--json", "-g", "*.log", "--min-size", "10", "--newer", "stamp", "in"
        self.scan(*options)
        for name, size in ("big.log", 0), ("old.log", 51), ("small.log", 9), ("other", 99):
            write(f"in/{name}", "x" * size)
        self.assertEqual(self.sums_of(self.scan(*options)), {"in": (-99, 0, 2, 0, "old.log")})

    def test_a_mount_counts_only_if_it_is_a_path(self):
        disks.tmpfs(self, "in/mount", "1m")
        alone = self.start("--top", "--json", "in")
        both = self.start("--top", "--json", "in", "in/mount")
        write("in/a", "1")
        write("in/mount/b", "22")
        self.assertEqual(self.sums_of(self.end(alone)), {"in": (1, 1, 0, 0, "a")})
        self.assertEqual(self.sums_of(self.end(both)),
                         {"in": (1, 1, 0, 0, "a"), "in/mount": (2, 1, 0, 0, "b")})
        self.assertEqual(len(lines_of(alone.err.text)), 1, alone.err.text)

    def test_one_who_is_not_root_gets_the_same_less_the_process_and_no_warning(self):
        os.chmod(".", 0o755)
        process = self.start("--top", "--json", "in", wrapper=as_stranger())
        self.hold(open("in/log", "wb", 0)).write(b"123")
        self.assertEqual(self.rows_of(self.end(process)), {"in": {
            "bytes": 3, "new": 1, "changed": 0, "removed": 0, "file": "log", "process": None}})
        self.assertEqual(len(lines_of(process.err.text)), 1, process.err.text)

    def test_it_ends_by_itself_and_takes_the_working_directory(self):
        for ending in "--idle", "--duration":
            self.assertEqual(self.complete("--top", ending, "50ms").out.text, "")

    def test_what_cannot_go_with_it_is_refused(self):
        for other in (["-x", "true"], ["-X", "true"], ["--until", "ready"], ["-n", "1"], ["-l"],
                      ["--csv"], ["-f", "%p"], ["--batch-count", "2"], ["--settle", "1"]):
            self.assert_refused("--top", "in", *other, cause="--top and .* cannot be used")
        self.assert_refused("--top", "--scan-only", "in", cause="needs --state")

    def test_it_shares_no_state_with_a_run_that_delivers(self):
        write("in/a")
        self.scan("in")
        self.assert_refused("--scan-only", "--state", "s.db", "in", cause="made by --top")
        self.assertEqual(self.scan("in").out.text, "")
        self.complete("--scan-only", "--state", "t.db", "in")
        self.assert_refused("--top", "--scan-only", "--state", "t.db", "in",
                            cause="made without --top")


class Live(TopCase):
    def test_a_writer_that_never_rests_is_seen_and_no_colour_is_heeded(self):
        terminal = Terminal(self)
        fcntl.ioctl(terminal.fd, termios.TIOCSWINSZ, struct.pack("4H", 24, 200, 0, 0))
        self.start("--top", "in", stdout=terminal.fd,
                   env={**os.environ, "NO_COLOR": "1", "TERM": "xterm"})
        script = "import os\nf = os.open('in/busy', 0o101)\nwhile True: os.pwrite(f, b'xyz', 0)"
        writer = self.hold(subprocess.Popen(["python3", "-c", script]))
        self.addCleanup(writer.kill)
        self.assertNotRegex(terminal.wait_for("busy"), "\033\\[[0-9;]*m")

    def tmux(self, *args):
        return subprocess.check_output(["tmux", "-u", "-f", "/dev/null", "-S", f"{self.dir}/tmux",
                                        *args], text=True)

    def screen_with(self, pattern):
        """The lines on the screen, once they match."""
        return wait_until(lambda: re.search(pattern, text := self.tmux("capture-pane", "-p"), re.S)
                          and text.rstrip().split("\n"), pattern)

    def test_the_table_fits_the_window_and_stays_after_ctrl_z_and_ctrl_c(self):
        require_tool("tmux")
        self.tmux("new-session", "-d", "-x", "80", "-y", "24",
                  "env LC_ALL=C.UTF-8 PS1='$ ' bash --norc +o history")
        self.addCleanup(self.tmux, "kill-server")
        self.tmux("send-keys", f"clear; {DIRWATCH} --top in", "Enter")
        self.screen_with("total")
        write("in/" + "日本語" * 20 + "/wide", "x" * 300)
        write("in/a\033[2J\n/evil", "x" * 200)
        for number in range(30):
            write(f"in/{number}/f")
        lines = self.screen_with("total of 32")
        self.assertEqual((len(lines), lines[0][:5]), (23, "BYTES"))
        self.assertRegex(lines[1], r"^ \+300 .* #+ +1 +0 +0 \.\.[日本語]+ +wide")
        self.assertRegex(lines[2], r"a\\x1b\[2J\\n +evil")
        wide = sum(character in "日本語" for character in lines[1])
        self.assertEqual(lines[1].index("wide") + wide, lines[0].index("FILE"))

        self.tmux("resize-window", "-x", "70", "-y", "10")
        self.screen_with(r"\ABYTES[^\n]*FILE[^\n]*\n([^\n]*\n){7}[^\n]* of 32\n\n\Z")
        self.tmux("send-keys", "C-z")
        self.screen_with(r"of 32\n.*Stopped")
        self.tmux("send-keys", "clear; fg", "Enter")
        write("in/later", "x" * 999)
        self.screen_with("later")
        self.tmux("send-keys", "C-c")
        self.screen_with(r"of 33\n+\$\n*\Z")
        self.assertEqual(self.tmux("display-message", "-p", "#{wrap_flag}#{cursor_flag}"), "11\n")
