"""Runs tests at the same time, each in a process of its own, so that their long waits overlap.

An argument is a pattern for the names of tests, such as test_matrix or '*smb*cron*'.
"""

import fnmatch
import itertools
import multiprocessing
import os
import sys
import time
import unittest

#: Tests that start together would starve the writers of those that are under way.
SECONDS_BETWEEN_STARTS = 1


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def chosen(patterns):
    return [test for test in flatten(unittest.defaultTestLoader.discover("."))
            if any(fnmatch.fnmatch(test.id(), f"*{pattern}*") for pattern in patterns or [""])]


def turn_of(test):
    """A test that would disturb the others has a later turn, which starts when they are over."""
    return getattr(test, "turn", 0)


def run(test):
    start = time.monotonic()
    test.run(result := unittest.TestResult())
    troubles = "".join(text for _, text in result.errors + result.failures + result.skipped)
    word = "FAILED" if troubles else "ok"
    os.write(1, os.fsencode(f"{word} {test.id()} ({time.monotonic() - start:.0f} s)\n{troubles}"))
    sys.exit(bool(troubles))


def main():
    processes = []
    for _, tests in itertools.groupby(sorted(chosen(sys.argv[1:]), key=turn_of), turn_of):
        for test in tests:
            processes.append(multiprocessing.Process(target=run, args=[test], name=test.id()))
            processes[-1].start()
            time.sleep(SECONDS_BETWEEN_STARTS)
        for process in processes:
            process.join()
    failed = [process.name for process in processes if process.exitcode != 0]
    for name in failed:
        print("FAILED", name)
    print(f"{len(processes) - len(failed)} passed, {len(failed)} failed")
    sys.exit(bool(failed) or not processes)


if __name__ == "__main__":
    main()
