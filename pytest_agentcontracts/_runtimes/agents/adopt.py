"""Runs the command in its arguments, and ends as that does. It is run as a script.

On Linux it inherits each descendant whose parent ends. So a daemon that the agent starts stays in the tree,
where the clock watches it and a crash kills it. When the agent ends by itself, this kills what is left.
"""

import contextlib
import ctypes
import os
import signal
import sys


def become(command: list[str]) -> None:
    for changed_here in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
        signal.signal(changed_here, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
    try:
        os.execv(command[0], command)
    except OSError as error:
        sys.exit(f"{command[0]} could not be started: {error.strerror}.")


def kill_orphans() -> None:
    with contextlib.suppress(OSError):  # which is how it ends: there is no child left to wait for
        while True:
            with open(f"/proc/self/task/{os.getpid()}/children") as children:
                for child in children.read().split():
                    os.kill(int(child), signal.SIGKILL)
            os.wait()


if __name__ == "__main__":
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(36, *map(ctypes.c_ulong, (1, 0, 0, 0)))  # PR_SET_CHILD_SUBREAPER
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])  # a Ctrl-C is for the agent
    if not (agent := os.fork()):
        become(sys.argv[1:])
    os.closerange(0, 2)
    while (ended := os.wait())[0] != agent:
        pass
    kill_orphans()
    status = os.waitstatus_to_exitcode(ended[1])
    os._exit(status if status >= 0 else 128 - status)
