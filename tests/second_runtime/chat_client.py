"""One streamed chat completion over `requests`, and the policy for asking again."""

import json
import socket
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime

import requests
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection

PAUSES = (1, 2, 3, 5, 8)
LONGEST_HINT = 120
SILENCE = 90
OUT_OF_CREDIT = ("insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded")


class Stopped(Exception):
    """The user pressed stop. `text` is what had been streamed."""

    text = ""


class ModelError(Exception):
    """The provider gave no usable reply, and asking again will not help."""


class Refused(ModelError):
    """The provider will not take something in the history."""


class Overflow(Refused):
    """The history is too long."""


class Passing(ModelError):
    """The same request may succeed later."""

    def __init__(self, message, hint=0):
        super().__init__(message)
        self.hint = hint


class Lost(Passing):
    """The provider may have run the request."""


class StopButton:
    """A thread cannot be interrupted, so a stop wakes its pauses and shuts the socket that it reads."""

    def __init__(self):
        self.pressed = threading.Event()
        self.socket = None
        self.on_press = []

    def press(self):
        self.pressed.set()
        for wake in self.on_press:
            wake()
        if self.socket:
            with suppress(OSError):
                self.socket.shutdown(socket.SHUT_RDWR)

    def check(self, after=0, text=""):
        if self.pressed.wait(after):
            stopped = Stopped()
            stopped.text = text
            raise stopped


class StoppableAdapter(HTTPAdapter):
    def __init__(self, button):
        super().__init__()
        self.button = button

    def get_connection_with_tls_context(self, *args, **kwargs):
        button = self.button

        class Connection(HTTPConnection):
            def connect(self):
                super().connect()
                button.socket = self.sock
                button.check()

        pool = super().get_connection_with_tls_context(*args, **kwargs)
        pool.ConnectionCls = Connection
        return pool


@dataclass
class Reply:
    text: str = ""
    calls: list = field(default_factory=list)
    finish: str | None = None
    _at_index: dict = field(default_factory=dict)

    def add(self, choice):
        """Take in one choice of a chunk, and say whether it had content."""
        delta = choice.get("delta") or {}
        self.text += delta.get("content") or ""
        for fragment in delta.get("tool_calls") or ():
            self._add_fragment(fragment)
        self.finish = choice.get("finish_reason") or self.finish
        return bool(delta.get("content") or delta.get("tool_calls"))

    def _add_fragment(self, fragment):
        index, call_id = fragment.get("index"), fragment.get("id")
        function = fragment.get("function") or {}
        call = self._at_index.get(index)
        if call is None or (call_id and call_id != call["id"]):
            call = self._at_index[index] = {"id": call_id, "name": "", "arguments": ""}
            self.calls.append(call)
        call["name"] = call["name"] or function.get("name") or ""
        call["arguments"] += function.get("arguments") or ""


@dataclass
class ChatClient:
    base_url: str
    model: str
    api_key: str = field(repr=False)

    def ask(self, messages, tools, button, resend_lost=True):
        for pause in PAUSES:
            try:
                return self._ask_once(messages, tools, button)
            except Passing as failure:
                if failure.hint > LONGEST_HINT or (isinstance(failure, Lost) and not resend_lost):
                    raise
                button.check(after=failure.hint + pause)
        return self._ask_once(messages, tools, button)

    def is_reachable(self):
        try:
            with self._session(StopButton()) as session:
                return session.get(f"{self.base_url}/models", timeout=10).ok
        except requests.RequestException:
            return False

    @contextmanager
    def _session(self, button):
        with requests.Session() as session:
            session.trust_env = False
            session.headers["Authorization"] = f"Bearer {self.api_key}"
            session.mount("http://", StoppableAdapter(button))
            yield session

    def _ask_once(self, messages, tools, button):
        button.check()
        url = f"{self.base_url}/chat/completions"
        body = {"model": self.model, "messages": messages, "stream": True}
        if tools:
            body["tools"] = tools
        reply = Reply()
        try:
            with (
                self._session(button) as session,
                session.post(url, json=body, stream=True, timeout=SILENCE) as response,
            ):
                if not response.ok:
                    raise refusal(response)
                return usable(read_stream(response, reply))
        except requests.RequestException as error:
            raise Lost(f"The connection to the provider failed: {type(error).__name__}") from None
        finally:
            button.check(text=reply.text)


def refusal(response):
    status = response.status_code
    try:
        code = response.json()["error"]["code"]
    except (ValueError, KeyError, TypeError):
        code = None
    message = f"The provider answered {status} ({code})"
    if code == "context_length_exceeded":
        return Overflow(message)
    if code not in OUT_OF_CREDIT and (status in (408, 409, 429) or status >= 500):
        return Passing(message, seconds_in(response.headers.get("Retry-After", "0")))
    return Refused(message) if status in (400, 413) else ModelError(message)


def seconds_in(hint):
    with suppress(ValueError):
        return max(0, float(hint))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(hint).timestamp() - time.time())
    return 0


def read_stream(response, reply):
    last_content = time.monotonic()
    for data in events_in(response):
        if time.monotonic() - last_content > SILENCE:
            raise Lost("The provider's stream has stalled")
        for choice in choices_in(data):
            if reply.add(choice):
                last_content = time.monotonic()
    return reply


def events_in(response):
    """Each event's data, which is empty for a comment. `iter_lines` makes two ends of a split CRLF."""
    rest = b""
    for chunk in response.iter_content(chunk_size=None):
        *events, rest = (rest + chunk).replace(b"\r\n", b"\n").split(b"\n\n")
        for event in events:
            yield b"\n".join(line[5:] for line in event.split(b"\n") if line.startswith(b"data:"))


def choices_in(data):
    if data.strip() in (b"", b"[DONE]"):
        return []
    try:
        chunk = json.loads(data)
    except ValueError:
        raise Lost("The provider sent an event that is not JSON") from None
    if not isinstance(chunk, dict) or chunk.get("error"):
        raise Passing("The provider reported an error in its stream")
    return chunk.get("choices") or []


def usable(reply):
    if reply.finish is None:
        raise Lost("The provider's reply ended with no stop reason")
    if reply.finish in ("length", "content_filter"):
        raise ModelError(f"The provider cut the reply short: {reply.finish}")
    if not all(call["name"] for call in reply.calls):
        raise Passing("The provider's reply has a call with no name")
    if not reply.calls and not reply.text.strip():
        raise Passing("The provider's reply is empty")
    return reply
