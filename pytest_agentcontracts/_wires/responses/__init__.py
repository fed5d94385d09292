"""OpenAI's Responses API, where the service may keep the history."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from itertools import count

from ..._http.router import HttpRequest
from .. import openai_service, sse
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response, StreamError
from ..reading import is_endpoint, read_request
from ..writing import LOST_REPLY, garble, input_tokens, whole, with_headers
from . import errors
from .archive import Archive
from .offers import with_offers
from .replies import Output, check_expressible
from .requests import history
from .stored import Stored, compacted


class ResponsesWire(openai_service.OpenAIWire):
    name = "openai-responses"
    # Frameworks decide by the name whether to pass reasoning back, so this is a reasoning model's.
    model = "gpt-6-sol"
    capabilities = {
        "reasoning",
        "raw_arguments",
        "cut_arguments",
        "partial_calls",
        "retry_seconds",
        "retry_date",
        "error_in_stream",
        "flat_error",
        "failed",
        "refusal",
        "several_messages",
        "commentary",
        "server_tool",
        "cited_search",
        "compaction",
        "no_usage",
        "stored_items",
        "shown_reasoning",
        "interleaved",
        "pings",
        "unknown_field",
        "unknown_event",
        *sse.FRAMINGS,
    }

    def __init__(self) -> None:
        self._serials = count(1)
        self._archive = Archive()
        self._stored = Stored(self._archive)
        self._latest: Output | None = None

    def is_model_request(self, http: HttpRequest) -> bool:
        return http.method == "POST" and (is_endpoint(http.path, "/responses") or _compacts(http))

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        if http.method == "POST" and is_endpoint(http.path, "/responses/input_tokens"):
            # Runtimes count parts of a history, so its pairing is not judged here.
            counted = input_tokens(self.parse(http).messages)
            return whole({"object": "response.input_tokens", "input_tokens": counted})
        held = self._stored.answer(http) or self._archive.conversations.answer(http)
        return held or super().auxiliary(http, model)

    def parse(self, http: HttpRequest) -> Request:
        request = read_request(
            http.body,
            openai_service.WORDING,
            target=partial(openai_service.target, http.path),
            offers=partial(with_offers, self._archive),
            history=partial(history, self._archive),
        )
        request = replace(request, compacts=_compacts(http))
        return self._archive.forgetting.mark(request, self._archive.named_by(request.body))

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        serial = next(self._serials)
        return with_headers(
            self._response(serial, answer, request), openai_service.usual_headers(serial, answer)
        )

    def _response(self, serial: int, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            if answer.kind == "forgotten":
                answer = errors.not_found(self._archive.forget(request))
            return errors.response(answer, Output(serial, Reply(), request))
        if isinstance(answer, Garbled):
            lost = Output(serial, LOST_REPLY, request)
            # A client that has read the id may go on from it.
            self._archive.record({**lost.finished(), "output": []}, request.body, None)
            self._stored.record(Output(serial, Reply(), request))
            error = openai_service.error_body(ApiError("server_error"))
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        if request.compacts:
            return whole(compacted(self._archive, Output(serial, answer, request)))
        check_expressible(answer)
        output = self._latest = Output(serial, answer, request)
        self._archive.record(output.finished(), request.body, answer.reasoning)
        self._stored.record(output)
        if answer.shape == "compaction":
            self._archive.compactions.record(output.compaction["encrypted_content"], request.messages)
        return replace(output.response(), reply_id=output.id)

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return errors.in_place_of_the_end(self._latest or Output(0, Reply(), request), form)


def _compacts(http: HttpRequest) -> bool:
    return is_endpoint(http.path, "/responses/compact")
