import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


class Endpoint(BaseHTTPRequestHandler):
    """Streams the server's scripted deltas, one reply for each request. For `None` it hangs up."""

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        delta = self.server.replies.pop(0)
        if delta is None:
            return
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.end_headers()
        chunks = [{"delta": delta}, {"delta": {}, "finish_reason": "stop"}]
        events = "".join(f"data: {json.dumps({'choices': [chunk]})}\n\n" for chunk in chunks)
        self.wfile.write(f"{events}data: [DONE]\n\n".encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.requests, server.replies = [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
