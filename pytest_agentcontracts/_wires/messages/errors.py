"""Anthropic's errors. Few have a code: a type and a text are mostly all that a client gets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..neutral import ApiError, ErrorKind, Response
from ..reading import Wording, dotted
from ..writing import Json, as_proxy_page, whole

_TYPE_NAMES: Mapping[type, str] = {
    str: "string",
    int: "integer",
    bool: "boolean",
    list: "list",
    dict: "dictionary",
}


class _Error(NamedTuple):
    status: int
    type: str
    message: str


_ERRORS: Mapping[ErrorKind, _Error] = {
    "bad_request": _Error(400, "invalid_request_error", "Invalid request data"),
    "unauthorized": _Error(401, "authentication_error", "invalid x-api-key"),
    "forbidden": _Error(
        403, "permission_error", "Your API key does not have permission to use the specified resource."
    ),
    "not_found": _Error(404, "not_found_error", "model: {model}"),
    "rate_limit": _Error(
        429,
        "rate_limit_error",
        "This request would exceed the rate limit for your organization of 50 requests per minute.",
    ),
    "rate_limit_quota_wording": _Error(
        429, "rate_limit_error", "Quota exceeded for requests per minute. Please try again shortly."
    ),
    "quota_exhausted": _Error(
        400,
        "invalid_request_error",
        "Your credit balance is too low to access the Anthropic API. "
        "Please go to Plans & Billing to upgrade or purchase credits.",
    ),
    "spend_limit": _Error(
        429,
        "rate_limit_error",
        "You have reached your API usage limits: your organization has crossed its "
        "monthly API usage threshold.",
    ),
    "context_overflow": _Error(
        400, "invalid_request_error", "prompt is too long: 204800 tokens > 200000 maximum"
    ),
    "server_error": _Error(500, "api_error", "Internal server error"),
    "unavailable": _Error(503, "api_error", "Service unavailable"),
    "overloaded": _Error(529, "overloaded_error", "Overloaded"),
}


WORDING = Wording(
    not_json="The request body is not valid JSON",
    missing=lambda path: f"{dotted(path)}: Field required",
    mistyped=lambda path, kind, _: f"{dotted(path)}: Input should be a valid {_TYPE_NAMES[kind]}",
)


def error_body(error: ApiError, model: str = "") -> Json:
    known = _ERRORS[error.kind]
    message = known.message.format(model=model) if error.message is None else error.message
    details = (
        {"details": {"error_code": "enforced_spend_limit_reached"}} if error.kind == "spend_limit" else {}
    )
    return {"type": "error", "error": {"type": known.type, "message": message, **details}}


def error_response(error: ApiError, model: str, request_id: str) -> Response:
    status = error.status or _ERRORS[error.kind].status
    if error.html:
        return as_proxy_page(whole({}, status, error.headers))
    advice = {"x-should-retry": "false"} if status in (400, 401, 403, 404) else {}
    return whole({**error_body(error, model), "request_id": request_id}, status, {**advice, **error.headers})
