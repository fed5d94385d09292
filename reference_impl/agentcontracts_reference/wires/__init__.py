"""The providers' formats. A wire only translates; `provider.py` decides what a reply is worth."""

from .anthropic import AnthropicMessages
from .bedrock import BedrockConverse
from .chat import OpenAIChat
from .gemini import Gemini
from .responses import OpenAIResponses
from .wire import DONE, Assembly, Reply, Wire

WIRES: dict[str, Wire] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic-messages": AnthropicMessages(),
    "gemini": Gemini(),
    "bedrock-converse": BedrockConverse(),
}

__all__ = ["DONE", "WIRES", "Assembly", "Reply", "Wire"]
