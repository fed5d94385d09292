"""Kills pytest's children with their descendants, and removes their folders, however pytest ends.

It is run as a script. Until its input closes, it reads "+pid" for a new child, "-pid" for one that is gone,
and "=path" for a folder.
"""

import contextlib
import os
import shutil
import signal
import sys


def is_tracker(pid: int) -> bool:
    """Whether it is the process by which ``multiprocessing`` or loky removes semaphores and shared memory.

    It does that once all who use it are dead, and then ends. Killed with them, it would leave those behind.
    """
    import psutil

    try:
        return any(".resource_tracker import main" in word for word in psutil.Process(pid).cmdline())
    except psutil.Error:
        return False


def kill(pid: int) -> None:
    import psutil  # most runs leave nothing to kill, and end sooner without this import

    with contextlib.suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()
        tree = [*root.children(recursive=True), root]
        trackers = [process for process in tree if is_tracker(process.pid)]
        for process in tree:
            with contextlib.suppress(psutil.Error):
                if process not in trackers:
                    process.kill()
        for process in psutil.wait_procs(trackers, timeout=5)[1]:
            process.kill()
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            os.killpg(pid, signal.SIGKILL)


if __name__ == "__main__":
    children, folders = set(), set()
    for line in map(os.fsdecode, sys.stdin.buffer):
        if line.startswith("+"):
            children.add(int(line[1:]))
        elif line.startswith("-"):
            children.discard(int(line[1:]))
        else:
            folders.add(line[1:-1])
    for child in children:
        kill(child)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
