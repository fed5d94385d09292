"""The Conversations API: lists of items that the service keeps, and that a response reads and extends."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import count
from urllib.parse import parse_qsl

from ..._http.router import HttpRequest
from ..neutral import ApiError, Response
from ..openai_service import CREATED, WORDING, error_response
from ..reading import Node, Refused, answer_json
from ..writing import Json, whole

_PATH = re.compile(r"/conversations(?:/([^/]+)(/items(?:/([^/]+))?)?)?/?$")

ID_PREFIXES = {"message": "msg", "function_call": "fc"}
"""How the id of an item of each type has to begin."""


class Conversations:
    def __init__(self) -> None:
        self._items: dict[str, list[Json]] = {}
        self._serials = count(1)

    def named_by(self, body: Node) -> list[Json] | None:
        """The items of the conversation that a model request names, if it names one."""
        given = body.get("conversation")
        if given.value is None:
            return None
        name = (given["id"] if isinstance(given.value, dict) else given).text
        if name not in self._items:
            raise Refused(f"Conversation with id '{name}' not found.")
        return self._items[name]

    def stored(self, items: Iterable[Node]) -> list[Json]:
        """The items as the service keeps them: each with an id and a type, and its content as a list."""
        kept = []
        for item in items:
            one = {"type": "message", **item.of(dict)}
            new_id = f"{ID_PREFIXES.get(item.get('type', 'message').text, 'item')}_c{next(self._serials):07d}"
            one["id"] = item.get("id", new_id).text
            if isinstance(one.get("content"), str):
                kind = "output_text" if one.get("role") == "assistant" else "input_text"
                one["content"] = [{"type": kind, "text": one["content"]}]
            kept.append(one)
        return kept

    def answer(self, http: HttpRequest) -> Response | None:
        if (found := _PATH.search(http.path)) is None:
            return None
        name, about_items, item_id = found.groups()
        if name is None:
            return (
                answer_json(http.body or b"{}", WORDING, self._create, error_response)
                if http.method == "POST"
                else None
            )
        if name not in self._items:
            return _not_found(f"Conversation with id '{name}' not found.")
        if item_id:
            return self._one_item(http.method, name, item_id)
        if about_items and http.method == "POST":
            return answer_json(http.body, WORDING, lambda body: self._add(name, body), error_response)
        if about_items:
            return whole(page(self._items[name], http.query))
        if http.method == "DELETE":
            del self._items[name]
            return whole({"id": name, "object": "conversation.deleted", "deleted": True})
        return whole(_conversation(name))

    def _create(self, body: Node) -> Json:
        name = f"conv_{next(self._serials):08d}"
        self._items[name] = self.stored(body.get("items", []))
        return _conversation(name)

    def _add(self, name: str, body: Node) -> Json:
        added = self.stored(body["items"])
        self._items[name] += added
        return _listing(added)

    def _one_item(self, method: str, name: str, item_id: str) -> Response:
        item = next((one for one in self._items[name] if one["id"] == item_id), None)
        if item is None:
            return _not_found(f"Item with id '{item_id}' not found.")
        if method != "DELETE":
            return whole(item)
        self._items[name].remove(item)
        return whole(_conversation(name))


def _conversation(name: str) -> Json:
    return {"id": name, "object": "conversation", "created_at": CREATED, "metadata": {}}


def page(oldest_first: list[Json], query_string: str) -> Json:
    query = dict(parse_qsl(query_string))
    items = oldest_first[:: 1 if query.get("order") == "asc" else -1]
    ids = [item["id"] for item in items]
    rest = items[ids.index(query["after"]) + 1 :] if query.get("after") in ids else items
    limit = int(query["limit"]) if query.get("limit", "").isdecimal() else 20
    return _listing(rest[:limit], has_more=len(rest) > limit)


def _listing(items: list[Json], *, has_more: bool = False) -> Json:
    first, last = (items[0]["id"], items[-1]["id"]) if items else (None, None)
    return {"object": "list", "data": items, "first_id": first, "last_id": last, "has_more": has_more}


def _not_found(message: str) -> Response:
    return error_response(ApiError("bad_request", 404, message))
