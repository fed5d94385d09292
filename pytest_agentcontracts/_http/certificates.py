"""Puts off loading the public certificate authorities until a TLS context is used.

Most HTTP clients load them as soon as they are made, and that takes longer than a whole scenario does. The
fakes speak plain HTTP, so the load is hardly ever needed.
"""

from __future__ import annotations

import functools
import os
import ssl
from collections.abc import Callable
from typing import Any

from .._clock.internals import Replacement

_BUNDLE = 50_000
"""A file of more bytes than this is a public bundle. A user's own is loaded at once, with its errors."""

_USES = ("wrap_socket", "wrap_bio", "get_ca_certs", "cert_store_stats")
_load_file, _load_defaults = ssl.SSLContext.load_verify_locations, ssl.SSLContext.set_default_verify_paths


def _put_off(context: ssl.SSLContext, load: Callable[[], None]) -> None:
    """The hooks are attributes of the context itself, so that they outlast the scenario if it does."""
    unloaded = vars(context).setdefault("_unloaded", [])
    unloaded.append(load)

    def use(name: str, /, *args: Any, **kwargs: Any) -> Any:
        for one in tuple(unloaded):  # if two threads get here at once, both load
            one()
        unloaded.clear()
        return getattr(type(context), name)(context, *args, **kwargs)

    vars(context).update({name: functools.partial(use, name) for name in _USES})


def _load_verify_locations(
    context: ssl.SSLContext, cafile: Any = None, capath: Any = None, cadata: Any = None
) -> None:
    if cafile and os.path.isfile(cafile) and os.path.getsize(cafile) > _BUNDLE:
        _put_off(context, lambda: _load_file(context, cafile, capath, cadata))
    else:
        _load_file(context, cafile, capath, cadata)


def _set_default_verify_paths(context: ssl.SSLContext) -> None:
    _put_off(context, lambda: _load_defaults(context))


REPLACEMENTS: list[Replacement] = [
    (ssl.SSLContext, "load_verify_locations", _load_verify_locations),
    (ssl.SSLContext, "set_default_verify_paths", _set_default_verify_paths),
]
