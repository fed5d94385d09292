from agentcontracts_reference.adapter.launch import ReferenceLaunch
from agentcontracts_suites.launch import SUITE, Workflows
from agentcontracts_suites.launch.steps import FINAL_TEXT, NAME, SESSION, offer_workflow
from pytest_agentcontracts import start
from suites.sound_designs import documented, not_passed, play


def test_the_manuals_adapter_passes():
    verdicts = not_passed(SUITE, documented("launch.md", "ChatLaunches"))
    assert verdicts == {"launch.result_survives_a_full_disk": "unsupported"}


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
