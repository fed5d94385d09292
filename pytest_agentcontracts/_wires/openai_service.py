"""What OpenAI's two wires share: the key, the errors, the model list and the form of message content."""

from __future__ import annotations

import base64
import re
import struct
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

from .._http.router import HttpRequest
from . import sse
from .embeddings import embed
from .neutral import ApiError, ErrorKind, Frame, Image, Message, OfferedTool, Request, Response, ToolChoice
from .reading import (
    Node,
    Refused,
    Wording,
    answer_json,
    decode_image,
    is_endpoint,
    place,
    target_in_body,
)
from .wire import Wire
from .writing import Json, as_proxy_page, tokens, whole

# Every reply bears this date, since a real one would make two runs differ.
CREATED = 1_767_225_600

ROLES: Mapping[str, Literal["system", "user", "assistant"]] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
}

_RATE_LIMITS = {
    "x-ratelimit-limit-requests": "5000",
    "x-ratelimit-limit-tokens": "2000000",
    "x-ratelimit-remaining-requests": "4999",
    "x-ratelimit-remaining-tokens": "1999000",
    "x-ratelimit-reset-requests": "12ms",
    "x-ratelimit-reset-tokens": "30ms",
}

_OTHER_VENDORS = re.compile(r"[sx]tral|grok|claude|gemini|gemma|llama|qwen|deepseek|kimi|glm|sonar|gpt-oss")

# "any" is Mistral's word.
_CHOICES: Mapping[str, ToolChoice] = {"none": "none", "required": "required", "any": "required"}

_TYPE_NAMES: Mapping[type, str] = {
    str: "a string",
    int: "an integer",
    float: "a decimal",
    bool: "a boolean",
    list: "an array",
    dict: "an object",
    type(None): "null",
}


class _Error(NamedTuple):
    status: int
    type: str
    code: str | None
    message: str


_ERRORS: Mapping[ErrorKind, _Error] = {
    "bad_request": _Error(
        400,
        "invalid_request_error",
        None,
        "Invalid request: the model cannot process this input.",
    ),
    "unauthorized": _Error(
        401,
        "invalid_request_error",
        "invalid_api_key",
        "Incorrect API key provided. You can find your API key in your account settings.",
    ),
    "forbidden": _Error(
        403,
        "request_forbidden",
        "unsupported_country_region_territory",
        "Country, region, or territory not supported",
    ),
    "not_found": _Error(
        404,
        "invalid_request_error",
        "model_not_found",
        "The model `{model}` does not exist or you do not have access to it.",
    ),
    "rate_limit": _Error(
        429,
        "requests",
        "rate_limit_exceeded",
        "Rate limit reached for {model} on requests per min (RPM): Limit 500, Used 500, Requested 1.",
    ),
    "rate_limit_quota_wording": _Error(
        429,
        "requests",
        "rate_limit_exceeded",
        "Rate limit reached for {model}: quota exceeded for requests per minute. Please try again shortly.",
    ),
    "quota_exhausted": _Error(
        429,
        "insufficient_quota",
        "credit_balance_exhausted",
        "You have no credits remaining. Add credits to continue using the API.",
    ),
    "spend_limit": _Error(
        429,
        "insufficient_quota",
        "organization_spend_limit_exceeded",
        "Your organization has reached its spend limit.",
    ),
    "context_overflow": _Error(
        400,
        "invalid_request_error",
        "context_length_exceeded",
        "This model's maximum context length is 128000 tokens. However, your messages resulted in "
        "131072 tokens. Please reduce the length of the messages.",
    ),
    "server_error": _Error(
        500,
        "server_error",
        None,
        "The server had an error while processing your request. Sorry about that!",
    ),
    "unavailable": _Error(
        503,
        "server_error",
        None,
        "The service is temporarily unavailable. Please try again later.",
    ),
    "overloaded": _Error(
        503,
        "server_error",
        None,
        "The engine is currently overloaded, please try again later.",
    ),
}


