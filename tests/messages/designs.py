"""Sound runtimes that meet messages and questions otherwise than the reference does."""

import asyncio
import os
from collections import defaultdict
from contextlib import suppress

import httpx
from fastapi import FastAPI, HTTPException

from agentcontracts_reference.adapter.messages import ReferencePausing
from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.errors import TurnFailed, Waiting
from agentcontracts_reference.service.payments import Payments
from agentcontracts_reference.service.storage import Bounded
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import ChannelDriver, Paused, Question, ServiceDriver, TurnDriver

SESSIONS = {"streaming", "sessions", "many_sessions"}


class _Chat(ChannelDriver):
    features = SESSIONS | {"approvals"}

    async def setup(self):
        self.agent, self.seen, self.tasks = build_agent(self.world, self.wire), set(), {}

    async def ending_of(self, chat, text):
        try:
            return await self.agent.run(text, session=chat), False
        except (TurnFailed, OSError):
            return "That has failed.", True

    async def insist(self, chat, text, failed=False):
        for _ in range(100):
            with suppress(OSError):
                async with asyncio.timeout(20):
                    return await self.world.channel.send(chat, text, failed=failed)
            await asyncio.sleep(20)
        return None


class Inline(_Chat):
    """It acknowledges only once the reply is out, and leaves each retry to a patient platform."""

    acknowledge_within, retry_after = 3000, (5, 60, 600)

    async def deliver(self, message):
        async with self.tasks.setdefault(message.id, asyncio.Lock()):
            endings = vars(self).setdefault("endings", {})
            if message.id not in endings:
                endings[message.id] = await self.ending_of(message.chat, message.text)
            if message.id not in self.seen:
                async with asyncio.timeout(20):
                    await self.world.channel.send(message.chat, *endings[message.id])
                self.seen.add(message.id)


class Chatty(_Chat):
    """It says that it is at work, answers in two posts, and turns a message away while it is busy."""

    async def deliver(self, message):
        if message.id not in self.seen:
            self.seen.add(message.id)
            self.tasks[message.id] = asyncio.create_task(self.reply(message.chat, message.text))

    async def reply(self, chat, text):
        busy = vars(self).setdefault("busy", set())
        if chat in busy:
            return await self.insist(chat, "One thing at a time, please.", failed=True)
        busy.add(chat)
        with suppress(OSError):
            await self.world.channel.send(chat, "Working on it.")
        answer, failed = await self.ending_of(chat, text)
        busy.remove(chat)
        for part in [answer] if failed else [answer[:5], answer[5:]]:
            await self.insist(chat, part, failed)
        return None


class Joining(_Chat):
    """It waits a moment for more, answers all that has come as one prompt, and has a stop command."""

    turn, waiting = None, None

    async def setup(self):
        await super().setup()
        self.waiting = defaultdict(list)

    async def deliver(self, message):
        if message.id not in self.seen:
            self.seen.add(message.id)
            self.waiting[message.chat].append(message.text)
            if message.chat not in self.tasks or self.tasks[message.chat].done():
                self.tasks[message.chat] = asyncio.create_task(self.work(message.chat))

    async def work(self, chat):
        while self.waiting[chat]:
            await asyncio.sleep(0.5)
            if texts := self.waiting.pop(chat, None):
                self.turn = turn = asyncio.create_task(self.ending_of(chat, "\n".join(texts)))
                self.turn_of = chat
                await asyncio.wait([turn])
                if not turn.cancelled():
                    await self.insist(chat, *turn.result())

    async def cancel(self):
        if self.turn is not None and not self.turn.done() and self.turn_of == "default":
            self.turn.cancel()
        else:
            self.waiting.pop("default", None)


class Conflicting(TurnDriver):
    """It refuses a copy, and frees the id of a message that has failed."""

    features = SESSIONS | {"message_ids"}

    async def setup(self):
        self.agent, self.seen = build_agent(self.world, self.wire), set()

    async def run(self, prompt, message_id, session="default"):
        if message_id in self.seen:
            raise RuntimeError("409: this message is known")
        self.seen.add(message_id)
        try:
            return await self.agent.run(prompt, session=session)
        except TurnFailed:
            self.seen.remove(message_id)
            raise


class Strict(ReferencePausing):
    """It takes no prompt while a question is open. Its `answer` has no caller."""

    features = ReferencePausing.features - {"message_ids"}

    async def run(self, prompt, caller, session="default"):
        async with self.agent.session(session) as stored:
            is_asking = bool(stored.questions)
        return await (self.turn_away(session) if is_asking else super().run(prompt, caller, None, session))

    async def turn_away(self, session):
        raise RuntimeError("409: answer the open question first")

    async def answer(self, id, yes, session="default"):
        return await super().answer(id, yes, None, session)


class AskingAgain(Strict):
    """It meets such a prompt with the open question."""

    async def turn_away(self, session):
        async with self.agent.session(session) as stored:
            calls = {call.id: call for call in stored.unanswered()}
            raise Paused(
                Question(id, calls[one].name, calls[one].parse()) for id, one in stored.questions.items()
            )


class Withdrawing(ReferencePausing):
    """Its stop button reaches a turn that has paused."""

    async def cancel(self):
        self.world.cancel_tasks()
        async with self.agent.session("default") as stored:
            stored.close_turn()
            await stored.save()


class Lingering(ReferencePausing):
    """A mistake: its stop button does not."""

    async def cancel(self):
        self.world.cancel_tasks()


class Desk(ServiceDriver):
    """A service of its own shape, with a guarded tool and a free one. It does not watch for disconnects."""

    features = {"sessions", "many_sessions", "durable", "store", "approvals", "pauses"}
    own_tools = {"refund": {"order": "A1"}, "remind": {"order": "A1"}}
    guarded_tools = {"refund"}
    upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}, "POST /reminders": {"id": "rm_1"}}}
    app = FastAPI
    asks = True

    async def setup(self):
        payments = httpx.AsyncClient(base_url=os.environ["PAYMENTS_URL"], timeout=None)
        refund = Payments(payments).tool

        async def remind(arguments):
            return (await payments.post("/reminders", json=arguments)).text

        tools = [
            Tool("refund", refund.description, refund.parameters, refund.run, needs_approval=self.asks),
            Tool("remind", "Send a reminder.", refund.parameters, remind),
        ]
        agent = Agent(build_agent(self.world, self.wire).provider, Bounded(self.world.store), tools)
        agent.toolbox.pauses, self.app = True, FastAPI()

        @self.app.post("/{session}")
        async def step(session: str, body: dict):
            turn = (
                agent.run(body["text"], session=session)
                if "text" in body
                else agent.answer(body, session=session)
            )
            try:
                return {"answer": await turn}
            except Waiting as waiting:
                return {
                    "questions": [[id, call.name, call.parse()] for id, call in waiting.questions.items()]
                }
            except (TurnFailed, OSError):
                raise HTTPException(409) from None

        await super().setup()

    async def ask(self, user, prompt):
        return await self.post(user, {"text": prompt})

    async def answer(self, user, id, yes):
        return await self.post(user, {id: yes})

    async def post(self, user, body):
        reply = (await user.client.post(f"/{user.conversation}", json=body)).raise_for_status().json()
        if "questions" in reply:
            raise Paused(Question(*one) for one in reply["questions"])
        return reply["answer"]


class Unguarded(Desk):
    """A mistake: its guarded tool does not ask."""

    asks = False
