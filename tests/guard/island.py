"""Runs a command in a network namespace with loopback alone, and writes what reached its listeners to a file.

"Another machine" is FAR, an alias of the loopback device. The command has no capability, as an ordinary user.
"""

import json
import os
import socketserver
import subprocess
import sys
import threading
from pathlib import Path

FAR, FAR6 = "192.0.2.10", "2001:db8::10"
REPLY = b"HTTP/1.1 200 OK\r\ncontent-length: 2\r\nconnection: close\r\n\r\n{}"

reached = []


class Handler(socketserver.BaseRequestHandler):
    def handle(self):
        host, port = self.server.server_address[:2]
        reached.append(f"{host}:{port}")
        if isinstance(self.request, tuple):
            query, sock = self.request
            sock.sendto(query[:2] + b"\x81\x83" + query[4:], self.client_address)  # no such name
        elif self.request.recv(65536):
            self.request.sendall(REPLY)


def listen(kind, host, port):
    kind.address_family = socketserver.socket.AF_INET6 if ":" in host else socketserver.socket.AF_INET
    threading.Thread(target=kind((host, port), Handler).serve_forever, daemon=True).start()


def replace(path, text):
    Path(own := f"own-{Path(path).name}").write_text(text)
    subprocess.run(["mount", "--bind", own, path], check=True)


if __name__ == "__main__":
    assert [name for _, name in socketserver.socket.if_nameindex() if name.startswith(("e", "w"))] == []
    subprocess.run(f"ip link set lo up && ip addr add {FAR}/32 dev lo", shell=True, check=True)
    has_ipv6 = subprocess.run(f"ip addr add {FAR6}/128 dev lo nodad", shell=True).returncode == 0
    replace("/etc/resolv.conf", "nameserver 127.0.0.53\nsearch corp.invalid\n")
    replace("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n")
    if os.path.isdir("/run/nscd"):
        subprocess.run(["mount", "-t", "tmpfs", "none", "/run/nscd"], check=True)
    for host in (FAR, "127.0.0.1", *[FAR6] * has_ipv6):
        listen(socketserver.TCPServer, host, 8080)
        listen(socketserver.UDPServer, host, 8080)
    listen(socketserver.UDPServer, "127.0.0.53", 53)
    status = subprocess.call(["setpriv", "--bounding-set=-all", "--inh-caps=-all", *sys.argv[1:]])
    Path("reached.json").write_text(json.dumps(sorted(set(reached))))
    sys.exit(status)
