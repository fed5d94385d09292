"""A stateful stand-in for a service, and the side of it that a runtime sees."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Coroutine
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar, cast, overload

from .._clock.waiting import checkpoint, run_blocking
from .arguments import by_name
from .journal import Event
from .text import show_arguments
from .verdicts import Misuse

if TYPE_CHECKING:
    from .._engine.world import World

Method = TypeVar("Method", bound=Callable[..., Coroutine[Any, Any, Any]])


class Port(Protocol):
    """One incarnation's line to one fake."""

    def __call__(self, operation: str, /, *args: Any, **kwargs: Any) -> Coroutine[Any, Any, Any]: ...


class Fake:
    """A service in the world. It keeps real state, and has no fault logic: points have that.

    Methods marked ``@operation`` are what the runtime calls; the others are for contracts. The
    arguments and results of operations are plain data, so that they can cross to another process.
    """

    name: ClassVar[str]
    errors: ClassVar[tuple[type[Exception], ...]] = ()
    """The exceptions that operations raise on purpose."""
    operations: ClassVar[dict[str, Callable[..., Any]]] = {}

    def __init_subclass__(cls) -> None:
        found = {name: member for name, member in vars(cls).items() if hasattr(member, "is_point")}
        cls.operations = {**cls.operations, **found}

    def __init__(self, world: World) -> None:
        self.world = world

    @classmethod
    def points(cls) -> list[str]:
        """The points at which faults can strike this fake."""
        return [f"{cls.name}.{name}" for name, method in cls.operations.items() if vars(method)["is_point"]]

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
        return functools.partial(self.world.living().operate, self.name)

    @property
    def caller(self) -> int:
        """The incarnation on whose behalf the current operation runs."""
        return self.world.caller().number

    def note(self, what: str, detail: str = "", /, **data: Any) -> Event:
        """Add ``<name>.<what>`` to the journal."""
        return self.world.note(f"{self.name}.{what}", detail, **data)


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
