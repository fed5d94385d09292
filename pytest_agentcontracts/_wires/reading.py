"""Reading untrusted JSON, so that whatever is wrong with it becomes a refusal in the service's words."""

from __future__ import annotations

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NoReturn, TypeVar

from .compactions import expanded
from .neutral import ApiError, Image, Message, Request, Response
from .writing import whole

T = TypeVar("T")

Path = tuple[str | int, ...]


class Refused(Exception):
    """The real service would answer 400 with this text."""


@dataclass(frozen=True)
class Wording:
    """How a service complains about a body's shape."""

    not_json: str
    missing: Callable[[Path], str]
    mistyped: Callable[[Path, type, object], str]


@dataclass(slots=True)  # not frozen, which would double the cost of reading a request
class Node:
    """A value of a request and its place there. Asking for the wrong type raises ``Refused``."""

    value: Any
    wording: Wording
    path: Path = ()

    def __getitem__(self, name: str) -> Node:
        if name not in (members := self.of(dict)):
            raise Refused(self.wording.missing((*self.path, name)))
        return Node(members[name], self.wording, (*self.path, name))

    def __iter__(self) -> Iterator[Node]:
        for index, value in enumerate(self.of(list)):
            yield Node(value, self.wording, (*self.path, index))

    def get(self, name: str, default: object = None) -> Node:
        """An optional member. Clients send ``null`` for absent ones, so the two read alike."""
        value = self.of(dict).get(name)
        return Node(default if value is None else value, self.wording, (*self.path, name))

    def of(self, kind: type[T]) -> T:
        # Not isinstance: to Python, though not to JSON, true is an integer.
        if type(self.value) is not kind:
            raise Refused(self.wording.mistyped(self.path, kind, self.value))
        return self.value

    @property
    def text(self) -> str:
        return self.of(str)


def load(text: str) -> Any:
    """Parse JSON as a service does: with no ``NaN``. Raises ``ValueError``."""
    try:
        return _DECODER.decode(text)
    except RecursionError as error:
        raise ValueError("nested too deeply") from error


def load_object(text: str) -> dict[str, Any] | None:
    """The JSON object that the text is, if it is one."""
    try:
        value = load(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


_DECODER = json.JSONDecoder(parse_constant=_no_constant)


def read_request(
    raw: bytes,
    wording: Wording,
    *,
    target: Callable[[Node], tuple[str, bool]],
    offers: Callable[[Request, Node], Request],
    history: Callable[[Node], Iterator[Message]],
    resolve: Callable[[Node], dict[str, Any]] = lambda body: body.of(dict),
) -> Request:
    """Read a body with a wire's own functions. Each may raise ``Refused``.

    ``resolve`` adds to the body whatever the service holds for the client. ``target`` gives the model and
    whether to stream, ``offers`` adds the tools and the demands on the answer, and ``history`` yields the
    messages. What has been read before a refusal is kept for the timeline.
    """
    if (body := _load_body(raw)) is None:
        return Request("", refusal=wording.not_json)

    request, refusal = Request("", body=body), None
    messages: list[Message] = []
    try:
        root = Node(resolve(Node(body, wording)), wording)
        model, stream = target(root)
        request = Request(model, stream=stream, body=root.value)
        request = offers(request, root)
        messages.extend(history(root))
    except Refused as error:
        refusal = str(error)
    except RecursionError:
        refusal = wording.not_json
    return replace(request, messages=_join_turns(expanded(messages)), refusal=refusal)


def answer_json(
    raw: bytes,
    wording: Wording,
    answer: Callable[[Node], object],
    refuse: Callable[[ApiError], Response],
) -> Response:
    """Serve an endpoint that is a function from a JSON object to JSON, and may raise ``Refused``."""
    try:
        if (body := _load_body(raw)) is None:
            raise Refused(wording.not_json)
        return whole(answer(Node(body, wording)))
    except Refused as error:
        return refuse(ApiError("bad_request", message=str(error)))


def _load_body(raw: bytes) -> dict[str, Any] | None:
    try:
        return load_object(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        return None


def place(path: Path) -> str:
    """A member's name as OpenAI and Google write it: ``messages[0].content``."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def dotted(path: Path) -> str:
    """A member's name as Anthropic and Amazon write it: ``messages.0.content``."""
    return ".".join(map(str, path))


def target_in_body(body: Node) -> tuple[str, bool]:
    return body["model"].text, body.get("stream", False).of(bool)


def is_endpoint(path: str, name: str) -> bool:
    """Whether the path ends in this name, under whatever prefix a gateway or a compatible service has.

    A doubled version is a base URL gone wrong, which no service answers.
    """
    return path.rstrip("/").endswith(name) and "/v1/v1/" not in path


def is_misaddressed(path: str) -> bool:
    """Whether a base URL has gone wrong: the version is doubled or left out, or no endpoint follows it."""
    return "/v1/v1/" in path or path.rstrip("/") in ("", "/v1", "/messages")


def _join_turns(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Make one message of the adjacent pieces of an assistant's turn."""
    joined: list[Message] = []
    for message in messages:
        if joined and joined[-1].role == message.role == "assistant":
            joined[-1] = _extend(joined[-1], message)
        else:
            joined.append(message)
    return tuple(joined)


def _extend(turn: Message, piece: Message) -> Message:
    # Reasoning that follows the calls is out of place: it did not lead to them.
    in_place = turn.reasoning is None and not turn.calls
    return replace(
        turn,
        text=turn.text + piece.text,
        calls=turn.calls + piece.calls,
        reasoning=piece.reasoning if in_place else turn.reasoning,
        images=turn.images + piece.images,
    )


def decode_image(media_type: str, encoded: str, complaint: str) -> Image:
    try:
        return Image(media_type, base64.b64decode("".join(encoded.split()), validate=True))
    except ValueError:
        raise Refused(complaint) from None
