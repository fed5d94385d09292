"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import count

from .. import openai_service
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response
from ..reading import read_request
from ..writing import COMMENT, LOST_REPLY, data_event, garble
from .replies import Completion, check_expressible
from .requests import history


class ChatCodec:
    base_path = "/v1"

    def __init__(self) -> None:
        self._serials = count(1)

    def is_model_request(self, method: str, path: str) -> bool:
        return (method, path) == ("POST", "/v1/chat/completions")

    def key(self, headers: Mapping[str, str]) -> str | None:
        return openai_service.bearer_key(headers)

    def auxiliary(self, method: str, path: str, body: bytes, model: str) -> Response | None:
        return openai_service.models(method, path, model)

    def parse(self, body: bytes) -> Request:
        return read_request(body, openai_service.WORDING, history)

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return openai_service.error_response(answer, request.model)
        if isinstance(answer, Garbled):
            lost = Completion(next(self._serials), LOST_REPLY, request)
            error = openai_service.error_body(ApiError("server_error"))
            return garble(answer.kind, good=lost.response(), hollow=lost.hollow, error=error)
        check_expressible(answer, request)
        return Completion(next(self._serials), answer, request).response()

    def stream_error(self) -> Frame:
        return data_event("stop", openai_service.error_body(ApiError("server_error")))

    def keepalive(self) -> Frame:
        return COMMENT
