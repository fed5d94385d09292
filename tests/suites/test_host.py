"""The reference's host on its own turn loop, guards that no contract reaches, and the manual's adapter."""

import re
import sys
from pathlib import Path

import pytest

from agentcontracts_reference.adapter.host import ReferenceHost, _Transport
from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.host import Host, Limits, Quota, Refused, TurnEngine
from agentcontracts_reference.host.prompt import TRANSITIONS, Phase
from agentcontracts_suites.host import SUITE, TOOL_ACTIVITY, Image, Prompt
from agentcontracts_suites.host.pictures import png
from agentcontracts_suites.host.steps import Sent, Setup, digest
from pytest_agentcontracts import ModelDriver, Suite, attempt, calls, contract, error, hang, hold, says
from pytest_agentcontracts._engine.judge import Judge

DOCS = Path(__file__).parents[2] / "docs/suites/host.md"


class WholeRuntime(ReferenceHost, ModelDriver):
    async def setup(self):
        plain = build_agent(self.world, self.wire)
        self.client = plain.provider.client
        engine = TurnEngine(lambda tools: Agent(plain.provider, plain.store, tools), plain.toolbox.tools)
        self.host = Host(
            engine, _Transport(self.world.transport, True), self.world.store, Limits(deadline=60)
        )
        await self.host.start()

    async def teardown(self):
        await self.host.aclose()
        await self.client.aclose()


def judge(story, driver=WholeRuntime):
    """Play `story(setup)` as a contract, for the sake of the world and its clock."""

    @contract()
    async def play(world, runtime):
        await story(await Setup.open(world, runtime))

    suite = Suite("story", driver=SUITE.driver, contracts=[play], fakes=SUITE.fakes)
    return Judge(driver).judge(suite, play, None)


def passes(story, driver=WholeRuntime):
    result = judge(story, driver)
    assert result["verdict"] == "passed", result["message"]


async def send(setup, *uploads):
    request = setup.request(*uploads)
    return Sent(request, None, None, uploads, await setup.runtime.prompt(setup.owner, request))


@pytest.mark.parametrize("wire", ["openai-chat", "openai-responses", "anthropic-messages"])
def test_a_staged_image_reaches_the_provider_byte_for_byte(wire):
    image = png(300 * 1024)

    async def story(setup):
        world = setup.world
        world.provider.script(says("Grey noise."))
        slow = world.inject("provider.request", hold())
        sent = await send(setup, await setup.stage(image))
        await setup.is_in(sent, "in_flight")
        await setup.keeps(sent, because="the turn is under way")
        slow.lift()
        assert (await setup.is_in(sent, "succeeded")).text == "Grey noise."
        await setup.released(because="the turn is over")
        [request] = world.journal.requests()
        [arrived] = [image for message in request.data["request"].messages for image in message.images]
        assert (arrived.media_type, arrived.data) == ("image/png", image.data)

    passes(story, type("OnThisWire", (WholeRuntime,), {"wire": wire}))


def test_an_abort_ends_the_turn_and_the_queue_goes_on():
    async def story(setup):
        setup.world.provider.script(calls("charge", cents=500), says("Done."))
        setup.world.inject("tool.call", hang())
        watcher = await setup.connect(TOOL_ACTIVITY)
        first, second = await send(setup, await setup.stage()), await send(setup, await setup.stage())
        await setup.is_in(second, "accepted")
        assert [line.data["event"].text for line in setup.transport.delivered(watcher, "tool")] == ["charge"]
        assert await setup.runtime.abort(setup.owner)
        await setup.is_in(first, "cancelled")
        await setup.is_in(second, "succeeded")
        await setup.released(because="both turns are over")

    passes(story)


def test_a_stop_ends_the_turn_and_the_queue_for_good():
    async def story(setup):
        setup.world.provider.script(calls("charge", cents=500))
        setup.world.inject("tool.call", hang())
        first, second = await send(setup, await setup.stage()), await send(setup, await setup.stage())
        await setup.pause()
        await setup.runtime.stop()
        await setup.released(because="the turn has stopped and the queue is empty")
        await setup.world.restart()
        await setup.is_in(first, "cancelled")
        await setup.is_in(second, "cancelled")
        assert len(setup.world.journal.requests()) == 1

    passes(story)


def test_a_failed_turn_shows_a_code_only():
    async def story(setup):
        setup.world.provider.script(error(401))
        result = await setup.is_in(await send(setup), "failed")
        assert (result.code, result.text) == ("provider_error", "")

    passes(story)


