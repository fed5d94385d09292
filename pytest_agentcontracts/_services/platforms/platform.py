"""What the fakes of all chat platforms share."""

from __future__ import annotations

import email.policy
import hashlib
import json
from abc import ABC, abstractmethod
from typing import Any, ClassVar
from urllib.parse import parse_qsl

from ..._clock.threads import Fenced
from ..._http.router import Exchange, HttpRequest, HttpResponse, WholeBody
from ..._kernel.context import Context
from ..._kernel.fake import Fake, operation
from ..._kernel.verdicts import Unsupported
from ..channel import Channel, ChannelMessage

Json = dict[str, Any]

SECRET = "agentcontracts-webhook-secret"
FORGED = "agentcontracts-another-secret"


class Platform(Fake, ABC):
    """Words the channel's messages as one platform does, and serves that platform's API at its ``origin``.

    Only a post is a point, and that is ``channel.send``.
    """

    origin: ClassVar[str]
    token: ClassVar[str]

    def __init__(self, world: Context, channel: Channel, unique: str) -> None:
        super().__init__(world)
        self._channel, self._unique = channel, unique

    @operation(point=False)
    async def webhook(self, message: ChannelMessage) -> Json:
        """The ``headers`` and the ``body`` of a delivery, and the ``secret`` that they were made with."""
        body = json.dumps(self._event(message))
        secret = FORGED if self._channel.forges else self._secret()
        headers = {"content-type": "application/json", **self._headers(message, body, secret)}
        return {"headers": headers, "body": body, "secret": secret}

    @abstractmethod
    def _event(self, message: ChannelMessage) -> Json: ...

    @abstractmethod
    def _headers(self, message: ChannelMessage, body: str, secret: str) -> dict[str, str]: ...

    @abstractmethod
    async def _respond(self, request: HttpRequest, given: Json) -> HttpResponse: ...

    def _secret(self) -> str:
        return SECRET

    async def serve(self, request: HttpRequest) -> Exchange:
        self.world.admit()
        return WholeBody(await self._respond(request, parameters_of(request)))

    def _number_of(self, name: str) -> int:
        """Nine digits that stand for a name. They are new in each scenario, as a real database needs."""
        return 10**8 + int(hashlib.sha256(f"{self._unique}/{name}".encode()).hexdigest(), 16) % (9 * 10**8)

    def _chat_with(self, number: str) -> str | None:
        chats = (one.message.chat for one in self._channel.inbound.values())
        return next((chat for chat in chats if str(self._number_of(chat)) == number), None)

    def _lacks(self, method: str) -> HttpResponse:
        self.world.abort(
            Unsupported(f"The bot calls {method}, which the fake of {self.origin} does not have.")
        )
        raise Fenced


def parameters_of(request: HttpRequest) -> Json:
    """Both platforms take them in the query, as JSON, or as a form of either kind."""
    given: Json = dict(parse_qsl(request.query))
    kind = request.headers.get("content-type", "")
    if "multipart/" in kind:
        form = f"content-type: {kind}\r\n\r\n".encode() + request.body
        for part in email.message_from_bytes(form, policy=email.policy.HTTP).iter_parts():
            value = part.get_payload(decode=True)
            name = str(part.get_param("name", header="content-disposition"))
            given[name] = value.decode(errors="replace") if isinstance(value, bytes) else ""
    elif "json" not in kind:
        given |= parse_qsl(request.body.decode(errors="replace"))
    elif isinstance(body := from_json(request.body), dict):
        given |= body
    return given


def from_json(value: Any) -> Any:
    """A form has a list or an object as JSON text. What cannot be read is ``None``."""
    try:
        return json.loads(value) if isinstance(value, str | bytes) else value
    except ValueError:
        return None
