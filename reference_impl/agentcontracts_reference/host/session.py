"""One session's prompts: their receipts, their client references, and what clients are told."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from uuid import uuid4

from ..messages import Image
from .background import Background
from .custody import Custody
from .dispatcher import Dispatcher
from .ledger import Ledger, Record
from .ports import Event, Refused, State
from .prompt import Phase, Prompt, Trigger

_STATES: dict[Phase, State] = {
    Phase.QUEUED: "accepted",
    Phase.ACCEPTED: "accepted",
    Phase.OVERDUE: "accepted",
    Phase.RUNNING: "in_flight",
    Phase.SUCCEEDED: "succeeded",
    Phase.FAILED: "failed",
    Phase.CANCELLED: "cancelled",
}


class Session:
    """Decide, record, then tell. A client is never told what a restart could take back."""

    def __init__(
        self,
        name: str,
        ledger: Ledger,
        dispatcher: Dispatcher,
        background: Background,
        publish: Callable[[Event], None],
    ) -> None:
        self.name = name
        self._ledger = ledger
        self._dispatcher = dispatcher
        self._background = background
        self._publish = publish
        self._open: dict[str, Prompt] = {}
        self._preflights: dict[str, asyncio.Event] = {}
        self._references: dict[str, str] = {}
        self._receipts: dict[str, asyncio.Task[Refused | None]] = {}
        self._flusher: asyncio.Task[None] | None = None

    async def recover(self) -> None:
        """A prompt that a crash left open may have had effects, so it fails and is never sent again."""
        await self._ledger.load()
        for record in self._ledger.landed.values():
            if record.reference is not None:
                self._references[record.reference] = record.prompt
            if not record.is_terminal:
                self._ledger.append(replace(record, state="failed", code=record.code or "interrupted"))
        self._flusher = self._background.spawn(self._ledger.keep_flushing())
        with suppress(OSError):  # the flusher tries again
            await self._ledger.flush()

    async def refuse_repeat(self, reference: str | None) -> None:
        """Wait for the first use's receipt: until then a conflict would point at a prompt that may not be."""
        while reference in self._references:
            receipt = self._receipts.get(self._references[reference])
            if receipt is None:
                raise Refused("conflict", "This client reference has been used. Ask for its result.")
            await asyncio.shield(receipt)

    async def admit(self, reference: str | None, text: str, images: Sequence[Image], custody: Custody) -> str:
        prompt = Prompt(uuid4().hex, reference, self._record)
        self._open[prompt.id] = prompt
        self._preflights[prompt.id] = asyncio.Event()
        if reference is not None:
            self._references[reference] = prompt.id
        self._dispatcher.submit(prompt, self.name, text, images, custody)
        # The receipt has a task of its own, since the client may go away while others wait for it.
        receipt = self._receipts[prompt.id] = self._background.spawn(self._await_receipt(prompt))
        if refusal := await asyncio.shield(receipt):
            raise refusal
        return prompt.id

    def result(self, prompt_id: str) -> Record | None:
        return self._ledger.landed.get(prompt_id)

    def find(self, reference: str) -> Record | None:
        return self.result(self._references[reference]) if reference in self._references else None

    def abort(self) -> bool:
        """Withdraw what is due to start and abort what runs; the queue stays. True if there was a run."""
        for prompt in list(self._open.values()):
            if prompt.phase is not Phase.QUEUED:
                self._dispatcher.withdraw(prompt, "aborted")
        return self._dispatcher.abort_run()

    def cancel(self, prompt_id: str) -> None:
        """Withdraw a prompt that waits, or abort the run that carries it."""
        if (prompt := self._open.get(prompt_id)) is None:
            raise Refused("conflict", "No prompt with this id is open.")
        if prompt.phase is Phase.RUNNING:
            self._dispatcher.abort_run()
        else:
            self._dispatcher.withdraw(prompt, code="aborted")

    async def stop(self, grace: float) -> None:
        """End every prompt, on record. If that cannot be written this raises, and may be called again."""
        for prompt in list(self._open.values()):
            self._dispatcher.withdraw(prompt, "stopped")
        await self._dispatcher.end_run(grace)
        for prompt in list(self._open.values()):
            prompt.fire(Trigger.RUN_FAILED, "interrupted")
        await self._ledger.flush()
        if self._flusher:
            self._flusher.cancel()

    async def _await_receipt(self, prompt: Prompt) -> Refused | None:
        try:
            await self._preflights[prompt.id].wait()
            if prompt.phase is Phase.REFUSED:
                return self._refuse(prompt)
            return await self._await_acceptance_write(prompt)
        finally:
            del self._preflights[prompt.id], self._receipts[prompt.id]

    def _refuse(self, prompt: Prompt) -> Refused:
        if prompt.reference is not None:
            del self._references[prompt.reference]
        if prompt.code in ("aborted", "stopped"):
            return Refused("busy", f"The prompt was {prompt.code} before the engine accepted it.")
        return Refused("unavailable", f"The engine did not accept the prompt ({prompt.code}).")

    async def _await_acceptance_write(self, prompt: Prompt) -> Refused | None:
        with suppress(OSError):  # the write that failed may be a later one
            await self._ledger.flush()
        if prompt.id in self._ledger.landed:
            return None
        self._dispatcher.withdraw(prompt, "unrecorded")
        return Refused("unavailable", "The prompt could not be recorded. Ask for its result by reference.")

    def _record(self, prompt: Prompt) -> None:
        if preflight := self._preflights.get(prompt.id):
            preflight.set()
        if prompt.is_over:
            self._open.pop(prompt.id, None)
        if prompt.phase is not Phase.REFUSED:
            record = Record(prompt.id, prompt.reference, _STATES[prompt.phase], prompt.code, prompt.answer)
            self._ledger.append(record, then=partial(self._announce, prompt, prompt.phase, record))

    def _announce(self, prompt: Prompt, phase: Phase, record: Record) -> None:
        if phase is Phase.OVERDUE:
            prompt.fire(Trigger.GIVE_UP, "deadline")
        elif phase is Phase.RUNNING:
            self._publish(Event("started", record.prompt, record.state))
        elif record.is_terminal:
            self._publish(Event("ended", record.prompt, record.state, record.code or record.answer))
