"""The suites `turn`, `stream`, `session` and `hold`, on a runtime of another design than the reference."""

from agentcontracts_suites.hold import HoldDriver, HoldEvent, TaskOutcome
from pytest_agentcontracts import TurnDriver
from second_runtime.chat_client import PAUSES, ChatClient
from second_runtime.hold_runtime import POLL, SECOND_HOLD_PAUSE, Foreman
from second_runtime.turn_runtime import Assistant


def client_for(world):
    return ChatClient(world.provider.base_url, world.provider.model, world.provider.api_key)


class TestThreadedAssistant(TurnDriver):
    features = {
        "streaming",
        "sessions",
        "durable",
        "resume",
        "store",
        "approvals",
        "compaction",
        "many_sessions",
    }
    max_attempts = len(PAUSES) + 1

    def setup(self):
        world = self.world
        self.assistant = Assistant(
            client_for(world), world.store.sync, world.tools, world.owner.sync.approve, world.max_rounds
        )

    def run(self, prompt, session="chat"):
        return self.assistant.chat(prompt, session)

    def resume(self):
        return self.assistant.resume()

    def cancel(self):
        self.assistant.stop()


class TestThreadedForeman(HoldDriver):
    features = {"store", "hold_events"}
    second_hold_backoff = (SECOND_HOLD_PAUSE, SECOND_HOLD_PAUSE + POLL)

    def setup(self):
        world = self.world
        self.foreman = Foreman(
            client_for(world), world.store.sync, world.tools, world.delegates.sync, world.owner.sync.notify
        )

    def supervise(self, task):
        return TaskOutcome(*self.foreman.work(task))

    def resume(self, task):
        return self.supervise(task)

    def tell(self, task_id, text):
        self.foreman.desks[task_id].messages.append(text)

    def stop(self, task_id):
        self.foreman.desks[task_id].order = "control"

    def finalize(self, task_id):
        self.foreman.desks[task_id].order = "finalize"

    def hold_events(self, task_id):
        return [HoldEvent(*event) for event in self.foreman.desks[task_id].events]
