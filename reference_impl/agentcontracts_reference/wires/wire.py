"""What every wire provides."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from ..messages import Image, Json, Message
from ..tools import Tool

DONE: Json = {"type": "[DONE]"}
"""Stands for the line `[DONE]`, the one event of a stream that is not JSON."""


@dataclass(frozen=True)
class Reply:
    """A model's message. `cut_off` is the provider's reason if the model did not get to finish."""

    message: Message
    cut_off: str | None = None


class Assembly(Protocol):
    """Builds from a stream's events the body that a whole reply would have had, so one parser reads both."""

    @property
    def complete(self) -> bool:
        """Whether the provider has said that the reply is over. A closed connection does not say so."""

    def add(self, event: Json) -> bool:
        """Take in an event. False if it brought no content, as with a ping."""

    def body(self) -> Json: ...


class Wire(Protocol):
    key_variable: str
    """The environment variable in which the provider's own SDK looks for the key."""

    models_path: str

    def target(self, model: str, stream: bool) -> tuple[str, Json]:
        """The path of a request, and the members by which its body names the model and asks for a stream."""

    def headers(self, api_key: str) -> dict[str, str]: ...

    def request(self, system: str, messages: Sequence[Message], tools: Sequence[Tool]) -> Json: ...

    def assembly(self) -> Assembly: ...

    def parse(self, body: Json) -> Reply:
        """Read a reply. A body of the wrong shape may raise any of Python's lookup and type errors."""


def bearer(api_key: str) -> dict[str, str]:
    return {"authorization": f"Bearer {api_key}"} if api_key else {}


def in_base64(image: Image) -> str:
    return base64.b64encode(image.data).decode()


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{in_base64(image)}"
