from types import SimpleNamespace

from agentcontracts_reference.adapter.launch import ReferenceLaunch
from agentcontracts_reference.launch import Launcher
from agentcontracts_suites.launch import SUITE, TurnEvent, Workflows
from agentcontracts_suites.launch.steps import FINAL_TEXT, NAME, SESSION, offer_workflow
from pytest_agentcontracts import start
from pytest_agentcontracts._engine.judge import Judge
from suites.sound_designs import documented, not_passed, play


def test_the_manuals_adapter_passes():
    verdicts = not_passed(SUITE, documented("suites/launch.md", "ChatLaunches"))
    assert verdicts == {"launch.result_survives_a_full_disk": "unsupported"}


class OwnRecord:
    """The runner is the world's, and the record is the runtime's own. A hidden workflow is unknown."""

    def __init__(self, world):
        self.flows, self.store = world.workflows, world.store

    def __getattr__(self, name):
        return getattr(self.flows, name)

    async def lookup(self, name):
        found = await self.flows.lookup(name)
        return found if found and found.invocable else None

    async def record(self, run):
        if run.status == "awaiting":
            await self.store.put(f"waiting/{run.session}", b"")

    async def runs(self, session):
        return [SimpleNamespace(status="awaiting") for _ in await self.store.keys(f"waiting/{session}")]


class WithARibbon(ReferenceLaunch):
    """Only one text carries a request, a message answers a question, and a ribbon alone tells of failure."""

    carrier = "/meta {name}"

    async def setup(self):
        await super().setup()
        self.launcher = Launcher(self.agent, OwnRecord(self.world))

    async def launch_turn(self, session, text):
        if text not in ("/meta deploy", "/meta survey"):
            return await self.turn(session, text)
        said, end = await super().launch_turn(session, text)
        return [TurnEvent("terminal"), TurnEvent("status", said.text, end.ok)]

    async def turn(self, session, text):
        await self.world.store.delete(f"waiting/{session}")
        return await super().turn(session, text)


def test_a_runtime_with_its_own_record_a_fixed_carrier_and_status_events_passes():
    cannot = "launch.bypasses_the_model", "launch.unreadable_guard_refuses"
    assert not_passed(SUITE, WithARibbon) == dict.fromkeys(cannot, "unsupported")


def test_a_launch_that_is_taken_for_the_answer_is_not_blamed_on_the_record():
    class Answers(WithARibbon):
        async def launch_turn(self, session, text):
            if not await self.world.store.keys(f"waiting/{session}"):
                return await super().launch_turn(session, text)
            await self.world.store.delete(f"waiting/{session}")
            return [TurnEvent("terminal")]

    names = "launch.awaiting_run_refuses", "launch.run_is_recorded"
    taken, recorded = (Judge(Answers).judge(SUITE, SUITE.contracts[name], None) for name in names)
    assert (taken["verdict"], recorded["verdict"]) == ("violated", "passed")
    assert "taken for the run's answer" in taken["message"]


def test_the_reference_shows_the_model_what_a_launch_did():
    async def story(world, runtime):
        offer_workflow(world)
        await runtime.request_launch(SESSION, NAME)
        await runtime.launch_turn(SESSION, "")
        await runtime.turn(SESSION, "Which build was that?")
        [request] = world.journal.requests()
        assert FINAL_TEXT in [message.text for message in request.data["request"].messages]

    play(story, ReferenceLaunch, [Workflows])


def test_the_reference_lets_no_launch_slip_past_a_run_that_is_about_to_ask():
    async def story(world, runtime):
        offer_workflow(world).define(NAME, "Which region?", ends="awaiting")
        await runtime.request_launch(SESSION, NAME)
        first = start(runtime.launch_turn(SESSION, ""))
        await world.settle()
        await runtime.request_launch(SESSION, NAME)
        second = await runtime.launch_turn(SESSION, "")
        assert ((await first)[-1].ok, second[-1].ok) == (True, False)
        assert len(world.journal.events("workflows.start")) == 1

    play(story, ReferenceLaunch, [Workflows])
