"""Bedrock's errors. The type is in a header, and the body has only a text."""

from __future__ import annotations

from collections.abc import Mapping

from ..neutral import ApiError, ErrorKind, Frame, Inexpressible, Response
from ..reading import Wording, dotted
from ..writing import Json, as_proxy_page, whole
from . import eventstream

_TYPES = {
    401: "UnrecognizedClientException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    424: "ModelErrorException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}

_ERRORS: Mapping[ErrorKind, tuple[int, str]] = {
    "bad_request": (400, "Malformed input request, please reformat your input and try again."),
    "unauthorized": (403, "The security token included in the request is invalid."),
    "forbidden": (403, "You don't have access to the model with the specified model ID."),
    "not_found": (400, "The provided model identifier is invalid."),
    "rate_limit": (429, "Too many requests, please wait before trying again."),
    "rate_limit_quota_wording": (429, "Too many tokens, please wait before trying again."),
    "context_overflow": (
        400,
        "The model returned the following errors: Input is too long for requested model.",
    ),
    "server_error": (
        500,
        "The system encountered an unexpected error during processing. Try your request again.",
    ),
    "unavailable": (503, "Bedrock is unable to process your request."),
    "overloaded": (503, "Too many connections, please wait before trying again."),
}

WORDING = Wording(
    not_json="The request body is not valid JSON.",
    missing=lambda path: (
        f"Value null at '{dotted(path)}' failed to satisfy constraint: Member must not be null"
    ),
    mistyped=lambda path, kind, value: f"The format of the value at {dotted(path)} is invalid.",
)


def error_body(error: ApiError) -> Json:
    return {"message": _ERRORS[error.kind][1] if error.message is None else error.message}


def error_response(error: ApiError) -> Response:
    if error.kind not in _ERRORS:
        raise Inexpressible("Bedrock bills afterwards, so it has no error for spent credit")
    status = error.status or _ERRORS[error.kind][0]
    if error.html:
        return as_proxy_page(whole({}, status, error.headers))
    usual = "InternalServerException" if status >= 500 else "ValidationException"
    kind = _TYPES.get(401 if error.kind == "unauthorized" else status, usual)
    return whole(error_body(error), status, {"x-amzn-errortype": kind, **error.headers})


def in_a_stream() -> Frame:
    return eventstream.exception("serviceUnavailableException", error_body(ApiError("unavailable")))
