"""The gateway behind Telegram's webhook."""

import hmac
import json
from collections.abc import Awaitable, Callable

import httpx

from ..gateway import Gateway
from ..messages import Json
from .app import Receive, read_body

_LONGEST = 4096


class TelegramApi:
    def __init__(self, client: httpx.AsyncClient, token: str, origin: str) -> None:
        self._client, self._url = client, f"{origin}/bot{token}/sendMessage"

    async def send(self, chat: str, text: str, failed: bool) -> None:
        """The URL holds the token, so no error may quote it."""
        for start in range(0, len(text), _LONGEST):
            body = {"chat_id": chat, "text": text[start : start + _LONGEST]}
            try:
                response = await self._client.post(self._url, json=body)
            except httpx.TransportError as error:
                raise ConnectionError(f"Telegram cannot be reached: {type(error).__name__}") from None
            if response.status_code == httpx.codes.TOO_MANY_REQUESTS or response.is_server_error:
                raise ConnectionError(f"Telegram has answered {response.status_code}.")


class Webhook:
    """Any status but 200 makes Telegram deliver the update again."""

    def __init__(self, gateway: Gateway, secret: str) -> None:
        self._gateway, self._secret = gateway, secret.encode()

    async def __call__(self, scope: Json, receive: Receive, send: Callable[[Json], Awaitable[None]]) -> None:
        if scope["type"] == "http":
            status = await self._take(dict(scope["headers"]), await read_body(receive))
            await send({"type": "http.response.start", "status": status})
            await send({"type": "http.response.body"})

    async def _take(self, headers: dict[bytes, bytes], body: bytes) -> int:
        if not hmac.compare_digest(headers.get(b"x-telegram-bot-api-secret-token", b""), self._secret):
            return 403
        try:
            update = json.loads(body)
            id, chat, text = update["update_id"], update["message"]["chat"]["id"], update["message"]["text"]
        except (ValueError, LookupError, TypeError):  # another kind of update
            return 200
        try:
            await self._gateway.receive(str(id), str(chat), text)
        except OSError:
            return 503
        return 200
