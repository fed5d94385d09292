"""What a fake is given, and the part of it that a contract's ``World`` has too."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, Protocol, TypeVar

from .._clock import waiting
from .core import Core, Life
from .event import Event, Fault
from .faults import Rule
from .journal import Journal, Pattern, Where
from .points import Passage, Points
from .verdicts import Finding

T = TypeVar("T")


class Timeline:
    """A scenario's time, journal and faults."""

    def __init__(self, core: Core, points: Points) -> None:
        self._core, self._points = core, points
        self.journal: Journal = core.journal

    @property
    def now(self) -> float:
        """Virtual seconds since the scenario began."""
        return self._core.clock.now

    @property
    def real_time(self) -> bool:
        """Whether every wait really takes that long, as under ``--agent-clock real``."""
        self._core.alike_until = min(self._core.alike_until, self.now)
        return self._core.clock.is_real

    @property
    def incarnation(self) -> int:
        """The number of the runtime's current life. It starts at 1, and goes up with each restart."""
        return self._core.current.number

    @property
    def crashed(self) -> bool:
        """Whether the runtime has died, and no successor has started yet."""
        return self._core.current.dead

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait until ``condition()`` is true, and return False if the timeout passes first.

        The condition is checked whenever everything is idle, so it never sees work half done. Without a
        timeout, a contract waits for twice the driver's ``max_wait``, and a fake for as long as it takes::

            await world.until(lambda: world.journal.tool_calls("charge"))
        """
        return await self._core.until(condition, timeout)

    async def sleep(self, seconds: float) -> None:
        """Let this much virtual time pass. The runtime goes on working meanwhile."""
        await self._core.sleep(seconds)

    async def settle(self) -> None:
        """Wait until nothing more can happen at this instant."""
        await self.sleep(0.1 if self._core.clock.is_real else 1e-5)

    def note(self, point: str, detail: str = "", /, **data: Any) -> Event:
        """Add a line to the timeline: ``world.note("user.left", "closed the tab")``."""
        return self._core.record(point, detail, data)

    def inject(
        self,
        point: Pattern,
        fault: Fault,
        *,
        nth: int = 1,
        times: int | None = 1,
        where: Where | None = None,
        optional: bool = False,
    ) -> Rule:
        """Arm a fault on the ``nth`` event from now on that is at ``point`` and satisfies ``where``.

        It fires ``times`` times in a row, or for good with ``times=None``. A fault that never fires makes
        the verdict inconclusive, unless it is ``optional``. This loses the reply of the second write::

            rule = world.inject("store.put", lose_reply(), nth=2)
        """
        return self._points.inject(point, fault, nth=nth, times=times, where=where, optional=optional)


class Subject(Protocol):
    """The runtime under test, as far as a fake may know it."""

    @property
    def driver(self) -> Any:
        """The driver's class, for its declarations: ``features``, ``wire`` and the like."""

    @property
    def is_async(self) -> bool: ...

    def living(self) -> Life: ...

    def translate(self, method: str, /, *args: Any, **kwargs: Any) -> Any: ...


def _usual_failure(point: str) -> Exception:
    return ConnectionError(f"{point} failed")


class Context(Timeline):
    """A fake's ``self.world``: time, the journal and the points, but neither other fakes nor the runner.

    Most fakes need only ``now``, ``sleep`` and ``until``, because ``@operation`` passes the point for them.
    """

    def __init__(self, core: Core, points: Points, runtime: Subject) -> None:
        super().__init__(core, points)
        self.runtime, self.usage, self.timeouts = runtime, core.usage, core.timeouts

    async def point(
        self,
        name: str,
        effect: Callable[[], Awaitable[T]],
        *,
        detail: str | Callable[[], str] = "",
        data: dict[str, Any] | None = None,
        failure: Callable[[str], Exception] = _usual_failure,
        faults: Iterable[Fault] = (),
        timeout: float | None = None,
        quiet: bool = False,
        step: bool = True,
        on_event: Callable[[Event], object] | None = None,
    ) -> T:
        """Do ``effect`` on the runtime's behalf: refuse a dead caller, journal it, and let faults fire.

        ``faults`` fire whatever the rules say. A ``timeout`` is the client's own: it ends a scripted
        wait with ``TimeoutError``. Sweeps leave out a point that is no ``step`` of the runtime's.
        """
        await waiting.checkpoint()
        self.admit()
        event = self.record(name, detail, data or {}, quiet=quiet)
        if on_event is not None:
            on_event(event)
        result: T = await self._points.passage(event, failure, faults, timeout, step=step).run(effect)
        return result

    async def passage(
        self,
        name: str,
        *,
        detail: str,
        data: dict[str, Any],
        failure: Callable[[str], Exception] = _usual_failure,
    ) -> Passage:
        """As ``point``, for an effect that the runtime's own code has, between two operations of a fake."""
        self.admit()
        return self._points.passage(self.record(name, detail, data), failure, (), None, step=True)

    def record(
        self, point: str, detail: str | Callable[[], str], data: dict[str, Any], *, quiet: bool = False
    ) -> Event:
        """As ``note``, with a detail that is worded only if it is shown."""
        return self._core.record(point, detail, data, quiet=quiet)

    def caller(self) -> Life:
        """The incarnation that the running code belongs to."""
        return self._core.caller()

    def admit(self) -> None:
        """Raise ``Fenced`` if the running code belongs to a dead incarnation."""
        self._core.admit()

    def abort(self, finding: Finding, *, cause: BaseException | None = None) -> None:
        """End the scenario with this verdict, from any thread."""
        self._core.abort(finding, cause=cause)
