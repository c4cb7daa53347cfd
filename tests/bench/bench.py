#!/usr/bin/env python3
"""Measures dirwatch beside its peers, and prints the tables of README.md."""

import argparse
import os
import tempfile
from pathlib import Path

import delivery
import editing
import everyday
import loss
import monitoring
import scale
import share
import speed
import waiting
from measure import Bench, Skipped

PARTS = {part.__name__: part.ROWS
         for part in (everyday, speed, share, delivery, waiting, editing, monitoring, scale, loss)}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="parts and their rows:\n" + "\n".join(
            f"  {part}: {' '.join(row.__name__ for row in rows)}" for part, rows in PARTS.items()))
    parser.add_argument("dirwatch", type=Path, help="the binary to measure")
    parser.add_argument("--baseline", type=Path, help="another dirwatch, to measure beside it")
    parser.add_argument("--only", nargs="+", action="extend", metavar="NAME", help="parts or rows",
                        choices=[*PARTS, *(row.__name__ for it in PARTS.values() for row in it)])
    parser.add_argument("--rounds", type=int, default=9, help="alternating runs of each program")
    parser.add_argument("--keep", type=Path, help="work here, and keep the trees for next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dirwatch-bench-") as scratch:
        place = (arguments.keep or Path(scratch)).resolve()
        place.mkdir(exist_ok=True)
        bench = Bench(str(arguments.dirwatch.resolve()),
                      arguments.baseline and str(arguments.baseline.resolve()), place,
                      max(1, arguments.rounds))
        print(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores\n")
        bench.print_header()
        for part, rows in PARTS.items():
            for row in rows:
                if arguments.only and not {part, row.__name__} & set(arguments.only):
                    continue
                try:
                    row(bench)
                except Skipped as reason:
                    print(f"{row.__name__} was skipped: {reason}")
        if bench.young_trees:
            print("\nSome trees were under an hour old, so their files cost a lease or a second "
                  "poll.\nFor the figures of README.md, run this again later with --keep.")


if __name__ == "__main__":
    main()
