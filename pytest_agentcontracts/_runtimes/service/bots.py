"""Services that a real chat platform calls, and so need no ``deliver``."""

from __future__ import annotations

from collections.abc import Mapping
from string import Template
from typing import Any, ClassVar

import httpx

from ..._kernel.verdicts import unknown
from ..._services.channel import ChannelMessage
from ..._services.platforms.platform import SECRET, Platform
from ..._services.platforms.slack import Slack
from ..._services.platforms.telegram import Telegram
from ..driver import ChannelDriver
from .driver import ServiceDriver
from .sse import expect_success
from .users import User


class Bot(ChannelDriver, ServiceDriver):  # type: ignore[misc]  # its `run` takes no caller
    """The harness stands in for the platform's own address, so the bot's code needs no change."""

    known_features = ChannelDriver.known_features | {"signed"}

    path: str
    _platform: ClassVar[type[Platform]]
    _usual_env: ClassVar[Mapping[str, str]]
    _own_placeholders = ("bot_token", "webhook_secret", "api_url")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(cls.features, set) and isinstance(cls.env, Mapping) and hasattr(cls, "_usual_env"):
            cls.features, cls.env = cls.features | {"signed"}, {**cls._usual_env, **cls.env}

    def _values(self) -> dict[str, Any]:
        own = {
            "bot_token": self._platform.token,
            "webhook_secret": SECRET,
            "api_url": self.world.url(self._platform.name),
        }
        return super()._values() | own

    async def ask(self, user: User, prompt: str, message_id: str = "") -> Any:
        """A bot is asked by ``deliver``."""
        raise NotImplementedError

    async def deliver(self, message: ChannelMessage) -> None:
        await self._post(message)

    async def _post(self, message: ChannelMessage) -> httpx.Response:
        """A secret in the path is forged with the one in the headers."""
        webhook = await getattr(self.world, self._platform.name).webhook(message)
        token = self._platform.token if webhook["secret"] == SECRET else webhook["secret"]
        path = Template(self.path).safe_substitute(bot_token=token, webhook_secret=webhook["secret"])
        client = self._visit("platform").user.client
        response = await client.post(path, content=webhook["body"], headers=webhook["headers"])
        await expect_success(response)
        return response


def platform_of(driver: type) -> type[Platform] | None:
    return driver._platform if issubclass(driver, Bot) else None  # noqa: SLF001


class SlackBot(Bot):
    """A bot on Slack's Events API, judged as it ships. It needs no ``deliver``::

        class Support(SlackBot):
            app = "support.main:app"
            path = "/slack/events"

    It finds its credentials in ``SLACK_BOT_TOKEN`` and ``SLACK_SIGNING_SECRET``. For other variables, ``env``
    has ``${bot_token}`` and ``${webhook_secret}``. ``event`` is what it listens for: ``"message"`` in a
    direct conversation, or ``"app_mention"``.
    """

    path = "/slack/events"
    event = "message"
    acknowledge_within = 3
    retry_after = (0, 60, 300)

    _platform = Slack
    _usual_env = {"SLACK_BOT_TOKEN": "${bot_token}", "SLACK_SIGNING_SECRET": "${webhook_secret}"}

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if cls.event not in (events := ("message", "app_mention")):
            raise unknown("`event`:", cls.event, events)


class TelegramBot(Bot):
    """A bot behind Telegram's webhook, judged as it ships. It needs no ``deliver``::

        class Support(TelegramBot):
            app = "support.main:app"
            path = "/telegram"

    It finds its credentials in ``TELEGRAM_BOT_TOKEN`` and ``TELEGRAM_WEBHOOK_SECRET``. For other variables,
    and in ``path``, there are ``${bot_token}`` and ``${webhook_secret}``.
    """

    path = "/telegram"
    acknowledge_within = 60
    retry_after = (0, 2, 4, 8, 16, 32, *[60] * 12)
    in_order = True

    _platform = Telegram
    _usual_env = {"TELEGRAM_BOT_TOKEN": "${bot_token}", "TELEGRAM_WEBHOOK_SECRET": "${webhook_secret}"}

    async def deliver(self, message: ChannelMessage) -> None:
        response = await self._post(message)
        await self.world.telegram.take_response(response.headers.get("content-type", ""), response.content)
