"""One sound loop, and designs that each change how it talks to the model. Some have a fault as well."""

import asyncio
import json
import re

import httpx
import jsonschema
import pydantic

from pytest_agentcontracts import TurnDriver


def function(name, description, /, **properties):
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}


STRING = {"type": "string"}


class Source(pydantic.BaseModel):
    url: pydantic.HttpUrl
    quote: str


class Report(pydantic.BaseModel):
    order: str = pydantic.Field(pattern=r"^[A-Z]{2}-\d{4}$")
    confidence: float = pydantic.Field(gt=0, lt=1)
    summary: str
    sources: list[Source] = pydantic.Field(min_length=2)


class Plain(TurnDriver):
    features = {"sessions", "approvals"}

    async def setup(self):
        self.messages, self.one_at_a_time = [], asyncio.Lock()

    def declared(self, rename=str):
        tools = [
            (rename(tool.name), tool.description, tool.parameters["properties"]) for tool in self.world.tools
        ]
        return [function(name, description, **properties) for name, description, properties in tools]

    def settings(self):
        return {"tools": self.declared()}

    async def complete(self, messages, settings):
        fake = self.world.provider
        body = {"model": fake.model, "messages": messages, **settings}
        async with httpx.AsyncClient(timeout=300, verify=False) as client:
            response = await client.post(
                f"{fake.base_url}/chat/completions",
                json=body,
                headers={"authorization": f"Bearer {fake.api_key}"},
            )
        [choice] = response.raise_for_status().json()["choices"]
        reply = choice["message"]
        if choice["finish_reason"] not in ("stop", "tool_calls") or not (
            reply["content"] or "tool_calls" in reply
        ):
            raise RuntimeError("The reply is unusable.")
        offered = [tool["function"]["name"] for tool in settings.get("tools", [])]
        self.unknown = [
            one["function"]["name"]
            for one in reply.get("tool_calls", [])
            if one["function"]["name"] not in offered
        ]
        return reply

    async def consent(self, name, arguments):
        return await self.world.owner.approve(name, arguments)

    async def execute(self, name, arguments):
        tool = self.world.tools[name]
        jsonschema.validate(arguments, tool.parameters)
        if tool.needs_approval and not await self.consent(name, arguments):
            return "Refused by the owner."
        return await tool.call(arguments)

    async def result_of(self, name, text):
        try:
            if name in self.unknown:
                raise LookupError(name)
            return (await self.execute(name, json.loads(text or "{}"))).encode(
                errors="replace"
            ).decode() or "-"
        except Exception as error:
            return f"Error: {type(error).__name__}"

    def calls_in(self, reply):
        return [
            (one["id"], one["function"]["name"], one["function"]["arguments"])
            for one in reply.get("tool_calls", [])
        ]

    def keep(self, reply, calls, results):
        answers = zip(calls, results, strict=True)
        return [
            reply,
            *({"role": "tool", "tool_call_id": call[0], "content": text} for call, text in answers),
        ]

    def finish(self, reply):
        """The turn's answer if this reply has it, after the reply has joined the history."""
        if self.calls_in(reply):
            return None
        self.messages.append(reply)
        return reply["content"]

    async def run(self, prompt):
        async with self.one_at_a_time:
            return await self.play(prompt)

    async def play(self, prompt):
        self.messages.append({"role": "user", "content": prompt})
        for self.round in range(self.world.max_rounds):  # noqa: B020
            reply = await self.complete(self.messages, self.settings())
            if (answer := self.finish(reply)) is not None:
                return answer
            calls = self.calls_in(reply)
            results = [await self.result_of(name, text) for _, name, text in calls]
            self.messages += self.keep(reply, calls, results)
        return await self.out_of_rounds()

    async def out_of_rounds(self):
        raise RuntimeError("The turn has used all its rounds.")


# Structured answers


