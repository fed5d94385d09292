"""A second sound design for the `verbs` suite: no transactions, and no check before the steps.

It notes its intent, commits each step by itself, and undoes them if it fails, or when it next starts.
"""

import asyncio
import json

from agentcontracts_suites.verbs import VerbResult, VerbsDriver


class CompensatingVerbs(VerbsDriver):
    verb = "review"
    steps = ("reserve", "check_out", "annotate", "submit")
    effect = None
    refetch_marker = "reload"

    async def setup(self):
        self.lock = asyncio.Lock()
        await self.compensate()

    async def run_verb(self, verb, task, agent):
        async with self.lock:
            await self.world.store.put("intent", json.dumps([task, agent]).encode())
            try:
                for step in self.steps:
                    if await self.world.board.step(task, step, agent) is None:
                        last = step == self.steps[-1]
                        return VerbResult("declined") if last else VerbResult("invalid_state", "Reload it.")
                await self.world.store.delete("intent")
                return VerbResult("done")
            finally:
                await self.compensate()

    async def compensate(self):
        if intent := await self.world.store.get("intent"):
            task, agent = json.loads(intent)
            for step in reversed(self.steps[:-1]):  # a verb whose last step has landed stands
                await self.world.board.undo(task, step, agent)
            await self.world.store.delete("intent")
