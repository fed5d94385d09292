"""What a client can do with a stored response: fetch it, resume its stream, cancel it or delete it."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace
from urllib.parse import parse_qsl

from ..._http.router import HttpRequest
from .. import sse
from ..neutral import ApiError, Response
from ..openai_service import CREATED, WORDING, error_response
from ..reading import Node, Refused
from ..writing import Json, whole
from .archive import Archive
from .conversations import page
from .replies import Output

_PATH = re.compile(r"/responses/([^/]+)(/cancel|/input_items)?$")
_ROUTES = {("GET", None), ("DELETE", None), ("POST", "/cancel"), ("GET", "/input_items")}


class Stored:
    """A response in the background is complete once it is fetched, unless it was cancelled before that."""

    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._outputs: dict[str, Output] = {}
        self._is_cancelled: dict[str, bool] = {}
        self._inputs: dict[str, list[Json]] = {}

    def record(self, output: Output) -> None:
        if output.request.body.get("store") is not False or output.request.body.get("background"):
            self._outputs[output.id] = output

    def answer(self, http: HttpRequest) -> Response | None:
        if (found := _PATH.search(http.path)) is None or (http.method, found[2]) not in _ROUTES:
            return None
        name, action = found.groups()
        if (output := self._outputs.get(name)) is None or name in self._archive.forgetting:
            return error_response(ApiError("bad_request", 404, f"Response with id '{name}' not found."))
        if http.method == "DELETE":
            del self._outputs[name]
            self._archive.delete(name)
            return whole({"id": name, "object": "response.deleted", "deleted": True})
        if action == "/input_items":
            if name not in self._inputs:  # so that each page finds the same ids
                self._inputs[name] = _input_of(self._archive, output)
            return whole(page(self._inputs[name], http.query))
        query = dict(parse_qsl(http.query))
        is_resumed = query.get("stream") == "true"
        if (action or is_resumed) and not output.request.body.get("background"):
            refusal = (
                f"Only a response with `background` can be {'cancelled' if action else 'streamed again'}."
            )
            return error_response(ApiError("bad_request", message=refusal))
        if self._is_cancelled.setdefault(name, action is not None):
            return whole({**output.begun(), "status": "cancelled"})
        rest = _after(output, query.get("starting_after", "")) if is_resumed else whole(output.finished())
        return replace(rest, reply_id=name)


def _after(output: Output, number: str) -> Response:
    streamed = replace(output, request=replace(output.request, stream=True)).response()
    numbered = [frame for frame in streamed.frames if frame != sse.COMMENT]
    return sse.streamed(numbered[int(number) + 1 if number.isdecimal() else 0 :])


def _input_of(archive: Archive, output: Output) -> list[Json]:
    with suppress(Refused):  # the response that it went on from has been deleted
        return archive.conversations.stored(archive.resolve(Node(dict(output.request.body), WORDING)))
    return []


def compacted(archive: Archive, output: Output) -> Json:
    """The user's messages, and an item that stands for the whole history."""
    archive.compactions.record(output.compaction["encrypted_content"], output.request.messages)
    kept = [{**one, "status": "completed"} for one in _input_of(archive, output) if one.get("role") == "user"]
    head = {"id": output.id, "object": "response.compaction", "created_at": CREATED}
    return {**head, "output": [*kept, output.compaction], "usage": output.usage()}
