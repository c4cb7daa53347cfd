"""Process 1 of an imitated container. It reaps only the command that it is given.

The end of its stdin has it send SIGTERM to that command. When the command has ended, it writes the
name of each process that is left, dead or alive, to the file `left`.
"""

import os
import subprocess
import sys
import threading
from pathlib import Path

command = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL)
threading.Thread(target=lambda: (os.read(0, 1), command.terminate()), daemon=True).start()
status = command.wait()
others = [path for path in Path("/proc").glob("[0-9]*") if path.name != "1"]
Path("left").write_text("".join((path / "comm").read_text() for path in others))
sys.exit(status if status >= 0 else 128 - status)
