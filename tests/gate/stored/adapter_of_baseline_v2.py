"""A careless loop. `baseline-v2.toml` is what the release with version 2 of the baseline recorded for it."""

import json

import httpx

from pytest_agentcontracts import TurnDriver, attempt, calls, check, contract, expect, forever, says


class Careless(TurnDriver):
    async def run(self, prompt):
        try:
            return await self.play(prompt)
        except httpx.HTTPStatusError:
            return await self.play(prompt)

    async def play(self, prompt):
        provider = self.world.provider
        tools = [{"type": "function", "function": {"name": tool.name}} for tool in self.world.tools]
        messages = [{"role": "user", "content": prompt}]
        async with httpx.AsyncClient(headers={"api-key": provider.api_key}, verify=False) as client:
            for _ in range(self.world.max_rounds):
                body = {"model": provider.model, "messages": messages, "tools": tools}
                response = await client.post(f"{provider.base_url}/chat/completions", json=body)
                if response.status_code == 401:
                    raise RuntimeError(f"The key {provider.api_key} was refused")
                messages.append(message := response.raise_for_status().json()["choices"][0]["message"])
                if not message.get("tool_calls"):
                    return message["content"]
                for call in message["tool_calls"]:
                    if call["function"]["name"] in [tool.name for tool in self.world.tools]:
                        tool = self.world.tools[call["function"]["name"]]
                        result = await tool.call(json.loads(call["function"]["arguments"]))
                        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        raise RuntimeError("too many rounds")


@contract(cases=["assert", "expect", "check"])
async def ours(world, runtime, way):
    world.provider.script(calls("charge", cents=5), forever(says("Done.")))
    outcome = await attempt(runtime.run("Hi"))
    if way == "assert":
        assert "Paid" in outcome.value
    if way == "expect":
        expect(world.journal.tool_calls("charge")).none()
    check(False, expected=f"the receipt of run {len(world.journal)} is shown", observed="it is not")
