"""OpenAI's Chat Completions, which most gateways and local servers speak too."""

from __future__ import annotations

from functools import partial
from typing import get_args

from ..._http.router import HttpRequest
from .. import openai_service, sse
from ..neutral import ApiError, Dialect, Frame, Garbled, Reply, Request, Response, StreamError
from ..reading import is_endpoint, read_request
from ..sse import data_event
from ..writing import LOST_REPLY, garble, with_headers
from .offers import with_offers
from .replies import Completion
from .requests import history


class ChatWire(openai_service.OpenAIWire):
    name = "openai-chat"
    sdk = "openai"
    # Chunks have no type, so none can be of an unknown one.
    capabilities = {
        "raw_arguments",
        "cut_arguments",
        "partial_calls",
        "retry_seconds",
        "retry_date",
        "refusal",
        "no_usage",
        *get_args(Dialect),
        *sse.FRAMINGS,
    } - {"unknown_event"}

    def __init__(self) -> None:
        self._serial = 0

    def is_model_request(self, http: HttpRequest) -> bool:
        return http.method == "POST" and is_endpoint(http.path, "/chat/completions")

    def parse(self, http: HttpRequest) -> Request:
        target = partial(openai_service.target, http.path)
        return read_request(
            http.body, openai_service.WORDING, target=target, offers=with_offers, history=history
        )

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        self._serial += 1
        return with_headers(
            self._response(answer, request), openai_service.usual_headers(self._serial, answer)
        )

    def _response(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return openai_service.error_response(answer, request.model)
        if isinstance(answer, Garbled):
            lost = Completion(self._serial, LOST_REPLY, request)
            error = openai_service.error_body(ApiError("server_error"))
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        return Completion(self._serial, answer, request).response()

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return data_event("stop", openai_service.error_body(ApiError("server_error")))

    def empty_chunks(self, request: Request) -> tuple[Frame, ...]:
        return Completion(self._serial, Reply(), request).empty_chunks()
