"""The arguments of a method's call, by name, as the journal keeps them."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any


def by_name(
    method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], *, defaults: bool = False
) -> dict[str, Any]:
    """``args`` is without ``self``. Raises ``TypeError`` if the method does not take them."""
    signature, names = _shape(method)
    if names is not None and len(args) == len(names) and not kwargs:  # the usual call, at a tenth of the cost
        return dict(zip(names, args, strict=True))
    bound = signature.bind(None, *args, **kwargs)
    if defaults:
        bound.apply_defaults()
    return dict(list(bound.arguments.items())[1:])


@functools.lru_cache(maxsize=512)
def _shape(method: Callable[..., Any]) -> tuple[inspect.Signature, list[str] | None]:
    signature = inspect.signature(method)
    positional = all(one.kind <= one.POSITIONAL_OR_KEYWORD for one in signature.parameters.values())
    return signature, list(signature.parameters)[1:] if positional else None


def spread(method: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """The same arguments, with each member of a ``**kwargs`` under its own name, and no empty ``*args``."""
    parameters = _shape(method)[0].parameters
    flat: dict[str, Any] = {}
    for name, value in arguments.items():
        if parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            flat |= value
        elif parameters[name].kind is not inspect.Parameter.VAR_POSITIONAL or value:
            flat[name] = value
    return flat
