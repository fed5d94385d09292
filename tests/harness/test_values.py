"""Values cross to a child process as JSON, and come back with their declared types."""

import json
from collections.abc import Awaitable
from dataclasses import dataclass

import pytest

from pytest_agentcontracts._runtimes.child.values import decode, encode


@dataclass(frozen=True)
class Paid:
    receipt: bytes
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Declined:
    receipt: bytes
    tags: tuple[str, ...] = ()


@dataclass(frozen=True)
class Order:
    history: list[Paid | Declined]


@pytest.mark.parametrize(
    ("value", "hint"),
    [
        (Declined(b"\xff", ("a",)), Awaitable[Paid | Declined] | Paid | Declined),
        (Order([Declined(b""), Paid(b"1")]), Order | None),
        ({"key": (1, b"x")}, dict[str, tuple[int, bytes]]),
        (frozenset({1}), frozenset[int]),
        ((4, 15), tuple),
    ],
)
def test_a_value_comes_back_as_it_was(value, hint):
    assert repr(decode(json.loads(json.dumps(encode(value))), hint)) == repr(value)


def test_a_child_need_not_name_the_type_or_give_defaults():
    assert decode([{"receipt": {"$bytes": "AA=="}, "other": 1}], list[Paid]) == [Paid(b"\0")]


@pytest.mark.parametrize(("value", "hint"), [("12", int), ({"tags": []}, Paid), ([1], str)])
def test_what_does_not_fit_is_left_for_the_suite_to_name(value, hint):
    assert decode(value, hint) == value
