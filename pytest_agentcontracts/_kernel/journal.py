"""The record of a scenario. Contracts judge a runtime by this and by what its driver returns."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, fields
from fnmatch import fnmatchcase
from typing import Any, ClassVar, Self, TypeGuard, TypeVar, overload

from .event import Event
from .verdicts import Misuse

Pattern = str | tuple[str, ...]
Where = Callable[[Event], object]
E = TypeVar("E", bound="TypedEvent")


def matches(point: str, pattern: Pattern) -> bool:
    return _fits(point, pattern) if isinstance(pattern, str) else _fits(point, *pattern)


@functools.lru_cache(maxsize=8192)
def _fits(point: str, *patterns: str) -> bool:
    return any(one == point or ("*" in one and fnmatchcase(point, one)) for one in patterns)


class _Fact:
    """An attribute of a typed event, which reads one key of its ``data``."""

    def __init__(self, key: str, default: object) -> None:
        self._key, self._default = key, default

    def __get__(self, event: Event | None, owner: type) -> Any:
        if event is None:
            return self
        if (value := event.data.get(self._key, self._default)) is MISSING:
            raise AttributeError(f"An event at {event.point} has no {self._key!r}. It has {[*event.data]}.")
        return value


class _Layout(type):
    """Gives each typed event the memory layout of ``Event``, so that an event can take on its type."""

    def __new__(cls, name: str, bases: tuple[type, ...], members: dict[str, Any], **options: Any) -> Any:
        return super().__new__(cls, name, bases, {"__slots__": (), **members}, **options)


class TypedEvent(Event, metaclass=_Layout):
    """Declares the facts of the events at a point, so that contracts read them as typed attributes::

        class Delivered(TypedEvent, point="webhooks.deliver"):
            url: str
            attempt: int

        retries = world.journal.events(Delivered, where=lambda event: event.attempt > 1)

    Each annotation is a key of ``data``: an argument of the operation, or a keyword of the note. Give a
    default for a key that may be missing. ``point`` may also be a glob or a tuple of points. The events are
    the journal's own objects, so ``is`` and ``in`` work however they were asked for.

    ``Delivered.of(event)`` gives the type to an event that you have already, and ``Delivered.where(test)``
    makes a typed condition for ``world.inject`` or ``world.sweep``.
    """

    pattern: ClassVar[Pattern] = ()
    declared: ClassVar[set[str]] = set()
    """The points that any typed event names. The journal can be asked for them before they have happened."""

    def __init_subclass__(cls, *, point: Pattern | None = None) -> None:
        if point is not None:
            cls.pattern = point
            cls.declared.update([point] if isinstance(point, str) else point)
        for name in inspect.get_annotations(cls):
            if name == "result":  # this only narrows the type of `Event.result`
                continue
            if hasattr(TypedEvent, name) or name in (one.name for one in fields(Event)):
                raise Misuse(f"Every event has `{name}` already, so {cls.__name__} cannot declare it.")
            setattr(cls, name, _Fact(name, vars(cls).get(name, MISSING)))

    @classmethod
    def of(cls, event: Event) -> Self:
        """The same event, with this type. It is an error if the event is at another point."""
        if not matches(event.point, cls.pattern):
            raise Misuse(f"An event at {event.point} is no {cls.__name__}.")
        if not isinstance(event, cls):
            # An event keeps the types that it has: a list from an earlier query may still hold it.
            event.__class__ = _both(cls, type(event))  # type: ignore[arg-type]
        assert isinstance(event, cls)
        return event

    @classmethod
    def among(cls, events: Iterable[Event]) -> list[Self]:
        """Those of the events that are at this type's point."""
        return [cls.of(event) for event in events if matches(event.point, cls.pattern)]

    @classmethod
    def covers(cls, event: Event) -> TypeGuard[Self]:
        """Whether the event is at this type's point. If it is, it has this type from now on."""
        return matches(event.point, cls.pattern) and cls.of(event) is event

    @classmethod
    def where(cls, test: Callable[[Self], object]) -> Where:
        """A condition that is true for the events of this type that pass the test."""
        return lambda event: cls.covers(event) and test(event)


@functools.cache
def _both(new: type[Event], old: type[Event]) -> type[Event]:
    return new if issubclass(new, old) else _Layout(new.__name__, (new, old), {})


class ToolRun(TypedEvent, point="tool.call"):
    """A start of a tool. ``result`` is the text that it gave, once it has ``applied``."""

    name: str
    arguments: Any
    """A dict, unless the runtime passed something else."""


class Journal:
    """Everything that happened in a scenario, oldest first. It is ``world.journal``.

    Iterate over it, or ask for the events of one kind::

        world.journal.tool_calls("charge")
        world.journal.events("store.*", after=crash)

    A mistyped name would find no events, and a check for "none" would always pass. So asking for a point or
    a tool that nothing in the world has gives the verdict ``error`` when the scenario ends.
    """

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._by_point: dict[str, list[Event]] = {}
        self.points_asked_for: dict[str, None] = {}
        """Each point or glob that was asked for, in order."""
        self.tools_asked_for: set[str] = set()

    def __iter__(self) -> Iterator[Event]:
        return iter(self._events)

    def __len__(self) -> int:
        return len(self._events)

    @property
    def last(self) -> Event | None:
        """The newest event."""
        return self._events[-1] if self._events else None

    def append(self, event: Event) -> None:
        self._events.append(event)
        self._by_point.setdefault(event.point, []).append(event)

    @overload
    def events(
        self, point: type[E], *, where: Callable[[E], object] | None = None, after: Event | None = None
    ) -> list[E]: ...
    @overload
    def events(
        self, point: Pattern = "*", *, where: Where | None = None, after: Event | None = None
    ) -> list[Event]: ...
    def events(
        self,
        point: Pattern | type[TypedEvent] = "*",
        *,
        where: Callable[[Any], object] | None = None,
        after: Event | None = None,
    ) -> list[Any]:
        """The events at a point, oldest first.

        ``point`` is a name, a glob such as ``"store.*"``, a tuple of those, or a ``TypedEvent`` class.
        ``where`` keeps the events for which it is true, and ``after`` keeps those that follow that event.
        """
        if isinstance(point, type):
            found: list[Event] = self._at(point.pattern, after)
            for event in found:
                if not isinstance(event, point):
                    point.of(event)
        else:
            self.points_asked_for.update(dict.fromkeys([point] if isinstance(point, str) else point))
            found = self._at(point, after)
        return found if where is None else [event for event in found if where(event)]

    def _at(self, point: Pattern, after: Event | None) -> list[Event]:
        if isinstance(point, str) and "*" not in point:
            groups = [self._by_point.get(point, [])]
        else:
            groups = [events for name, events in list(self._by_point.items()) if matches(name, point)]
        found = [event for group in groups for event in group if after is None or event.seq > after.seq]
        if len(groups) > 1:
            found.sort(key=lambda event: event.seq)
        return found

    def tool_calls(self, name: str | None = None) -> list[ToolRun]:
        """Each start of the tool with this name, or of any tool."""
        if name is not None:
            self.tools_asked_for.add(name)
        return self.events(ToolRun, where=lambda run: name in (None, run.name))

    def requests(self) -> list[Event]:
        """Each request to the model, apart from side requests. ``ModelRequest.of`` gives one its type."""
        return self._at("provider.request", None)
