#!/usr/bin/env python3
"""Measures dirwatch beside its peers, and prints the tables of README.md."""

import argparse
import os
import tempfile
from pathlib import Path

import loss
import scale
import speed
from measure import Bench

PARTS = {"speed": speed.report, "scale": scale.report, "loss": loss.report}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dirwatch", type=Path, help="the binary to measure")
    parser.add_argument("--only", choices=PARTS, action="append", help="run just this part")
    parser.add_argument("--rounds", type=int, default=9, help="alternating runs of each program")
    parser.add_argument("--keep", type=Path, help="work here, and keep the trees for next time")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="dirwatch-bench-") as scratch:
        place = (arguments.keep or Path(scratch)).resolve()
        place.mkdir(exist_ok=True)
        bench = Bench(str(arguments.dirwatch.resolve()), place, arguments.rounds)
        print(f"Linux {os.uname().release}, {len(os.sched_getaffinity(0))} cores")
        for name in arguments.only or PARTS:
            print()
            PARTS[name](bench)


if __name__ == "__main__":
    main()