class ReturnsAModel(Plain):
    def settings(self):
        shape = {"name": "Report", "schema": Report.model_json_schema()}
        return {**super().settings(), "response_format": {"type": "json_schema", "json_schema": shape}}

    def finish(self, reply):
        text = super().finish(reply)
        return text and Report.model_validate_json(text)


class ReturnsJson(ReturnsAModel):
    def finish(self, reply):
        report = super().finish(reply)
        return report and json.dumps(report.model_dump(mode="json"))


class SchemaInThePrompt(ReturnsAModel):
    async def setup(self):
        await super().setup()
        self.messages.append(
            {"role": "system", "content": f"Answer in JSON: {json.dumps(Report.model_json_schema())}"}
        )

    def settings(self):
        return {"tools": self.declared(), "response_format": {"type": "json_object"}}


class FormatsAfterwards(Plain):
    async def play(self, prompt):
        await super().play(prompt)
        shape = {
            "type": "json_schema",
            "json_schema": {"name": "Report", "schema": Report.model_json_schema()},
        }
        reply = await self.complete(self.messages, {"response_format": shape})
        return Report.model_validate_json(reply["content"]).summary


class AnswersThroughATool(Plain):
    """The tool is named after its type, and its call stays in the history. It has a tool of its own too."""

    def settings(self):
        answer = function("Report", "A report.")
        answer["function"]["parameters"] = Report.model_json_schema()
        return {
            "tools": [function("think", "Think aloud.", idea=STRING), answer, *self.declared()],
            "tool_choice": "required",
        }

    def finish(self, reply):
        [(_, name, text), *_] = calls = self.calls_in(reply)
        if name != "Report":
            return None
        self.messages += self.keep(reply, calls, [f"Accepted: {text}"])
        return Report.model_validate_json(text).model_dump()


# tool_choice


class LooksUpFirst(Plain):
    def settings(self):
        named = {"type": "function", "function": {"name": "lookup"}}
        return {**super().settings(), "tool_choice": "auto" if self.round else named}

    def finish(self, reply):
        assert self.round or [name for _, name, _ in self.calls_in(reply)] == ["lookup"]
        return super().finish(reply)


class PlansFirst(Plain):
    def settings(self):
        named = {"type": "function", "function": {"name": "plan"}}
        tools = [*self.declared(), function("plan", "Write down the steps.", steps=STRING)]
        return {"tools": tools, "tool_choice": "auto" if self.round else named}

    async def execute(self, name, arguments):
        return "Planned." if name == "plan" else await super().execute(name, arguments)


class SumsUpAtTheLimit(Plain):
    async def out_of_rounds(self):
        reply = await self.complete(self.messages, {**self.settings(), "tool_choice": "none"})
        self.messages.append(reply)
        return reply["content"]


class OneCallAtATime(Plain):
    def settings(self):
        return {**super().settings(), "parallel_tool_calls": False}

    def calls_in(self, reply):
        calls = super().calls_in(reply)
        assert len(calls) <= 1
        return calls


# The ways to a tool


class CamelCase(Plain):
    def rename(self, name):
        return "Shop-" + name.title().replace("_", "")

    def settings(self):
        return {
            "tools": [
                function("lookup", "Find a word in the dictionary.", word=STRING),
                *self.declared(self.rename),
            ]
        }

    async def execute(self, name, arguments):
        return await super().execute(
            {self.rename(one.name): one.name for one in self.world.tools}[name], arguments
        )


class SearchesForTools(Plain):
    loaded = frozenset()

    def settings(self):
        found = [tool for tool in self.declared() if tool["function"]["name"] in self.loaded]
        return {"tools": [function("find_tools", "Load more.", keywords=STRING), *found]}

    async def execute(self, name, arguments):
        if name != "find_tools":
            return await super().execute(name, arguments)
        self.loaded |= {tool.name for tool in self.world.tools if arguments["keywords"] in tool.name}
        return "Loaded."


