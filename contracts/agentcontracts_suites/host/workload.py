"""The workload of a generated scenario: a few prompts, each with a chosen sequence of engine moves.

Clients interfere between the moves. The workload checks nothing itself, because under faults any call may
end in any way. It journals what clients see, and the invariants judge that.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pytest_agentcontracts import Call, Choose, Outcome, World, fail, start

from ..common.events import is_durable_write
from .driver import HostDriver
from .engine import Run, Submission
from .journal import ProofRequest
from .settings import Settings
from .shapes import checked, outcome_of
from .steps import BALLAST, HOUR, Sent, Setup, Upload, digest
from .successor import Successor
from .vocabulary import TOOL_ACTIVITY, HostSettings, Image, Prompt, Refused

_FATES = (
    "accept start return end prove",
    "accept start return tool cut prove",
    "accept start return tool cut quarantine",
    "accept start-unnamed return tool cut",
    "queue return",  # left in the queue, for a later run to take in
    "queue return remove",
    "queue return other-run promote start tool end-tool end prove",
    "queue promote return start refuse end prove",
    "queue refuse refuse return",
    "queue return refuse refuse",
    "queue fail",
    "queue fail refuse",
    "queue fail promote start end prove",
    "accept start return idle end prove",
    "accept start return tool tool linger end-tool end-tool idle end prove",
    "accept start return tool cut hour prove",
    "accept idle start return end prove",
)
_RUN_MOVES = {"tool", "end-tool", "end", "cut", "prove", "quarantine"}
_FLAWS = (None, "wrong-hash", "unfinished", "foreign", "abandoned", "mixed", "with-unknown")
_CALM = (None,) * 10  # most moves go undisturbed, or few prompts would get far
_DISTURBANCES = (
    *_CALM,
    "repeat",
    "reuse",
    "abort",
    "disconnect",
    "stop",
    "wait",
    "outage",
    "shut-down",
    *_CALM,
)


class _Crashed(Exception):
    """The engine died with the host, so the scenario cannot go on."""


def _has_receipt(sent: Sent) -> bool:
    return sent.call.done and checked(sent.call).returned


def _was_refused(sent: Sent) -> bool:
    return sent.call.done and isinstance(sent.call.outcome.error, Refused)


def _is_left_going(submission: Submission) -> bool:
    if run := submission.run:
        return bool(run.handle) and not (run.ended or run.aborted)
    return not (submission.signalled or submission.adopted or submission.over or submission.will_not_start)


class _Traffic:
    def __init__(self, world: World, runtime: HostDriver, choose: Choose) -> None:
        self.world, self.runtime, self.choose = world, runtime, choose
        self.setup = Setup(world, runtime)
        self.engine, self.transport = self.setup.engine, self.setup.transport
        self.patience = 30 * runtime.reaction_time
        self.deadline = 2 * self.patience
        self.has_uploads = "uploads" in runtime.features
        self.capabilities = [TOOL_ACTIVITY] if "capabilities" in runtime.features else []
        self.sent: list[Sent] = []
        self.connections: list[str] = []
        self.owner = self.observer = ""
        self.life = world.incarnation
        self.stopped = False

    async def play(self) -> None:
        if self.has_uploads:
            await self._stage(BALLAST, await self._connect())
        for _ in range(self.choose((1, 2, 3))):
            if not self.stopped and (sent := await self._send()):
                await self._live(sent, self.choose(_FATES).split())
        for sent in self._still_queued():
            await self.engine.remove(sent.submission)

    async def wind_down(self) -> None:
        await self.world.calm()
        if self.stopped:
            await self._call(self.runtime.stop())
        for connection in self.connections:
            await self._disconnect(connection)
        await self.world.sleep(self.patience)
        await self._look(last=True)

    async def look_after_a_restart(self) -> None:
        await self.world.calm()
        await self.world.restart()
        self.life, self.stopped = self.world.incarnation, False
        await self._look()
        for sent in self.sent:
            await self._repeat(sent)
        await Successor(self.setup, self.choose, self.deadline).visit(self.sent)

    async def _call(self, call: Awaitable[Any] | Any) -> Outcome[Any]:
        outcome: Outcome[Any] = await outcome_of(call)
        self._require_life()
        return outcome

    def _require_life(self) -> None:
        if self.world.crashed or self.world.incarnation != self.life:
            raise _Crashed

    # What clients do

    async def _connect(self, *capabilities: str) -> str:
        connection = self.transport.open()
        self.connections.append(connection)
        self.world.note("client.hello", connection, connection=connection, capabilities=capabilities)
        await self._call(self.runtime.connect(connection))
        if capabilities and self.choose(("hello", "replay")) == "replay":
            await self._call(self.runtime.replay(connection, capabilities))
            capabilities = ()
        await self._call(self.runtime.hello(connection, capabilities))
        return connection

    async def _disconnect(self, connection: str) -> None:
        if self.transport.has(connection):
            self.transport.close(connection)
            await self._call(self.runtime.close(connection))

    async def _stage(self, image: Image, connection: str, flaw: str | None = None) -> tuple[Upload, ...]:
        sha256 = digest(BALLAST if flaw == "wrong-hash" else image)
        begun = await self._call(self.runtime.begin(connection, image.media_type, len(image.data), sha256))
        if not begun.returned:
            return ()
        for offset, chunk in self.setup.chunks(image):
            await self._call(self.runtime.append(connection, begun.value, offset, chunk))
        if flaw != "unfinished":
            await self._call(self.runtime.finish(connection, begun.value))
        return (Upload(begun.value, image),)

    async def _send(self) -> Sent | None:
        if not self.transport.has(self.owner):
            self.owner = await self._connect()
        uploads: tuple[Upload, ...] = ()
        if self.has_uploads:
            uploads = await self._stage(self.setup.new_image(), self.owner)
            await self._make_a_mistake(self.choose(_FLAWS), uploads)
        request = self.setup.request(*uploads, follow_up=bool(self._still_queued()))
        if "references" in self.runtime.features:
            request = replace(request, reference=f"order-{len(self.engine.submissions)}")
        call = await self._offer(request, self.owner, [upload.image for upload in uploads])
        if not (given := self.engine.given(request.text)):
            self._note_answer(call)
            return None
        self.sent.append(Sent(request, call, given[0], uploads))
        return self.sent[-1]

    async def _offer(self, request: Prompt, connection: str, due: list[Image] | None) -> Call[str]:
        """`due` is what the engine should get with the prompt, or None if it should not get the prompt."""
        self.world.note("client.prompt", request.text, text=request.text, due=due)
        before = len(self.engine.submissions)
        call = start(self.runtime.prompt(connection, request))
        await self.world.until(lambda: call.done or len(self.engine.submissions) > before, self.patience)
        self._require_life()
        return call

    def _note_answer(self, call: Call[str]) -> None:
        """Journal the refusal of a prompt that had nothing wrong with it, or was an exact repeat."""
        if call.done and isinstance(refusal := call.outcome.error, Refused):
            self.world.note("client.refused", refusal.kind, kind=refusal.kind)

    async def _make_a_mistake(self, flaw: str | None, sound: tuple[Upload, ...]) -> None:
        """Send a flawed prompt. It must not reach the engine, or cost the client its `sound` uploads."""
        if not flaw or not sound:
            return
        if flaw == "mixed":
            await self._offer(self.setup.request(*sound, inline=(self.setup.new_image(),)), self.owner, None)
        elif flaw == "foreign":
            await self._offer(self.setup.request(*sound), await self._connect(), None)
        elif flaw == "with-unknown":
            await self._offer(self.setup.request(*sound, Upload("unknown", BALLAST)), self.owner, None)
        elif (bad := await self._stage(self.setup.new_image(), self.owner, flaw)) and flaw != "abandoned":
            await self._offer(self.setup.request(*bad), self.owner, None)

    async def _repeat(self, sent: Sent) -> None:
        if _has_receipt(sent) and sent.request.reference and not self.stopped:
            request = replace(sent.request, uploads=self.choose((sent.request.uploads, ())))
            self._note_answer(await self._offer(request, await self._connect(), None))

    async def _disturb(self, sent: Sent) -> None:
        """Perhaps let a client interfere, and then give the host time to react."""
        disturbance = self.choose(_DISTURBANCES)
        run = sent.submission.run
        can_abort = self.transport.has(self.owner) and not self.stopped
        match disturbance:
            case "repeat":
                await self._repeat(sent)
            case "reuse" if _has_receipt(sent) and sent.uploads:
                await self._offer(self.setup.request(*sent.uploads, follow_up=True), self.owner, None)
            case "abort":
                start(self.runtime.abort(self.owner))
            case "disconnect":
                await self._disconnect(self.owner)
            case "stop":
                self.stopped = True
                start(self.runtime.stop())
            case "wait":
                await self.world.sleep(2 * self.patience + self.runtime.upload_lease)
            case "outage":
                self.world.inject("store.*", fail(), times=8, where=is_durable_write, optional=True)
            case "shut-down" if can_abort:
                await self._shut_down()
        await self.setup.pause()
        self._require_life()
        if disturbance == "abort" and can_abort and run and run.handle and not run.ended:
            self.world.note("client.aborted", run.handle, text=sent.request.text, reached=run.aborted)

    async def _shut_down(self) -> None:
        """Stop the host while the engine does nothing. Buffered prompts arrive during the stop and after."""
        self.stopped = True
        stop = start(self.runtime.stop())
        await self.setup.pause()
        self._require_life()
        request = self.setup.request(follow_up=True)
        await self._offer(request, self.owner, [])
        await self.world.until(lambda: stop.done, self.patience)
        await self.setup.pause()
        self._require_life()
        if stop.done and stop.outcome.returned:
            going = [one.text for one in self.engine.submissions if _is_left_going(one)]
            self.world.note("client.stopped", going=going)
            await self._offer(self.setup.request(follow_up=True), self.owner, None)
        for submission in self.engine.given(request.text):
            await self.engine.let_return(submission)

    # What the engine does

    def _still_queued(self) -> list[Sent]:
        return [sent for sent in self.sent if sent.submission.run is None and sent.submission.in_use]

    async def _live(self, sent: Sent, fate: list[str]) -> None:
        submission = sent.submission
        waits = {"linger": 1.2 * self.deadline, "idle": 2 * self.deadline, "hour": HOUR}
        for move in fate:
            await self._disturb(sent)
            since = self.world.now
            if refused := move == "start" and _was_refused(sent) and _is_left_going(submission):
                await self.world.until(lambda: submission.signalled, self.patience)
                self._require_life()
            if move.startswith("start") and submission.signalled and not submission.adopted:
                await self.engine.let_return(submission)
                return
            if move in waits:
                await self.world.sleep(waits[move])
            elif submission.run and move in _RUN_MOVES:
                await self._move_run(submission.run, move)
            else:
                await self._move_submission(sent, move)
            await self._look()
            if refused and _is_left_going(submission):
                self.world.note("client.ran_refused", submission.text, since=since)

    async def _move_submission(self, sent: Sent, move: str) -> None:
        engine = self.engine
        if move == "other-run":
            await engine.complete(await engine.start())
        elif move.startswith("start"):
            run = await engine.start(sent.submission, handle=move == "start")
            for waiting in self._still_queued():
                if self.choose((False, True)):
                    await engine.join(run, waiting.submission)
        else:
            moves: dict[str, Callable[[Any], Awaitable[None]]] = {
                "accept": engine.accept,
                "queue": engine.queue,
                "promote": engine.promote,
                "remove": engine.remove,
                "refuse": engine.refuse,
                "return": engine.let_return,
                "fail": engine.let_fail,
            }
            await moves[move](sent.submission)

    async def _move_run(self, run: Run, move: str) -> None:
        engine = self.engine
        match move:
            case "tool":
                await engine.start_tool(run)
            case "end-tool":
                await engine.end_tool(run)
            case "end":
                await engine.end(run, "cancelled" if run.aborted else self.choose(("succeeded", "failed")))
            case "cut":
                await engine.end(run, "cancelled")
            case "prove":
                await engine.prove(run)
            case "quarantine":
                await engine.quarantine(run)

    # What can be seen

    async def _look(self, *, last: bool = False) -> None:
        await self.setup.pause()
        self._require_life()
        if self.world.journal.events(ProofRequest, where=lambda asked: asked.error):
            last = False  # a host need not ask twice, so it may never learn that the run has settled
        if self.has_uploads:
            await self._read_gauge(last)
        if self.stopped:
            return
        if not self.transport.has(self.observer):
            self.observer = await self._connect(*self.capabilities)
        for sent in self.sent:
            if _has_receipt(sent):
                await self._read_result(sent, last)

    async def _read_gauge(self, last: bool) -> None:
        held = [s for s in self.engine.submissions if s.in_use and s.incarnation == self.life]
        in_use = sum(len(image.data) for submission in held for image in submission.images)
        gauge = await self._call(self.runtime.quota_in_use())
        if gauge.returned:
            ballast = len(BALLAST.data)
            charged = gauge.value - ballast if gauge.value > ballast / 2 else gauge.value
            self.world.note(
                "client.gauge",
                f"{charged} charged, {in_use} in use",
                charged=charged,
                in_use=in_use,
                # With more, the host counts the ballast at more than its size, and a leak would not show.
                last=last and charged < ballast / 4,
            )

    async def _read_result(self, sent: Sent, last: bool) -> None:
        prompt, run = sent.call.outcome.value, sent.submission.run
        if sent.request.reference and last:
            read = await self._call(self.runtime.find(self.observer, sent.request.reference))
        else:
            read = await self._call(self.runtime.result(self.observer, prompt))
        if read.returned:
            state = read.value and read.value.state
            due = last and (run is None or run.settled)
            text = sent.request.text
            self.world.note(
                "client.result", f"{text!r} {state}", prompt=prompt, text=text, state=state, due=due
            )
            if state in ("failed", "cancelled") and sent.submission.incarnation == self.life:
                await self._wait_for_a_signal(sent.submission)

    async def _wait_for_a_signal(self, submission: Submission) -> None:
        if submission.run or submission.will_not_start:
            return
        signalled = await self.world.until(lambda: submission.signalled, self.runtime.reaction_time)
        self._require_life()
        if not signalled:
            self.world.note("client.unsignalled", text=submission.text, queued=submission.adopted)


async def workload(world: World, runtime: HostDriver, choose: Choose) -> None:
    traffic = _Traffic(world, runtime, choose)
    world[Settings].values = HostSettings(deadline=traffic.deadline)
    world.note(
        "client.deadline",
        f"{traffic.deadline:g} s",
        seconds=traffic.deadline,
        reaction=runtime.reaction_time,
        for_runs="run_deadline" in runtime.features,
    )
    with suppress(_Crashed):
        await traffic.play()
        await traffic.wind_down()
    await traffic.look_after_a_restart()
