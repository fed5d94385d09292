"""Values between two of the harness's own processes, which have loaded the same modules.

It has the functions of ``values``, but objects cross whole. A result or an error that cannot be pickled
crosses as JSON instead.
"""

from __future__ import annotations

import base64
import contextlib
import pickle
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from ..._kernel.text import describe_error
from ..._kernel.verdicts import Misuse
from . import values


def pack(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def unpack(text: str) -> Any:
    return pickle.loads(base64.b64decode(text))


def encode_arguments(method: Callable[..., Any], args: Iterable[Any], kwargs: Mapping[str, Any]) -> str:
    try:
        return pack((tuple(args), dict(kwargs)))
    except Exception as error:
        raise Misuse(
            f"The arguments of {method.__name__}() cannot be pickled ({describe_error(error)}). In a "
            "scenario with a crash the runtime has a process of its own, so pass it plain data."
        ) from None


def decode_arguments(method: Callable[..., Any], arguments: str) -> tuple[tuple[Any, ...], dict[str, Any]]:
    args, kwargs = unpack(arguments)
    return args, kwargs


def encode(value: object) -> dict[str, Any]:
    try:
        return {"pickle": pack(value)}
    except Exception:
        return {"json": values.encode(value)}


def decode_result(method: Callable[..., Any], value: dict[str, Any]) -> Any:
    return unpack(value["pickle"]) if "pickle" in value else values.decode_result(method, value["json"])


def encode_error(error: BaseException, declared: Iterable[type[Exception]]) -> dict[str, Any]:
    with contextlib.suppress(Exception):  # many an error's constructor does not take its own `args`
        if str(unpack(packed := pack(error))) == str(error):
            return {"pickle": packed, "trace": "".join(traceback.format_exception(error))}
    return dict(values.encode_error(error, declared))


def decode_error(error: dict[str, Any], declared: Iterable[type[Exception]]) -> Exception:
    if "pickle" not in error:
        return values.decode_error(error, declared)
    rebuilt: Exception = unpack(error["pickle"])
    if error["trace"]:
        rebuilt.add_note(error["trace"])
    return rebuilt
