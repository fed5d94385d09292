"""Claude on other clouds. The body is Anthropic's, with the model in the path and the version in the body."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator

from ..._http.router import HttpRequest
from .. import bedrock, sse
from ..bedrock import eventstream
from ..gemini import errors as google
from ..neutral import ApiError, Frame, Garbled, Inexpressible, Reply, Request, Response, StreamError
from ..reading import Node
from ..writing import Json, input_tokens, whole
from .api import MessagesApi
from .replies import PING

_RAW_PREDICT = re.compile(r"/publishers/anthropic/models/([^/]+):(?:r|streamR)awPredict$")
_HINTS = {"retry_seconds", "retry_date"}


def _completed(body: Node, **members: object) -> Json:
    return {**body.of(dict), "anthropic_version": body["anthropic_version"].text, **members}


class OnVertex(MessagesApi):
    name = "Claude on Vertex AI"
    capabilities = {*MessagesApi.capabilities} - _HINTS

    def is_model_request(self, http: HttpRequest) -> bool:
        return _vertex_model(http) not in (None, "count-tokens")

    def parse(self, http: HttpRequest) -> Request:
        return self._read(http, lambda body: _completed(body, model=_vertex_model(http)))

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        is_a_count = _vertex_model(http) == "count-tokens"
        return whole({"input_tokens": input_tokens(self.parse(http).messages)}) if is_a_count else None

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        """Google answers for the account, and Anthropic for the model."""
        if not isinstance(answer, ApiError):
            return super().render(answer, request)
        if answer.kind in ("bad_request", "context_overflow", "overloaded", "server_error"):
            return super().render(answer, request)
        if answer.kind == "unauthorized":
            answer = ApiError("bad_request", 401, answer.message or "Request had invalid credentials.")
        return google.error_response(answer, request.model)


def _vertex_model(http: HttpRequest) -> str | None:
    found = _RAW_PREDICT.search(http.path) if http.method == "POST" else None
    return found[1] if found else None


class OnBedrock(MessagesApi):
    name = "Claude through InvokeModel"
    capabilities = {*MessagesApi.capabilities} - {*_HINTS, *sse.FRAMINGS, "pings", "server_tool"}

    def is_model_request(self, http: HttpRequest) -> bool:
        """Each vendor's models take a body of their own here. An ARN does not tell the vendor."""
        model, operation = bedrock.model_and_operation(http)
        is_claude = "anthropic." in model or b'"anthropic_version"' in http.body
        return operation in ("invoke", "invoke-with-response-stream") and is_claude

    def parse(self, http: HttpRequest) -> Request:
        model, operation = bedrock.model_and_operation(http)
        return self._read(http, lambda body: _completed(body, model=model, stream=operation != "invoke"))

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        return None

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return bedrock.errors.error_response(answer)
        response = super().render(answer, request)
        return eventstream.streamed(_chunks(response.frames)) if response.is_stream else response

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return bedrock.errors.in_a_stream()

    def keepalive(self) -> Frame:
        raise Inexpressible(f"{self.name} has no keep-alive")


def _chunks(frames: Iterable[Frame]) -> Iterator[Frame]:
    """The JSON of each of Anthropic's events but the pings, in base64."""
    for frame in frames:
        if frame != PING:
            payload = frame.data.partition(b"data: ")[2].rstrip()
            yield eventstream.event(frame.kind, "chunk", {"bytes": base64.b64encode(payload).decode()})
