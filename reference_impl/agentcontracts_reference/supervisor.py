"""Running a task from its start, or from a crash, to the release of its leaves."""

from collections import defaultdict

from .agent import Agent
from .delegates import Daemon, Delegates
from .errors import SessionUnreadable, TurnFailed
from .hold import EndedUnknown, SupervisedTurn
from .messages import Message
from .session import Session
from .task import Controls, HoldEvent, Outcome, Owner, Task


class Supervisor:
    """Runs tasks on an agent. The owner steers one through `controls[task.id]`.

    A task that fails for a known reason raises, as a turn does. Its leaves are released however it
    ends, except when the store cannot be read: then it has not ended, and can be supervised again.
    """

    def __init__(self, agent: Agent, daemon: Daemon, owner: Owner) -> None:
        self.controls: defaultdict[str, Controls] = defaultdict(Controls)
        self._agent = agent
        self._delegates = Delegates(daemon)
        self._owner = owner

    async def supervise(self, task: Task) -> Outcome:
        """Run a task to its end. One that has begun before goes on from where it stood."""
        try:
            async with self._agent.session(f"tasks/{task.id}") as session:
                try:
                    return await self._play(task, session)
                finally:
                    await self._finish(task)
        except SessionUnreadable:
            # It may have been holding, so no request is safe.
            self._owner.on_event(HoldEvent(task.id, "ended", reason="record_unreadable"))
            await self._finish(task)
            return Outcome("ended_unknown")

    async def _play(self, task: Task, session: Session) -> Outcome:
        if session.hold.phase == "ended":
            return Outcome("ended_unknown")
        turn = SupervisedTurn(
            self._agent,
            session,
            task,
            delegates=self._delegates,
            controls=self.controls[task.id],
            owner=self._owner,
        )
        try:
            if not session.messages:
                answer = await turn.begin(Message("user", task.prompt))
            elif session.turn_open:
                answer = await turn.resume()
            else:
                answer = _stored_answer(session)
        except EndedUnknown:
            return Outcome("ended_unknown")
        return Outcome("completed", answer, session.hold.recovered)

    async def _finish(self, task: Task) -> None:
        self.controls.pop(task.id, None)
        await self._delegates.release(task.id)


def _stored_answer(session: Session) -> str:
    last = session.messages[-1]
    if last.role != "assistant":
        raise TurnFailed("The task has already ended, with no answer.")
    return last.text
