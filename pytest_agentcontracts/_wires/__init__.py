"""The providers' wire formats: pure functions of bytes, with no clock, journal or faults."""

from collections.abc import Callable

from .chat import ChatCodec
from .messages import MessagesCodec
from .neutral import Codec
from .responses import ResponsesCodec

CODECS: dict[str, Callable[[], Codec]] = {
    "openai-chat": ChatCodec,
    "openai-responses": ResponsesCodec,
    "anthropic-messages": MessagesCodec,
}
