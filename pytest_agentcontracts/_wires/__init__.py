"""The providers' APIs. A wire turns bytes into a neutral request and a neutral answer into bytes.

No wire knows of the clock, the journal or faults.
"""

from .bedrock import BedrockWire
from .chat import ChatWire
from .gemini import GeminiWire
from .messages import MessagesWire
from .responses import ResponsesWire
from .wire import Wire

DEFAULT = ChatWire.name


def pytest_agent_wires() -> list[type[Wire]]:
    return [ChatWire, ResponsesWire, MessagesWire, GeminiWire, BedrockWire]
