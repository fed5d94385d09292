"""Anthropic's Messages API."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import partial
from itertools import count
from urllib.parse import unquote

from ..neutral import ApiError, Frame, Garbled, Inexpressible, Reply, Request, Response
from ..reading import read_request
from ..writing import LOST_REPLY, Json, garble, input_tokens, named_event, whole
from .errors import WORDING, error_body, error_response
from .issued import Issued
from .replies import PING, Answer, check_expressible
from .requests import history
from .threads import Threads


class MessagesCodec:
    base_path = ""

    def __init__(self) -> None:
        self._serials = count(1)
        self._issued = Issued()
        self._threads = Threads()

    def is_model_request(self, method: str, path: str) -> bool:
        return (method, path) == ("POST", "/v1/messages")

    def key(self, headers: Mapping[str, str]) -> str | None:
        scheme, _, token = headers.get("authorization", "").partition(" ")
        bearer = token.strip() if scheme.lower() == "bearer" else None
        return headers.get("x-api-key") or bearer or None

    def header_refusal(self, headers: Mapping[str, str]) -> str | None:
        """Quoted in PipedreamHQ/pipedream#9697 and decolua/9router#2357. Any date may be a later version."""
        version = headers.get("anthropic-version")
        if version is None:
            return "anthropic-version: header is required"
        if not re.fullmatch(r"\d{4}-\d\d-\d\d", version):
            return f'anthropic-version: "{version}" is not a valid version'
        return None

    def auxiliary(self, method: str, path: str, body: bytes, model: str) -> Response | None:
        if (method, path) == ("POST", "/v1/messages/count_tokens"):
            # Runtimes count parts of a history, so its pairing is not judged here.
            return whole({"input_tokens": input_tokens(self.parse(body).messages)})
        if (method, path.rstrip("/")) == ("GET", "/v1/models"):
            return whole({"data": [_model(model)], "has_more": False, "first_id": model, "last_id": model})
        if method == "GET" and path.startswith("/v1/models/"):
            return whole(_model(unquote(path.removeprefix("/v1/models/"))))
        return None

    def parse(self, body: bytes) -> Request:
        return read_request(body, WORDING, partial(history, self._issued), self._threads.resolve)

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return error_response(answer, request.model)
        if isinstance(answer, Garbled):
            lost = Answer(next(self._serials), LOST_REPLY, request)
            self._threads.record(lost.id, request.body, [])
            error = error_body(ApiError("server_error"))
            return garble(answer.kind, good=lost.response(), hollow=lost.hollow, error=error)
        check_expressible(answer, request)
        message = Answer(next(self._serials), answer, request)
        self._issued.record(answer, message.signature)
        self._threads.record(message.id, request.body, list(message.content()))
        return message.response()

    def stream_error(self) -> Frame:
        return named_event("stop", error_body(ApiError("overloaded")))

    def keepalive(self) -> Frame:
        return PING

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        raise Inexpressible("anthropic-messages has no empty chunks")


def _model(name: str) -> Json:
    return {
        "type": "model",
        "id": name,
        "display_name": name,
        "created_at": "2026-01-01T00:00:00Z",
        "lifecycle": "active",
    }
