"""Where the errors of Responses differ from those of chat.

A streamed request gets its 200 before the input has been counted, so an overflow is an event of the stream,
and a rate limit may be. That event nests the error, unlike the documented one (openai/openai-dotnet#849 and
#881).
"""

from __future__ import annotations

from dataclasses import replace

from .. import openai_service, sse
from ..neutral import ApiError, Frame, Response, StreamError
from ..writing import Event, Json, whole
from .archive import NO_PREVIOUS
from .replies import Output, numbered

_OVERFLOW = "Your input exceeds the context window of this model. Please adjust your input and try again."


def not_found(stored_id: str) -> ApiError:
    if stored_id.startswith("resp_"):
        return ApiError("bad_request", message=f"{NO_PREVIOUS}'{stored_id}' not found.")
    return ApiError("bad_request", 404, f"Item with id '{stored_id}' not found.")


def response(error: ApiError, output: Output) -> Response:
    request = output.request
    if (error.message or "").startswith(NO_PREVIOUS):  # clients go by this code to send their whole history
        coded = {"param": "previous_response_id", "code": "previous_response_not_found"}
        return whole({"error": openai_service.error_body(error)["error"] | coded}, 400)
    if error.kind == "context_overflow":
        in_stream = error.in_stream or (request.stream and error.status is None and not error.html)
        error = replace(error, message=error.message or _OVERFLOW, in_stream=in_stream)
    if error.kind == "not_found" and error.status is None:
        error = replace(
            error,
            status=400,
            message=error.message or f"The requested model '{request.model}' does not exist.",
        )
    if not error.in_stream:
        return openai_service.error_response(error, request.model, history="input")
    told = openai_service.error_body(error, request.model, history="input")["error"]
    if error.retry_after:
        told["message"] += f" Please try again in {error.retry_after}s."
    event: Event = ("stop", {"type": "error", "error": told})
    return sse.streamed(numbered([*output.opening(), event, ("stop", _failed(output, told))]))


def in_place_of_the_end(output: Output, form: StreamError) -> Frame:
    told = openai_service.error_body(ApiError("server_error"))["error"] | {"code": "server_error"}
    events = {
        "error": {"type": "error", "error": told},
        "flat_error": {**told, "type": "error"},
        "failed": _failed(output, told),
    }
    # Wherever the stream was cut, this number is above those that went out.
    return sse.named_event("stop", {**events[form], "sequence_number": len(output.response().frames)})


def _failed(output: Output, told: Json) -> Json:
    error = {"code": told["code"] or told["type"], "message": told["message"]}
    return {"type": "response.failed", "response": {**output.begun(), "status": "failed", "error": error}}
