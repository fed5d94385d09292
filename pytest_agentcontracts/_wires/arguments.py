"""A call's arguments on the wires where a whole reply holds them as an object, and a stream as text."""

from __future__ import annotations

from .neutral import Inexpressible, Reply, Request
from .reading import load_object
from .writing import Json


def check_object_arguments(reply: Reply, request: Request, wire: str) -> None:
    if request.stream or reply.stop == "length":
        return
    if any(load_object(call.arguments) is None for call in reply.calls):
        raise Inexpressible(f"unless streamed, {wire} always gives a call's input as a JSON object")


def completed_members(arguments: str) -> Json:
    """The whole object or, where the token limit cut it, the members that were finished."""
    candidates = [arguments]
    if not arguments[-1:].isdigit():  # a number at the cut might have gone on
        candidates.append(arguments + "}")
    commas = [index for index, character in enumerate(arguments) if character == ","]
    candidates += [arguments[:index] + "}" for index in reversed(commas)]
    return next(filter(None, map(load_object, candidates)), {})
