"""A turn that runs a workflow which the user named, instead of asking the model."""

from collections.abc import Awaitable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, Literal, Protocol, TypeVar

from .agent import Agent
from .messages import Message
from .session import Session


class Workflow(Protocol):
    @property
    def invocable(self) -> bool: ...


class Run(Protocol):
    @property
    def status(self) -> str:
        """One of "completed", "failed" and "awaiting" (the user's answer)."""

    @property
    def text(self) -> str: ...


R = TypeVar("R", bound=Run)


class Workflows(Protocol[R]):
    """The catalogue, the runner, and the record of runs."""

    async def enabled(self) -> bool: ...

    async def lookup(self, name: str, /) -> Workflow | None: ...

    async def start(self, session: str, name: str, trigger: Literal["manual"], /) -> str: ...

    async def result(self, run_id: str, /) -> R: ...

    async def record(self, run: R, /) -> None: ...

    async def runs(self, session: str, /) -> Sequence[R]: ...


@dataclass(frozen=True)
class Event:
    """What a client sees of a turn. It waits until the terminal event, which says if all went `ok`."""

    kind: Literal["text", "terminal"]
    text: str = ""
    ok: bool = True


class _Unsuccessful(Exception):
    """The workflow was refused, or it failed. The message is for the user."""


class Launcher(Generic[R]):
    """The way into an agent's turns for clients that can also launch workflows."""

    def __init__(self, agent: Agent, workflows: Workflows[R]) -> None:
        self._agent = agent
        self._workflows = workflows
        # In memory on purpose: a request that outlived a restart would take a turn that nobody meant.
        self._requests: dict[str, str] = {}

    def request(self, session: str, name: str) -> None:
        """Have the session's next `launch_turn` run this workflow."""
        self._requests[session] = name

    async def launch_turn(self, session: str, text: str) -> list[Event]:
        name = self._requests.pop(session, None)  # taken first, so that no way out leaves it behind
        if name is None:
            return await self.turn(session, text)
        return await _events(self._launch(session, name))

    async def turn(self, session: str, text: str) -> list[Event]:
        self._requests.pop(session, None)  # the user has moved on
        return await _events(self._agent.run(text, session=session))

    async def _launch(self, session: str, name: str) -> str:
        async with self._agent.session(session) as history:  # no second launch passes the gates meanwhile
            await self._pass_gates(session, name)
            run = await self._workflows.result(await self._workflows.start(session, name, "manual"))
            await self._workflows.record(run)
            if run.status == "failed":
                raise _Unsuccessful(run.text or f"The workflow {name} failed, and did not say why.")
            answer = run.text.strip() or f"The workflow {name} has nothing to report."
            await _remember(history, name, answer)
            return answer

    async def _pass_gates(self, session: str, name: str) -> None:
        """A gate that cannot be read raises, and so stays shut."""
        if not await self._workflows.enabled():
            raise _Unsuccessful("Workflows are switched off.")
        workflow = await self._workflows.lookup(name)
        if workflow is None:
            raise _Unsuccessful(f"There is no workflow {name}.")
        if not workflow.invocable:
            raise _Unsuccessful(f"The workflow {name} cannot be started by hand.")
        runs = await self._workflows.runs(session)
        if any(run.status == "awaiting" for run in runs):
            raise _Unsuccessful("A workflow in this session is waiting for your answer.")


async def _events(turn: Awaitable[str]) -> list[Event]:
    """Every path ends here, so none can forget the terminal event."""
    try:
        text, ok = await turn, True
    except _Unsuccessful as cause:
        text, ok = str(cause), False
    except Exception as error:
        text, ok = f"The turn failed: {error}", False
    return [Event("text", text), Event("terminal", ok=ok)]


async def _remember(history: Session, name: str, answer: str) -> None:
    """Let later turns see what happened."""
    history.open_turn(Message("user", f"Run the workflow {name}."))
    history.add_reply(Message("assistant", answer))
    history.close_turn()
    with suppress(OSError):  # the run is on record, and reporting a failure would invite a second
        await history.save()
