"""The providers' formats. A wire only translates; `provider.py` decides what a reply is worth."""

from .anthropic import AnthropicMessages
from .chat import OpenAIChat
from .responses import OpenAIResponses
from .wire import Assembly, Reply, Wire

WIRES: dict[str, Wire] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic-messages": AnthropicMessages(),
}

__all__ = ["WIRES", "Assembly", "Reply", "Wire"]
