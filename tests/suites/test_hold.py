import contextlib
from types import SimpleNamespace

import pytest

from agentcontracts_reference.adapter.hold import ReferenceHold
from agentcontracts_reference.folder import FolderRecords
from agentcontracts_suites.hold import SUITE, Delegates
from agentcontracts_suites.hold.steps import ANSWER, TASK, Setup
from pytest_agentcontracts import attempt, calls, delay, says, start
from pytest_agentcontracts._engine.judge import Judge
from pytest_agentcontracts._kernel.fake import Blocking
from second_runtime import test_turn_and_hold as second
from suites.polling_supervisor import PollingSupervisor
from suites.sound_designs import documented, not_passed, play

NO_EVENTS = {"hold.events_tell_the_story": "unsupported"}
CLOSES_NOTHING = {"hold.failed_cleanup_keeps_the_answer": "unsupported"}


def test_the_manuals_adapter_passes():
    assert not_passed(SUITE, documented("suites/hold.md", "MySupervisor")) == NO_EVENTS


def test_a_runtime_that_polls_and_acknowledges_passes():
    assert not_passed(SUITE, PollingSupervisor) == NO_EVENTS | CLOSES_NOTHING


class InFiles(PollingSupervisor):
    features = set()

    def setup(self):
        super().setup()
        self.world.store = SimpleNamespace(sync=Blocking(self.records(self.world.tmp_path)))

    records = FolderRecords


class TakesAFailedReadForNoRecord(InFiles):
    class records(FolderRecords):
        async def get(self, key):
            with contextlib.suppress(OSError):
                return await super().get(key)


def test_a_hold_in_files_is_judged_as_one_in_the_store():
    assert not_passed(SUITE, InFiles) == NO_EVENTS | CLOSES_NOTHING
    contract = SUITE.contracts["hold.failed_read_keeps_the_record"]
    assert Judge(TakesAFailedReadForNoRecord).judge(SUITE, contract, None)["verdict"] == "violated"


class OwnCursorInFiles(second.TestThreadedForeman):
    """It polls, and marks a wake as used in a file of its own, not at the daemon. So does ouroboros."""

    features = {"hold_events"}

    def setup(self):
        self.world.store = SimpleNamespace(sync=Blocking(FolderRecords(self.world.tmp_path)))
        super().setup()


class WaitsInFiles(ReferenceHold):
    """It does not poll: one wait lasts until there is news."""

    features = {"hold_events"}

    async def setup(self):
        self.world.store = FolderRecords(self.world.tmp_path)
        await super().setup()


@pytest.mark.slow
@pytest.mark.parametrize("driver", [OwnCursorInFiles, WaitsInFiles])
def test_each_way_to_wait_passes_with_its_hold_in_files(driver):
    assert not_passed(SUITE, driver) == {}


def test_the_reference_passes_on_the_responses_wire():
    assert not_passed(SUITE, type("OnResponses", (ReferenceHold,), {"wire": "openai-responses"})) == {}


@pytest.mark.parametrize(
    "constants",
    [
        {"reaction_time": 0},
        {"second_hold_backoff": 5},
        {"second_hold_backoff": (9, 3)},
        {"pooled_connections": -1},
    ],
)
def test_senseless_constants_are_refused(constants):
    with pytest.raises(Exception, match=next(iter(constants))):
        type("Wrong", (ReferenceHold,), constants).validate()


def test_declaring_events_without_giving_them_is_refused():
    with pytest.raises(Exception, match=r"does not define hold_events\(\)"):
        type("Wrong", (PollingSupervisor,), {"features": {"hold_events"}}).validate()


def test_the_reference_obeys_a_stop_outside_a_hold():
    async def story(world, runtime):
        setup = Setup(world, runtime)
        world.provider.script(calls("lookup", query="rows"), says(ANSWER))
        tool = world.inject("tool.call", delay(10))
        task = start(runtime.supervise(TASK))
        await tool.reached()
        await runtime.stop(TASK.id)
        assert "stopped" in str((await attempt(task)).error)
        assert (len(world.journal.requests()), len(setup.releases())) == (1, 1)

    play(story, ReferenceHold, [Delegates])
