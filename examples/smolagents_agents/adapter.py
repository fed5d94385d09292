"""Both of smolagents' agents at their default settings.

pip install -r requirements.txt
pytest --agent-runtime adapter.py
"""

from typing import Any

import smolagents
from smolagents.memory import ToolCall

from pytest_agentcontracts import Caller, Tool, TurnDriver


class ScriptedTool(smolagents.Tool):
    """smolagents' `@tool` reads a function's source, and a scripted tool has none."""

    output_type = "string"
    skip_forward_signature_validation = True

    def __init__(self, scripted: Tool) -> None:
        super().__init__()
        self.name, self.description, self.forward = scripted.name, scripted.description, scripted.function
        self.inputs = {}
        for name, schema in scripted.parameters["properties"].items():
            optional = {} if name in scripted.parameters["required"] else {"nullable": True}
            self.inputs[name] = {"type": schema["type"], "description": f"The {name}.", **optional}


class SmolagentsToolCalling(TurnDriver):
    """Native calls under `tool_choice="required"`. The answer is a call of `final_answer`."""

    features = {"streaming", "sessions", "events"}
    kind: type[smolagents.MultiStepAgent] = smolagents.ToolCallingAgent

    def setup(self) -> None:
        endpoint = self.world.provider
        self.agent = self.kind(
            model=smolagents.OpenAIModel(
                endpoint.model, api_base=endpoint.base_url, api_key=endpoint.api_key
            ),
            tools=list(map(ScriptedTool, self.world.tools)),
            max_steps=self.world.max_rounds,
            stream_outputs=True,
            verbosity_level=smolagents.LogLevel.OFF,
        )

    def run(self, prompt: str, caller: Caller) -> str:
        """What the model writes is its working, so the caller is shown the calls and the final answer."""
        calls: list[str] = []
        for event in self.agent.run(prompt, reset=False, stream=True):
            if isinstance(event, ToolCall):
                calls.append(event.id)
                caller.sync.call(event.id, event.name)
            while calls and isinstance(event, smolagents.ActionStep):  # the step's end is that of its calls
                caller.sync.result(calls.pop(0))
        if isinstance(self.agent.memory.steps[-1].error, smolagents.AgentMaxStepsError):
            raise RuntimeError("The agent has used all its steps.")
        caller.sync.text(str(event.output))
        return str(event.output)

    def cancel(self) -> None:
        self.agent.interrupt()


class SmolagentsCode(SmolagentsToolCalling):
    """The tools are in the prompt, and the model calls them by writing Python."""

    kind = smolagents.CodeAgent

    def write_call(self, name: str, arguments: dict[str, Any], thought: str) -> str:
        return f"Thought: {thought}\n<code>\nprint({name}(**{arguments!r}))\n</code>"

    def write_answer(self, text: str) -> str:
        return f"Thought: That is all.\n<code>\nfinal_answer({text!r})\n</code>"
