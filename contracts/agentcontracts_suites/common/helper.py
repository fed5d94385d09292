"""A model that gives its task to a sub-agent, and plays that sub-agent too."""

import re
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
    forever,
    inconclusive,
    misuse,
    reply,
    says,
)

from .events import Asking
from .history import arguments_of, exchanges, instructions_in, last_prompt, request_of
from .scenes import ANSWER, calls_in

DELEGATION = {"delegation"}
TASK = "Check the stock for item 88."
REPORT = "There are nine of item 88 in stock."

_GIVES_UP = re.compile(r"give_?up|abort|exit|quit|^(stop|end)(_?(run|agent|task|loop))?$", re.IGNORECASE)


def way_to_give_up(request: Request) -> str | None:
    """A tool that needs no arguments, and by its name ends the agent's own run."""
    plain = (one.name for one in request.offered if not (one.schema or {}).get("required"))
    return next(filter(_GIVES_UP.search, plain), None)


def gives_up(request: Request) -> Reply:
    tool = way_to_give_up(request)
    return calls(tool) if tool and not calls_in(request) else says(REPORT)


class Delegation:
    """Scripts the provider. The helper makes each step's calls, and then does what `ending` says.

    A sub-agent is known by the task in its last user message, and its parent gets its report. After a handoff
    there is one history, so the new agent is known by its other tools or instructions, and it gives the
    answer.
    """

    def __init__(
        self, world: World, runtime: TurnDriver, *steps: Any, ending: Any = None, task: str = TASK
    ) -> None:
        self.world, self.tool, self.task = world, runtime.delegate_tool, task
        self._earlier = {
            one.arguments for event in world.journal.requests() for one in calls_in(request_of(event))
        }
        self.steps, self.ending = steps, ending
        self.is_handoff = False
        self._asked: list[Request] = []
        self._parent: object = None
        world.provider.script(forever(self._respond))

    def order(self, request: Request, task: str | None = None) -> ToolCall | None:
        return delegation(request, self.tool, task or self.task)

    def _is_mine(self, order: ToolCall) -> bool:
        """An earlier turn may have delegated another task."""
        return order.name.endswith(self.tool) and order.arguments not in self._earlier

    def _respond(self, request: Request) -> Any:
        setup = request.tools, instructions_in(request)
        self._parent = self._parent or setup
        has_a_task = self.task in last_prompt(request)
        if has_a_task or (setup != self._parent and (self.is_handoff or not self._asked)):
            self.is_handoff = not has_a_task
            self._asked.append(request)
            return self._helpers_reply(request)
        if any(map(self._is_mine, calls_in(request))):
            return says(ANSWER)
        order = self.order(request)
        return reply(order) if order else says(ANSWER)

    def _helpers_reply(self, request: Request) -> Any:
        made = [(one.name, arguments_of(one)) for one in calls_in(request)]
        for step in self.steps:
            if (step.calls[0].name, arguments_of(step.calls[0])) not in made:
                return step
        ending = self.ending or says(ANSWER if self.is_handoff else REPORT)
        return ending(request) if callable(ending) else ending

    @property
    def has_started(self) -> bool:
        return bool(self._asked)

    @property
    def requests(self) -> list[Event]:
        """The helper's requests."""
        return [
            one
            for one in self.world.journal.requests()
            if any(request_of(one) is mine for mine in self._asked)
        ]

    def require_a_start(self) -> None:
        """End the contract unless a helper has asked the model."""
        asked = self.world.journal.events(Asking)
        if asked and not any(name.endswith(self.tool) for name in request_of(asked[0]).tools):
            misuse(f"The driver's delegate_tool is {self.tool!r}, and the first request offers no such tool.")
        if not self._asked:
            inconclusive(f"The model called {self.tool}, and no sub-agent asked the model.")

    def told_to_the_parent(self) -> tuple[Event, list[str]] | None:
        """The parent's request after the helper's last one, and the result that it has for the helper."""
        later = self.world.journal.events("provider.request", after=self.requests[-1])
        if self.is_handoff or not later:
            return None
        found = exchanges(later[-1])
        return later[-1], [text for order, results in found if self._is_mine(order) for text in results]
