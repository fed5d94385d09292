import json
import textwrap

import pytest

LOOP = """
import json

import httpx

from pytest_agentcontracts import TurnDriver


class Loop(TurnDriver):
    async def run(self, prompt):
        provider = self.world.provider
        tools = [{"type": "function", "function": {"name": tool.name}} for tool in self.world.tools]
        messages = [{"role": "user", "content": prompt}]
        async with httpx.AsyncClient(headers={"api-key": provider.api_key}) as client:
            for _ in range(self.world.max_rounds):
                body = {"model": provider.model, "messages": messages, "tools": tools}
                response = await client.post(f"{provider.base_url}/chat/completions", json=body)
                messages.append(message := response.raise_for_status().json()["choices"][0]["message"])
                if not message.get("tool_calls"):
                    return message["content"]
                for call in message["tool_calls"]:
                    tool = self.world.tools[call["function"]["name"]]
                    result = await tool.call(json.loads(call["function"]["arguments"]))
                    messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        raise RuntimeError("too many rounds")
"""


class Project:
    """An empty project in which pytest runs as a user would run it."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path
        pytester.makeini("[pytest]")

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def adapter(self, *edits, name="adapter.py", more=""):
        text = LOOP
        for old, new in edits:
            assert old in text
            text = text.replace(old, new)
        self.write(name, text + textwrap.dedent(more))

    def run(self, *arguments, autoload=False):
        with pytest.MonkeyPatch.context() as patch:
            if not autoload:
                patch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
                arguments = ("-p", "pytest_agentcontracts", *arguments)
            result = self.pytester.runpytest_subprocess(*arguments, timeout=600)
        result.text = "\n".join([*result.outlines, *result.errlines])
        return result

    def results(self, name="report.json"):
        return json.loads((self.path / name).read_text(encoding="utf-8"))["results"]


@pytest.fixture
def project(pytester):
    return Project(pytester)
