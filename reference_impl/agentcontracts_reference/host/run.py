"""One run of the engine, and the prompts that it consumes."""

import asyncio
import logging

from .background import Background
from .custody import Custody
from .ports import Engine, Report
from .prompt import Prompt, Trigger

_ENDINGS = {"succeeded": Trigger.RUN_SUCCEEDED, "cancelled": Trigger.RUN_CANCELLED}
_PAUSE_BEFORE_ASKING_AGAIN = 5.0
_log = logging.getLogger(__name__)


class Run:
    """A run's end and its settlement are two facts, in either order: a tool can outlive an abort."""

    def __init__(self, handle: str | None, engine: Engine, background: Background) -> None:
        self.ended = asyncio.Event()
        self.handle = handle
        self._engine = engine
        self._background = background
        self._members: list[tuple[Prompt, Custody]] = []
        self._tools = 0
        self._end: Report | None = None
        self._settled: bool | None = None  # None until the engine answers
        self._abort_wanted = False
        self._aborted = False

    def adopt(self, prompt: Prompt, custody: Custody) -> None:
        # Proof is asked for at the start, as a run that is cut short may never report its end.
        if not self._members:
            self._background.spawn(self._await_proof())
        self._members.append((prompt, custody))
        custody.run_started()
        prompt.fire(Trigger.START)
        self._review()

    def tool_started(self) -> None:
        self._tools += 1

    def tool_ended(self) -> None:
        self._tools -= 1
        self._review()

    def end(self, report: Report) -> None:
        self._end = report
        self.ended.set()
        self._review()

    def abort(self) -> None:
        if self.handle is not None and not self._aborted and not self.ended.is_set():
            self._aborted = True
            self._background.spawn(self._engine.abort(self.handle))

    def abort_between_tools(self) -> None:
        """A tool that is cut off leaves half a side effect, and no record of which half."""
        self._abort_wanted = True
        self._review()

    async def _await_proof(self) -> None:
        self._settled = await self._ask_for_proof()
        self._review()

    async def _ask_for_proof(self) -> bool:
        while self.handle is not None and self._engine.proves_settlement:
            try:
                return await self._engine.settled(self.handle)
            except Exception:
                _log.warning("The engine gave no answer about %s.", self.handle, exc_info=True)
                await asyncio.sleep(_PAUSE_BEFORE_ASKING_AGAIN)
        return False

    def _review(self) -> None:
        if self._abort_wanted and not self._tools:
            self.abort()
        for prompt, custody in self._members:
            if self._settled:
                custody.run_settled()
            if self._end is not None:
                self._conclude(prompt, self._end)

    def _conclude(self, prompt: Prompt, end: Report) -> None:
        """A client that hears "cancelled" tries again, so it must not hear it while a tool is at work."""
        if self._tools and not self._settled:
            if self._settled is False:
                prompt.fire(Trigger.RUN_FAILED, "unsettled")
        elif end.outcome in _ENDINGS:
            prompt.fire(_ENDINGS[end.outcome], answer=end.answer)
        else:
            prompt.fire(Trigger.RUN_FAILED, end.code or "engine_error")
