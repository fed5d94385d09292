"""OpenAI's Responses API, where the service may keep the history."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from itertools import count

from .. import openai_service
from ..neutral import ApiError, Frame, Garbled, Inexpressible, Reply, Request, Response
from ..reading import read_request
from ..writing import COMMENT, LOST_REPLY, garble, input_tokens, named_event, whole
from .archive import Archive
from .replies import Output, check_expressible
from .requests import history

_OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."


class ResponsesCodec:
    base_path = "/v1"

    def __init__(self) -> None:
        self._serials = count(1)
        self._archive = Archive()
        self._last_length = 0

    def is_model_request(self, method: str, path: str) -> bool:
        return (method, path) == ("POST", "/v1/responses")

    def key(self, headers: Mapping[str, str]) -> str | None:
        return openai_service.bearer_key(headers)

    def header_refusal(self, headers: Mapping[str, str]) -> str | None:
        return None

    def auxiliary(self, method: str, path: str, body: bytes, model: str) -> Response | None:
        if (method, path) != ("POST", "/v1/responses/input_tokens"):
            return openai_service.models(method, path, model)
        # Runtimes count parts of a history, so its pairing is not judged here.
        counted = input_tokens(self.parse(body).messages)
        return whole({"object": "response.input_tokens", "input_tokens": counted})

    def parse(self, body: bytes) -> Request:
        return read_request(body, openai_service.WORDING, partial(history, self._archive))

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            if answer.kind == "context_overflow" and answer.message is None:
                answer = replace(answer, message=_OVERFLOW)
            return openai_service.error_response(answer, request.model, history="input")
        if isinstance(answer, Garbled):
            lost = Output(next(self._serials), LOST_REPLY, request)
            # A client that has read the id may go on from it.
            self._archive.record(lost.id, request.body, [], None)
            error = openai_service.error_body(ApiError("server_error"))
            return garble(answer.kind, good=lost.response(), hollow=lost.hollow, error=error)
        check_expressible(answer, request)
        output = Output(next(self._serials), answer, request)
        self._archive.record(output.id, request.body, output.items, answer.reasoning)
        response = output.response()
        self._last_length = len(response.frames)
        return response

    def stream_error(self) -> Frame:
        message = openai_service.error_body(ApiError("server_error"))["error"]["message"]
        error = {"type": "error", "code": "server_error", "message": message, "param": None}
        # Wherever the latest stream was cut, this number is above those that went out.
        return named_event("stop", {**error, "sequence_number": self._last_length})

    def keepalive(self) -> Frame:
        return COMMENT

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        raise Inexpressible("openai-responses has no empty chunks")
