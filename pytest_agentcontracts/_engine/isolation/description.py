"""A driver and its file's contracts as plain data, and the stand-ins that pytest's process makes of that.

pytest collects, selects and reports by a driver's declarations. It gets them from the template, so that it
need not import the adapter, with whatever threads, clients and exit handlers that would bring.
"""

from __future__ import annotations

import abc
import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import pytest

from ..._runtimes.driver import ChannelDriver, Driver, ModelDriver, TurnDriver, kind_of
from ..configurations import marks_of
from ..contract import Contract
from ..invariant import Invariant
from ..suite import Suite


@dataclass(frozen=True)
class _Function:
    """Stands for a function of the adapter's."""

    name: str
    doc: str | None
    is_async: bool

    @classmethod
    def of(cls, function: Callable[..., Any]) -> _Function:
        return cls(
            getattr(function, "__name__", ""), inspect.getdoc(function), inspect.iscoroutinefunction(function)
        )

    def stand_in(self) -> Callable[..., Any]:
        async def concurrent(world: object = None, runtime: object = None, *args: Any) -> None: ...
        def plain(world: object = None, runtime: object = None, *args: Any) -> None: ...

        function = concurrent if self.is_async else plain
        function.__name__, function.__doc__ = self.name, self.doc
        return function


@dataclass(frozen=True)
class _Opaque:
    """Stands for any other object, which pytest's process could unpickle only by importing the adapter."""

    text: str
    truth: bool

    def __repr__(self) -> str:
        return self.text

    def __bool__(self) -> bool:
        return self.truth


def _plain(value: Any) -> Any:
    if type(value) in (list, tuple, set, frozenset):
        return type(value)(map(_plain, value))
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if value is None or type(value) in (bool, int, float, str, bytes):
        return value
    if isinstance(value, str):  # a member of an enum
        return str.__str__(value)
    return _Function.of(value) if inspect.isroutine(value) else _Opaque(repr(value), bool(value))


def _members(driver: type, *bases: type) -> dict[str, Any]:
    """The public members that a class has in addition to its bases', or in place of them."""
    inherited = {ancestor for base in bases for ancestor in base.__mro__}
    names = {name for one in driver.__mro__ if one not in inherited for name in vars(one)}
    return {name: _plain(getattr(driver, name)) for name in names - {"pytestmark"} if name[0] != "_"}


def _full_name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


def _kinds(suites: Iterable[Suite]) -> dict[str, type[Driver]]:
    kinds: list[Any] = [Driver, ModelDriver, TurnDriver, ChannelDriver, *(one.driver for one in suites)]
    return {_full_name(one): one for one in kinds}


@dataclass(frozen=True)
class Description:
    name: str
    origin: tuple[str | None, str]
    """The file and the name by which it was defined."""
    bases: list[str]
    own_kind: tuple[str, dict[str, Any], frozenset[str]] | None
    """The name, members and abstract methods of a kind of driver that the adapter's own file defines."""
    members: dict[str, Any]
    marks: list[tuple[str, tuple[Any, ...], dict[str, Any]]]
    contracts: list[Contract]
    invariants: list[Invariant]

    @classmethod
    def of(cls, driver: type[Driver], local: Suite, suites: Collection[Suite]) -> Description:
        bases = {name: one for name, one in _kinds(suites).items() if issubclass(driver, one)}
        kind = kind_of(driver)
        is_known = any(issubclass(base, kind) for base in bases.values())
        return cls(
            name=driver.__name__,
            origin=(getattr(sys.modules.get(driver.__module__), "__file__", None), driver.__qualname__),
            bases=[_full_name(one) for one in driver.__mro__ if one in bases.values()],
            own_kind=None if is_known else (kind.__name__, _members(kind, Driver), kind.__abstractmethods__),
            members=_members(driver, *bases.values()) | {"features": _plain(frozenset(driver.features))},
            marks=[(mark.name, _plain(mark.args), _plain(mark.kwargs)) for mark in marks_of(driver)],
            contracts=[
                replace(one, function=_plain(one.function), cases=dict.fromkeys(one.cases))
                for one in local.contracts.values()
            ],
            invariants=[
                replace(one, function=_plain(one.function), reads=None)
                for one in local.invariants.values()
                if not any(one is suite.invariants.get(one.name) for suite in suites)
            ],
        )

    def stand_in(self, suites: Iterable[Suite]) -> type[Driver]:
        """A class with the driver's declarations. It has been validated already, and is never run."""
        bases = tuple(_kinds(suites)[name] for name in self.bases)
        if self.own_kind is not None:
            name, members, abstract = self.own_kind
            methods = {one: abc.abstractmethod(members[one].stand_in()) for one in abstract}
            bases = (type(name, bases, _revived(members) | methods),)
        extras = {
            "validate": classmethod(lambda cls: None),
            "pytestmark": [
                getattr(pytest.mark, name).with_args(*args, **kwargs) for name, args, kwargs in self.marks
            ],
        }
        return type(self.name, bases, _revived(self.members) | extras)

    def module(self) -> ModuleType:
        """A module with stand-ins for the contracts and invariants of the adapter's file."""
        module = ModuleType(self.name)
        members: list[Any] = [*self.contracts, *self.invariants]
        for number, member in enumerate(members):
            setattr(module, f"member_{number}", replace(member, function=member.function.stand_in()))
        return module


def _revived(members: dict[str, Any]) -> dict[str, Any]:
    return {name: one.stand_in() if isinstance(one, _Function) else one for name, one in members.items()}
