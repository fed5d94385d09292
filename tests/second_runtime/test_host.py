"""The `host` contracts must pass a sound host that shares no design with the reference."""

from contextlib import contextmanager

from agentcontracts_suites.host import HostDriver, Refused, Result
from second_runtime.host_runtime import Host
from second_runtime.host_staging import LEASE, Declined


@contextmanager
def refusals():
    try:
        yield
    except Declined as error:
        raise Refused(error.kind, str(error)) from error


def as_result(job):
    return job and Result(job.id, job.shown.state, job.shown.code)


class TestSecondHost(HostDriver):
    features = {"uploads", "references", "capabilities", "store", "admission_deadline", "run_deadline"}
    upload_lease = LEASE
    design = Host

    async def setup(self):
        world = self.world
        self.host = self.design(world.engine, world.transport, world.store, await world.settings.read())
        await self.host.start()

    async def teardown(self):
        await self.host.aclose()

    async def connect(self, connection):
        self.host.clients.connect(connection)

    async def close(self, connection):
        self.host.close(connection)

    async def hello(self, connection, capabilities):
        with refusals():
            self.host.clients.require(connection).capabilities.update(capabilities)
        return ["begin", "append", "finish", "discard"] if self.host.offers_uploads else []

    async def replay(self, connection, capabilities):
        with refusals():
            return self.host.clients.replay(connection, capabilities)

    async def prompt(self, connection, prompt):
        with refusals():
            return await self.host.prompt(connection, prompt)

    async def result(self, connection, prompt):
        with refusals():
            return as_result(self.host.result(connection, prompt))

    async def find(self, connection, reference):
        with refusals():
            return as_result(self.host.find(connection, reference))

    async def abort(self, connection):
        with refusals():
            return await self.host.abort(connection)

    async def stop(self):
        await self.host.stop()

    async def switch_session(self):
        await self.host.switch_session()

    async def begin(self, connection, media_type, size, sha256):
        with refusals():
            return self.host.uploads(connection).begin(connection, media_type, size, sha256)

    async def append(self, connection, upload, offset, data):
        with refusals():
            self.host.uploads(connection).append(connection, upload, offset, data)

    async def finish(self, connection, upload):
        with refusals():
            self.host.uploads(connection).finish(connection, upload)

    async def discard(self, connection, upload):
        with refusals():
            self.host.uploads(connection).discard(connection, upload)

    async def quota_in_use(self):
        return self.host.staging.in_use


class CappedHost(Host):
    """Bounds the whole length of every run, also of one that the engine began by itself."""

    async def _supervise(self, run):
        run.overdue = not await self.facts.until(lambda: run.ending or run.unwanted, self.deadline)
        await self._abort_between_tools(run)


class TestCappedHost(TestSecondHost):
    design = CappedHost
