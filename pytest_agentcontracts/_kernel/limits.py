"""Limits on one scenario. The journal keeps all that a runtime hands over, so a runaway has to be stopped."""

from __future__ import annotations

import contextlib
import gc
from collections import Counter
from collections.abc import Callable, Iterator

from .._clock.threads import Fenced
from .event import Event
from .journal import Journal
from .text import clip, duration
from .verdicts import Violation

MAX_EVENTS = 100_000
MAX_DATA_BYTES = 256 * 2**20
MAX_REQUEST_BYTES = 32 * 2**20
MAX_SENT_BYTES = 96 * 2**20
MAX_MESSAGES = 250_000
MAX_ANSWERS = 25
"""To one question, with no request to the model in between."""
SPARE_REQUESTS = 200
"""A scenario may make this many requests beyond twice the driver's own bounds."""
MAX_REQUESTS = 5_000
"""And never more than this many, however high those bounds are."""

RUNS_AWAY = "runs away"

_MOST_GARBAGE = 48 * 2**20
_BYTES_AN_ENTRY = 64
_BYTES_AN_ITEM = 600
"""About what an event, or a parsed message, takes in memory."""


def allowed_requests(max_attempts: int, max_rounds: int) -> int:
    return min(SPARE_REQUESTS + 2 * (max_attempts + max_rounds), MAX_REQUESTS)


class Usage:
    """What a scenario has used. Exceeding a limit ends it with a violation."""

    def __init__(self, journal: Journal, abort: Callable[[Violation], None], max_requests: int) -> None:
        self._journal, self._abort, self.max_requests = journal, abort, max_requests
        self._data = self._sent = self._requests = self._messages = 0
        self._answers: Counter[str] = Counter()

    @property
    def memory(self) -> int:
        """A rough count of the bytes that the world holds."""
        return self._data + self._sent + _BYTES_AN_ITEM * (self._messages + len(self._journal))

    def count_event(self, event: Event, number: int) -> None:
        if number == MAX_EVENTS:
            observed = f"it was still going after {MAX_EVENTS:,} operations and {duration(event.time)}"
            self._abort(Violation("the runtime's work comes to an end", observed, event, way=RUNS_AWAY))

    def count_arguments(self, arguments: object) -> None:
        self._count_data(_size(arguments))

    def count_result(self, result: object) -> None:
        """Only a listing is made anew for each call. What it lists, like any other result, is kept anyway."""
        if isinstance(result, list | dict):
            self._count_data(_BYTES_AN_ENTRY * len(result))

    def _count_data(self, size: int) -> None:
        self._data += size
        if self._data > MAX_DATA_BYTES:
            self._stop("data is", f"its operations carried more than {MAX_DATA_BYTES >> 20} MiB")

    def count_answer(self, question: str) -> None:
        self._answers[question] += 1
        if self._answers[question] > MAX_ANSWERS:
            self._stop(
                "questions are", f"it asked about {clip(question, 80)} again after {MAX_ANSWERS} answers"
            )

    def count_request(self, body: bytes) -> None:
        """One with no body asks the model nothing: it is a health check, or lists the models."""
        if not body:
            return
        self.check_request(len(body))
        self._answers.clear()
        self._requests += 1
        self._sent += len(body)
        self._messages += body.count(b'"role"')  # before it is parsed, which takes ten times its size
        if self._messages > MAX_MESSAGES:
            self._stop("requests are", f"its requests came to more than {MAX_MESSAGES:,} messages")

    def check_request(self, size: int) -> None:
        """End the scenario if one more request, of this size, would pass a limit."""
        if size > MAX_REQUEST_BYTES:
            self._stop("requests are", f"it sent a request of more than {MAX_REQUEST_BYTES >> 20} MiB")
        if self._sent + size > MAX_SENT_BYTES:
            self._stop("requests are", f"its requests came to more than {MAX_SENT_BYTES >> 20} MiB")
        if self._requests >= self.max_requests:
            self._stop("requests are", f"it was still going after {self.max_requests} requests")

    def _stop(self, what: str, observed: str) -> None:
        self._abort(Violation(f"the runtime's {what} bounded", observed, self._journal.last, way=RUNS_AWAY))
        raise Fenced


def _size(value: object, depth: int = 8) -> int:
    if isinstance(value, str | bytes):
        return len(value)
    if isinstance(value, dict):
        value = list(value.values())
    if depth and isinstance(value, list | tuple):
        return sum(_BYTES_AN_ENTRY + _size(item, depth - 1) for item in value)
    return 0


class Collector:
    """Decides when Python looks for garbage, which it does by the number of objects, not by their size."""

    def __init__(self) -> None:
        self._garbage = 0

    @contextlib.contextmanager
    def around(self, usage: Usage) -> Iterator[None]:
        """Collect garbage rarely during a scenario, because the journal keeps most objects alive.

        Where scenarios share a process, collect between them once enough has built up.
        """
        if self._garbage > _MOST_GARBAGE:
            self._garbage = 0
            gc.collect()
            gc.collect()  # what the first one's finalizers touched outlived it
        young, *older = usual = gc.get_threshold()
        gc.set_threshold(young and max(young, 50_000), *older)
        try:
            yield
        finally:
            gc.set_threshold(*usual)
            self._garbage += usage.memory
