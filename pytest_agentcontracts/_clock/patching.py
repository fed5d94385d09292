"""Attributes and environment variables that are replaced for a while."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

_INHERITED = object()


@contextmanager
def patched(replacements: Iterable[tuple[object, str, object]]) -> Iterator[None]:
    """As ``mock.patch.object`` for each, at a hundredth of its cost, which every scenario pays."""
    saved = []
    try:
        for target, name, value in replacements:
            saved.append((target, name, vars(target).get(name, _INHERITED)))
            setattr(target, name, value)
        yield
    finally:
        for target, name, original in reversed(saved):
            if original is _INHERITED:
                delattr(target, name)
            else:
                setattr(target, name, original)


@contextmanager
def environment(values: Mapping[str, str | None]) -> Iterator[None]:
    saved = {name: os.environ.get(name) for name in values}
    set_environment(values)
    try:
        yield
    finally:
        set_environment(saved)


def set_environment(values: Mapping[str, str | None]) -> None:
    """``None`` unsets a variable."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
