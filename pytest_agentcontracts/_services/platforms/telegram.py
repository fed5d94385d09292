"""Telegram's webhook, and the part of its Bot API that a bot answers with.

See https://core.telegram.org/bots/api, and ``WebhookActor.cpp`` in tdlib/telegram-bot-api for the retries.
"""

from __future__ import annotations

import contextlib
import html
import re
import time
from typing import Any

from ..._http.router import HttpRequest, HttpResponse
from ..._kernel.context import Context
from ..._kernel.fake import operation
from ..channel import Channel, ChannelMessage, Post
from .platform import SECRET, Json, Platform, parameters_of

_LONGEST = 4096
_ME = {"id": 123456789, "is_bot": True, "first_name": "Agent", "username": "agent_bot"}
_SHOW_NO_TEXT = (
    *("sendchataction", "sendmessagedraft", "setmessagereaction", "deletemessage"),
    *("setmycommands", "deletemycommands", "deletewebhook"),
)


class Telegram(Platform):
    """Each chat is a private one. A bot that calls ``setWebhook`` chooses the secret itself."""

    name = "telegram"
    origin = "https://api.telegram.org"
    token = f"{_ME['id']}:agentcontracts-bot-token"

    def __init__(self, world: Context, channel: Channel, unique: str) -> None:
        super().__init__(world, channel, unique)
        self._webhook: Json = {}
        self._updates: dict[str, Json] = {}
        self._posts: dict[str, Post] = {}
        self._message_ids = 0

    def _event(self, message: ChannelMessage) -> Json:
        if message.id not in self._updates:
            user = {"id": self._number_of(message.chat), "is_bot": False, "first_name": "Ann"}
            written = self._message(user["id"], message.text) | {"from": user}
            self._updates[message.id] = {
                "update_id": self._number_of("") + message.number,
                "message": written,
            }
        return self._updates[message.id]

    def _message(self, chat: Any, text: str, id: int | None = None) -> Json:
        self._message_ids += id is None
        where = {"id": int(chat) if re.fullmatch(r"-?\d+", str(chat)) else -1, "type": "private"}
        return {"message_id": id or self._message_ids, "date": int(time.time()), "chat": where, "text": text}

    def _headers(self, message: ChannelMessage, body: str, secret: str) -> dict[str, str]:
        return {"x-telegram-bot-api-secret-token": secret}

    def _secret(self) -> str:
        return str(self._webhook.get("secret_token") or SECRET)

    @operation(point=False)
    async def take_response(self, content_type: str, body: bytes) -> None:
        """A webhook may answer with a call of the API. The bot is not told what comes of it."""
        given = parameters_of(HttpRequest("POST", "/", headers={"content-type": content_type}, body=body))
        if "method" in given:
            with contextlib.suppress(OSError):
                await self._call(str(given["method"]), given)

    async def _respond(self, request: HttpRequest, given: Json) -> HttpResponse:
        bot, _, method = request.path.removeprefix("/").partition("/")
        return await self._call(method, given) if bot == f"bot{self.token}" else _refusal(401, "Unauthorized")

    async def _call(self, method: str, given: Json) -> HttpResponse:
        match method.lower():
            case "getme":
                return _ok(_ME)
            case "setwebhook":
                self._webhook = given
                return _ok(True)
            case "getwebhookinfo":
                info = {"has_custom_certificate": False, "pending_update_count": 0}
                return _ok({"url": self._webhook.get("url", ""), **info})
            case "sendmessage":
                return await self._post(given, None)
            case "editmessagetext":
                return await self._post(given, str(given.get("message_id")))
        return _ok(True) if method.lower() in _SHOW_NO_TEXT else self._lacks(method)

    async def _post(self, given: Json, edited: str | None) -> HttpResponse:
        """A post in a chat that is no user's, such as one for alerts, is taken and not judged."""
        text, earlier = _as_shown(given), self._posts.get(edited or "")
        if not text.strip():
            return _refusal(400, "Bad Request: message text is empty")
        if len(text) > _LONGEST:
            return _refusal(400, "Bad Request: message is too long")
        chat = self._chat_with(str(given.get("chat_id")))
        if edited and chat and (earlier is None or earlier.chat != chat):
            return _refusal(400, "Bad Request: message to edit not found")
        if earlier is not None and earlier.text == text and "reply_markup" not in given:
            return _refusal(400, "Bad Request: message is not modified")
        message = self._message(given.get("chat_id"), text, int(edited) if earlier and edited else None)
        if chat is not None:
            self._posts[str(message["message_id"])] = await self._channel.post(
                chat, text, None, edits=earlier
            )
        return _ok(message | {"from": _ME})


def _as_shown(given: Json) -> str:
    text, mode = str(given.get("text") or ""), str(given.get("parse_mode")).lower()
    if mode == "html":
        return html.unescape(re.sub(r"<[^>]*>", "", text))
    return re.sub(r"\\(.)", r"\1", text) if mode.startswith("markdown") else text


def _ok(result: Any) -> HttpResponse:
    return HttpResponse({"ok": True, "result": result})


def _refusal(status: int, description: str) -> HttpResponse:
    return HttpResponse({"ok": False, "error_code": status, "description": description}, status)