WORDING = Wording(
    not_json="We could not parse the JSON body of your request.",
    missing=lambda path: f"Missing required parameter: '{place(path)}'.",
    mistyped=lambda path, kind, value: (
        f"Invalid type for '{place(path)}': expected {_TYPE_NAMES[kind]}, "
        f"but got {_TYPE_NAMES[type(value)]} instead."
    ),
)


class OpenAIWire(Wire):
    base_path = "/v1"

    @classmethod
    def variables(cls, origin: str, api_key: str) -> Mapping[str, str | None]:
        return {
            "OPENAI_BASE_URL": f"{origin}/v1",
            "OPENAI_API_BASE": f"{origin}/v1",
            "OPENAI_API_KEY": api_key,
        }

    def recognises(self, http: HttpRequest) -> bool:
        return http.headers.get("user-agent", "").partition("/")[0].endswith("OpenAI")

    def key(self, http: HttpRequest) -> str | None:
        # Azure's clients send the same requests with the key in a header of its own.
        return http.headers.get("api-key") or http.bearer

    def auxiliary(self, http: HttpRequest, model: str) -> Response | None:
        if http.method == "POST" and is_endpoint(http.path, "/embeddings"):
            return answer_json(http.body, WORDING, _embeddings, error_response)
        return models(http.method, http.path, model)

    def keepalive(self) -> Frame:
        return sse.COMMENT


def usual_headers(serial: int, answer: object) -> dict[str, str]:
    """An error says nothing of the rate limits, so that a scripted Retry-After is its only hint."""
    return {"x-request-id": f"req_{serial:032d}", **({} if isinstance(answer, ApiError) else _RATE_LIMITS)}


def is_another_vendors(model: object) -> bool:
    """Whether the name shows that a compatible service is meant.

    Those take some things that OpenAI refuses.
    """
    return isinstance(model, str) and _OTHER_VENDORS.search(model.lower()) is not None


def target(path: str, body: Node) -> tuple[str, bool]:
    """On Azure the path names a deployment, and the body need not name a model."""
    if deployment := re.search(r"/deployments/([^/]+)/", path):
        return body.get("model", deployment[1]).text, body.get("stream", False).of(bool)
    return target_in_body(body)


def read_function(tool: Node, kind: str) -> OfferedTool:
    return OfferedTool(
        tool["name"].text,
        tool.get("description", "").text or None,
        tool.get("parameters", {}).of(dict) or None,
        deferred=tool.get("defer_loading").value is True,
        kind="custom" if kind == "custom" else "function",
    )


def with_format(request: Request, answer_format: Node, schema_holder: Node) -> Request:
    json_mode = answer_format.get("type").value in ("json_object", "json_schema")
    schema = schema_holder.get("schema", {}).of(dict) if json_mode else None
    return replace(request, json_mode=json_mode, response_schema=schema or None)


def with_choice(request: Request, body: Node) -> Request:
    choice = body.get("tool_choice", "auto")
    allowed: list[Node] = []
    if isinstance(choice.value, str):
        mode = choice.text
    elif choice.get("type").value == "allowed_tools":
        limits = choice.get("allowed_tools", choice.value)
        mode, allowed = limits.get("mode", "auto").text, list(limits.get("tools", []))
    else:
        mode, allowed = "required", [choice]
    return replace(
        request,
        tool_choice=_CHOICES.get(mode, "auto"),
        allowed_tools=tuple(map(_chosen_name, allowed)),
        parallel_calls=body.get("parallel_tool_calls").value is not False,
    )


def _chosen_name(tool: Node) -> str:
    """Chat nests the name under the tool's type. A built-in tool goes by its type."""
    kind = tool.get("type", "function").text
    return tool.get(kind, tool.value).get("name", kind).text


def error_body(error: ApiError, model: str = "", history: str = "messages") -> Json:
    """``history`` names the request's member that an overflow is blamed on."""
    known = _ERRORS[error.kind]
    message = known.message.format(model=model) if error.message is None else error.message
    param = history if error.kind == "context_overflow" else None
    return {"error": {"message": message, "type": known.type, "param": param, "code": known.code}}


