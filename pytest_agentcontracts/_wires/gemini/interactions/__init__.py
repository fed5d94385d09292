"""Gemini's Interactions API, where a history is a list of steps and the service may keep it."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import partial
from itertools import count

from ...._http.router import HttpRequest
from ... import sse
from ...issued import Issued
from ...neutral import ApiError, Frame, Garbled, Inexpressible, Reply, Request, Response, StreamError
from ...reading import Node, Refused, read_request, target_in_body
from ...storage import Forgetting
from ...wire import Wire
from ...writing import LOST_REPLY, Json, garble, whole
from .. import errors
from ..members import key_of
from ..replies import check_expressible
from .replies import Interaction, event
from .requests import history, settings_of, steps_in, with_offers

_PATH = re.compile(r"/v1\w*/(?:.+/)?interactions(?:/([^/]+)(/cancel)?)?/?$")
_CODES = {400: "invalid_request", 404: "not_found", 429: "too_many_requests"}
_PREVIOUS = "previous_interaction_id"


class InteractionsWire(Wire):
    name = "Gemini's Interactions API"
    capabilities = {"reasoning", "partial_calls", "stored_items", "shown_reasoning", "empty_part", "crlf"}

    def __init__(self) -> None:
        self._serials, self._issued, self._forgetting = count(1), Issued(), Forgetting()
        self._stored: dict[str, Interaction] = {}

    def is_model_request(self, http: HttpRequest) -> bool:
        """One that names an agent in place of a model runs its whole loop at Google, and is not served."""
        found = _PATH.search(http.path)
        return http.method == "POST" and bool(found and not found[1]) and b'"model"' in http.body

    def key(self, http: HttpRequest) -> str | None:
        return key_of(http)

    def parse(self, http: HttpRequest) -> Request:
        request = read_request(
            http.body,
            errors.WORDING,
            target=target_in_body,
            offers=with_offers,
            history=partial(history, self._issued),
            resolve=self._resolve,
        )
        return self._forgetting.mark(request, [str(request.body.get(_PREVIOUS) or "")])

    def _resolve(self, body: Node) -> Json:
        """The body with all of its steps. The instructions and the tools are not carried over."""
        earlier: list[Json] = []
        if previous := body.get(_PREVIOUS, "").text:
            if (stored := self._stored.get(previous)) is None:
                raise Refused(f"Interaction '{previous}' was not found.")
            earlier = [*stored.request.body.get("input", []), *stored.steps()]
        return {**body.value, "input": [*earlier, *steps_in(body.get("input", []))]}

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        """A stored interaction is complete at once, so a cancel finds nothing to stop."""
        if not (found := _PATH.search(http.path)) or not found[1] or "stream=true" in http.query:
            return None
        if found[1] not in self._stored or found[1] in self._forgetting:
            return _error(ApiError("forgotten"), model)
        if http.method == "DELETE":
            del self._stored[found[1]]
            return whole({})
        return replace(whole(self._stored[found[1]].finished()), reply_id=found[1])

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            if answer.kind == "forgotten":
                self._forgetting.forget(request, self._stored)
            return _error(answer, request.model)
        if isinstance(answer, Garbled):
            lost, error = self._interaction(LOST_REPLY, request), _error_body(ApiError("server_error"))
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        if answer.stop == "content_filter":
            raise Inexpressible(f"{self.name} reports a filter as an error, and not as a reply")
        check_expressible(answer)
        made = self._interaction(answer, request)
        return replace(made.response(), reply_id=made.id)

    def _interaction(self, reply: Reply, request: Request) -> Interaction:
        serial, asked = next(self._serials), settings_of(request).get("thinking_summaries") == "auto"
        made = Interaction(serial, reply, request, self._issued.record(serial, reply, asked_for_text=asked))
        if request.body.get("store") is not False:
            self._stored[made.id] = made
        return made

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return event("stop", "error", _error_body(ApiError("overloaded")))


def _as_known(error: ApiError) -> ApiError:
    return (
        ApiError("not_found", 404, "Requested entity was not found.") if error.kind == "forgotten" else error
    )


def _error_body(error: ApiError, model: str = "") -> Json:
    """The texts are those of ``generateContent``, and the code is a word."""
    usual = errors.error_body(_as_known(error), model)["error"]
    return {
        "error": {"message": usual["message"], "code": _CODES.get(usual["code"], usual["status"].lower())}
    }


def _error(error: ApiError, model: str) -> Response:
    usual = errors.error_response(_as_known(error), model)
    return usual if error.html else whole(_error_body(error, model), usual.status, usual.headers)
