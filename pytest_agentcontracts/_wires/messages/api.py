"""The Messages API as Anthropic itself serves it."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count

from ..._http.router import HttpRequest
from .. import claude, sse
from ..arguments import check_object_arguments
from ..bedrock import access_key_id
from ..issued import Issued
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response, StreamError
from ..reading import Node, is_endpoint, read_request, target_in_body
from ..sse import named_event
from ..wire import Wire
from ..writing import LOST_REPLY, Json, garble, input_tokens, whole, with_headers
from .binding import Bindings
from .errors import WORDING, error_body, error_response
from .offers import with_offers
from .replies import PING, Answer
from .requests import history
from .threads import Threads

_RATE_LIMITS = {
    f"anthropic-ratelimit-{what}-{member}": value
    for what, limit in {
        "requests": 1000,
        "tokens": 540_000,
        "input-tokens": 450_000,
        "output-tokens": 90_000,
    }.items()
    for member, value in {
        "limit": str(limit),
        "remaining": str(limit - 1),
        "reset": "2026-01-01T00:00:00Z",
    }.items()
}


class MessagesApi(Wire):
    call_id_prefix = "toolu"
    capabilities = {
        "reasoning",
        "pause",
        "cut_arguments",
        "partial_calls",
        "retry_seconds",
        "retry_date",
        "text_blocks",
        "server_tool",
        "cited_search",
        "open_search",
        "compaction",
        "empty_part",
        "context_window",
        "shown_reasoning",
        "redacted_reasoning",
        "text_before_reasoning",
        "pings",
        "unknown_field",
        "unknown_event",
        *sse.FRAMINGS,
    }

    def __init__(self) -> None:
        self._serials = count(1)
        self._issued = Issued()
        self._bindings = Bindings()
        self._threads = Threads()

    def is_model_request(self, http: HttpRequest) -> bool:
        return http.method == "POST" and is_endpoint(http.path, "/v1/messages")

    def recognises(self, http: HttpRequest) -> bool:
        return "anthropic-version" in http.headers

    def key(self, http: HttpRequest) -> str | None:
        return (
            http.headers.get("x-api-key") or http.headers.get("api-key") or access_key_id(http) or http.bearer
        )

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        if http.method == "POST" and is_endpoint(http.path, "/v1/messages/count_tokens"):
            # Runtimes count parts of a history, so its pairing is not judged here.
            return whole({"input_tokens": input_tokens(self.parse(http).messages)})
        if http.method == "GET" and is_endpoint(http.path, "/v1/models"):
            return whole({"data": [_model(model)], "has_more": False, "first_id": model, "last_id": model})
        if http.method == "GET" and http.path.startswith("/v1/models/"):
            return whole(_model(http.path.removeprefix("/v1/models/")))
        return None

    def parse(self, http: HttpRequest) -> Request:
        request = self._read(http, self._threads.resolve)
        refusal = _version_refusal(http.headers.get("anthropic-version"))
        return replace(request, refusal=refusal) if refusal else request

    def _read(self, http: HttpRequest, resolve: Callable[[Node], Json]) -> Request:
        return read_request(
            http.body,
            WORDING,
            target=target_in_body,
            offers=with_offers,
            history=partial(history, self._issued, self._bindings),
            resolve=resolve,
        )

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        serial = next(self._serials)
        request_id = f"req_{serial:024d}"
        if isinstance(answer, ApiError):
            return with_headers(error_response(answer, request.model, request_id), {"request-id": request_id})
        return with_headers(
            self._response(serial, answer, request), {"request-id": request_id, **_RATE_LIMITS}
        )

    def _response(self, serial: int, answer: Reply | Garbled, request: Request) -> Response:
        if isinstance(answer, Garbled):
            lost = Answer(serial, LOST_REPLY, request)
            self._threads.record(lost.id, request.body, [])
            error = error_body(ApiError("server_error"))
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        check_object_arguments(answer, request, self.name)
        asked_for_text = claude.shows_thinking(request.model, request.body.get("thinking"))
        if thought := self._issued.record(serial, answer, asked_for_text=asked_for_text):
            self._bindings.record(thought.signature, request.body)
        message = Answer(serial, answer, request, thought)
        if answer.shape == "compaction":
            self._issued.compactions.record(message.summary, request.messages)
        if answer.shape == "cited_search":
            self._issued.searches.add(message.search_id)
        self._threads.record(message.id, request.body, list(message.content()))
        return message.response()

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return named_event("stop", error_body(ApiError("overloaded")))

    def keepalive(self) -> Frame:
        return PING


def _version_refusal(version: str | None) -> str | None:
    """Quoted in PipedreamHQ/pipedream#9697 and decolua/9router#2357. Any date may be a later version."""
    if version is None:
        return "anthropic-version: header is required"
    if not re.fullmatch(r"\d{4}-\d\d-\d\d", version):
        return f'anthropic-version: "{version}" is not a valid version'
    return None


def _model(name: str) -> Json:
    return {
        "type": "model",
        "id": name,
        "display_name": name,
        "created_at": "2026-01-01T00:00:00Z",
        "lifecycle": "active",
    }