def test_bad_requests_are_refused_and_charge_nothing():
    async def story(setup):
        runtime, owner, image = setup.runtime, setup.owner, png(1000)
        for media_type, size in [
            ("text/html", 10),
            ("image/png", 0),
            ("image/png", -5),
            ("image/png", 2**25),
        ]:
            await setup.refuses(runtime.begin(owner, media_type, size, ""), "begin", "invalid_input")
        upload = await setup.stage()
        for prompt in [Prompt(" "), setup.request(upload, upload), Prompt("Hi", inline=(png(300_000),))]:
            await setup.refuses_prompt(prompt, "the prompt", "invalid_input")
        await setup.keeps(upload, because="only one upload is sound")
        for _ in range(14):  # with that upload and the ballast, these fill the sixteen places
            await setup.stage(image)
        await setup.refuses(runtime.begin(owner, "image/png", 10, digest(image)), "begin", "busy")

    passes(story, ReferenceHost)


def test_inline_images_reach_the_engine():
    async def story(setup):
        inline = (Image("image/gif", b"GIF89a"),)
        assert (await setup.send(inline=inline)).submission.images == inline

    passes(story, ReferenceHost)


def test_a_prompt_that_never_starts_fails_and_frees_its_bytes_on_proof():
    async def story(setup):
        sent = await setup.accepted(await setup.stage())
        await setup.wait(24 * 3600)
        assert (await setup.is_in(sent, "failed")).code == "deadline"
        await setup.signalled(sent)
        await setup.keeps(sent, because="the submission is pending")
        await setup.engine.let_return(sent.submission)
        await setup.released(because="the submission returned after its signal")

    passes(story, ReferenceHost)


def test_a_reference_is_free_again_if_its_prompt_was_never_accepted():
    async def story(setup):
        first = await setup.send(reference="order-17")
        await setup.engine.refuse(first.submission)
        assert (await attempt(first.call)).error.kind == "unavailable"
        await setup.accepted(reference="order-17")

    passes(story, ReferenceHost)


@pytest.mark.parametrize("damage", [b"{", b"[]", b'{"version": 2}'])
def test_an_unreadable_record_is_named(damage):
    async def story(setup):
        await setup.accepted()
        [key] = setup.world.store.values
        setup.world.store.damage(key, damage)
        await setup.world.restart()
        await setup.observer()

    result = judge(story, ReferenceHost)
    assert result["verdict"] != "passed"
    assert re.search(r"The record 'host/first/.*' cannot be read", result["message"])


def test_a_charge_counts_at_every_level_and_is_released_once():
    process = Quota(10)
    session = Quota(8, within=process)
    charge, _ = session.charge(6), process.charge(3)
    with pytest.raises(Refused):
        session.charge(2)
    assert (session.in_use, process.in_use) == (6, 9)
    charge.release()
    with pytest.raises(RuntimeError):
        charge.release()
    assert (session.in_use, process.in_use) == (0, 3)


def test_only_the_ends_are_final():
    assert set(Phase) - set(TRANSITIONS) == {Phase.REFUSED, Phase.SUCCEEDED, Phase.FAILED, Phase.CANCELLED}


class CountsKilobytes(ReferenceHost):
    async def quota_in_use(self):
        return self.host.quota.in_use // 1024


class OwnEngine(WholeRuntime):
    async def prompt(self, connection, prompt):
        return "prompt-1"


@pytest.mark.parametrize(("driver", "hint"), [(CountsKilobytes, "count bytes"), (OwnEngine, "world.engine")])
def test_a_miswired_adapter_is_not_an_accusation(driver, hint):
    result = Judge(driver).judge(SUITE, SUITE.contracts["host.upload_is_one_shot"], None)
    assert (result["verdict"], hint in result["message"]) == ("error", True)


def test_a_feature_needs_its_methods():
    class NoFind(ReferenceHost):
        find = SUITE.driver.find

    with pytest.raises(Exception, match=r"'references', but does not define find\(\)"):
        NoFind.validate()


def test_a_lease_too_short_to_judge_is_refused():
    with pytest.raises(Exception, match="reaction_time"):
        type("Hasty", (ReferenceHost,), {"upload_lease": 5}).validate()


def test_the_manuals_adapter_passes(pytester):
    [adapter] = re.findall(r"```python\n(.*?)```", DOCS.read_text(encoding="utf-8"), re.DOTALL)
    [command] = re.findall(r"pytest --agent-runtime reference .*", DOCS.read_text(encoding="utf-8"))
    path = pytester.makepyfile(my_adapter=adapter)
    result = pytester.run(sys.executable, "-m", *command.replace("reference", path.name).split())
    assert result.ret == 0
    assert result.parseoutcomes()["passed"] >= 15
