"""What can go wrong at a point, and the rules that say where and when."""

from __future__ import annotations

from collections.abc import Callable

from .core import Core
from .event import Event, Fault
from .journal import Pattern, Where, matches
from .verdicts import Inconclusive, Misuse


def fail(error: Exception | None = None) -> Fault:
    """The operation does not happen, and raises ``error``.

    The default is the fake's usual error: ``StoreError`` for the store, ``ToolError`` for a tool, and a
    dropped connection for the provider. This makes every write fail::

        world.inject("store.put", fail(), times=None)

    For an operation that happens and fails all the same, use ``lose_reply``.
    """
    return Fault("fail", value=error)


def lose_reply(error: Exception | None = None) -> Fault:
    """The operation takes effect, and then raises ``error``, or the fake's usual one.

    The runtime cannot tell this from ``fail``, so a blind retry does the work twice. That makes it the fault
    for testing idempotency::

        world.inject("tool.call", lose_reply())
        await attempt(runtime.run("Charge the card."))
        expect(world.journal.tool_calls("charge"), "charges").count(1)
    """
    return Fault("fail", after=True, value=error)


def delay(seconds: float, *, after: bool = False, deaf: bool = False) -> Fault:
    """The operation takes this many seconds longer. On the virtual clock that costs no real time.

    With ``after``, it takes effect at once and only its reply is late. A ``deaf`` operation swallows a
    cancellation during the wait and then finishes normally, as code with a bare ``except`` does. The wait
    does not count towards a hang::

        world.inject("tool.call", delay(60, deaf=True))
    """
    if not seconds >= 0:
        raise Misuse(f"delay() takes a number of seconds that is zero or more, not {seconds!r}.")
    return Fault("delay", after, seconds, deaf)


def hang() -> Fault:
    """The operation never takes effect and never answers.

    Only the runtime's own timeout or a cancellation ends it. A call on the runtime that waits for it for
    twice the driver's ``max_wait`` is a violation::

        world.provider.script(hang(), forever(says("Done.")))
    """
    return Fault("hang")


def hold(*, after: bool = False) -> Fault:
    """The operation waits until the contract lets it go on. With ``after``, it takes effect first.

    Use it to put something else at an exact moment, without relying on timing::

        write = world.inject("store.put", hold())
        turn = start(runtime.run("Hi"))
        await write.reached()
        turn.cancel()
        write.release()
    """
    return Fault("hold", after)


def crash(*, after: bool = False) -> Fault:
    """The runtime dies at this operation: before it takes effect, or just ``after``.

    No teardown runs, and only the world and ``world.tmp_path`` survive. Calls in progress end with
    ``Outcome.crashed``. The next call on the runtime starts a new incarnation::

        world.inject("tool.call", crash(after=True))
        await attempt(runtime.run("Charge the card."))
        await attempt(runtime.resume())
    """
    return Fault("crash", after)


def answer(value: object) -> Fault:
    """The operation does not happen, and returns this value instead.

    At ``provider.request`` the value is a reply or an error, and the script keeps its place::

        world.inject("store.get", answer(None))
        world.inject("provider.request", answer(error(500)), nth=2)
    """
    return Fault("answer", value=value)


def meanwhile(action: Callable[[], object], *, after: bool = False) -> Fault:
    """Call ``action()`` just before the operation takes effect, or just ``after``. The operation goes on.

    Use it for a race, in which someone else changes the world between the runtime's check and its write. The
    action is a plain function, and must not wait::

        world.inject("store.put", meanwhile(lambda: world.store.damage("history", b"")))
    """
    return Fault("meanwhile", after, action)


class Rule:
    """A fault that has been armed. ``world.inject`` returns one.

    ``fired`` lists the events that it has hit so far. ``await rule.reached()`` waits for the first.
    ``release()`` lets held operations go on, and ``lift()`` ends the fault::

        outage = world.inject("store.*", fail(), times=None)
        await attempt(runtime.run("Hi"))
        outage.lift()

    A rule that has never fired when the contract ends makes the verdict inconclusive, unless it is
    ``optional``.
    """

    def __init__(
        self,
        core: Core,
        point: Pattern,
        fault: Fault,
        *,
        nth: int = 1,
        times: int | None = 1,
        where: Where | None = None,
        optional: bool = False,
    ) -> None:
        self.point, self.fault, self.optional = point, fault, optional
        self.fired: list[Event] = []
        self._core, self._nth, self._times, self._where = core, nth, times, where
        self._seen = 0
        self._released = 0
        self._lifted = False

    def __str__(self) -> str:
        point = self.point if isinstance(self.point, str) else " or ".join(self.point)
        return f"{self.fault} at {point}" + (f" #{self._nth}" if self._nth > 1 else "")

    def fires(self, event: Event) -> bool:
        if self._lifted or len(self.fired) == self._times or not matches(event.point, self.point):
            return False
        if self._where is not None and not self._where(event):
            return False
        self._seen += 1
        if self._seen >= self._nth:
            self.fired.append(event)
        return self._seen >= self._nth

    def holds(self, event: Event) -> bool:
        return not self._lifted and event not in self.fired[: self._released]

    async def reached(self, timeout: float | None = None) -> Event:
        """Wait for the fault to fire, and return that event. If it never does, the verdict is
        inconclusive.
        """
        if not await self._core.until(lambda: self.fired, timeout):
            raise self.never_reached()
        return self.fired[0]

    def never_reached(self) -> Inconclusive:
        return Inconclusive(f"The runtime never reached the scripted fault ({self}).")

    def release(self) -> None:
        """Let the operations that are held now go on."""
        self._released = len(self.fired)

    def lift(self) -> None:
        """Let held operations go on, and fire no more."""
        self._lifted = True
