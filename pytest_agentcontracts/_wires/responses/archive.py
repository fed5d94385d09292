"""What the service keeps between requests: stored responses, their items, and the reasoning it issued."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from ..compactions import Compactions
from ..neutral import Request
from ..openai_service import WORDING
from ..reading import Node, Refused
from ..storage import Forgetting
from ..writing import Json
from .conversations import Conversations

NO_PREVIOUS = "Previous response with id "


@dataclass(frozen=True)
class Reasoning:
    id: str
    text: str


def sealed(item_id: str) -> str:
    """The encrypted content of a reasoning item. It only has to be opaque, and its own."""
    return f"gAAAAAB{item_id.encode().hex()}=="


class Archive:
    def __init__(self) -> None:
        self.conversations = Conversations()
        self.compactions, self.forgetting = Compactions(), Forgetting()
        self._histories: dict[str, list[Node]] = {}
        self._items: dict[str, Json] = {}
        self._reasoning: dict[str, Reasoning] = {}
        self._reasoning_of_call: dict[str, Reasoning] = {}

    def record(self, response: Json, body: Mapping[str, Any], reasoning: str | None) -> None:
        output, root = response["output"], Node(dict(body), WORDING)
        if reasoning is not None:
            issued = Reasoning(next(one["id"] for one in output if one["type"] == "reasoning"), reasoning)
            self._reasoning[issued.id] = issued
            calls = [item["id"] for item in output if item["type"] == "function_call"]
            self._reasoning_of_call.update(dict.fromkeys(calls, issued))
        if body.get("store") is not False:
            items: list[Node] = []
            with suppress(Refused):  # a script may answer even a request that the service would refuse
                items.extend(self.resolve(root))
            self._histories[response["id"]] = [*items, *Node(output, WORDING, ("input",))]
            self._items.update({item["id"]: item for item in output})
        with suppress(Refused):
            if output and (conversation := self.conversations.named_by(root)) is not None:
                conversation += [*self.conversations.stored(self._input(root)), *output]

    def named_by(self, body: Mapping[str, Any]) -> list[str]:
        """The stored things without which the service cannot read this request."""
        root, named = Node(dict(body), WORDING), []
        with suppress(Refused):
            named.append(root.get("previous_response_id", "").text)
            for item in root.get("input", []):
                is_bare = item.get("type").value == "reasoning" and not item.get("encrypted_content").value
                named.append(item.get("id", "").text if is_bare or _is_reference(item) else "")
        return [one for one in named if one in self._histories or one in self._items]

    def forget(self, request: Request) -> str:
        """Drop what is stored. Returns the id that this request then misses."""
        self.forgetting.forget(request, [*self._histories, *self._items])
        return next(one for one in self.named_by(request.body) if one in self.forgetting)

    def delete(self, response_id: str) -> None:
        self._histories.pop(response_id, None)

    def resolve(self, body: Node) -> Iterator[Node]:
        """Every item that the model would see. Earlier ``instructions`` are not carried over."""
        if previous := body.get("previous_response_id", "").text:
            if body.get("conversation").value:
                raise Refused("Mutually exclusive parameters: 'previous_response_id' and 'conversation'.")
            if previous not in self._histories:
                raise Refused(f"{NO_PREVIOUS}'{previous}' not found.")
            yield from self._histories[previous]
        yield from Node(self.conversations.named_by(body) or [], WORDING, ("input",))
        yield from self._input(body)

    def _input(self, body: Node) -> Iterator[Node]:
        given = body.get("input", [])
        if isinstance(given.value, str):
            given = replace(given, value=[{"role": "user", "content": given.value}])
        for item in given:
            yield self._referent(item) if _is_reference(item) else item

    def reasoning_in(self, item: Node) -> Reasoning | None:
        """The reasoning that this item brings back; ``None`` if it was not issued here."""
        item_id = item.get("id", "").text
        content = item.get("encrypted_content", "").text
        for issued in self._reasoning.values():
            if content == sealed(issued.id):
                return issued
        if item_id not in self._reasoning:
            return None
        if content:
            raise Refused(f"The encrypted content for item {item_id} could not be verified.")
        # Quoted in vercel/ai#7543.
        if item_id not in self._items:
            raise Refused(
                f"Item with id '{item_id}' not found. Items are not persisted when `store` is set to false. "
                "Try again with `store` set to true, or remove this item from your input."
            )
        return self._reasoning[item_id]

    def reasoning_required_by(self, item_id: str) -> Reasoning | None:
        return self._reasoning_of_call.get(item_id)

    def _referent(self, reference: Node) -> Node:
        item_id = reference["id"].text
        if item_id not in self._items:
            raise Refused(f"Item with id '{item_id}' not found.")
        return replace(reference, value=self._items[item_id])


def _is_reference(item: Node) -> bool:
    kind = item.get("type").value
    return kind == "item_reference" or (kind is None and "id" in item.value and "role" not in item.value)
