"""OpenAI's Responses API, where the service may keep the history."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import count

from ..._http.router import HttpRequest
from .. import openai_service, sse
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response
from ..reading import is_endpoint, read_request
from ..sse import named_event
from ..wire import check_capable
from ..writing import LOST_REPLY, garble, input_tokens, whole
from .archive import Archive
from .offers import with_offers
from .replies import Output, check_expressible
from .requests import history

_OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."


class ResponsesWire(openai_service.OpenAIWire):
    name = "openai-responses"
    # Frameworks decide by the name whether to pass reasoning back, so this is a reasoning model's.
    model = "gpt-6-sol"
    capabilities = {
        "reasoning",
        "raw_arguments",
        "cut_arguments",
        "interleaved",
        "pings",
        "unknown_field",
        "unknown_event",
        *sse.FRAMINGS,
    }

    def __init__(self) -> None:
        self._serials = count(1)
        self._archive = Archive()
        self._last_length = 0

    def is_model_request(self, http: HttpRequest) -> bool:
        return http.method == "POST" and is_endpoint(http.path, "/responses")

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        if http.method != "POST" or not is_endpoint(http.path, "/responses/input_tokens"):
            return super().auxiliary(http, model)
        # Runtimes count parts of a history, so its pairing is not judged here.
        counted = input_tokens(self.parse(http).messages)
        return whole({"object": "response.input_tokens", "input_tokens": counted})

    def parse(self, http: HttpRequest) -> Request:
        return read_request(
            http.body,
            openai_service.WORDING,
            target=partial(openai_service.target, http.path),
            offers=partial(with_offers, self._archive),
            history=partial(history, self._archive),
        )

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
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        check_capable(self, answer, request)
        check_expressible(answer)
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
