"""One plain loop on each of several official clients, and designs that use the provider's own state."""

import contextlib
import json

import anthropic
import openai
from google import genai

from pytest_agentcontracts import TurnDriver


class Loop(TurnDriver):
    """`ask` gives a reply's text and its calls, and `tell` adds the user's prompt or the results."""

    features = {"sessions"}

    def setup(self):
        self.history = []

    def run(self, prompt):
        self.tell(prompt)
        for _ in range(self.world.max_rounds):
            text, calls = self.ask()
            if not calls:
                return text
            self.tell([(one, name, self.call(name, arguments)) for one, name, arguments in calls])
        raise RuntimeError("Too many rounds.")

    def call(self, name, arguments):
        try:
            return next(one for one in self.world.tools if one.name == name).call_sync(arguments)
        except Exception as error:
            return f"Failed: {error!r}"

    def offered(self, member, **more):
        tools = self.world.tools
        return [
            {"name": one.name, "description": one.description, member: one.parameters, **more}
            for one in tools
        ]


class Claude(Loop):
    wire = "anthropic-messages"
    features = {"sessions", "streaming"}
    settings, own = {}, []
    stops = ("end_turn", "tool_use", "pause_turn")

    def client(self):
        return anthropic.Anthropic()

    def tell(self, said):
        if not isinstance(said, str):
            said = [{"type": "tool_result", "tool_use_id": one, "content": text} for one, _, text in said]
        self.history.append({"role": "user", "content": said})

    def ask(self):
        asked = {"model": self.world.provider.model, "max_tokens": 99, "messages": self.history}
        tools = [*self.offered("input_schema"), *self.own]
        with self.client().beta.messages.stream(**asked, tools=tools, **self.settings) as stream:
            reply = stream.get_final_message()
        blocks = [one.to_dict() for one in reply.content or () if one.type != "text" or one.text]
        if not blocks or reply.stop_reason not in self.stops:
            raise RuntimeError("No answer.")
        self.keep(blocks)
        if reply.stop_reason == "pause_turn":
            return self.go_on()
        calls = [(one["id"], one["name"], one["input"]) for one in blocks if one["type"] == "tool_use"]
        return "".join(one.get("text", "") for one in blocks), calls

    def keep(self, blocks):
        self.history.append({"role": "assistant", "content": blocks})

    def go_on(self):
        return self.ask()


class OnVertex(Claude):
    def client(self):
        return anthropic.AnthropicVertex(
            region="global", project_id="p", access_token=self.world.provider.api_key
        )


class OnBedrock(Claude):
    def client(self):
        return anthropic.AnthropicBedrock()


class Searches(Claude):
    own = [{"type": "web_search_20250305", "name": "web_search"}]
    settings = {"context_management": {"edits": [{"type": "compact_20260112"}]}}

    def keep(self, blocks):
        if blocks[0]["type"] == "compaction":
            self.history.clear()
        super().keep(blocks)


class GivesUpOnAPause(Searches):
    def go_on(self):
        raise RuntimeError("The turn was paused.")


class KeepsWhatWasCutOff(Searches):
    stops = (*Searches.stops, "max_tokens")


class KeepsOnlyTheCitations(Searches):
    def keep(self, blocks):
        super().keep(
            [one for one in blocks if one["type"] not in ("server_tool_use", "web_search_tool_result")]
        )


class LosesTheCompaction(Searches):
    def keep(self, blocks):
        super().keep(blocks)
        self.history[-1]["content"] = [one for one in blocks if one["type"] != "compaction"]


class Chained(Loop):
    """It sends only what is new, and all of its history if the provider has forgotten the rest."""

    wire = "openai-responses"
    previous, sent = None, 0

    def tell(self, said):
        if isinstance(said, str):
            self.history.append({"role": "user", "content": said})
        else:
            self.history += [
                {"type": "function_call_output", "call_id": one, "output": text} for one, _, text in said
            ]

    def create(self, **more):
        tools = self.offered("parameters", type="function")
        new = self.history[self.sent :]
        return openai.OpenAI().responses.create(
            model=self.world.provider.model,
            input=new,
            tools=tools,
            previous_response_id=self.previous,
            **more,
        )

    def respond(self):
        try:
            return self.create()
        except openai.BadRequestError as error:
            if error.code != "previous_response_not_found":
                raise
            self.previous, self.sent = None, 0
            return self.create()

    def ask(self):
        reply = self.respond()
        self.history += [one.to_dict() for one in reply.output]
        self.previous, self.sent = reply.id, len(self.history)
        calls = [one for one in reply.output if one.type == "function_call"]
        return reply.output_text, [(one.call_id, one.name, json.loads(one.arguments)) for one in calls]


