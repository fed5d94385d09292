"""Work that common libraries put off until their first use, done once in a template and not in each fork.

None of it runs the user's code, and its results depend on nothing that a scenario can change.
"""

from __future__ import annotations

import contextlib
import platform
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from .importing import is_library


def built_models() -> list[tuple[str, str]]:
    """The libraries' pydantic models that have a schema. The official SDKs build each at its first use."""
    return [
        (model.__module__, model.__name__)
        for model in _models()
        if vars(model).get("__pydantic_complete__")
        and is_library(getattr(sys.modules.get(model.__module__), "__file__", None) or "")
    ]


def warm(models: Iterable[Sequence[str]]) -> None:
    wanted = set(map(tuple, models))
    with contextlib.suppress(Exception):  # then whoever needs it will get the error
        if ssl := sys.modules.get("ssl"):
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # the first loads OpenSSL's tables
        platform.platform()  # it runs `uname`, for a header that the SDKs send
        if pydantic := sys.modules.get("pydantic"):
            pydantic.TypeAdapter(int)  # the first searches each installed package for plugins
        for model in list(_models()):
            if (model.__module__, model.__name__) in wanted:
                model.model_rebuild(raise_errors=False)


def _models() -> Iterator[Any]:
    pending = [one] if (one := getattr(sys.modules.get("pydantic.main"), "BaseModel", None)) else []
    while pending:
        yield (model := pending.pop())
        pending += type.__subclasses__(model)
