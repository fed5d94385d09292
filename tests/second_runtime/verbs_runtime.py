"""Verbs written from the docs alone, and unlike the reference on purpose.

There is no transaction. Each step is logged before it is taken, and a verb that does not land is compensated,
by its own thread or by the next incarnation.
"""

import contextlib
import time
import uuid

from second_runtime.rooms_runtime import AppendLog

UNDO_PAUSES = (1, 5, 25)
STALE = "Somebody was quicker. Look the task up before you go on."


class Saga:
    def __init__(self, board, store, steps, effect):
        self.board, self.steps, self.effect = board, steps, effect
        self.log = AppendLog(store, "saga/1/")

    def recover(self):
        for saga in dict.fromkeys(record["saga"] for record in self.log.where(kind="trying")):
            self.compensate(saga)

    def run(self, task, agent):
        """Gives the status, and what the agent should do next."""
        saga = uuid.uuid4().hex
        try:
            for step in self.steps:
                self.log.append(kind="trying", saga=saga, task=task, step=step, agent=agent)
                if self.board.step(task, step, agent) is None:
                    self.log.append(kind="refused", saga=saga, step=step)
                    return ("declined", "") if step == self.steps[-1] else ("invalid_state", STALE)
            self.log.append(kind="settled", saga=saga)
        finally:
            self.compensate(saga)
        self.board.fire(self.effect, task)
        return "done", ""

    def compensate(self, saga):
        if self.log.last(kind="settled", saga=saga):
            return
        for tried in reversed(self.log.where(kind="trying", saga=saga)):
            if not self.log.last(kind="refused", saga=saga, step=tried["step"]):
                self.undo(tried["task"], tried["step"], tried["agent"])
        self.log.append(kind="settled", saga=saga)

    def undo(self, task, step, agent):
        for pause in UNDO_PAUSES:
            with contextlib.suppress(OSError):
                return self.board.undo(task, step, agent)
            time.sleep(pause)
        return self.board.undo(task, step, agent)
