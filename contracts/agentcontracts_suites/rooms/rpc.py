"""The server's side of JSON-RPC 2.0: text in, text out."""

import inspect
import json
from collections.abc import Awaitable, Callable
from functools import lru_cache
from types import MethodType
from typing import Any

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
SERVER_ERROR = -32000

Dispatch = Callable[[str, Any], Awaitable[Any]]


class RpcError(Exception):
    """Becomes an error response. A runtime never sees it as an exception."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(code, message)
        self.code, self.message = code, message

    def __str__(self) -> str:
        return f"{self.code} {self.message}"


async def serve(text: str, dispatch: Dispatch) -> str | None:
    """Answer a request or a batch of them. Notifications get no answer."""
    try:
        message = json.loads(text)
    except (TypeError, ValueError) as error:
        return json.dumps(_refusal(None, RpcError(PARSE_ERROR, f"a message is JSON text: {error}")))
    answer: Any
    if isinstance(message, list) and message:
        answer = [response for one in message if (response := await _respond(one, dispatch))]
    else:
        answer = await _respond(message, dispatch)
    return json.dumps(answer) if answer else None


def notification(method: str, **params: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", "method": method, "params": params})


def check_params(handler: MethodType, params: Any) -> None:
    """Refuse parameters that do not fit the handler's signature."""
    if not isinstance(params, dict):
        raise RpcError(INVALID_PARAMS, "parameters go by name, in an object")
    for name, kind in _types_of(handler.__func__, tuple(params)).items():
        if not isinstance(params[name], kind):
            raise RpcError(INVALID_PARAMS, f"{name} cannot be {params[name]!r}")


@lru_cache  # a turn polls hundreds of times, with the same names
def _types_of(method: Callable[..., Any], names: tuple[str, ...]) -> dict[str, Any]:
    signature = inspect.signature(method)
    try:
        signature.bind("self", **dict.fromkeys(names))
    except TypeError as error:
        raise RpcError(INVALID_PARAMS, str(error)) from None
    return {name: signature.parameters[name].annotation for name in names}


async def _respond(request: Any, dispatch: Dispatch) -> dict[str, Any] | None:
    if not _is_request(request):
        return _refusal(None, RpcError(INVALID_REQUEST, 'a request has "jsonrpc": "2.0" and a method'))
    try:
        result = await dispatch(request["method"], request.get("params", {}))
        response = {"jsonrpc": "2.0", "id": request.get("id"), "result": result}
    except RpcError as error:
        response = _refusal(request.get("id"), error)
    return response if "id" in request else None


def _is_request(message: Any) -> bool:
    return (
        isinstance(message, dict)
        and message.get("jsonrpc") == "2.0"
        and isinstance(message.get("method"), str)
    )


def _refusal(request_id: Any, error: RpcError) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": error.code, "message": error.message}}
