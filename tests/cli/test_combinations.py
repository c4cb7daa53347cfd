"""Seeded mixes of hot-folder options, on fresh files, where dirwatch can see writers and where not.

Each option has its own tests. These look for two that are right alone and wrong together.
DIRWATCH_COMBINATIONS sets how many mixes there are.
"""

import os
import random
from pathlib import Path

from delivery_case import DeliveryCase
from harness import write
from loading import GUESSING, visible

FILES = ["a", "d/b", "d/c", "e/f/g"]
AT_ONCE = 24

SIGHT = [(), ("--no-lease",), GUESSING]
#: The options, the further files that they need, and what is then delivered.
SETS = [((), [], FILES),
        (("--with", "{}.ok"), [f"{name}.ok" for name in FILES] + ["lonely"], FILES),
        (("--with", "{//}/_OK"), ["_OK", "d/_OK", "e/f/_OK", "h/lonely"], FILES),
        (("--without", "{}.lock"), ["x", "x.lock", "y", "y.lock"], FILES),
        (("--folders", "--settle", 0), [], ["a", "d", "e"]),
        (("--folders", "--settle", 0, "--with", "{}/_OK"), ["d/_OK", "e/_OK"], ["a", "d", "e"])]
COMMANDS = [("-x", "echo"), ("-j", 3, "-x", "echo"), ("-X", "cat")]
DISPOSALS = [(), ("--move-done", "done"), ("--delete-done", "--prune"),
             ("--move-done", "done", "--shared")]
EXTRAS = [(), ("--state", "s.db"), ("--state", "s.db", "--compare", "content"), ("--new-only",)]


class Combinations(DeliveryCase):
    def begin_mix(self, seed):
        pick = random.Random(seed)
        sets, further, units = pick.choice(SETS)
        disposal = pick.choice(DISPOSALS)
        # The idle time is longer than the second between delivery's own looks at the disk.
        ending = pick.choice([("--scan-only",), ("--idle", 1.2), ("-n", len(units))])
        args = (*pick.choice(SIGHT), *sets, *disposal, *pick.choice(EXTRAS), *ending,
                *pick.choice(COMMANDS))
        for name in pick.sample(FILES + further, k=len(FILES + further)):
            write(f"{seed}/in/{name}", mtime=pick.choice([None, None, 1000000000]))
        return seed, args, units, disposal, self.spawn("-qr", "in", *args, cwd=str(seed))

    def test_each_file_is_delivered_once_and_the_run_ends(self):
        seeds = range(int(os.environ.get("DIRWATCH_COMBINATIONS", 2 * AT_ONCE)))
        for first in seeds[::AT_ONCE]:
            mixes = [self.begin_mix(seed) for seed in seeds[first:first + AT_ONCE]]
            for seed, args, units, disposal, run in mixes:
                with self.subTest(seed=seed, args=args):
                    self.assertEqual((run.wait(), run.err.text), (0, ""))
                    inbox = Path(self.dir, str(seed), "in")
                    self.assertCountEqual(run.lines, [str(inbox / unit) for unit in units])
                    self.assertCountEqual(visible(inbox).keys() & FILES, [] if disposal else FILES)