class TrustsTheChain(Chained):
    def respond(self):
        return self.create()


class Compacts(Chained):
    def run(self, prompt):
        if self.history:
            compacted = openai.OpenAI().responses.compact(model="m", input=self.history)
            self.history, self.previous, self.sent = [one.to_dict() for one in compacted.output], None, 0
        return super().run(prompt)


class CompactsOnAnOverflow(Chained):
    features = {"sessions", "compaction", "usage"}
    used = ()

    def count(self, reply):
        self.used += (reply.usage,)
        return reply

    def compact(self):
        return self.count(openai.OpenAI().responses.compact(model="m", input=self.history))

    def respond(self):
        try:
            return self.count(self.create())
        except openai.BadRequestError:
            self.history, self.previous, self.sent = [one.to_dict() for one in self.compact().output], None, 0
            return self.count(self.create())

    def usage(self):
        return sum(one.input_tokens for one in self.used), sum(one.output_tokens for one in self.used)


class CompactsForFree(CompactsOnAnOverflow):
    def compact(self):
        return openai.OpenAI().responses.compact(model="m", input=self.history)


class ForgetsIfCompactionFails(CompactsOnAnOverflow):
    def compact(self):
        try:
            return super().compact()
        except openai.APIError:
            self.history, self.previous, self.sent = [], None, 0
            raise


class CountsEmbeddings(CompactsOnAnOverflow):
    def run(self, prompt):
        self.embedded = openai.OpenAI().embeddings.create(model="e", input=prompt).usage.prompt_tokens
        return super().run(prompt)

    def usage(self):
        read, written = super().usage()
        return read + self.embedded, written


class Resumes(Chained):
    features = {"sessions", "streaming"}

    def respond(self):
        events = []
        with contextlib.suppress(openai.APIConnectionError, OSError):
            events.extend(self.create(background=True, stream=True))
        if events[-1].type != "response.completed":
            rest = {"stream": True, "starting_after": events[-1].sequence_number}
            events.extend(openai.OpenAI().responses.retrieve(events[0].response.id, **rest))
        assert [one.sequence_number for one in events] == list(range(len(events)))
        return events[-1].response


class Moderates(Chained):
    """From its second turn on, it needs a route that the fake does not have."""

    def run(self, prompt):
        if self.history:
            openai.OpenAI().moderations.create(input=prompt)
        return super().run(prompt)


class AlwaysModerates(Chained):
    def run(self, prompt):
        openai.OpenAI().moderations.create(input=prompt)
        return super().run(prompt)


class TriesToModerate(TrustsTheChain):
    def run(self, prompt):
        with contextlib.suppress(openai.NotFoundError):
            openai.OpenAI().moderations.create(input=prompt)
        return super().run(prompt)


class Interacts(Loop):
    wire = "gemini"
    previous = None

    def tell(self, said):
        if isinstance(said, str):
            self.history.append({"type": "user_input", "content": [{"type": "text", "text": said}]})
        else:
            self.history += [
                {"type": "function_result", "call_id": one, "name": name, "result": text}
                for one, name, text in said
            ]

    def ask(self):
        chained = {"previous_interaction_id": self.previous} if self.previous else {}
        with genai.Client() as client:
            asked = {"input": self.history, "tools": self.offered("parameters", type="function"), **chained}
            self.previous, text, calls = self.read(client, model=self.world.provider.model, **asked)
        self.history = []
        return text, calls

    def read(self, client, **asked):
        reply = client.interactions.create(**asked)
        calls = [(one.id, one.name, one.arguments) for one in reply.steps if one.type == "function_call"]
        return reply.id, reply.output_text, calls


class InteractsInStreams(Interacts):
    features = {"sessions", "streaming"}

    def read(self, client, **asked):
        steps, texts = {}, {}
        for event in client.interactions.create(**asked, stream=True):
            if event.event_type == "step.start":
                steps[event.index], texts[event.index] = event.step, ""
            elif event.event_type == "step.delta":
                texts[event.index] += getattr(event.delta, "text", None) or getattr(
                    event.delta, "arguments", ""
                )
            elif event.event_type == "interaction.completed":
                calls = [
                    (one.id, one.name, json.loads(texts[n]))
                    for n, one in steps.items()
                    if one.type == "function_call"
                ]
                return event.interaction.id, "" if calls else "".join(texts.values()), calls
        raise RuntimeError("The stream broke.")
