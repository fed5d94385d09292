"""A host that shares no code and few choices with the reference, and has to pass every contract too.

It handles one message at a time, so a slow write stalls it. It writes its whole state in a transaction, ahead
of the submission. It asks for proof late, and publishes no end until then. Its deadline wins every race,
and progress renews it. It ignores repeated chunks, and its stop goes on trying where another would raise.
"""

import asyncio
import hashlib
import json
from dataclasses import dataclass, field
from itertools import count

from agentcontracts_suites.host import TOOL_ACTIVITY, HostDriver, HostEvent, Image, Refused, Result

OPEN = ("accepted", "in_flight")


@dataclass
class Job:
    size: int
    idle_since: float
    receipt: asyncio.Future
    facts: set = field(default_factory=set)
    run: str | None = None


class TestActorHost(HostDriver):
    features = {"uploads", "references", "capabilities", "store", "admission_deadline", "run_deadline"}

    async def setup(self):
        self.settings = await self.world.settings.read()
        self.now = asyncio.get_running_loop().time
        self.turn = asyncio.Lock()
        self.numbers = count(1)
        self.clients, self.uploads, self.jobs, self.runs, self.log = {}, {}, {}, {}, []
        self.current, self.stopping = None, False
        self.tasks = [asyncio.create_task(self.listen()), asyncio.create_task(self.tick())]
        self.rows = json.loads(await self.world.store.get("state") or "{}")
        for row in self.rows.values():
            if row["state"] in OPEN:
                row.update(state="failed", code="lost")

    async def teardown(self):
        for task in self.tasks:
            task.cancel()

    # Records and events

    async def write(self, name, **changes):
        rows = {**self.rows, name: {**self.rows.get(name, {}), **changes}}
        while True:
            try:
                async with self.world.store.transaction() as transaction:
                    await transaction.put("state", json.dumps(rows).encode())
            except OSError:
                await asyncio.sleep(1)
            else:
                self.rows = rows
                return

    async def publish(self, event):
        self.log.append(event)
        for connection, capabilities in list(self.clients.items()):
            may_see = event.kind != "tool" or TOOL_ACTIVITY in capabilities
            if may_see and not await self.send(connection, event):
                await self.send(connection, HostEvent("other", text="Please replay."))

    async def send(self, connection, event):
        try:
            return await asyncio.wait_for(self.world.transport.send(connection, event), 10)
        except OSError:
            return False

    async def conclude(self, name, state, code=None):
        if self.rows[name]["state"] in OPEN:
            await self.write(name, state=state, code=code)
            await self.publish(HostEvent("ended", name, state))
        if not self.jobs[name].receipt.done():
            self.jobs[name].receipt.set_result(Refused("busy"))

    async def withdraw(self, name, state, code):
        self.jobs[name].facts.add("signalled")
        await self.world.engine.signal(name)
        await self.conclude(name, state, code)

    def waiting(self):
        return [name for name in self.jobs if self.rows[name]["state"] == "accepted"]

    # The engine

    async def listen(self):
        for seen in count():
            report = await self.world.engine.next_report(seen)
            async with self.turn:
                for name in report.submissions:
                    await self.hear_of_job(name, self.jobs[name], report)
                await self.hear_of_run(report)

    async def hear_of_job(self, name, job, report):
        facts, kind = job.facts, report.kind
        if kind == "returned" and "signalled" in facts and not facts & {"queued", "promoted"}:
            facts.add("removed")
        facts.add("started" if kind in ("run_started", "joined") else kind)
        job.idle_since = self.now()
        if kind in ("accepted", "queued") and not job.receipt.done():
            job.receipt.set_result(None)
        elif kind in ("run_started", "joined"):
            job.run = report.run
            if name in self.waiting():
                await self.write(name, state="in_flight")
                await self.publish(HostEvent("started", name))
            else:
                await self.abort_run(report.run)
        elif kind in ("removed", "never_started", "failed") and "started" not in facts:
            await self.conclude(
                name, "cancelled" if kind == "removed" else "failed", report.code or "internal"
            )

    async def hear_of_run(self, report):
        run = self.runs.setdefault(report.run, {"tools": 0})
        if report.kind == "run_started":
            self.current = report
        elif report.kind in ("tool_started", "tool_ended"):
            run["tools"] += 1 if report.kind == "tool_started" else -1
            for job in self.jobs.values():
                job.idle_since = self.now()
            await self.publish(HostEvent("tool", text=report.tool))
        elif report.kind == "run_ended":
            self.current, run["outcome"] = None, report.outcome
            run["code"] = (report.code or "internal") if report.outcome == "failed" else None
            for job in self.jobs.values():
                job.idle_since = self.now()
        if report.kind == "run_ended" or (report.kind == "run_started" and self.stopping):
            self.tasks.append(asyncio.create_task(self.settle(report.run)))

    async def settle(self, handle):
        proven = handle is not None and await self.world.engine.proof(handle)
        ending = self.runs[handle] if proven else {"code": "unproven"}
        async with self.turn:
            for name, job in list(self.jobs.items()):
                if "started" in job.facts and job.run == handle:
                    job.facts.add("settled" if proven else "unproven")
                    await self.conclude(name, ending.get("outcome", "failed"), ending.get("code"))

    async def abort_run(self, handle):
        run = self.runs.setdefault(handle, {"tools": 0})
        if handle is not None and not run.keys() & {"aborted", "outcome"}:
            run["aborted"] = True
            await self.world.engine.abort(handle)

    async def tick(self):
        while True:
            await asyncio.sleep(self.settings.deadline / 4)
            async with self.turn:
                for name, job in list(self.jobs.items()):
                    if self.now() - job.idle_since < self.settings.deadline:
                        continue
                    if name in self.waiting() and self.current is None:
                        await self.withdraw(name, "failed", "timeout")
                    elif job.run and not self.runs[job.run]["tools"]:
                        await self.abort_run(job.run)

    # The driver

    async def connect(self, connection):
        self.clients[connection] = set()

    async def close(self, connection):
        self.clients.pop(connection, None)

    async def hello(self, connection, capabilities):
        self.client(connection).update(capabilities)
        return (
            ["prompt", "begin"] if self.settings.liveness and self.settings.settlement_proof else ["prompt"]
        )

    async def replay(self, connection, capabilities):
        await self.hello(connection, capabilities)
        return [
            event for event in self.log if event.kind != "tool" or TOOL_ACTIVITY in self.clients[connection]
        ]

    def client(self, connection):
        if connection not in self.clients:
            raise Refused("gone")
        return self.clients[connection]

    def live_uploads(self):
        return {
            key: upload
            for key, upload in self.uploads.items()
            if key[0] in self.clients and self.now() < upload["expires"]
        }

    def upload(self, connection, name):
        self.client(connection)
        if (connection, name) not in self.live_uploads():
            raise Refused("unavailable")
        return self.uploads[connection, name]

    async def quota_in_use(self):
        """Derived from the facts each time, so there is no release to get wrong."""

        def is_free(facts):
            if "started" in facts:
                return "settled" in facts
            return facts & {"returned", "failed"} and facts & {"removed", "never_started"}

        held = sum(job.size for job in self.jobs.values() if not is_free(job.facts))
        return held + sum(upload["size"] for upload in self.live_uploads().values())

    async def begin(self, connection, media_type, size, sha256):
        if "begin" not in await self.hello(connection, ()):
            raise Refused("unsupported")
        if size <= 0:
            raise Refused("invalid_input")
        if await self.quota_in_use() + size > self.settings.quota:
            raise Refused("over_quota")
        name = str(next(self.numbers))
        expires = self.now() + self.upload_lease
        self.uploads[connection, name] = {
            "type": media_type,
            "size": size,
            "sha256": sha256,
            "chunks": {},
            "expires": expires,
        }
        return name

    async def append(self, connection, upload, offset, chunk):
        found = self.upload(connection, upload)
        if offset + len(chunk) > found["size"]:
            raise Refused("invalid_input")
        found["chunks"][offset] = chunk

    async def finish(self, connection, upload):
        found = self.upload(connection, upload)
        data = b"".join(chunk for _, chunk in sorted(found["chunks"].items()))
        if (len(data), hashlib.sha256(data).hexdigest()) != (found["size"], found["sha256"]):
            del self.uploads[connection, upload]
            raise Refused("invalid_input")
        found["image"] = Image(found["type"], data)

    async def discard(self, connection, upload):
        self.uploads.pop((connection, upload), None)

    async def prompt(self, connection, prompt):
        if (prompt.uploads and prompt.inline) or (prompt.reference or "none").isspace():
            raise Refused("invalid_input")
        async with self.turn:
            first = prompt.reference and self.name_of(prompt.reference)
            name = first or await self.submit(connection, prompt)
        refusal = await asyncio.shield(self.jobs[name].receipt) if name in self.jobs else None
        if first or refusal:
            raise Refused("conflict") if first else refusal
        return name

    async def submit(self, connection, prompt):
        self.client(connection)
        if self.stopping:
            raise Refused("busy")
        images = [self.upload(connection, upload).get("image") for upload in prompt.uploads]
        if None in images:
            raise Refused("invalid_input")
        for upload in prompt.uploads:
            del self.uploads[connection, upload]
        name = f"job-{len(self.rows)}"
        size = sum(len(image.data) for image in images)
        job = Job(size, self.now(), asyncio.get_running_loop().create_future())
        await self.write(name, state="accepted", reference=prompt.reference, code=None)
        self.jobs[name] = job
        try:
            await self.world.engine.submit(name, f"<user>{prompt.text}</user>", (*prompt.inline, *images))
        except Exception:
            await self.conclude(name, "failed", "internal")
        return name

    def name_of(self, reference):
        return next((name for name, row in self.rows.items() if row["reference"] == reference), None)

    async def result(self, connection, prompt):
        row = self.rows.get(prompt)
        return row and Result(prompt, row["state"], row["code"])

    async def find(self, connection, reference):
        return await self.result(connection, self.name_of(reference))

    async def abort(self, connection):
        async with self.turn:
            for name in self.waiting():
                await self.withdraw(name, "cancelled", None)
            if self.current:
                await self.abort_run(self.current.run)
            return self.current is not None

    async def stop(self):
        self.stopping = True
        if await self.abort(None):
            self.tasks.append(asyncio.create_task(self.settle(self.current.run)))
        while True:
            try:
                await self.world.transport.stop()
            except OSError:
                await asyncio.sleep(1)
            else:
                return self.clients.clear()

    async def switch_session(self):
        await self.abort(None)
        self.log.clear()
        self.stopping = False
