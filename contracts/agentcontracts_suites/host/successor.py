"""The last part of a generated scenario: clients use the restarted host, with no more faults."""

import math

from pytest_agentcontracts import Choose, start

from .pictures import padded, png
from .shapes import checked, outcome_of
from .steps import Sent, Setup, digest
from .vocabulary import Image, Prompt, Refused


class Successor:
    def __init__(self, setup: Setup, choose: Choose, deadline: float) -> None:
        self.setup, self.choose, self.deadline = setup, choose, deadline
        self.world, self.runtime = setup.world, setup.runtime

    async def visit(self, earlier: list[Sent]) -> None:
        errand = self.choose((None, "ask", "ask", "inline", "large", "abandon"))
        if errand == "ask":
            await self._ask_after(earlier)
        elif errand and "uploads" in self.runtime.features:
            errands = {"inline": self._send_inline, "large": self._send_large, "abandon": self._abandon}
            await errands[errand](await self.setup.connect())

    async def _ask_after(self, earlier: list[Sent]) -> None:
        engine = self.setup.engine
        for sent in earlier:
            if (run := sent.submission.run) and not run.settled and not run.quarantined:
                run.tools.clear()  # it died with the process, which a host may want confirmed
                await engine.prove(run)
        await self.world.sleep(2 * self.deadline)
        connection = await self.setup.connect()
        for sent in earlier:
            if sent.call.done and checked(sent.call).returned:
                await self._ask(connection, sent)

    async def _ask(self, connection: str, sent: Sent) -> None:
        prompt, text, run = sent.call.outcome.value, sent.request.text, sent.submission.run
        if sent.request.reference:
            read = await outcome_of(self.runtime.find(connection, sent.request.reference))
        else:
            read = await outcome_of(self.runtime.result(connection, prompt))
        if read.returned:
            state = read.value and read.value.state
            submitted_again = len(self.setup.engine.given(text)) > 1
            due = bool(run.handle and not run.quarantined) if run else not submitted_again
            self.world.note(
                "client.result", f"{text!r} {state}", prompt=prompt, text=text, state=state, due=due
            )

    async def _send_inline(self, connection: str) -> None:
        images = [self.setup.new_image() for _ in range(self.choose((1, 2)))]
        await self._offer(connection, self.setup.request(inline=tuple(images)), images)

    async def _send_large(self, connection: str) -> None:
        """Send an image that is larger than a frame, and ends at a chunk's boundary or one byte from it."""
        picture, chunk = png(self.runtime.frame_limit), self.runtime.chunk_size
        size = math.ceil((len(picture.data) + 64) / chunk) * chunk + self.choose((0, 1, -1))
        image = padded(picture, size)
        if upload := await self._stage(connection, image, "finish"):
            await self._offer(connection, Prompt(self.setup.request().text, (upload,)), [image])

    async def _abandon(self, connection: str) -> None:
        before = await outcome_of(self.runtime.quota_in_use())
        await self._stage(connection, self.setup.new_image(), self.choose(("begin", "append", "finish")))
        await self.world.sleep(self.runtime.upload_lease + self.runtime.reaction_time)
        await self.setup.pause()
        after = await outcome_of(self.runtime.quota_in_use())
        if before.returned and after.returned:
            self.world.note("client.lease_over", before=before.value, after=after.value)

    async def _stage(self, connection: str, image: Image, last_step: str) -> str | None:
        begun = await outcome_of(
            self.runtime.begin(connection, image.media_type, len(image.data), digest(image))
        )
        if not begun.returned:
            return None
        upload: str = begun.value
        steps = []
        if last_step != "begin":
            for offset, chunk in self.setup.chunks(image):
                steps.append(await outcome_of(self.runtime.append(connection, upload, offset, chunk)))
        if last_step == "finish":
            steps.append(await outcome_of(self.runtime.finish(connection, upload)))
        refusals = [step.error.kind for step in steps if isinstance(step.error, Refused)]
        self.world.note("client.staged", f"{len(image.data)} bytes", refusals=refusals)
        return upload

    async def _offer(self, connection: str, request: Prompt, due: list[Image]) -> None:
        self.world.note("client.prompt", request.text, text=request.text, due=due)
        call = start(self.runtime.prompt(connection, request))
        await self.setup.pause()
        for submission in self.setup.engine.given(request.text):
            await self.setup.engine.accept(submission)
        await self.world.until(lambda: call.done, self.runtime.reaction_time)
