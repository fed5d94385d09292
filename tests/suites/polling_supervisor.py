"""A second sound design for the `hold` suite, as unlike the reference as the rules allow.

It is threaded, polls, acknowledges wakes to the daemon, keeps a pooled connection, writes nothing ahead
of a request, keeps its hold apart from its history, and never probes the provider.
"""

import json
import time
from collections import defaultdict
from contextlib import suppress

import httpx

from agentcontracts_suites.hold import DeadSocket, HoldDriver, Refused, TaskOutcome

POLL = 20


class Ended(Exception):
    pass


class Pool:
    """One connection, replaced when it breaks."""

    def __init__(self, daemon):
        self.daemon, self.connection = daemon, None

    def __call__(self, operation, *args, **kwargs):
        self.connection = self.connection or self.daemon.connect()
        try:
            return getattr(self.daemon, operation)(self.connection, *args, **kwargs)
        except DeadSocket:
            self.daemon.close(self.connection)
            self.connection = None
            raise


class Job:
    def __init__(self, world, daemon, task, mailbox):
        self.world, self.store, self.daemon = world, world.store.sync, daemon
        self.task, self.mailbox = task, mailbox
        self.history, self.latch, self.recovered = [{"role": "user", "content": task.prompt}], None, False
        self.rounds = self.holds = 0

    def run(self):
        try:
            self.history = self.load("history", list) or self.history
            self.latch = self.load("latch", dict)
            outcome = TaskOutcome("completed", self.loop(), self.recovered)
        except Ended:
            with suppress(OSError):
                self.save("latch", {"leaf": None})
            outcome = TaskOutcome("ended_unknown")
        with suppress(OSError):
            self.daemon("release", self.task.id)
        return outcome

    def loop(self):
        while self.history[-1]["role"] != "assistant":
            if self.latch:
                self.hold()
            if (reply := self.ask()) is None:
                self.latch_on_the_leaf()
                continue
            self.history.append(reply)
            for call in reply.get("tool_calls") or ():
                tool = self.world.tools[call["function"]["name"]]
                result = tool.call_sync(json.loads(call["function"]["arguments"]))
                self.history.append({"role": "tool", "tool_call_id": call["id"], "content": result})
            self.save("history", self.history)
            self.store.delete(f"{self.task.id}/latch")
            self.latch = None
        return self.history[-1]["content"]

    def ask(self):
        self.rounds += 1
        provider = self.world.provider
        tools = [{"type": "function", "function": {"name": tool.name}} for tool in self.world.tools]
        body = {"model": provider.model, "messages": self.history, "tools": tools}
        with httpx.Client(headers={"authorization": f"Bearer {provider.api_key}"}) as client:
            for _ in range(8):
                try:
                    response = client.post(f"{provider.base_url}/chat/completions", json=body)
                except httpx.TransportError:
                    return None
                if response.status_code != 503:
                    break
                time.sleep(7)
        return response.raise_for_status().json()["choices"][0]["message"]

    def latch_on_the_leaf(self):
        try:
            states = {leaf: self.daemon("probe", leaf) for leaf in self.task.leaves}
            alive = [leaf for leaf in states if states[leaf] == "running" and all(states.values())]
        except OSError:
            alive = []
        self.latch = {"leaf": alive[0]} if self.task.supervisor and len(alive) == 1 else None
        if self.latch is None:
            self.recovered = True
            return
        try:
            self.save("latch", self.latch)
        except OSError:
            raise Ended from None

    def hold(self):
        if self.latch["leaf"] is None or self.rounds >= self.task.max_rounds:
            raise Ended
        with suppress(OSError):
            self.world.owner.sync.notify("Holding.")
        time.sleep(min(8 * self.holds, 15))
        self.holds += 1
        news = None
        while not news:
            if None in self.mailbox:
                raise Ended
            news = self.mailbox.pop(0) if self.mailbox else self.poll()
        self.history += [{"role": "user", "content": news}, {"role": "system", "content": "Be brief."}]

    def poll(self):
        try:
            wake = self.daemon("wait", self.latch["leaf"], timeout=POLL)
            if wake is None or None in self.mailbox:
                return None
            self.daemon("ack", wake.id)
        except DeadSocket:
            time.sleep(POLL)
            return None
        except Refused:
            raise Ended from None
        return json.dumps({"leaf": wake.leaf, "news": wake.news})

    def save(self, name, value):
        self.store.put(f"{self.task.id}/{name}", json.dumps(value).encode())

    def load(self, name, kind):
        stored = self.store.get(f"{self.task.id}/{name}")
        if stored is None:
            return None
        with suppress(ValueError):
            if isinstance(value := json.loads(stored), kind):
                return value
        raise Ended


class PollingSupervisor(HoldDriver):
    features = {"store"}
    pooled_connections = 1

    def setup(self):
        self.daemon = Pool(self.world.delegates.sync)
        self.mailboxes = defaultdict(list)

    def supervise(self, task):
        return Job(self.world, self.daemon, task, self.mailboxes[task.id]).run()

    def resume(self, task):
        return self.supervise(task)

    def tell(self, task_id, text):
        self.mailboxes[task_id].append(text)

    def stop(self, task_id):
        self.mailboxes[task_id].append(None)

    def finalize(self, task_id):
        self.stop(task_id)
