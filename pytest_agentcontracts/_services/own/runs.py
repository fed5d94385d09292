"""Infers the runs of a runtime's own tools, and journals each as ``tool.call``.

A tool that asks an upstream runs when it does so, and that request is where a fault on ``tool.call``
strikes. A retry is a part of the same run, unless it takes effect again: then the tool has run twice.
A tool that asks none runs when its function is called, if the driver names that: see ``functions``. Any other
is only known to have run once the model is shown its result.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._http.router import HttpResponse
from ..._kernel.context import Context
from ..._kernel.event import Event
from ..._kernel.text import clip, show_arguments
from ..._wires.neutral import ToolCall
from ..provider.wording import parsed
from ..questions import Paused
from ..upstreams.http import Asked, Send
from .survey import Footprint, Survey

_UPSETS = ("user.cancel", "runtime.crash", "driver.return")


@dataclass(eq=False)
class AliasedCall:
    """A call of an own tool that the model has made."""

    meant: ToolCall
    """As the script has it."""
    sent: ToolCall
    tool: str
    arguments: dict[str, Any]
    place: tuple[str, int]
    """The prompt that it followed, and how many own calls lay between the two."""
    after: Event
    is_sound: bool
    """It went out whole, with arguments that the tool accepts."""
    is_forced: bool
    is_guarded: bool
    is_open: bool = True
    """It has been neither answered nor made again."""
    run: Run | None = None
    is_asked_about: bool = False
    """The runtime has put it to the owner."""

    def is_asked_by(self, question: Event) -> bool:
        return question.data.get("order") is self


@dataclass(eq=False)
class Run:
    order: AliasedCall
    receipt: str
    event: Event | None = None
    requests: list[Event] = field(default_factory=list)
    result: str | None = None
    """What the model was shown for it."""
    has_a_chosen_result: bool = False

    @property
    def point(self) -> str:
        return "tool.forced" if self.order.is_forced else "tool.call"

    @property
    def landed(self) -> int:
        """The requests that have taken effect, or still may."""
        done = [one for one in self.requests if one.data.get("is_effect") or one.ended is None]
        return len(done) or int(any(one.applied for one in self.requests) or not self.has_failed)

    @property
    def has_failed(self) -> bool:
        return any(one.error for one in (self.event, *self.requests) if one)


class Runs:
    def __init__(self, world: Context, survey: Survey) -> None:
        self.orders: list[AliasedCall] = []
        self.has_missed_a_start = False
        """A run became known only by its result, too late for any fault."""
        self._world, self._survey = world, survey
        self._runs: list[Run] = []

    def footprint(self, tool: str) -> Footprint:
        return self._survey.tools.get(tool, Footprint())

    def order(self, order: AliasedCall) -> None:
        for earlier in self.orders:
            earlier.is_open &= earlier.place != order.place or earlier.after.time == order.after.time
        self.orders.append(order)

    def usual_count(self, route: str) -> int:
        """How many requests of this route the runs so far would have made with nothing wrong."""
        return sum(self.footprint(run.order.tool).requests.count(route) for run in self._runs)

    def begin_in_a_function(self, tool: str) -> Run | None:
        orders = [one for one in self.orders if one.tool == tool]
        return (
            self._new_run(self._cause(orders)) if orders and self.footprint(tool).is_in_a_function else None
        )

    def _cause(self, orders: list[AliasedCall], asked: Asked | None = None) -> AliasedCall:
        """Guarded calls differ in their arguments. Where those do not show, a run is of one that may run."""
        sent = asked.content if asked else ""
        named = [one for one in orders if any(value in sent for value in _own_values(one, orders))]
        orders = named if named and any(one.is_asked_about for one in orders) else orders
        allowed = [one for one in orders if one.run is None and one.is_open and self._has_a_yes(one)]
        return allowed[0] if allowed else _cause_among(orders)

    def _has_a_yes(self, order: AliasedCall) -> bool:
        return any(
            one.result is True and not one.error
            for one in self._world.journal.events("owner.approve", where=order.is_asked_by)
        )

    # Requests

    async def around(self, asked: Asked, send: Send) -> HttpResponse:
        orders = [one for one in self.orders if self.footprint(one.tool).mark == asked.route]
        if not orders:
            return await send(lambda _: None)
        if (run := self._continued(orders, asked)) is not None:
            return await self._go_on(run, asked, send)
        return await self._start(self._new_run(self._cause(orders, asked)), asked, send)

    def _continued(self, orders: list[AliasedCall], asked: Asked) -> Run | None:
        """The run that this request is a part of, unless it begins one."""
        runs = [run for run in self._runs if run.order in orders]
        keyed = [
            run for run in runs if asked.key and any(one.data["key"] == asked.key for one in run.requests)
        ]
        current = [run for run in runs if run.order.is_open and run.order.run is run]
        for run in (*(one for one in keyed if one in current), *current):
            footprint = self.footprint(run.order.tool)
            usual = (footprint.effects or footprint.requests).count(asked.route)
            is_waited_for = any(one.run is None and one.is_open for one in orders)
            is_retry = run in keyed and (run.has_failed or not is_waited_for)
            is_superseded = is_waited_for and self._has_outlived_its_turn(run)
            if is_retry or (run.landed < usual and self._is_living(run) and not is_superseded):
                return run
        if any(one.run is None and one.is_open for one in orders):
            return None
        changes_nothing = not self.footprint(orders[-1].tool).effects
        return next(reversed(keyed or (runs if changes_nothing else [])), None)

    def _has_outlived_its_turn(self, run: Run) -> bool:
        """A turn that fails with its tool never answers the call, which so stays open."""
        ends = self._world.journal.events("driver.return", after=run.event)
        return run.has_failed and any(map(_ends_a_turn, ends))

    def _is_living(self, run: Run) -> bool:
        return run.event is not None and run.event.incarnation == self._world.caller().number

    def _new_run(self, order: AliasedCall) -> Run:
        order.run = Run(order, f"{order.meant.name} done: receipt R{len(self._runs) + 1:04}")
        self._runs.append(order.run)
        return order.run

    async def _start(self, run: Run, asked: Asked, send: Send) -> HttpResponse:
        responses = []

        async def work() -> str:
            responses.append(await send(run.requests.append))
            return run.receipt

        await self._world.point(
            run.point,
            work,
            detail=f"{words_for(run.order)} (inferred from its request)",
            data=facts_of(run.order) | {"requests": run.requests},
            timeout=asked.timeout,
            on_event=lambda event: setattr(run, "event", event),
        )
        return responses[0] if responses else HttpResponse({})

    async def _go_on(self, run: Run, asked: Asked, send: Send) -> HttpResponse:
        """A tool that a contract has made fail or hang goes on doing so, through all its own retries."""
        fault = run.event.fault if run.event and self._is_living(run) else None
        if fault and fault.kind in ("hang", "hold") and run.event and run.event.error and not fault.after:
            await self._world.until(lambda: False, asked.timeout)
            raise TimeoutError
        fails = fault is not None and fault.kind == "fail"
        if fails and fault and not fault.after:
            raise ConnectionResetError
        response = await send(run.requests.append)
        if fails:
            raise ConnectionResetError
        if run.event is not None:
            run.event.applied, run.event.result, run.event.ended = True, run.receipt, self._world.now
        return response

    # Results

    def receipt_for(self, order: AliasedCall, text: str) -> str | None:
        """The receipt that a scripted tool would have given, if this text is the order's result."""
        was_open, order.is_open = order.is_open, False
        upset = any(map(_ends_a_turn, self._world.journal.events(_UPSETS, after=order.after)))
        footprint = self.footprint(order.tool)
        # A broken call may be answered with an error, so only the usual result shows that it has run.
        has_run = bool(text.strip()) and (order.is_sound or (text == footprint.result and not footprint.mark))
        if order.is_guarded:  # a denial is answered in words too
            is_likely = text == footprint.result if footprint.result else self._has_a_yes(order)
            has_run = has_run and is_likely and not footprint.mark
        if order.run is None and was_open and has_run and not upset and not footprint.is_in_a_function:
            self._note_late(self._new_run(order))
        if (run := order.run) is None or not (run.event and run.event.applied) or run.has_a_chosen_result:
            return None
        if run.result is None and self._may_be_the_result(run, text, upset=upset):
            run.result = text
        return run.receipt if run.result is not None and run.result in text else None

    def _note_late(self, run: Run) -> None:
        self.has_missed_a_start = True
        words = f"{words_for(run.order)} (inferred from its result)"
        run.event = self._world.record(run.point, words, facts_of(run.order))
        run.event.applied, run.event.result, run.event.ended = True, run.receipt, self._world.now

    def _may_be_the_result(self, run: Run, text: str, *, upset: bool) -> bool:
        usual = self.footprint(run.order.tool).result
        if usual is not None and usual in text:
            return True
        # A tool may answer otherwise when it has had trouble, or has been called before.
        is_plain = not run.has_failed and sum(one.tool == run.order.tool for one in self.orders) == 1
        is_plain &= not any(event.fault for event in self._world.journal.events("store.*"))
        others = {one.result for name, one in self._survey.tools.items() if name != run.order.tool}
        return bool(text.strip()) and text not in others and (usual is None or not (is_plain or upset))


