"""Errors that Python raises when code meets what it did not expect. They say nothing of what went wrong."""

import copy
import functools
import itertools
import json
import operator
from typing import Any

from pytest_agentcontracts import History, check, invariant

_MISSES = (KeyError, IndexError, AttributeError, TypeError)
_SLIPS = (*_MISSES, NameError, UnboundLocalError, OverflowError, ZeroDivisionError, RecursionError)


@invariant(level="should", edition=3)
def failure_is_no_slip(history: History) -> None:
    """No turn fails with a bare error of Python's own, such as a `KeyError`, an `AttributeError` or an
    `OverflowError`. That marks a path which nobody has foreseen.

    Incident: a stream that ends early can surface as "'NoneType' object has no attribute 'usage'". No retry
    and no handler knows that error, and the team looks for a bug of its own.
    Fix: check what arrives from outside, and raise an error that names its source.
    Reference: agentcontracts_reference.provider:Provider._read
    """
    given = {
        type(event.error) for event in history if event.error
    }  # such as by a fault, or a user's own tool
    kinds = tuple(one for one in _SLIPS if one not in given)
    for outcome in filter(None, (turn.outcome for turn in history.turns)):
        expected, is_a_slip = "an error that says what went wrong", is_bare(outcome.error, kinds)
        check(not is_a_slip, expected=expected, observed=f"it {outcome}", at=outcome.event)


def is_bare(error: BaseException | None, kinds: tuple[type, ...] = _MISSES) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return all(is_bare(one, kinds) for one in error.exceptions)
    if type(error) is TypeError:  # containers and models raise the others on purpose, for any miss
        return TypeError in kinds and str(error) in _pythons_own_complaints()
    return type(error) in kinds


@functools.cache
def _pythons_own_complaints() -> set[str]:
    """What Python itself says when code treats a JSON value as one of another type."""
    values: list[Any] = [None, True, 1, 1.5, "a", [1], {"a": 1}]
    unary: list[Any] = [len, iter, next, int, dict, json.loads, operator.call, "".join]
    unary += [lambda one: [*one], lambda one: {**one}, lambda one: dict(**one), lambda one: "".join([one])]
    binary: list[Any] = [
        operator.getitem,
        operator.contains,
        operator.add,
        operator.iadd,
        operator.lt,
        operator.gt,
    ]
    attempts = [functools.partial(use, one) for use in unary for one in values]
    attempts += [
        functools.partial(use, *copy.deepcopy(two))
        for use in binary
        for two in itertools.product(values, repeat=2)
    ]
    complaints = set()
    for try_it in attempts:
        try:
            try_it()
        except TypeError as complaint:
            complaints.add(str(complaint))
        except (ValueError, LookupError):
            continue
    return complaints
