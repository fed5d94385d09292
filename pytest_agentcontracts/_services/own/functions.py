"""The runs of the functions in a driver's ``tool_functions``. ``function_watch`` is the other end."""

from __future__ import annotations

from ..._kernel.context import Context
from ..._kernel.fake import Fake, operation
from ..._kernel.points import Passage
from ..tools import DURATION, ToolError, Tools
from .runs import Run, Runs, facts_of, words_for


class ToolFunctions(Fake):
    """Each run is the point ``tool.call``, as a scripted tool's is.

    A function that asks an upstream is left alone: its requests say more, such as whether a retry had a key.
    """

    name = "tool_functions"
    errors = (ToolError,)

    def __init__(self, world: Context, runs: Runs, tools: Tools) -> None:
        super().__init__(world)
        self._runs, self._tools = runs, tools
        self._running: dict[int, tuple[Run, Passage]] = {}

    @operation(point=False)
    async def enter(self, tool: str) -> tuple[int | None, str | None]:
        """The function has been called. Gives the number for ``leave``, or the text to return at once."""
        if (run := self._runs.begin_in_a_function(tool)) is None:
            self.world.record("tool.entered", tool, {}, quiet=True)
            return None, None
        passage = await self.world.passage(
            run.point, detail=words_for(run.order), data=facts_of(run.order), failure=self._tools.failure
        )
        run.event = passage.event
        if await passage.enter():
            return None, str(passage.event.result)
        with passage.noting_errors():
            await self.world.sleep(DURATION)
        self._running[passage.event.seq] = run, passage
        return passage.event.seq, None

    @operation(point=False)
    async def leave(self, number: int | None, error: str | None, is_text: bool) -> str | None:
        """It has returned, or has raised this error. Gives the text that a contract has chosen for it."""
        if number is None:
            self.world.record("tool.left", "", {"is_text": is_text}, quiet=True)
            return None
        run, passage = self._running.pop(number)
        if error is not None:
            passage.fail(ToolError(error))
            return None
        chosen = None if run.order.is_forced else self._tools.chosen_text(run.order.meant.name)
        run.has_a_chosen_result = chosen is not None
        await passage.leave(run.receipt if chosen is None else chosen)
        return chosen
