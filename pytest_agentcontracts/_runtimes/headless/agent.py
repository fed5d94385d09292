"""One incarnation of a headless agent: a process for each turn, and what it prints."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import json
import os
import signal
import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from ..._clock.managed import as_harness
from ..._kernel.limits import MAX_REQUEST_BYTES
from ..._kernel.text import clip
from ..._kernel.verdicts import Finding, Unsupported, Violation
from ..agents.output import records_in
from ..agents.program import Program, errors_of
from ..agents.recipe import PROMPTS, placeholders_in
from ..agents.turn import AgentError, Turn
from ..calls import Job, Outcome
from ..child.children import Spawned

_LONGEST_ARGUMENT = 120_000
"""In bytes. Linux allows little more."""


@dataclass(frozen=True)
class Exit:
    status: int
    output: str
    errors: str


class Headless(Program):
    last_exit: Exit | None = None

    async def _perform(self, job: Job) -> None:
        if self._is_killed:
            return
        outcome: Outcome[str] = Outcome(returned=True)
        try:
            if job.method == "run":
                outcome = await self._prompt(*job.args, **job.kwargs)
            else:
                await (self._serve_tools() if job.method == "setup" else self._cancel())
        except Finding as finding:
            self._give_up(finding)
        else:
            self._incarnation.finish(job, outcome)

    async def _cancel(self) -> None:
        """As Ctrl-C in a terminal, which reaches the agent and all that it has started."""
        if self._turn is not None:
            self._turn.is_cancelled = True
            with contextlib.suppress(OSError):
                os.killpg(self._children[-1].pid, signal.SIGINT)

    async def _prompt(self, prompt: str) -> Outcome[str]:
        if self._turn is not None:
            raise Unsupported("A headless agent is given one prompt at a time.")
        turn = self._turn = Turn(self._core)
        self._asides.follows, home = None, self._home
        try:
            is_resumed = self._has_a_session()
            ended = await self._run(turn, prompt, is_resumed=is_resumed)
            # An agent need not have stored a session in which nothing has completed. A user would start anew.
            is_lost = is_resumed and not (home.has_completed_a_turn or turn.has_asked or turn.is_cancelled)
            if is_lost and self._failure_in(ended) is not None:
                ended = await self._run(turn, prompt, is_resumed=False)
        finally:
            self._turn = None
        self.last_exit, outcome = ended, self._outcome(turn, ended)
        if outcome.returned and not turn.is_cancelled:
            home.has_completed_a_turn, self._asides.follows = True, outcome.value.strip()
        return outcome

    def _has_a_session(self) -> bool:
        return self._home.session is not None and (bool(self._recipe.resume) or self._uses("session"))

    def _uses(self, *names: str) -> bool:
        return not self._recipe.placeholders().isdisjoint(names)

    async def _run(self, turn: Turn, prompt: str, *, is_resumed: bool) -> Exit:
        recipe, home = self._recipe, self._home
        command = recipe.resume if is_resumed and recipe.resume else recipe.command
        session = (
            home.session if is_resumed and home.session else str(uuid.UUID(bytes=os.urandom(16), version=4))
        )
        if recipe.session is None or "session" in placeholders_in(*command, *recipe.env.values()):
            home.session = session
        else:  # it is known once the agent has printed it
            home.session = None
        values = {"prompt": prompt, "prompt_json": json.dumps(prompt), "session": session}
        stdin = home.fill(self._stdin_for(command, prompt), **values)
        child = self._start_process(command, **values)
        reader, writer = await self._open_streams(child)
        writer.write(stdin.encode(errors="replace"))
        writer.write_eof()
        output = await self._read(turn, reader)
        return Exit(await self._status_of(child), output, errors_of(child))

    def _stdin_for(self, command: Sequence[str], prompt: str) -> str:
        is_an_argument = bool(placeholders_in(*command, *self._recipe.env.values()) & PROMPTS)
        encoded = prompt.encode(errors="replace")
        if is_an_argument and (
            b"\0" in encoded or len(encoded) > _LONGEST_ARGUMENT or encoded.decode() != prompt
        ):
            raise Unsupported("This prompt does not fit into an argument. Let the recipe give it on stdin.")
        if self._recipe.stdin is not None:
            return self._recipe.stdin
        return "" if is_an_argument else "${prompt}"

    async def _read(self, turn: Turn, reader: asyncio.StreamReader) -> str:
        """Each line is looked at as it comes, since a crash may follow it."""
        decoder, output, seen = codecs.getincrementaldecoder("utf-8-sig")("replace"), "", 0
        while data := await reader.read(1 << 16):
            output += decoder.decode(data)
            if len(output) > MAX_REQUEST_BYTES:
                observed = f"it printed more than {MAX_REQUEST_BYTES:,} characters"
                raise Violation("a turn's output is bounded", observed, self._core.journal.last)
            end = output.rfind("\n") + 1
            self._hear(turn, output[seen:end])
            seen = end
        self._hear(turn, output[seen:])
        self._note_session(output)  # its JSON may take several lines
        return output

    def _hear(self, turn: Turn, lines: str) -> None:
        self._note_session(lines)
        if (answer := self._recipe.answer) and answer.join:
            for piece in answer.texts(records_in(lines)):
                turn.hear(piece)

    def _note_session(self, output: str) -> None:
        if self._recipe.session and (named := self._recipe.session.texts(records_in(output))):
            self._home.session = named[-1].replace("\0", "")

    async def _status_of(self, child: Spawned) -> int:
        pause = 1e-6  # which ends once the process rests or is gone
        while (status := child.status()) is None:
            await self._core.sleep(pause := min(pause * 4, 1))
        self._clock.tree.programs.discard(child.pid)
        with as_harness():
            child.kill()
        return status

    def _failure_in(self, ended: Exit) -> str | None:
        records = list(records_in(ended.output)) if self._recipe.failures else []
        said = [text for one in self._recipe.failures for text in one.texts(records)]
        if ended.status == 0:
            return said[-1] if said else None
        words = said[-1] if said else (ended.errors.strip() or ended.output.strip())[-600:]
        return f"it exited with status {ended.status}: {words}".removesuffix(": ")

    def _outcome(self, turn: Turn, ended: Exit) -> Outcome[str]:
        failure, answer = self._failure_in(ended), self._answer_in(turn, ended.output)
        if turn.is_cancelled and (failure is not None or not (answer and turn.has_its_answer)):
            return Outcome(cancelled=True)
        if failure is not None:
            return Outcome(error=AgentError(clip(failure, 2000)))
        return turn.completed("status 0", answer, self._disguise)

    def _answer_in(self, turn: Turn, output: str) -> str:
        if (answer := self._recipe.answer) is None:
            return output.removesuffix("\n")
        return turn.answer() if answer.join else "".join(answer.texts(records_in(output))[-1:])
