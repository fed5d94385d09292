"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from __future__ import annotations

from collections.abc import Mapping

from .. import openai_service
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response
from ..reading import read_request
from ..writing import COMMENT, LOST_REPLY, data_event, garble
from .replies import Completion, check_expressible
from .requests import history


class ChatCodec:
    base_path = "/v1"

    def __init__(self) -> None:
        self._serial = 0

    def is_model_request(self, method: str, path: str) -> bool:
        return (method, path) == ("POST", "/v1/chat/completions")

    def key(self, headers: Mapping[str, str]) -> str | None:
        return openai_service.bearer_key(headers)

    def header_refusal(self, headers: Mapping[str, str]) -> str | None:
        return None

    def auxiliary(self, method: str, path: str, body: bytes, model: str) -> Response | None:
        return openai_service.models(method, path, model)

    def parse(self, body: bytes) -> Request:
        return read_request(body, openai_service.WORDING, history)

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return openai_service.error_response(answer, request.model)
        if isinstance(answer, Garbled):
            lost = self._next_completion(LOST_REPLY, request)
            error = openai_service.error_body(ApiError("server_error"))
            return garble(answer.kind, good=lost.response(), hollow=lost.hollow, error=error)
        check_expressible(answer, request)
        return self._next_completion(answer, request).response()

    def _next_completion(self, reply: Reply, request: Request) -> Completion:
        self._serial += 1
        return Completion(self._serial, reply, request)

    def stream_error(self) -> Frame:
        return data_event("stop", openai_service.error_body(ApiError("server_error")))

    def keepalive(self) -> Frame:
        return COMMENT

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        return Completion(self._serial, Reply(), request).empty_chunks()
