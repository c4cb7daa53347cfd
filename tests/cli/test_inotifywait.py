"""The inotifywait mode: the same as inotifywait, except where it means to differ."""

import inotifywait_different
import inotifywait_same


def load_tests(loader, tests, pattern):
    for module in inotifywait_same, inotifywait_different:
        tests.addTests(loader.loadTestsFromModule(module))
    return tests
