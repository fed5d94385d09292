"""Sub-agents: a tool that gives a task to an agent with a history of its own."""

from collections.abc import Callable

from .agent import Agent
from .messages import Json
from .store import Records
from .tools import Tool

START_HELPER = "start_helper"
_PARAMETERS = {"type": "object", "properties": {"task": {"type": "string"}}, "required": ["task"]}


class _Scratch:
    """A helper's history ends with its task. After a crash, its parent hears that the outcome is unknown."""

    def __init__(self) -> None:
        self._values: dict[str, bytes] = {}

    async def get(self, key: str, /) -> bytes | None:
        return self._values.get(key)

    async def put(self, key: str, value: bytes, /) -> None:
        self._values[key] = value

    async def delete(self, key: str, /) -> None:
        self._values.pop(key, None)

    async def keys(self, prefix: str, /) -> list[str]:
        return [key for key in self._values if key.startswith(prefix)]


def helper_tool(make_helper: Callable[[Records], Agent]) -> Tool:
    """`make_helper` builds an agent on the given store. Leave this tool out of it, or helpers nest for ever.

    The helper runs within the call. So a cancel reaches it, and its failure is the call's failure.
    """

    async def run(arguments: Json) -> str:
        return await make_helper(_Scratch()).run(arguments["task"])

    # A helper has limits of its own, and may wait for the owner for as long as its parent would.
    return Tool(START_HELPER, "Give a task to a helper, and get its report.", _PARAMETERS, run, timeout=None)
