"""Too little memory, too few descriptors, and input past the stated limits."""

import subprocess

from facilities import working
from faults import injecting
from harness import lines_of
from watch_case import LONG_AGO, WatchCase, write_many


def with_memory(mebibytes):
    """A wrapper. No sanitizer can run under it."""
    return working(["prlimit", f"--as={mebibytes << 20}"], "a binary that fits in little memory")


class Shortages(WatchCase):
    def make_tree(self, directories, files):
        return [f"{number}/{name}" for number in range(directories)
                for name in write_many(f"in/{number}", files, LONG_AGO)]

    def test_a_scan_with_little_memory_gives_the_list_or_one_line(self):
        files = self.make_tree(2000, 1)
        for mebibytes in range(24, 48, 4):
            run = self.spawn("--scan-only", "-r", "in", wrapper=with_memory(mebibytes))
            if run.wait() == 0:
                self.assertEqual(len(run.lines), len(files))
            else:
                self.assertEqual((run.wait(), run.err.text), (1, "dirwatch: out of memory\n"))

    def test_a_scan_with_few_descriptors_misses_nothing(self):
        files = self.make_tree(200, 2)
        # A worker keeps its directory open for long enough to be in another's way.
        slow = injecting("getdents64", "delay_enter=200")
        crowded = ["bash", "-c", 'for fd in {6..63}; do eval "exec $fd<&0"; done; exec "$@"', "sh"]
        for wrapper in ["prlimit", "--nofile=6"], ["prlimit", "--nofile=64", *crowded]:
            self.assert_once_each(self.scan("in", "-r", wrapper=[*slow, *wrapper]), files)


class Refusals(WatchCase):
    """Each comes before much memory is in use."""

    def test_a_list_that_is_too_long_is_refused_in_both_modes(self):
        for mode in [], ["--inotifywait"]:
            for line in "in", "a" * 4000:
                endless = self.hold(subprocess.Popen(["yes", line], stdout=subprocess.PIPE))
                self.assert_refused(*mode, "--fromfile", "-", stdin=endless.stdout,
                                    wrapper=with_memory(100), cause="1000000 lines or 64 MiB")
            self.assert_refused(*mode, "--fromfile", "/dev/zero", wrapper=with_memory(100),
                                cause="NUL byte|64 MiB")

    def test_the_braces_of_all_globs_share_one_limit(self):
        many = [word for number in range(1000) for word in ("-g", f"p{number}-{{1..9999}}")]
        for args in many, ["-g", "{1..9999}" + "x" * 100_000], ["-g", "x" * 100_000 + "{1..9999}"]:
            self.assert_refused("in", *args, wrapper=with_memory(100),
                                cause="more than 100000 names or 4 MiB")
        write_many("in", 1, LONG_AGO)
        run = self.complete("--scan-only", "in", *many[:20], "-g", "00000{0,1}")
        self.assertEqual(len(lines_of(run.out.text)), 1)
