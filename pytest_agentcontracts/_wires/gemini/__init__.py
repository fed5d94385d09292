"""Google's Gemini API. Vertex AI takes the same requests on longer paths."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from itertools import count
from urllib.parse import parse_qs

from ..._http.router import HttpRequest
from .. import sse
from ..issued import Issued, signature
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response, StreamError
from ..reading import answer_json, read_request
from ..wire import Wire
from ..writing import LOST_REPLY, garble
from . import auxiliary
from .errors import WORDING, error_body, error_response, pretty
from .interactions import InteractionsWire
from .members import key_of
from .offers import includes_thoughts, with_offers
from .replies import Candidate, check_expressible
from .requests import history

_METHOD = re.compile(r"/(?:models|tunedModels|endpoints)/([^/]+):(\w+)$")
_VERTEX = re.compile(r"/publishers/[^/]+/models/|/projects/[^/]+/locations/")


@dataclass(frozen=True)
class _ArrayRequest(Request):
    """A request for a stream without ``alt=sse``. It is answered with one JSON array, piece by piece."""


class GeminiWire(Wire):
    name = "gemini"
    sdk = "google.genai"
    # Frameworks choose their Gemini client, and whether to send signatures back, by the model's name.
    model = "gemini-3.5-flash"
    capabilities = {
        "reasoning",
        "retry_seconds",
        "shown_reasoning",
        "text_blocks",
        "empty_part",
        "no_usage",
        "malformed_call",
        "recitation",
        "unknown_field",
        "crlf",
        "split_crlf",
    }
    variants = (InteractionsWire,)

    @classmethod
    def variables(cls, origin: str, api_key: str) -> Mapping[str, str | None]:
        return {
            "GOOGLE_GEMINI_BASE_URL": origin,
            "GOOGLE_VERTEX_BASE_URL": origin,
            "GOOGLE_API_KEY": api_key,
            "GEMINI_API_KEY": api_key,
            # On Vertex AI, a client looks for the user's Google Cloud credentials and then asks the metadata
            # server. These keep it on the key, and end any such search at its first step.
            "GOOGLE_GENAI_USE_VERTEXAI": None,
            "GOOGLE_GENAI_USE_ENTERPRISE": None,
            "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
            "NO_GCE_CHECK": "true",
        }

    def __init__(self) -> None:
        self._serials = count(1)
        self._issued = Issued()

    def is_model_request(self, http: HttpRequest) -> bool:
        return _model_and_method(http)[1] in ("generateContent", "streamGenerateContent")

    def recognises(self, http: HttpRequest) -> bool:
        return "x-goog-api-key" in http.headers or "key" in parse_qs(http.query)

    def key(self, http: HttpRequest) -> str | None:
        return key_of(http)

    def parse(self, http: HttpRequest) -> Request:
        model, method = _model_and_method(http)
        request = read_request(
            http.body,
            WORDING,
            target=lambda _: (model, method == "streamGenerateContent"),
            offers=with_offers,
            history=partial(history, self._issued, model, on_vertex=bool(_VERTEX.search(http.path))),
        )
        is_array = request.stream and parse_qs(http.query).get("alt") != ["sse"]
        return _ArrayRequest(**vars(request)) if is_array else request

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        if http.method == "GET":
            return auxiliary.models(http.path, model)
        answer = auxiliary.METHODS.get(_model_and_method(http)[1])
        refuse = partial(error_response, model=model)
        return None if answer is None else answer_json(http.body, WORDING, answer, refuse)

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return error_response(answer, request.model)
        if isinstance(answer, Garbled):
            lost = self._candidate(LOST_REPLY, request)
            error = error_body(ApiError("server_error"))
            return garble(
                answer.kind, good=lost.response(), hollow=lost.hollow, error=error, cut_short=sse.cut_short
            )
        check_expressible(answer)
        return self._candidate(answer, request).response()

    def _candidate(self, reply: Reply, request: Request) -> Candidate:
        serial = next(self._serials)
        thought = self._issued.record(serial, reply, asked_for_text=includes_thoughts(request))
        shown = thought.shown if thought else ""
        return Candidate(serial, reply, request, signature(serial), shown, isinstance(request, _ArrayRequest))

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        """The error is no event: the service just writes its usual body into the stream."""
        body = pretty(error_body(ApiError("overloaded")))
        return Frame("stop", b",\r\n%b]" % body if isinstance(request, _ArrayRequest) else body)


def _model_and_method(http: HttpRequest) -> tuple[str, str]:
    found = _METHOD.search(http.path) if http.method == "POST" else None
    return (found[1], found[2]) if found else ("", "")
