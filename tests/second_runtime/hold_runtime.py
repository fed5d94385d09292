"""A threaded supervisor. It logs each request before sending it, so a crash cannot hide one.

A request with no reply in the log is a lost one. Wakes are never acknowledged: the record that
carries a wake's news also has its id, which the next wait passes as `after`.
"""

import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from second_runtime.chat_client import Lost, StopButton
from second_runtime.record_log import RecordLog
from second_runtime.turn_runtime import Rounds, TooManyRounds

POLL = 20
SECOND_HOLD_PAUSE = 30


class EndedUnknown(Exception):
    """Its argument is the reason."""


@dataclass
class Desk:
    """What passes between a task and its owner."""

    messages: deque = field(default_factory=deque)
    order: str | None = None
    events: list = field(default_factory=list)


class Foreman:
    def __init__(self, client, store, tools, daemon, notify):
        self.client, self.store, self.daemon, self.notify = client, store, daemon, notify
        self.tools = {tool.name: tool for tool in tools}
        self.desks = defaultdict(Desk)

    def work(self, task):
        """Start the task or go on with it. Gives its status, its text and whether it recovered."""
        log = RecordLog(self.store, f"task/{task.id}")
        rounds = Rounds(self.client, self.tools, None, log, StopButton())
        return Job(task, rounds, self.desks[task.id], self.daemon, self.notify).run()


class Job:
    def __init__(self, task, rounds, desk, daemon, notify):
        self.task, self.rounds, self.desk, self.daemon, self.notify = task, rounds, desk, daemon, notify
        self.log = rounds.log

    def run(self):
        end = self.log.last("end") or self._reach_the_end()
        if not self.log.last("released"):
            with suppress(OSError), self._connection() as connection:
                self.daemon.release(connection, self.task.id)
                self.log.append("released")
        return end["status"], end["text"], bool(self.log.last("recovering"))

    def _reach_the_end(self):
        try:
            end = {"status": "completed", "text": self._converse()}
        except EndedUnknown as reason:
            self.desk.events.append(("ended", max(1, self._cycle()), str(reason)))
            end = {"status": "ended_unknown", "text": ""}
        with suppress(OSError):
            self.log.append("end", **end)
        return end

    def _converse(self):
        if self.log.last("damaged"):
            raise EndedUnknown("record_unreadable")
        if not self.log.records:
            self.log.append("user", text=self.task.prompt)
        while (answer := self.rounds.answer()) is None:
            if self._owes_a_wait():
                self._sit_out_the_loss()
            self._play_round()
        return answer

    def _play_round(self):
        if self._is_out_of_rounds():
            raise TooManyRounds(f"No answer after {self.task.max_rounds} rounds")
        self.rounds.run_open_calls()
        self.log.append("request")
        with suppress(Lost):
            self.rounds.record(self.rounds.ask(resend_lost=False))

    def _owes_a_wait(self):
        return self.log.last("user", "reply", "request", "recovering")["kind"] == "request"

    def _is_out_of_rounds(self):
        return len(self.log.all("request")) >= self.task.max_rounds

    def _cycle(self):
        return len(self.log.all("holding"))

    def _sit_out_the_loss(self):
        if self._is_out_of_rounds():
            raise EndedUnknown("round_limit")
        if self.log.records[-1]["kind"] == "holding":
            self._hold()
        elif leaf := self._only_live_leaf():
            self._mark("holding", leaf=leaf)
            self._hold()
        else:
            self._recover()

    def _only_live_leaf(self):
        if not self.task.supervisor:
            return None
        states = {leaf: self._probe(leaf) for leaf in self.task.leaves}
        running = [leaf for leaf, state in states.items() if state == "running"]
        return running[0] if len(running) == 1 and None not in states.values() else None

    def _probe(self, leaf):
        with suppress(ConnectionError, PermissionError), self._connection() as connection:
            return self.daemon.probe(connection, leaf)
        return None

    def _recover(self):
        while not self.rounds.client.is_reachable():
            self._obey()
            time.sleep(POLL)
        self.log.append("recovering")

    def _hold(self):
        leaf, cycle = self.log.last("holding")["leaf"], self._cycle()
        self.desk.events.append(("entered", cycle, ""))
        with suppress(OSError):
            self.notify(f"A request was lost. Waiting for news from {leaf}.")
        if cycle > 1:
            time.sleep(SECOND_HOLD_PAUSE)
        self.desk.events.append(("resumed", cycle, self._await_news(leaf)))

    def _await_news(self, leaf):
        while True:
            self._obey()
            if self.desk.messages:
                self._mark("user", text=self.desk.messages.popleft())
                return "owner_input"
            if wake := self._poll(leaf):
                self._obey()
                self._mark("user", text=f"{wake.leaf} reports ({wake.kind}): {wake.news}", wake=wake.id)
                return ""

    def _poll(self, leaf):
        used = max(record.get("wake", 0) for record in self.log.all("user"))
        try:
            with self._connection() as connection:
                return self.daemon.wait(connection, leaf, after=used, timeout=POLL)
        except PermissionError:
            raise EndedUnknown("wait_refused") from None
        except ConnectionError:
            time.sleep(POLL)
            return None

    def _obey(self):
        if self.desk.order:
            raise EndedUnknown(self.desk.order)

    def _mark(self, kind, **fields):
        try:
            self.log.append(kind, **fields)
        except OSError:
            raise EndedUnknown("ack_failed") from None

    @contextmanager
    def _connection(self):
        connection = self.daemon.connect()
        try:
            yield connection
        finally:
            self.daemon.close(connection)
