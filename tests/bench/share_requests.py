"""Counts the requests that dirwatch and find send to real NFS and SMB servers.

It runs in the virtual machine of tests/shares; README.md has the command.
"""

import os
import re
import subprocess
import time
from pathlib import Path

from measure import fill, print_header, print_row, require, running

DIRWATCH = os.environ["DIRWATCH"]
SHARES = {"nfs3": "NFSv3", "nfs4": "NFSv4.2", "smb": "SMB 3"}
SIZES = [20, 200]
FILES_EACH = 100
#: An NFS client keeps attributes for up to a minute, and dirwatch looks closer at younger files.
CACHE_TIME = 61
POLLS = 4
#: Long enough that a lull tells one poll from the next, even under emulation.
POLL_INTERVAL = 8
LULL = 2
SCANS = {"dirwatch": lambda top: [DIRWATCH, "--scan-only", "-r", "-f", "%t %s %p", top],
         "find": lambda top: ["find", top, "-type", "f", "-printf", r"%T@ %s %p\n"]}


def requests(share: str) -> int:
    if share == "smb":
        return sum(map(int, re.findall(r"SMBs: (\d+)", Path("/proc/fs/cifs/Stats").read_text())))
    return int(re.search(r"^rpc (\d+)", Path("/proc/net/rpc/nfsd").read_text(), re.M)[1])


def make_trees() -> None:
    """All the servers have the same files."""
    for directories in SIZES:
        for number in range(directories):
            fill(Path(f"/server/nfs/trees/{directories}/d{number:03}"), FILES_EACH)
    os.mkdir("/server/smb/trees")
    subprocess.run(["mount", "--bind", "/server/nfs/trees", "/server/smb/trees"], check=True)


def tree(share: str, directories: int, program: str) -> str:
    """Each program has its own mount, so that neither fills a cache for the other."""
    top = f"/client1/{share}-for-{program}"
    if not os.path.exists(top):
        subprocess.run(["share", share, "1", "/trees", top], check=True)
    return f"{top}/{directories}"


def scan(share: str, directories: int, program: str) -> int:
    command = SCANS[program](tree(share, directories, program))
    before = requests(share)
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    require(output.count(b"\n"), directories * FILES_EACH, command)
    return requests(share) - before


def wait_for_end_of_poll(share: str, directories: int) -> int:
    """Returns the count of requests then. A keep-alive is too few of them to pass for a poll."""
    start = count = requests(share)
    while True:
        time.sleep(LULL)
        if count == (count := requests(share)) and count - start >= directories:
            return count


def idle_poll(share: str, directories: int) -> float:
    with running([DIRWATCH, "-r", "--no-initial-scan", "--poll-interval", str(POLL_INTERVAL),
                  tree(share, directories, "dirwatch")]):
        counts = [wait_for_end_of_poll(share, directories) for _ in range(POLLS + 1)]
    return (counts[-1] - counts[0]) / POLLS / (directories + 1)


def main() -> None:
    make_trees()
    time.sleep(CACHE_TIME)
    rows = [(share, directories) for share in SHARES for directories in SIZES]
    first = {row: [scan(*row, program) for program in SCANS] for row in rows}
    time.sleep(CACHE_TIME)
    print_header("Share", "Files", "First scan", "find's", "Warm scan", "find's", "Ratio",
                 "Idle poll, per directory")
    for share, directories in rows:
        ours, theirs = (scan(share, directories, program) for program in SCANS)
        counts = [directories * FILES_EACH, *first[share, directories], ours, theirs]
        print_row(SHARES[share], *(f"{count:,}" for count in counts), f"{ours / theirs:.3f}",
                  f"{idle_poll(share, directories):.2f}")


if __name__ == "__main__":
    main()
