"""Reading a Gemini request, and refusing what Google refuses.

The rules rest on 400s that public bug reports quote. Recorded traffic shows that empty text is accepted, and
that the Gemini API judges consecutive contents of one role as one turn.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Literal

from ..issued import Issued
from ..neutral import Image, Message, ToolCall
from ..reading import Node, Refused, decode_image, place
from .members import member, repeated
from .schemas import check_schemas

_MISCOUNTED = (
    "Please ensure that the number of function response parts is equal to the number of function call parts "
    "of the function call turn."
)


@dataclass(frozen=True)
class _Turn:
    is_model: bool
    contents: Sequence[Node] = ()

    @property
    def parts(self) -> list[Node]:
        return [part for content in self.contents for part in repeated(content, "parts")]

    def having(self, name: str) -> list[Node]:
        return [part for part in self.parts if member(part, name).value is not None]

    def contents_having(self, name: str) -> int:
        return sum(bool(_Turn(self.is_model, [one]).having(name)) for one in self.contents)


def history(issued: Issued, model: str, body: Node, *, on_vertex: bool) -> Iterator[Message]:
    system = _content("system", repeated(member(body, "systemInstruction", {}), "parts"))
    if system.text:
        yield system
    turns = [_Turn(is_model, list(run)) for is_model, run in groupby(repeated(body, "contents"), _is_model)]
    unanswered: list[tuple[str, ToolCall]] = []
    for position, turn in enumerate(turns):
        if turn.is_model:
            unanswered = _calls(turn, position)
            yield _reply(turn, [call for _, call in unanswered], issued)
        else:
            yield from _user(turn, unanswered)
    _check(turns, model)
    check_schemas(body, on_vertex=on_vertex)
    if on_vertex:
        _check_results_are_together(turns)


def _is_model(content: Node) -> bool:
    role = content.get("role", "").text.lower()
    # "function" and "tool" are what the older clients call a turn of results.
    if role not in ("", "user", "model", "function", "tool"):
        raise Refused("Please use a valid role: user, model.")
    return role == "model"


def _calls(turn: _Turn, position: int) -> list[tuple[str, ToolCall]]:
    """Each call with the id that it was sent with. That is optional, so a call may be known by its place."""
    calls: list[tuple[str, ToolCall]] = []
    for index, part in enumerate(turn.having("functionCall")):
        call = member(part, "functionCall")
        sent = call.get("id", "").text
        call_id = sent if sent and sent not in dict(calls) else f"position_{position}_{index}"
        arguments = json.dumps(call.get("args", {}).of(dict), ensure_ascii=False)
        calls.append((sent, ToolCall(call["name"].text, arguments, call_id)))
    return calls


def thought_behind(signature: str, issued: Issued) -> str | None:
    """Clients send a signature back in either of base64's alphabets."""
    thought = issued.thought(signature.replace("-", "+").replace("_", "/"))
    return thought.text if thought else None


def _reply(turn: _Turn, calls: Sequence[ToolCall], issued: Issued) -> Message:
    signatures = [member(part, "thoughtSignature", "").text for part in turn.parts]
    thoughts = (thought_behind(one, issued) for one in signatures)
    reasoning = next((one for one in thoughts if one is not None), None)
    return replace(_content("assistant", turn.parts), calls=tuple(calls), reasoning=reasoning)


def _user(turn: _Turn, unanswered: list[tuple[str, ToolCall]]) -> Iterator[Message]:
    for content in turn.contents:
        parts = repeated(content, "parts")
        results = [found for part in parts if (found := member(part, "functionResponse")).value is not None]
        for result in results:
            yield _result(result, unanswered)
        if len(results) < len(parts):
            yield _content("user", parts)


