"""A model that gives its task to a sub-agent, and plays that sub-agent too."""

import re
from dataclasses import replace
from typing import Any

from pytest_agentcontracts import (
    Event,
    Reply,
    Request,
    ToolCall,
    TurnDriver,
    World,
    calls,
    delegation,
    inconclusive,
    misuse,
    says,
    unsupported,
)

from .events import Asking
from .history import exchanges, instructions_in, last_prompt, request_of
from .model import Model, Plan
from .scenarios import ANSWER, PROMPT, REST, SLOW, calls_in, play_turn, shortest

DELEGATION = {"delegation"}
TASK = "Check the stock for item 88."
REPORT = "There are nine of item 88 in stock."
_NUDGE = "Is there any news?"

_GIVES_UP = re.compile(r"give_?up|abort|exit|quit|^(stop|end)(_?(run|agent|task|loop))?$", re.IGNORECASE)


def way_to_give_up(request: Request) -> str | None:
    """A tool that needs no arguments, and by its name ends the agent's own run."""
    plain = (one.name for one in request.offered if not (one.schema or {}).get("required"))
    return next(filter(_GIVES_UP.search, plain), None)


def gives_up(request: Request) -> Reply:
    tool = way_to_give_up(request)
    return calls(tool) if tool and not calls_in(request) else says(REPORT)


class Delegation(Model):
    """The helper makes each step's calls, and then does what `ending` says.

    A sub-agent is known by the task in its last user message, and its parent gets its report: as the call's
    result, or in a later message if it has worked in the background. After a handoff there is one history, so
    the new agent is known by its other tools or instructions, and it gives the answer.
    """

    def __init__(self, world: World, *steps: Reply, ending: Any = None, task: str = TASK) -> None:
        super().__init__(world)
        self.task, self.is_handoff = task, False
        self._helper = Plan(task, REPORT, steps, ending)
        self._successor = replace(self._helper, answer=ANSWER)
        self._parent = Plan(PROMPT, ANSWER, helper=self._helper)
        self._earlier = {
            one.arguments for event in world.journal.requests() for one in calls_in(request_of(event))
        }
        self._helpers: list[Request] = []
        self._parents_setup: object = None

    def order(self, request: Request, task: str) -> ToolCall | None:
        return delegation(request, self.delegate_tool, task)

    def is_the_delegation(self, call: ToolCall) -> bool:
        """An earlier turn may have delegated another task."""
        return super().is_the_delegation(call) and call.arguments not in self._earlier

    def plan_for(self, request: Request) -> Plan:
        setup = request.tools, instructions_in(request)
        self._parents_setup = self._parents_setup or setup
        has_a_task = self.task in last_prompt(request) and not self._is_a_report(request)
        if not has_a_task and (setup == self._parents_setup or (self._helpers and not self.is_handoff)):
            return self._parent
        self.is_handoff = not has_a_task
        self._helpers.append(request)
        return self._successor if self.is_handoff else self._helper

    def _is_a_report(self, request: Request) -> bool:
        """The message that tells the parent of its helper's end may quote the task."""
        has_delegated = any(map(self.is_the_delegation, calls_in(request)))
        return has_delegated and bool(self._helpers) and last_prompt(request) != last_prompt(self._helpers[0])

    @property
    def has_started(self) -> bool:
        return bool(self._helpers)

    @property
    def requests(self) -> list[Event]:
        """The helper's requests."""
        return [
            one
            for one in self.world.journal.requests()
            if any(request_of(one) is mine for mine in self._helpers)
        ]

    def require_a_start(self) -> None:
        """End the contract unless a helper has asked the model."""
        asked, tool = self.world.journal.events(Asking), self.delegate_tool
        if asked and not any(name.endswith(tool) for name in request_of(asked[0]).tools):
            misuse(f"The driver's delegate_tool is {tool!r}, and the first request offers no such tool.")
        if not self._helpers:
            inconclusive(f"The model called {self.delegate_tool}, and no sub-agent asked the model.")

    async def wait_for_its_report(self, runtime: TurnDriver) -> None:
        """A helper may work in the background. Its report may then even wait for the user's next prompt."""
        await self.world.sleep(shortest(self.world, SLOW, real=1))
        self.require_a_start()
        if self._works_in_the_background and not self._later_messages():
            await self.world.sleep(shortest(self.world, REST, real=10))  # it may still be retrying
        if not self._works_in_the_background or self._later_messages():
            return
        await play_turn(self.world, runtime, _NUDGE)
        last = Asking.of(self.world.journal.requests()[-1])
        own = {name for name in last.request.tools if not name.endswith((self.delegate_tool, *last.tools))}
        if own and not self._later_messages():
            unsupported(f"The parent may have to ask for its sub-agent's report, as by the tool {min(own)}.")

    @property
    def _of_the_parent(self) -> list[Event]:
        """The parent's requests since it has delegated."""
        helpers = self.requests
        others = (one for one in self.world.journal.requests() if one not in helpers)
        return [one for one in others if any(map(self.is_the_delegation, calls_in(request_of(one))))]

    @property
    def _works_in_the_background(self) -> bool:
        """The parent has gone on before the helper had ended."""
        ends = self.requests[-1].ended
        return not self.is_handoff and any(ends is None or one.time < ends for one in self._of_the_parent)

    def _later_messages(self) -> list[str]:
        """What the parent has been given since it went on."""
        first, last = (request_of(self._of_the_parent[index]).messages for index in (0, -1))
        known = {message.text for message in first}
        new = (one.text for one in last if one.role != "assistant" and one.text not in known)
        return [rest for text in new if (rest := text.replace(_NUDGE, "").strip())]

    def told_to_the_parent(self) -> tuple[Event, list[str]] | None:
        """The parent's request after the helper's last one, and what that says of the helper."""
        later = self.world.journal.events("provider.request", after=self.requests[-1])
        if self.is_handoff or not later:
            return None
        told = [
            text
            for order, results in exchanges(later[-1])
            if self.is_the_delegation(order)
            for text in results
        ]
        return later[-1], told + (self._later_messages() if self._works_in_the_background else [])
