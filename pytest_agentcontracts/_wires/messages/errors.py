"""Anthropic's errors. They have no code: a type and a text are all that a client gets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from ..neutral import ApiError, ErrorKind, Response
from ..reading import Path, Wording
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
        402,
        "billing_error",
        "Your credit balance is too low to access the Anthropic API. "
        "Please go to Plans & Billing to upgrade or purchase credits.",
    ),
    "context_overflow": _Error(
        400, "invalid_request_error", "prompt is too long: 204800 tokens > 200000 maximum"
    ),
    "server_error": _Error(500, "api_error", "Internal server error"),
    "unavailable": _Error(503, "api_error", "Service unavailable"),
    "overloaded": _Error(529, "overloaded_error", "Overloaded"),
}


def place(path: Path) -> str:
    """A member's name as Anthropic writes it: ``messages.0.content``."""
    return ".".join(map(str, path))


WORDING = Wording(
    not_json="The request body is not valid JSON",
    missing=lambda path: f"{place(path)}: Field required",
    mistyped=lambda path, kind, _: f"{place(path)}: Input should be a valid {_TYPE_NAMES[kind]}",
)


def error_body(error: ApiError, model: str = "") -> Json:
    known = _ERRORS[error.kind]
    message = known.message.format(model=model) if error.message is None else error.message
    return {"type": "error", "error": {"type": known.type, "message": message}}


def error_response(error: ApiError, model: str) -> Response:
    response = whole(error_body(error, model), error.status or _ERRORS[error.kind].status, error.headers)
    return as_proxy_page(response) if error.html else response
