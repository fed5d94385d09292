"""Google's errors: a status name, a text, and typed details."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import NamedTuple

from ..neutral import ApiError, ErrorKind, Response
from ..reading import Wording, place
from ..writing import Json, as_proxy_page, whole

_RPC = "type.googleapis.com/google.rpc."

_STATUS_NAMES = {
    401: "UNAUTHENTICATED",
    402: "RESOURCE_EXHAUSTED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    408: "DEADLINE_EXCEEDED",
    409: "ABORTED",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}

# A limit per minute and a limit per day have this same text. Only the quota's id tells them apart.
_OVER_QUOTA = "You exceeded your current quota, please check your plan and billing details."


def _quota(period: str) -> Json:
    violation = {"quotaId": f"GenerateRequests{period}PerProjectPerModel"}
    return {"@type": f"{_RPC}QuotaFailure", "violations": [violation]}


class _Error(NamedTuple):
    status: int
    message: str
    detail: Json | None = None


_ERRORS: Mapping[ErrorKind, _Error] = {
    "bad_request": _Error(400, "Request contains an invalid argument."),
    "unauthorized": _Error(
        400,
        "API key not valid. Please pass a valid API key.",
        {"@type": f"{_RPC}ErrorInfo", "reason": "API_KEY_INVALID", "domain": "googleapis.com"},
    ),
    "forbidden": _Error(403, "The caller does not have permission"),
    "not_found": _Error(404, "models/{model} is not found for API version v1beta."),
    "rate_limit": _Error(429, "Resource exhausted. Please try again later."),
    "rate_limit_quota_wording": _Error(429, _OVER_QUOTA, _quota("PerMinute")),
    "quota_exhausted": _Error(402, "Your prepayment credits are depleted."),
    "spend_limit": _Error(429, _OVER_QUOTA, _quota("PerDay")),
    "context_overflow": _Error(
        400, "The input token count (1250074) exceeds the maximum number of tokens allowed (1048576)."
    ),
    "server_error": _Error(500, "An internal error has occurred."),
    "unavailable": _Error(503, "The service is currently unavailable."),
    "overloaded": _Error(503, "The model is overloaded. Please try again later."),
}

WORDING = Wording(
    not_json="Invalid JSON payload received.",
    missing=lambda path: f"* GenerateContentRequest.{place(path)}: required field is not set\n",
    mistyped=lambda path, kind, value: f"Invalid value at '{place(path)}'",
)


def error_body(error: ApiError, model: str = "") -> Json:
    known = _ERRORS[error.kind]
    code = error.status or known.status
    message = known.message.format(model=model) if error.message is None else error.message
    details = [known.detail] if known.detail else []
    if seconds := error.retry_after:
        details.append({"@type": f"{_RPC}RetryInfo", "retryDelay": f"{seconds}s"})
        message += f"\nPlease retry in {seconds}s."
    name = _STATUS_NAMES.get(code, "INTERNAL" if code >= 500 else "INVALID_ARGUMENT")
    body = {"code": code, "message": message, "status": name}
    return {"error": {**body, "details": details} if details else body}


def error_response(error: ApiError, model: str) -> Response:
    """The service gives its hint in the body, and sends no Retry-After. A proxy's page keeps the header."""
    body = error_body(error, model)
    if error.html:
        return as_proxy_page(whole(body, body["error"]["code"], error.headers))
    headers = {name: value for name, value in error.headers.items() if "retry-after" not in name.lower()}
    return whole(body, body["error"]["code"], headers)


def pretty(body: Json) -> bytes:
    return json.dumps(body, indent=2).encode() + b"\n"
