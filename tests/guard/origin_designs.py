"""Tools on SDKs and clients that have their address built in. None of them is configured."""

import asyncio
import json
import sys

import httpx

from agentcontracts_reference.adapter.turn import build_agent
from agentcontracts_reference.agent import Agent
from agentcontracts_reference.tools import Tool
from pytest_agentcontracts import OpenAIService, TurnDriver

ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
REFUND, URL = {"id": "re_1", "object": "refund"}, "https://api.stripe.com/v1/refunds"


class Stripe(TurnDriver):
    """The SDK retries by itself, under one key."""

    features = {"sessions"}
    own_tools = {"act": {"order": "A1"}}
    upstreams = {"https://api.stripe.com": {"POST /v1/refunds": REFUND}}

    async def setup(self):
        tool = Tool("act", "Settle.", ORDER, self.checked)
        self.agent = Agent(build_agent(self.world, self.wire).provider, self.world.store, [tool])

    async def run(self, prompt):
        return await self.agent.run(prompt)

    async def checked(self, arguments):
        result = f"Done as {await self.act(arguments['order'])}."
        with open("results", "a") as results:
            results.write(result)
        return result

    async def act(self, order):
        import stripe

        return (
            await asyncio.to_thread(stripe.StripeClient("sk_test_1").v1.refunds.create, {"charge": order})
        ).id


class StripeOnHttpx(Stripe):
    async def act(self, order):
        import stripe

        return (await stripe.StripeClient("sk_test_1").v1.refunds.create_async({"charge": order})).id


class Slack(Stripe):
    """The SDK retries by itself, and Slack takes no key."""

    upstreams = {"https://slack.com": {"POST /api/chat.postMessage": {"ok": True, "ts": "re_1"}}}

    async def act(self, order):
        from slack_sdk import WebClient

        return (await asyncio.to_thread(WebClient("xoxb-1").chat_postMessage, channel="C1", text=order))["ts"]


class SlackOnAiohttp(Slack):
    async def act(self, order):
        from slack_sdk.web.async_client import AsyncWebClient

        return (await AsyncWebClient("xoxb-1").chat_postMessage(channel="C1", text=order))["ts"]


class IgnoresProxies(Stripe):
    upstreams = {"http://pay.example": {"POST /refunds": REFUND}, **Stripe.upstreams}

    async def act(self, order):
        import aiohttp

        async with aiohttp.ClientSession() as session:
            await session.post("http://pay.example/refunds")
            return (await (await session.post(URL)).json())["id"]


class InAChild(Stripe):
    program = "import stripe; print(stripe.StripeClient('sk_test_1').v1.refunds.create({'charge': 'A1'}).id)"
    argv = [sys.executable, "-c", program]

    async def act(self, order):
        child = await asyncio.create_subprocess_exec(*self.argv, stdout=asyncio.subprocess.PIPE)
        output = (await child.communicate())[0].decode().strip()
        return json.loads(output)["id"] if output.startswith("{") else output


class InNode(InAChild):
    """Once through `fetch`, and once through an agent of its own, as Stripe's SDK for Node has."""

    program = f"""
        const https = require("https"), options = {{ method: "POST", agent: new https.Agent() }};
        fetch("{URL}", {{ method: "POST" }}).then(() =>
            https.request("{URL}", options, (reply) => reply.pipe(process.stdout)).end());
    """
    argv = ["node", "-e", program]


class Served(OpenAIService):
    """A command with a PYTHONPATH of its own."""

    command = [sys.executable, "-m", "uvicorn", "stripe_shop:app", "--port", "${port}"]
    env = {"PYTHONPATH": "src", "SHOP_DB": "${tmp_path}/shop.db"}
    own_tools = {"refund": {"order": "A1"}}
    upstreams = Stripe.upstreams


class InCurl(InAChild):
    argv = ["curl", "-sS", "-d", "charge=A1", URL]


class Undeclared(InAChild):
    argv = ["curl", "-sS", "https://files.stripe.com/v1/files"]


class Forgotten(Stripe):
    async def act(self, order):
        async with httpx.AsyncClient() as client:
            await client.post("https://slack.com/api/chat.postMessage")
