"""Slack's Events API, and the part of its Web API that a bot answers with.

See https://docs.slack.dev/apis/events-api/ and "Verifying requests from Slack" on that site.
"""

from __future__ import annotations

import hashlib
import hmac
import html
import time
from dataclasses import dataclass
from typing import Any

from ..._http.router import HttpRequest, HttpResponse
from ..._kernel.context import Context
from ..channel import Channel, ChannelMessage, Post
from .platform import Json, Platform, from_json

_TEAM, _APP, _BOT, _BOT_USER = "T0AGENTS1", "A0AGENTS1", "B0AGENTS1", "U0AGENTS1"
_ONLY_DECORATE = ("reactions.add", "reactions.remove", "chat.delete", "assistant.threads.")


@dataclass
class _Line:
    """One message of a chat, the user's or the bot's."""

    chat: str
    message: Json
    post: Post | None = None


class Slack(Platform):
    """Each chat is a direct conversation, or a thread in a channel if the bot listens for mentions.

    A user writes their next message where the bot has last replied.
    """

    name = "slack"
    origin = "https://slack.com"
    token = "xoxb-agentcontracts-bot-token"

    def __init__(self, world: Context, channel: Channel, unique: str) -> None:
        super().__init__(world, channel, unique)
        self._is_mentioned = world.runtime.driver.event == "app_mention"
        self._lines: list[_Line] = []
        self._events: dict[str, Json] = {}

    def _event(self, message: ChannelMessage) -> Json:
        """A retry has the very same body."""
        if message.id not in self._events:
            self._events[message.id] = {
                "type": "event_callback",
                "team_id": _TEAM,
                "api_app_id": _APP,
                "event_id": f"Ev{self._number_of(message.id)}",
                "event_time": int(time.time()),
                "authorizations": [{"team_id": _TEAM, "user_id": _BOT_USER, "is_bot": True}],
                "event": self._written(message),
            }
        return self._events[message.id]

    def _written(self, message: ChannelMessage) -> Json:
        earlier = [one.message for one in self._lines if one.chat == message.chat]
        threads = [one["thread_ts"] for one in earlier if "thread_ts" in one]
        threads += [one["ts"] for one in earlier[:1] if self._is_mentioned and not threads]
        text = f"<@{_BOT_USER}> " * self._is_mentioned + html.escape(message.text, quote=False)
        members = {"user": f"U{self._number_of(message.chat)}", "client_msg_id": message.id, "text": text}
        line = self._add(message.chat, members, threads[-1] if threads else None)
        kind = {"type": "app_mention"} if self._is_mentioned else {"channel_type": "im"}
        return {**line.message, **kind, "channel": self._id_of(message.chat), "event_ts": line.message["ts"]}

    def _headers(self, message: ChannelMessage, body: str, secret: str) -> dict[str, str]:
        now = str(int(time.time()))
        digest = hmac.new(secret.encode(), f"v0:{now}:{body}".encode(), hashlib.sha256).hexdigest()
        retry = {
            "x-slack-retry-num": str(min(3, message.attempt - 1)),
            "x-slack-retry-reason": "http_timeout",
        }
        signed = {"x-slack-request-timestamp": now, "x-slack-signature": f"v0={digest}"}
        return signed | retry if message.attempt > 1 else signed

    def _id_of(self, chat: str) -> str:
        return f"{'C' if self._is_mentioned else 'D'}{self._number_of(chat)}"

    def _add(self, chat: str, members: Json, thread: str | None, post: Post | None = None) -> _Line:
        ts = f"{int(time.time())}.{(self._number_of('') + len(self._lines)) % 10**6:06}"
        message = {"type": "message", "team": _TEAM, "ts": ts, **members}
        self._lines.append(line := _Line(chat, message | ({"thread_ts": thread} if thread else {}), post))
        return line

    async def _respond(self, request: HttpRequest, given: Json) -> HttpResponse:
        method = request.path.removeprefix("/api/")
        if (token := request.bearer or given.get("token")) != self.token:
            return _refusal("invalid_auth" if token else "not_authed")
        chat = self._chat_with(str(given.get("channel", ""))[1:])
        match method:
            case "auth.test":
                return _ok(team_id=_TEAM, user_id=_BOT_USER, bot_id=_BOT, team="Shop", user="agent")
            case "users.info":
                profile = {"real_name": "Ann Smith", "display_name": "ann"}
                return _ok(user={"id": given.get("user"), "name": "ann", "is_bot": False, "profile": profile})
            case "conversations.info":
                return _ok(channel={"id": given.get("channel"), "is_im": not self._is_mentioned})
            case "conversations.history" | "conversations.replies":
                return _ok(messages=self._history(chat, given.get("ts")), has_more=False)
            case "chat.postMessage" | "chat.postEphemeral" | "chat.startStream":
                return await self._post(chat, given, may_be_empty=method == "chat.startStream")
            case "chat.update" | "chat.appendStream" | "chat.stopStream":
                return await self._edit(chat, given, appends=method != "chat.update")
        return _ok() if method.startswith(_ONLY_DECORATE) else self._lacks(method)

    def _history(self, chat: str | None, thread: str | None) -> list[Json]:
        """A thread comes oldest first, and a conversation newest first, without its threads' replies."""
        messages = [one.message for one in self._lines if one.chat == chat]
        if thread:
            return [one for one in messages if thread in (one["ts"], one.get("thread_ts"))]
        return [one for one in reversed(messages) if "thread_ts" not in one]

    async def _post(self, chat: str | None, given: Json, *, may_be_empty: bool) -> HttpResponse:
        """A post in a channel that is no user's, such as one for alerts, is taken and not judged."""
        if not (text := _text_of(given)) and not may_be_empty:
            return _refusal("no_text")
        members = {"user": _BOT_USER, "bot_id": _BOT, "text": text}
        line = self._add(chat or "", members, given.get("thread_ts"))
        try:
            line.post = await self._channel.post(chat, html.unescape(text), None) if chat else None
        except BaseException:
            self._lines.remove(line)
            raise
        return _ok(channel=given.get("channel"), ts=line.message["ts"], message=line.message)

    async def _edit(self, chat: str | None, given: Json, *, appends: bool) -> HttpResponse:
        line = next((one for one in self._lines if one.message["ts"] == given.get("ts")), None)
        if line is None or "bot_id" not in line.message or line.chat != (chat or ""):
            return _refusal("message_not_found")
        text = line.message["text"] * appends + _text_of(given)
        if line.post is not None:
            await self._channel.post(line.chat, html.unescape(text), None, edits=line.post)
        line.message["text"] = text
        return _ok(channel=given.get("channel"), ts=given.get("ts"), text=text)


def _text_of(given: Json) -> str:
    """With blocks, ``text`` is only what a notification says."""
    shown = _texts_in(from_json(given.get("blocks"))) or _texts_in(from_json(given.get("chunks")))
    return "".join(shown) or str(given.get("markdown_text") or given.get("text") or "")


def _texts_in(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [value["text"]] if isinstance(value.get("text"), str) else _texts_in(list(value.values()))
    return [text for one in value for text in _texts_in(one)] if isinstance(value, list) else []


def _ok(**members: Any) -> HttpResponse:
    return HttpResponse({"ok": True, **members})


def _refusal(error: str) -> HttpResponse:
    return HttpResponse({"ok": False, "error": error})
