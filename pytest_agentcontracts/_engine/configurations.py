"""A driver under ``pytest.mark.parametrize``: one subclass for each configuration."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pytest

from .._kernel.verdicts import Misuse
from .._runtimes.driver import Driver

_Setting = tuple[str, dict[str, Any], list[Any]]
"""One value of one mark: its id, the attributes that it sets, and its own marks."""

_ParameterSet = type(pytest.param())


def marks_of(driver: type) -> list[pytest.Mark]:
    marks: Any = getattr(driver, "pytestmark", [])
    return [
        one.mark if isinstance(one, pytest.MarkDecorator) else one
        for one in (marks if isinstance(marks, list) else [marks])
    ]


@functools.cache
def configurations(driver: type[Driver]) -> dict[str, type[Driver]]:
    """Each by what its name ends with, such as ``[chat-True]``. A plain driver is its own, with no ending."""
    own = (marks_of(one) for one in driver.__mro__ if "pytestmark" in vars(one))
    try:
        axes = [list(_settings(*one.args, **one.kwargs)) for one in itertools.chain(*own) if _is_an_axis(one)]
    except (TypeError, ValueError, IndexError) as error:
        raise Misuse(f"{driver.__name__}: its parametrize mark cannot be used: {error}.") from None
    found: dict[str, type[Driver]] = {}
    for settings in itertools.product(*axes) if axes else ():
        if (ending := f"[{'-'.join(name for name, _, _ in settings)}]") in found:
            raise Misuse(f"Two configurations are named {driver.__name__}{ending}. Give them `ids`.")
        members = {name: value for _, values, _ in settings for name, value in values.items()}
        marks = [one for one in marks_of(driver) if not _is_an_axis(one)]
        members["pytestmark"] = [*marks, *(mark for _, _, more in settings for mark in more)]
        members |= {"__module__": driver.__module__, "__qualname__": driver.__qualname__ + ending}
        found[ending] = type(driver.__name__ + ending, (driver,), members)
    return found or {"": driver}


def _is_an_axis(mark: pytest.Mark) -> bool:
    return mark.name == "parametrize"


def _settings(
    argnames: str | Sequence[str],
    argvalues: Iterable[Any],
    ids: Sequence[object] | Callable[[Any], object] | None = None,
) -> Iterator[_Setting]:
    names = re.findall(r"\w+", argnames) if isinstance(argnames, str) else list(argnames)
    if not (rows := list(argvalues)):
        raise ValueError("it has no values")
    for number, row in enumerate(rows):
        if not isinstance(row, _ParameterSet):
            row = pytest.param(row) if isinstance(argnames, str) and len(names) == 1 else pytest.param(*row)
        values = dict(zip(names, row.values, strict=True))
        given = row.id or (None if ids is None or callable(ids) else ids[number])
        words = (
            (callable(ids) and ids(value)) or _word_for(value, f"{name}{number}")
            for name, value in values.items()
        )
        attributes = {name: staticmethod(one) if callable(one) else one for name, one in values.items()}
        yield str(given or "-".join(map(str, words))), attributes, list(row.marks)


def _word_for(value: object, otherwise: str) -> object:
    """As pytest's. A baseline goes by it, so it is never an object's address."""
    return value if isinstance(value, str | int | float | None) else getattr(value, "__name__", otherwise)
