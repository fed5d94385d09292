"""A point: the one place where an operation meets the fence, the journal and the faults."""

from __future__ import annotations

import asyncio
import copy
import functools
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from .._clock.threads import Fenced
from .core import Core, Life
from .event import Event, Fault
from .faults import Rule
from .journal import Pattern, Where, matches
from .parts import Parts, Share
from .sweep import Step, Sweep
from .text import describe_error
from .verdicts import Misuse, Violation, unknown

T = TypeVar("T")

AWAIT = "runtime.await"
"""Each round of the runtime's event loop. That has a cost, so it is a point only once a rule has named it."""


class Points:
    """The faults that are armed in one scenario. ``step`` is its step of a sweep, or its share of parts."""

    def __init__(self, core: Core, step: Step | Share | None = None) -> None:
        self.names = ["driver.return", AWAIT]
        self.parts: Parts | None = None
        self.watches_awaits = False
        self.only_by_name: set[str] = set()
        """The points that a sweep of every step leaves out, because they have sweeps of their own."""
        self.rules: list[Rule] = []
        self.swept: Sweep | None = None
        self.on_crash: Callable[[Life], None] = lambda victim: None
        self._core, self._step = core, step

    def inject(self, point: Pattern, fault: Fault, *, nth: int, times: int | None, **options: Any) -> Rule:
        self._check(point, [fault])
        if nth < 1 or (times is not None and times < 1):
            raise Misuse("`nth` and `times` count from 1.")
        self.watches_awaits |= point == AWAIT
        self.rules.append(Rule(self._core, point, fault, nth=nth, times=times, **options))
        return self.rules[-1]

    @contextmanager
    def sweep(
        self, faults: Sequence[Fault], on: Pattern, where: Where | None, times: int | None
    ) -> Iterator[Sweep]:
        self._check(on, faults)
        if self.swept or self.parts or not faults or isinstance(self._step, Share):
            raise Misuse("A contract has one sweep at most, with one fault at least.")
        if on == "*" and self.only_by_name:
            where = functools.partial(self._is_a_usual_step, where)
        sweep = self.swept = Sweep(self._core, faults, on=on, where=where, times=times, step=self._step)
        if sweep.rule is not None:
            self.rules.append(sweep.rule)
        try:
            yield sweep
        finally:
            sweep.close()

    def _is_a_usual_step(self, where: Where | None, event: Event) -> object:
        return event.point not in self.only_by_name and (where is None or where(event))

    def in_parts(self, values: Mapping[str, T]) -> Iterator[T]:
        if self.swept or self.parts or isinstance(self._step, Step):
            raise Misuse("A contract has either one sweep or one list of parts.")
        self.parts = Parts(self._step or Share(), list(values))
        return self.parts.play(self._core, values)

    def _check(self, pattern: Pattern, faults: Iterable[object]) -> None:
        for one in [pattern] if isinstance(pattern, str) else pattern:
            if not any(matches(point, one) for point in self.names):
                raise unknown("point", one, self.names)
        for fault in faults:
            if not isinstance(fault, Fault):
                raise Misuse(f"{fault!r} is no fault. Use fail(), delay(5), answer(value) or the like.")

    def passage(
        self,
        event: Event,
        failure: Callable[[str], Exception],
        faults: Iterable[Fault],
        timeout: float | None,
        *,
        step: bool,
    ) -> Passage:
        firing = self._firing(event, faults, step) if faults or self.rules or self.swept else ()
        return Passage(self._core, self.on_crash, event, firing, failure, timeout)

    def _firing(self, event: Event, faults: Iterable[Fault], step: bool) -> list[Rule]:
        rules = [Rule(self._core, event.point, fault) for fault in faults] + self.rules
        try:
            if step and self.swept is not None:
                self.swept.observe(event)
            swept = self.swept.rule if self.swept else None
            return [rule for rule in rules if (step or rule is not swept) and rule.fires(event)]
        except Exception as error:
            self._core.abort(Misuse(f"A rule's `where` raised {describe_error(error)}"), cause=error)
            raise Fenced from None


class Passage:
    """One operation on its way through a point. Its effect comes between ``enter`` and ``leave``."""

    def __init__(
        self,
        core: Core,
        crash: Callable[[Life], None],
        event: Event,
        rules: Sequence[Rule],
        failure: Callable[[str], Exception],
        timeout: float | None,
    ) -> None:
        self._core, self._crash, self.event, self._rules, self._failure = core, crash, event, rules, failure
        self._deadline = None if timeout is None else event.time + timeout
        if rules:
            event.fault = rules[0].fault

    async def run(self, effect: Callable[[], Awaitable[Any]]) -> Any:
        if self._rules and await self.enter():
            return self.event.result
        with self.noting_errors():
            result = await effect()
        await self.leave(result)
        return result

    async def enter(self) -> bool:
        """Whether a fault has given the result, in which case the operation is over."""
        with self.noting_errors():
            for rule in self._rules:
                if rule.fault.kind == "answer":
                    self.event.result, self.event.ended = rule.fault.value, self._core.clock.now
                    return True
                if not rule.fault.after:
                    await self._suffer(rule)
        return False

    async def leave(self, result: Any) -> None:
        self.event.result, self.event.applied = result, True
        for rule in self._rules:
            if rule.fault.after:
                with self.noting_errors():
                    await self._suffer(rule)
        self.event.ended = self._core.clock.now

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise

    def fail(self, error: BaseException) -> None:
        if self._core.verdict_at is None and not isinstance(error, Fenced):  # else it was our doing
            self.event.error = error
        self.event.ended = self._core.clock.now

    async def _suffer(self, rule: Rule) -> None:
        fault = rule.fault
        match fault.kind:
            case "fail":
                raise _fresh(fault.value) if fault.value else self._failure(self.event.point)
            case "delay":
                await self._delay(fault)
            case "hang":
                await self._wait(lambda: False)
            case "hold":
                await self._wait(lambda: not rule.holds(self.event))
            case "crash":
                self._crash(self._core.lives[self.event.incarnation - 1])
                raise Fenced
            case "meanwhile":
                fault.value()
                self._core.admit()

    async def _delay(self, fault: Fault) -> None:
        self._core.expect_silence(fault.value)
        try:
            await self._wait(lambda: False, fault.value)
        except asyncio.CancelledError as error:
            if isinstance(error, Fenced) or not fault.deaf:
                raise

    async def _wait(self, over: Callable[[], bool], seconds: float | None = None) -> None:
        left = None if self._deadline is None else self._deadline - self._core.clock.now
        if left is None or (seconds is not None and seconds <= left):
            if not await self._core.until(over, seconds) and seconds is None:
                # Only a plain test gets here: its own thread waits no longer than the horizon.
                self._core.abort(Violation("the call is given up", "it waits for ever", self.event))
                raise Fenced
        elif not await self._core.until(over, left):
            raise TimeoutError("the client's timeout passed")


def _fresh(error: Exception) -> Exception:
    """A scripted error may fire in many scenarios, and must not gather their tracebacks."""
    try:
        return copy.copy(error)
    except Exception:
        return error.with_traceback(None)
