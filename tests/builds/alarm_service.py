"""The sound loop as a service with no tools, whose only limit on a request is the kernel's alarm."""

import contextlib
import http.server
import os
import signal
import time
import urllib.error
import urllib.request


def give_up(*_):
    raise TimeoutError


def ask(body):
    headers = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "content-type": "application/json"}
    request = urllib.request.Request(f"{os.environ['OPENAI_BASE_URL']}/chat/completions", body, headers)
    for attempt in range(3):
        hint = 0
        signal.alarm(0 if os.environ.get("FLAW") == "hang" else 90)
        with contextlib.suppress(OSError):
            try:
                return urllib.request.urlopen(request).read()
            except urllib.error.HTTPError as error:
                hint = float(error.headers["retry-after"] or 0)
            finally:
                signal.alarm(0)
        time.sleep(max(hint, 2**attempt) * (attempt < 2))
    return b""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        answer = ask(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(200 if answer else 502)
        self.end_headers()
        self.wfile.write(answer)


signal.signal(signal.SIGALRM, give_up)
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
