"""Kills the children's process groups when pytest ends, even if it ends by SIGKILL.

It is run as a script, and reads "+pid" and "-pid" lines until its input closes.
"""

import contextlib
import os
import signal
import sys

if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
