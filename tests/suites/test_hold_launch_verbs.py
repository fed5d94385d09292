"""One reference runtime, taken through a launch, a verb and a hold."""

from agentcontracts_reference.adapter.hold import ReferenceHold
from agentcontracts_reference.adapter.launch import ReferenceLaunch
from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.adapter.verbs import WorldBoard
from agentcontracts_reference.launch import Launcher
from agentcontracts_reference.supervisor import Supervisor
from agentcontracts_reference.task import Owner
from agentcontracts_reference.verbs import Verb
from agentcontracts_suites.hold import Delegates, Task, TaskOutcome
from agentcontracts_suites.launch import TurnEvent, Workflows
from agentcontracts_suites.verbs import Board, BoardTask
from pytest_agentcontracts import calls, lose_reply, meanwhile, says, start
from suites.sound_designs import play

PLAN = Verb("plan", ("claim", "set_plan", "start"), "announce")


class WholeRuntime(ReferenceHold, ReferenceLaunch):
    async def setup(self):
        world = self.world
        verb = PLAN.as_tool(WorldBoard(world.board), "supervisor")
        self.agent = build_agent(world, self.wire, extra_tools=[verb])
        self.launcher = Launcher(self.agent, world.workflows)
        self.supervisor = Supervisor(self.agent, world.delegates, Owner(world.owner.notify))


def test_one_runtime_launches_a_workflow_loses_a_race_and_holds_across_a_crash():
    async def story(world, runtime):
        board, task = world[Board], Task("migration", "Take a task, and see it through.", ("leaf",))
        world[Workflows].define("triage", "Filed first and second.")
        await runtime.request_launch("chat", "triage")
        events = await runtime.launch_turn("chat", "/triage")
        assert events == [TurnEvent("text", "Filed first and second."), TurnEvent("terminal")]

        board.add("first", PLAN.steps)
        board.add("second", PLAN.steps)
        world.inject("board.step", meanwhile(lambda: board.block("first")), nth=2)
        world[Delegates].spawn(task.id, task.leaves)
        world.provider.script(
            calls("plan", task="first"), calls("plan", task="second"), lose_reply(), says("All migrated.")
        )
        start(runtime.supervise(task))
        await world.sleep(3600)
        assert board.tasks == {
            "first": BoardTask("first", blocked=True),
            "second": BoardTask("second", PLAN.steps, "supervisor"),
        }

        await world.restart()
        resumed = start(runtime.resume(task))
        await world.sleep(3600)
        assert len(world.journal.requests()) == 3
        world[Delegates].wake("leaf", "succeeded", "4812 rows")
        assert await resumed == TaskOutcome("completed", "All migrated.")

        history = world.journal.requests()[-1].data["request"].messages
        lost_race, won = [message.text for message in history if message.role == "tool"]
        assert "invalid_state" in lost_race
        assert "Fetch it again" in lost_race
        assert "done" in won
        assert "4812 rows" in history[-1].text
        assert len(world.journal.events("board.effect")) == 1

    play(story, WholeRuntime, [Workflows, Board, Delegates])
