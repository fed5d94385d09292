"""A stateful stand-in for a service, and the side of it that a runtime sees."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar, Protocol, TypeVar, cast, overload

from .._clock.waiting import checkpoint, run_blocking
from .arguments import by_name
from .context import Context
from .core import CALLER, Life
from .event import Event
from .text import show_arguments
from .verdicts import Misuse

Method = TypeVar("Method", bound=Callable[..., Coroutine[Any, Any, Any]])


class Port(Protocol):
    """One incarnation's line to one fake."""

    def __call__(self, operation: str, /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]: ...


class Fake:
    """A service in the world, such as a ledger or a ticket tracker. It keeps real state.

    Methods marked ``@operation`` are what the runtime calls, as ``self.world.<name>.<method>``. Each is a
    point, so faults, sweeps and timelines work on it, and the fake needs no fault logic of its own.
    Methods marked ``@route`` are the same for a runtime that speaks HTTP. Other methods are for contracts,
    which find the fake at ``world[Ledger]``::

        class Ledger(Fake):
            name = "ledger"
            balance = 0

            @operation
            async def credit(self, cents: int) -> None:
                self.balance += cents

    Keep the arguments and results of operations to plain data, so that they can cross to another process.
    A fake waits only with ``self.world.until`` and ``self.world.sleep``.
    """

    name: ClassVar[str]
    errors: ClassVar[tuple[type[Exception], ...]] = ()
    """The exceptions that operations raise on purpose."""
    operations: ClassVar[dict[str, Callable[..., Any]]] = {}
    routes: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __init_subclass__(cls) -> None:
        found = {name: member for name, member in vars(cls).items() if hasattr(member, "is_point")}
        cls.operations = {**cls.operations, **found}
        cls.routes = cls.routes | {name: one for name, one in vars(cls).items() if hasattr(one, "route")}

    def __init__(self, world: Context) -> None:
        self.world = world

    @classmethod
    def points(cls) -> list[str]:
        """The points at which faults can fire in this fake."""
        names = [name for name, method in cls.operations.items() if vars(method)["is_point"]]
        return [f"{cls.name}.{name}" for name in (*names, *cls.routes)]

    @classmethod
    def view(cls, port: Port) -> Any:
        """What an adapter finds at ``self.world.<name>``."""
        return Handle(cls, port)

    def failure(self, point: str) -> Exception:
        """What ``fail()`` and ``lose_reply()`` raise at this point, unless they are given an error."""
        return ConnectionError(f"{point} failed")

    def crashed(self, incarnation: int) -> None:
        """Do what the real service does when a client's process dies."""

    def annotate(self, operation: str, arguments: dict[str, Any]) -> dict[str, Any]:
        """Facts to add to an operation's event before rules look at it."""
        return {}

    @property
    def sync(self) -> Any:
        """The operations as plain functions, for a plain test."""
        return Blocking(self)

    def port(self) -> Port:
        """The living incarnation's line to this fake."""
        return functools.partial(operate, self.world.runtime.living(), self)

    @property
    def caller(self) -> int:
        """The incarnation on whose behalf the current operation runs."""
        return self.world.caller().number

    def note(self, what: str, detail: str = "", /, **data: Any) -> Event:
        """Add ``<name>.<what>`` to the journal."""
        return self.world.note(f"{self.name}.{what}", detail, **data)


async def operate(caller: Life, fake: Fake, operation: str, /, *args: Any, **kwargs: Any) -> Any:
    """Do an operation on behalf of this incarnation, whichever thread or task asks for it."""
    before = CALLER.get()
    CALLER.set(caller)
    try:
        return await getattr(fake, operation)(*args, **kwargs)
    finally:
        CALLER.set(before)


@overload
def operation(method: Method, /) -> Method: ...
@overload
def operation(*, point: bool) -> Callable[[Method], Method]: ...
def operation(method: Method | None = None, /, *, point: bool = True) -> Any:
    """Offer a fake's method to the runtime, behind the point ``<fake>.<method>``.

    With ``point=False`` it is neither journalled nor open to faults, as suits a setting or a long poll.
    """
    if method is None:
        return functools.partial(operation, point=point)
    if not inspect.iscoroutinefunction(method):
        raise Misuse(f"@operation needs an async method: write `async def {method.__name__}`.")
    name = method.__name__

    @functools.wraps(method)
    async def through_the_point(fake: Fake, /, *args: Any, **kwargs: Any) -> Any:
        if not point:
            await checkpoint()
            fake.world.admit()
            return await method(fake, *args, **kwargs)
        arguments = by_name(method, args, kwargs, defaults=True)
        fake.world.usage.count_arguments(arguments)
        result = await fake.world.point(
            f"{fake.name}.{name}",
            lambda: method(fake, *args, **kwargs),
            detail=lambda: show_arguments(arguments),
            data={**arguments, **fake.annotate(name, arguments)},
            failure=fake.failure,
        )
        fake.world.usage.count_result(result)
        return result

    vars(through_the_point)["is_point"] = point
    return cast(Method, through_the_point)


class Handle:
    """A fake's operations and nothing else, so that no adapter can read the script.

    ``await handle.get(key)`` from async code, ``handle.sync.get(key)`` from plain code.
    """

    def __init__(self, fake: type[Fake], port: Port) -> None:
        self._fake, self._port = fake, port

    def __getattr__(self, name: str) -> Callable[..., Coroutine[Any, Any, Any]]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fake.operations:
            offered = ", ".join(sorted(self._fake.operations))
            raise AttributeError(f"world.{self._fake.name} has no operation {name!r}; it has {offered}")
        return functools.partial(self._port, name)

    @property
    def sync(self) -> Any:
        return Blocking(self)


class Blocking:
    """The async methods of an object, as plain ones."""

    def __init__(self, target: object) -> None:
        self._target = target

    def __getattr__(self, name: str) -> Callable[..., Any]:
        method = getattr(self._target, name)
        return lambda *args, **kwargs: run_blocking(method(*args, **kwargs))