def _result(result: Node, unanswered: list[tuple[str, ToolCall]]) -> Message:
    """A result answers the call with its id, or else the first open call of its function."""
    sent, name = result.get("id", "").text, result.get("name", "").text
    if not name:  # quoted in langflow-ai/langflow#9437
        raise Refused(f"* GenerateContentRequest.{place(result.path)}.name: Name cannot be empty.\n")
    by_id = [entry for entry in unanswered if sent and entry[0] == sent]
    answered = next(
        iter(by_id or [entry for entry in unanswered if entry[1].name == name] or unanswered), None
    )
    if answered:
        unanswered.remove(answered)
    # A response has to be an object, so clients wrap a text in one, under a key of their choice.
    response = result.get("response", {}).of(dict)
    only = next(iter(response.values())) if len(response) == 1 else None
    text = only if isinstance(only, str) else json.dumps(response, ensure_ascii=False)
    images = _content("tool", repeated(result, "parts")).images
    return Message("tool", text, call_id=answered[1].id if answered else sent, images=images)


def _content(role: Literal["system", "user", "assistant", "tool"], parts: Sequence[Node]) -> Message:
    """Summaries of thoughts, files and other media are accepted and left out."""
    text = "".join(part.get("text", "").text for part in parts if not part.get("thought").value)
    blobs = [member(part, "inlineData", {}) for part in parts]
    images = [read_image(blob) for blob in blobs if member(blob, "mimeType", "").text.startswith("image/")]
    return Message(role, text, images=tuple(images))


def read_image(blob: Node) -> Image:
    encoded = blob["data"].text.replace("-", "+").replace("_", "/").rstrip("=")
    complaint = "Invalid value at 'inline_data.data' (TYPE_BYTES), Base64 decoding failed"
    return decode_image(member(blob, "mimeType").text, encoded + "=" * (-len(encoded) % 4), complaint)


def _check(turns: Sequence[_Turn], model: str) -> None:
    contents = [content for turn in turns for content in turn.contents]
    if not contents:
        raise Refused("* GenerateContentRequest.contents: contents is not specified\n")
    for index, content in enumerate(contents):
        if not repeated(content, "parts"):
            raise Refused(
                f"* GenerateContentRequest.contents[{index}].parts: contents.parts must not be empty.\n"
            )
    if turns[0].having("functionCall"):
        raise Refused(
            "Please ensure that function call turn comes immediately after a user turn or after a function "
            "response turn."
        )
    for before, after in pairwise([_Turn(True), *turns, _Turn(False)]):
        check_pairing(len(before.having("functionCall")), len(after.having("functionResponse")))
    if re.search(r"gemini-([3-9]|\d\d)", model):
        _check_signatures(turns)
    if turns[-1].is_model and not _takes_a_prefill(model):
        raise Refused("Requests ending with a model turn are not supported.")


def _takes_a_prefill(model: str) -> bool:
    """LibreChat-AI/agents#323 has tried the models one by one."""
    found = re.search(r"gemini-(\d{1,2})(?:\.(\d+))?-", f"{model}-")
    generation = (int(found[1]), int(found[2] or 0)) if found else (0, 0)
    return generation < (3, 6) and "gemini-3.5-flash-lite" not in model


def _check_results_are_together(turns: Sequence[_Turn]) -> None:
    """Vertex AI counts the results in one content alone. Tried live in vertesia/llumiverse#620."""
    for before, after in pairwise(turns):
        if before.contents_having("functionCall") == 1 and after.contents_having("functionResponse") > 1:
            raise Refused(_MISCOUNTED)


def check_pairing(calls: int, results: int) -> None:
    if results and not calls:
        raise Refused(
            "Please ensure that function response turn comes immediately after a function call turn."
        )
    if results != calls:
        raise Refused(_MISCOUNTED)


def _check_signatures(turns: Sequence[_Turn]) -> None:
    """From Gemini 3 on, the first call of each step since the user last spoke needs a signature.

    Any signature is accepted, as Google documents stand-ins for calls that another model made.
    """
    for position, turn in reversed(list(enumerate(turns, 1))):
        if not turn.is_model and len(turn.having("functionResponse")) < len(turn.parts):
            return
        for part in turn.having("functionCall")[:1]:
            if not member(part, "thoughtSignature").value:
                raise Refused(
                    "Function call is missing a thought_signature in functionCall parts. This "
                    "is required for "
                    "tools to work correctly, and missing thought_signature may lead to degraded model "
                    f"performance. Additional data, function call "
                    f"`default_api:{member(part, 'functionCall')['name'].text}` , position {position}."
                )