def error_response(error: ApiError, model: str = "", history: str = "messages") -> Response:
    status = error.status or _ERRORS[error.kind].status
    response = whole(error_body(error, model, history), status, error.headers)
    return as_proxy_page(response) if error.html else response


def models(method: str, path: str, model: str) -> Response | None:
    """The model list, or one model. A model request may name any model, so any can be retrieved."""
    if method != "GET":
        return None
    if is_endpoint(path, "/models"):
        return whole({"object": "list", "data": [_model(model)]})
    if named := re.search(r"/(?:v1|openai)/models/(.+)", path):
        return whole(_model(named[1]))
    return None


def _embeddings(body: Node) -> Json:
    """The input is a text, a list of tokens, or a list of either."""
    given = body["input"]
    is_one = isinstance(given.value, str) or any(isinstance(one.value, int) for one in given)
    texts = [str(one.value) for one in ([given] if is_one else given)]
    data = []
    for index, text in enumerate(texts):
        vector = embed(text, body.get("dimensions", 1536))
        packed = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        wanted = packed if body.get("encoding_format").value == "base64" else vector
        data.append({"object": "embedding", "index": index, "embedding": wanted})
    read = sum(tokens(len(text)) for text in texts)
    usage = {"prompt_tokens": read, "total_tokens": read}
    return {"object": "list", "data": data, "model": body.get("model", "").text, "usage": usage}


def _model(name: str) -> Json:
    return {"id": name, "object": "model", "created": CREATED, "owned_by": "system"}


def read_role(message: Node) -> Literal["system", "user", "assistant"]:
    role = message["role"].text
    if role not in ROLES:
        raise Refused(f"Invalid value: '{role}' is not a supported value for '{place(message.path)}.role'.")
    return ROLES[role]


def non_empty(node: Node) -> str:
    if not node.text:
        raise Refused(
            f"Invalid '{place(node.path)}': empty string. "
            "Expected a string with minimum length 1, but got an empty string instead."
        )
    return node.text


def check_strict_schema(function: Node) -> None:
    """Quoted in openai/openai-agents-python#1023 and anomalyco/opencode#13737. Judges the top level only."""
    schema = function.get("parameters").value
    if function.get("strict").value is not True or not isinstance(schema, dict) or "properties" not in schema:
        return
    invalid = f"Invalid schema for function '{function['name'].text}': In context=(),"
    if schema.get("additionalProperties") is not False:
        raise Refused(f"{invalid} 'additionalProperties' is required to be supplied and to be false.")
    required = function["parameters"].get("required", []).of(list)
    for name in function["parameters"].get("properties", {}).of(dict):
        if name not in required:
            raise Refused(
                f"{invalid} 'required' is required to be supplied and to be an array including every key in "
                f"properties. Missing '{name}'."
            )


def read_content(
    role: Literal["system", "user", "assistant", "tool"], content: Node, call_id: str | None = None
) -> Message:
    """Read a string or a list of parts. Files, audio and remote images are accepted and left out."""
    if not isinstance(content.value, list):
        return Message(role, content.text, call_id=call_id)
    text = ""
    images: list[Image] = []
    for part in content:
        match part["type"].text:
            case "text" | "input_text" | "output_text":
                text += part["text"].text
            case "refusal":
                text += part["refusal"].text
            case "image_url":
                given = part["image_url"]  # Mistral takes the URL by itself
                images += _inline_images(given if isinstance(given.value, str) else given["url"])
            case "input_image":
                images += _inline_images(part.get("image_url", ""))
    return Message(role, text, call_id=call_id, images=tuple(images))


def _inline_images(url: Node) -> list[Image]:
    if not url.text.startswith("data:"):
        return []
    header, _, encoded = url.text.removeprefix("data:").partition(",")
    complaint = f"Invalid '{place(url.path)}'. Expected a base64-encoded data URL, but got an invalid value."
    return [decode_image(header.partition(";")[0], encoded, complaint)]
