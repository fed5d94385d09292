"""Amazon Bedrock's Converse API."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from functools import partial
from itertools import count

from ..._http.router import HttpRequest
from .. import claude
from ..arguments import check_object_arguments
from ..issued import Issued
from ..neutral import ApiError, Frame, Garbled, Reply, Request, Response, StreamError
from ..reading import answer_json, read_request
from ..wire import Wire
from ..writing import LOST_REPLY, garble, with_headers
from . import auxiliary, eventstream
from .errors import WORDING, error_body, error_response, in_a_stream
from .offers import with_offers
from .replies import Output
from .requests import history

_OPERATION = re.compile(r"/model/(.+)/([a-z-]+)$")  # a model's ARN has slashes
_REGION = "us-east-1"


class BedrockWire(Wire):
    name = "bedrock-converse"
    # Frameworks decide by the vendor in the name what they send, reasoning included.
    model = "us.anthropic.claude-sonnet-5"
    call_id_prefix = "tooluse"
    capabilities = {
        "reasoning",
        "cut_arguments",
        "partial_calls",
        "shown_reasoning",
        "redacted_reasoning",
        "text_blocks",
        "empty_part",
        "context_window",
        "malformed_call",
        "guardrail",
        "unknown_field",
        "unknown_event",
    }

    @classmethod
    def variables(cls, origin: str, api_key: str) -> Mapping[str, str | None]:
        return {
            "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": origin,
            "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS": None,
            "AWS_REGION": _REGION,
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_BEARER_TOKEN_BEDROCK": None,  # boto3 prefers a token, and will not send one over plain HTTP
            # A client finds these first, and so never reads the user's own files or asks a metadata address.
            "AWS_ACCESS_KEY_ID": api_key,
            "AWS_SECRET_ACCESS_KEY": api_key,
            "AWS_SESSION_TOKEN": None,
            "AWS_PROFILE": None,
            "AWS_DEFAULT_PROFILE": None,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    def __init__(self) -> None:
        self._serials = count(1)
        self._issued = Issued()

    def is_model_request(self, http: HttpRequest) -> bool:
        return model_and_operation(http)[1] in ("converse", "converse-stream")

    def recognises(self, http: HttpRequest) -> bool:
        return "amz-sdk-request" in http.headers

    def key(self, http: HttpRequest) -> str | None:
        """A Bedrock API key, or the access key id of a signed request. The signature is not checked."""
        return access_key_id(http) or http.bearer

    def parse(self, http: HttpRequest) -> Request:
        model, operation = model_and_operation(http)
        return read_request(
            http.body,
            WORDING,
            target=lambda _: (model, operation == "converse-stream"),
            offers=with_offers,
            history=partial(history, self._issued, model),
        )

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        answer = auxiliary.answer_for(*model_and_operation(http))
        return None if answer is None else answer_json(http.body, WORDING, answer, error_response)

    def render(self, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        serial = next(self._serials)
        request_id = f"00000000-0000-4000-8000-{serial:012d}"
        return with_headers(self._response(serial, answer, request), {"x-amzn-requestid": request_id})

    def _response(self, serial: int, answer: Reply | ApiError | Garbled, request: Request) -> Response:
        if isinstance(answer, ApiError):
            return error_response(answer)
        if isinstance(answer, Garbled):
            lost, error = Output(LOST_REPLY, request, None), error_body(ApiError("server_error"))
            return garble(
                answer.kind,
                good=lost.response(),
                hollow=lost.hollow,
                error=error,
                cut_short=eventstream.cut_short,
            )
        check_object_arguments(answer, request, self.name)
        fields = request.body.get("additionalModelRequestFields")
        thinking = (
            fields.get("thinking", fields.get("reasoning_config")) if isinstance(fields, dict) else None
        )
        thought = self._issued.record(
            serial, answer, asked_for_text=claude.shows_thinking(request.model, thinking)
        )
        return Output(answer, request, thought).response()

    def stream_error(self, request: Request, form: StreamError) -> Frame:
        return in_a_stream()


def access_key_id(http: HttpRequest) -> str | None:
    signed = re.match(r"AWS4-HMAC-SHA256 Credential=([^/]+)/", http.headers.get("authorization", ""))
    return signed[1] if signed else None


def model_and_operation(http: HttpRequest) -> tuple[str, str]:
    found = _OPERATION.search(http.path) if http.method == "POST" else None
    return (found[1], found[2]) if found else ("", "")
