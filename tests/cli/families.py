"""Who is whose child."""

import subprocess

from facilities import require_tool


def children_of(pid: int) -> list[int]:
    """Zombies too."""
    require_tool("pgrep")
    found = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True)
    return list(map(int, found.stdout.split()))
