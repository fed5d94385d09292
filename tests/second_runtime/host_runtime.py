"""A session host written from the docs alone, and unlike the reference on purpose.

It has one coroutine for each prompt, and no transition table. It writes before it submits, writes nothing at
a start, asks for proof at a run's end, and waits for that proof before it publishes. Its deadline beats a
late start, its runs time out by silence, and its stop goes on trying.
"""

import asyncio
import itertools
import uuid

from agentcontracts_suites.host import HostEvent, Image
from second_runtime.host_clients import Clients
from second_runtime.host_facts import Ending, Facts, Job
from second_runtime.host_log import Log, keep_trying
from second_runtime.host_staging import Declined, Staging

GRACE = 1.0


class Host:
    def __init__(self, engine, transport, store, settings):
        self.engine, self.transport, self.deadline = engine, transport, settings.deadline
        self.offers_uploads = settings.liveness and settings.settlement_proof
        self.gives_proof = settings.settlement_proof
        self.log = Log(store)
        self.staging = Staging(settings.quota)
        self.clients = Clients(transport)
        self.facts = Facts()
        self.references = {}
        self.tasks = set()
        self.stopping = False

    async def start(self):
        for record in await keep_trying(self.log.open):
            self._recall(record)
        self._spawn(self._listen())

    async def aclose(self):
        tasks = [*self.tasks, *(client.sender for client in self.clients.open.values())]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def close(self, connection):
        self.clients.close(connection)
        self.staging.drop(connection)

    def uploads(self, connection):
        self._require_service(connection)
        if not self.offers_uploads:
            raise Declined("unsupported", "this host could never give the bytes back")
        return self.staging

    async def prompt(self, connection, request):
        self._require_service(connection)
        _validate(request)
        while earlier := self.references.get(request.reference):
            await self.facts.until(lambda: earlier.has_receipt or earlier.refusal)
            if earlier.has_receipt:
                raise Declined("conflict", "that reference has been used")
            self._require_service(connection)
        uploads = self.staging.redeem(connection, request.uploads)
        job = Job(uuid.uuid4().hex, request.reference, uploads)
        self._register(job)
        self._spawn(self._live(job, request))
        await self.facts.until(lambda: job.has_receipt or job.refusal)
        if job.refusal:
            raise job.refusal
        return job.id

    def result(self, connection, prompt):
        self.clients.require(connection)
        job = self.facts.jobs.get(prompt)
        return job if job and job.has_receipt else None

    def find(self, connection, reference):
        job = self.references.get(reference)
        return self.result(connection, job and job.id)

    async def abort(self, connection):
        self.clients.require(connection)
        running = bool(self.facts.live_runs)
        await self._interrupt("aborted")
        return running

    async def stop(self):
        await self._wind_down()
        await self.clients.flush(GRACE)
        await keep_trying(self.transport.stop)

    async def switch_session(self):
        await self._wind_down()
        await self.log.insist(event="new_session")
        self.references.clear()
        self.clients.history.clear()
        self.stopping = False

    def _require_service(self, connection):
        self.clients.require(connection)
        if self.stopping:
            raise Declined("unavailable", "the session is ending")

    def _spawn(self, coroutine):
        task = asyncio.create_task(coroutine)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    def _register(self, job):
        self.facts.jobs[job.id] = job
        if job.reference:
            self.references[job.reference] = job

    def _forget_reference(self, job):
        if self.references.get(job.reference) is job:
            del self.references[job.reference]

    def _recall(self, record):
        """An opening with no end reads as interrupted in every later life, so recovery writes nothing."""
        job = self.facts.jobs.get(record.get("prompt"))
        match record["event"]:
            case "opened":
                lost = Ending("failed", "interrupted")
                self._register(
                    Job(record["prompt"], record["reference"], shown=lost, has_receipt=True, closed=True)
                )
            case "ended":
                job.shown = Ending(record["state"], record["code"])
            case "withdrawn" if job:
                self._forget_reference(self.facts.jobs.pop(job.id))
            case "new_session":
                self.references.clear()

    async def _live(self, job, request):
        """A prompt's whole life, from top to bottom."""
        if await self._admit(job, request):
            await self._await_start(job)
            ending = job.early_end or await self._follow_run(job)
            await self.log.insist(event="ended", prompt=job.id, state=ending.state, code=ending.code)
            job.shown = ending
            self.clients.tell(HostEvent("ended", job.id, ending.state, ending.code or ""))
        else:
            await self._withdraw(job)
        job.closed = True
        self.facts.changed()

    async def _admit(self, job, request):
        try:
            await self.log.append(event="opened", prompt=job.id, reference=job.reference)
        except OSError:
            job.end_early("failed", "not_recorded")
        if job.early_end:
            self.staging.release(job.uploads)  # The engine never saw them.
            return False
        await self._submit(job, request)
        await self.facts.until(lambda: job.admitted or job.early_end)
        job.has_receipt = job.admitted
        self.facts.changed()
        return job.has_receipt

    async def _submit(self, job, request):
        images = (*request.inline, *(Image(each.media_type, bytes(each.data)) for each in job.uploads))
        job.submitted = True
        self._spawn(self._guard_bytes(job))
        try:
            await self.engine.submit(job.id, request.text, images)
        except Exception:
            job.end_early("failed", "engine_failed")

    async def _withdraw(self, job):
        self._forget_reference(job)
        kind = "busy" if job.early_end.state == "cancelled" else "unavailable"
        job.refusal = Declined(kind, job.early_end.code)
        self.facts.changed()
        await self.log.insist(event="withdrawn", prompt=job.id)

    async def _guard_bytes(self, job):
        await self.facts.until(lambda: job.unread)
        self.staging.release(job.uploads)
        job.uploads = []

    async def _await_start(self, job):
        def decided():
            return job.run or job.early_end

        def behind_a_run():
            return job.waiting and self.facts.live_runs

        clock, left = asyncio.get_running_loop().time, self.deadline
        while not decided():
            began = clock()
            if not await self.facts.until(lambda: decided() or behind_a_run(), left):
                job.end_early("failed", "deadline")
                self._spawn(self._signal(job))
            left -= clock() - began
            await self.facts.until(lambda: decided() or not behind_a_run())

    async def _follow_run(self, job):
        run = job.run
        job.shown = Ending("in_flight")
        self.clients.tell(HostEvent("started", job.id, "in_flight", ""))
        await self.facts.until(
            lambda: run.ending and (run.proof is not None or (self.stopping and not run.overdue))
        )
        if not run.overdue:
            return run.ending
        return Ending("cancelled", "deadline") if run.proof else Ending("failed", "unproven")

    async def _listen(self):
        for seen in itertools.count():
            report = await self.engine.next_report(seen)
            if run := self.facts.learn(report):
                self._spawn(self._supervise(run))
                self._spawn(self._prove(run))
            if report.kind in ("tool_started", "tool_ended"):
                self.clients.tell(HostEvent("tool", None, None, report.tool))

    async def _supervise(self, run):
        """Abort, between tools, a run that falls silent or whose prompts have all ended without it."""
        await self.facts.until(lambda: run.jobs or run.ending)
        while not (run.ending or run.overdue or run.unwanted):
            heard = run.reports
            run.overdue = not await self.facts.until(lambda heard=heard: run.reports > heard, self.deadline)
        await self._abort_between_tools(run)

    async def _abort_between_tools(self, run):
        await self.facts.until(lambda: run.ending or not run.tools)
        await self._abort_once(run)

    async def _prove(self, run):
        await self.facts.until(lambda: run.ending or self.stopping)
        provable = self.gives_proof and run.handle is not None
        run.proof = provable and await keep_trying(lambda: self.engine.proof(run.handle))
        self.facts.changed()

    async def _abort_once(self, run):
        if not run.aborted and not run.ending:
            run.aborted = True
            await keep_trying(lambda: self.engine.abort(run.handle))

    async def _signal(self, job):
        if job.submitted and not job.signalled:
            job.signalled = True
            await keep_trying(lambda: self.engine.signal(job.id))

    async def _interrupt(self, code):
        unstarted = [job for job in self.facts.jobs.values() if not job.closed and not job.run]
        for job in unstarted:
            job.end_early("cancelled", code)
        self.facts.changed()
        for job in unstarted:
            await self._signal(job)
        for run in self.facts.live_runs:
            await self._abort_once(run)

    async def _wind_down(self):
        """Wait a little for the runs, and for as long as it takes for the ends that are known."""

        def written(job):
            still_running = job.run and (not job.run.ending or (job.run.overdue and job.run.proof is None))
            return job.closed or (still_running and not job.early_end)

        self.stopping = True
        self.staging.drop()
        await self._interrupt("stopped")
        await self.facts.until(lambda: not self.facts.live_runs, GRACE)
        await self.facts.until(lambda: all(map(written, self.facts.jobs.values())))


def _validate(request):
    if request.uploads and request.inline:
        raise Declined("invalid_input", "images are either staged or inline")
    if request.reference is not None and not request.reference.strip():
        raise Declined("invalid_input", "the reference is blank")