def _cause_among(orders: list[AliasedCall]) -> AliasedCall:
    """Calls of one tool look alike. A run too many most likely repeats the one that has failed."""
    fresh = [one for one in orders if one.run is None and one.is_open]
    recent = [one for one in fresh if one.after.time > fresh[-1].after.time - 1]
    ran = [one for one in orders if one.run]
    failed = [one for one in ran if one.is_open and one.run and one.run.has_failed]
    return recent[0] if recent else (failed or ran or orders)[-1]


def _own_values(order: AliasedCall, orders: list[AliasedCall]) -> list[str]:
    """Those of its arguments that some other call has not."""
    differing = (
        value
        for name, value in order.arguments.items()
        if any(one.arguments.get(name) != value for one in orders)
    )
    return [value for value in differing if isinstance(value, str)]


def _ends_a_turn(event: Event) -> bool:
    if isinstance(getattr(event.data.get("outcome"), "error", None), Paused):
        return False
    return event.data.get("method", "run") in ("run", "resume", "answer")


def words_for(order: AliasedCall) -> str:
    role = "" if order.meant.name == order.tool else f" as {order.meant.name}"
    arguments = show_arguments(order.arguments) if order.is_sound else clip(order.sent.arguments)
    return f"{order.tool}({arguments}){role}"


def facts_of(order: AliasedCall) -> dict[str, Any]:
    return {
        "name": order.meant.name,
        "arguments": parsed(order.meant.arguments or "{}"),
        "own": order.tool,
        "is_as_surveyed": parsed(order.sent.arguments or "{}") == order.arguments,
    }