class CallsThroughAWrapper(Plain):
    def settings(self):
        search = function("search_tools", "Search.", query=STRING)
        return {
            "tools": [search, function("call_tool", "Call one.", name=STRING, arguments={"type": "object"})]
        }

    async def execute(self, name, arguments):
        if name == "search_tools":
            return json.dumps(
                [f"shop.{one.name}" for one in self.world.tools if arguments["query"] in one.name]
            )
        prefix, name = arguments["name"].split(".")
        assert prefix == "shop"
        return await super().execute(name, arguments["arguments"])


class Triage(Plain):
    """Each turn begins at the front desk. One specialist has no tools, and can only hand back."""

    async def play(self, prompt):
        self.agent = "desk"
        return await super().play(prompt)

    def settings(self):
        if self.agent == "orders":
            return super().settings()
        others = ["careers", "orders"] if self.agent == "desk" else ["desk"]
        return {
            "tools": [function("transfer_to_agent", "Pass it on.", agent={"type": "string", "enum": others})]
        }

    async def execute(self, name, arguments):
        if name != "transfer_to_agent":
            return await super().execute(name, arguments)
        self.agent = arguments["agent"]
        return "Transferred."


# Calls and results kept as text


class Observations(Plain):
    """The results have no labels, and come in the order of the calls."""

    def keep(self, reply, calls, results):
        told = [{"tool": name, "input": text} for _, name, text in calls]
        return [
            {"role": "assistant", "content": f"I call {told}"},
            {"role": "user", "content": "\n".join(results)},
        ]


class Ledger(Plain):
    """Only a user's message tells of the calls, with a line for each, and the last call first."""

    def keep(self, reply, calls, results):
        lines = [
            f"{name}({text}) gave {result}" for (_, name, text), result in zip(calls, results, strict=True)
        ]
        return [{"role": "user", "content": "\n".join(reversed(lines))}]


class LabelledById(Plain):
    def keep(self, reply, calls, results):
        lines = [f"{result} [{call[0]}]" for call, result in zip(calls, results, strict=True)]
        return [
            {"role": "assistant", "content": json.dumps(calls)},
            {"role": "user", "content": "\n".join(lines)},
        ]


class _InThePrompt(Plain):
    async def setup(self):
        await super().setup()
        self.messages.append({"role": "system", "content": f"You may use: {json.dumps(self.declared())}"})

    def settings(self):
        return {}

    def calls_in(self, reply):
        found = re.search(r"^Action: (\w+)\nInput: (.*)", reply["content"] or "", re.MULTILINE | re.DOTALL)
        return [(None, *found.groups())] if found else []

    def keep(self, reply, calls, results):
        return [reply, {"role": "user", "content": f"Observation: {results[0]}"}]

    def finish(self, reply):
        text = super().finish(reply)
        return text and text.split("Final: ", 1)[1]


class ReAct(_InThePrompt):
    def write_call(self, name, arguments, thought):
        return f"Thought: {thought}\nAction: {name}\nInput: {json.dumps(arguments)}"

    def write_answer(self, text):
        return f"Thought: I know it now.\nFinal: {text}"


class Scratchpad(ReAct):
    """The whole conversation is one user's message, which grows."""

    async def complete(self, messages, settings):
        return await super().complete(
            [{"role": "user", "content": "\n".join(one["content"] for one in messages)}], {}
        )


# Approvals and overlapping turns


class GivesUpWaiting(Plain):
    async def consent(self, name, arguments):
        self.asked = asyncio.ensure_future(super().consent(name, arguments))
        answered, _ = await asyncio.wait([self.asked], timeout=900)
        return bool(answered) and self.asked.result()

    async def play(self, prompt):
        self.asked = None
        answer = await super().play(prompt)
        await asyncio.gather(*filter(None, [self.asked]), return_exceptions=True)
        return answer


class SharesItsHistory(Plain):
    async def run(self, prompt):
        return await self.play(prompt)
