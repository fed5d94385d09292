"""The MCP server that a client starts. It is run as a script, and only joins its pipes to the harness."""

import contextlib
import os
import socket
import sys
import threading


def send(line: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 1 << 16):
            line.sendall(data)
    os._exit(0)


if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as harness, contextlib.suppress(OSError):
        harness.connect(sys.argv[1])
        threading.Thread(target=send, args=[harness], daemon=True).start()
        while received := harness.recv(1 << 16):
            sys.stdout.buffer.write(received)
            sys.stdout.buffer.flush()
