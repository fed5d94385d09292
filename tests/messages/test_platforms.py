"""The fakes of Slack and Telegram as their clients see them, at a local address."""

import asyncio
import json

import httpx
import pytest
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.web.async_client import AsyncWebClient

from pytest_agentcontracts import SlackBot, TelegramBot, attempt
from scenarios import judge

PROMPT = "Is 1 < 2 & 3?"


def bot(kind, handle, **members):
    """`handle` gets the driver, the headers and the body of each delivery, and may give a body in return."""

    async def setup(self):
        async def app(scope, receive, send):
            if scope["type"] == "http":
                headers = {name.decode(): value.decode() for name, value in scope["headers"]}
                reply = await handle(self, headers, (await receive())["body"].decode())
                start = {"status": 200, "headers": [(b"content-type", b"application/json")]}
                await send({"type": "http.response.start", **start})
                await send({"type": "http.response.body", "body": json.dumps(reply).encode()})

        self.app, self.values = app, self._values()
        await kind.setup(self)

    return type("Bot", (kind,), {"app": print, "setup": setup, **members})


def outcomes_of(driver, turns=1):
    """A post that has no word of the model's is a failure, whose text is that post."""
    seen = []

    async def play(world, runtime):
        seen.extend([str(await attempt(runtime.run(PROMPT))) for _ in range(turns)])

    result = judge(driver, play)
    return seen[-turns:] if result["verdict"] == "passed" else result["message"]


def slack(driver):
    return AsyncWebClient(driver.values["bot_token"], base_url=f"{driver.values['api_url']}/api/")


@pytest.mark.parametrize("event", ["message", "app_mention"])
def test_slack_signs_its_events_and_keeps_a_thread(event):
    async def handle(driver, headers, body):
        assert SignatureVerifier(driver.values["webhook_secret"]).is_valid_request(body, headers)
        said, client = json.loads(body)["event"], slack(driver)
        assert (said["type"], said["text"].endswith("Is 1 &lt; 2 &amp; 3?")) == (event, True)
        where = {"channel": said["channel"], "thread_ts": said.get("thread_ts", said["ts"])}
        thread = await client.conversations_replies(channel=said["channel"], ts=where["thread_ts"])
        stream = await client.chat_startStream(**where)
        await client.chat_appendStream(channel=said["channel"], ts=stream["ts"], markdown_text="It has ")
        await client.chat_stopStream(
            channel=said["channel"], ts=stream["ts"], markdown_text=f"{len(thread['messages'])}."
        )
        await client.chat_postMessage(channel="#alerts", text="This is no reply.")

    assert outcomes_of(bot(SlackBot, handle, event=event), turns=2) == [
        f"raised ReportedFailure: It has {count}." for count in (1, 3)
    ]


def test_slack_retries_what_is_not_acknowledged_in_time_and_refuses_what_the_live_service_does():
    async def handle(driver, headers, body):
        if "x-slack-retry-num" not in headers:
            await asyncio.sleep(4)
            return
        channel, errors = json.loads(body)["event"]["channel"], [headers["x-slack-retry-num"]]
        for client, text in (
            (slack(driver), ""),
            (AsyncWebClient("xoxb-other", slack(driver).base_url), "Hi"),
        ):
            with pytest.raises(SlackApiError) as refusal:
                await client.api_call("chat.postMessage", json={"channel": channel, "text": text})
            errors.append(refusal.value.response["error"])
        blocks = [{"type": "section", "text": {"type": "mrkdwn", "text": " ".join(errors)}}]
        await slack(driver).chat_postMessage(channel=channel, text="A notification", blocks=blocks)

    assert outcomes_of(bot(SlackBot, handle)) == ["raised ReportedFailure: 1 no_text invalid_auth"]


async def telegram(driver, method, **request):
    async with httpx.AsyncClient(trust_env=False) as client:
        url = f"{driver.values['api_url']}/bot{driver.values['bot_token']}/{method}"
        return (await client.post(url, **request)).json()


def test_telegram_takes_each_kind_of_form_and_a_call_in_the_response():
    async def handle(driver, headers, body):
        assert headers["x-telegram-bot-api-secret-token"] == driver.values["webhook_secret"]
        chat = str(json.loads(body)["message"]["chat"]["id"])
        refused = await telegram(driver, "sendMessage", data={"chat_id": chat, "text": "x" * 4097})
        sent = await telegram(driver, "sendMessage", files={"chat_id": (None, chat), "text": (None, "Wait")})
        edit = {"chat_id": chat, "message_id": sent["result"]["message_id"], "parse_mode": "MarkdownV2"}
        return {"method": "editMessageText", "text": refused["description"] + "\\.", **edit}

    assert outcomes_of(bot(TelegramBot, handle)) == [
        "raised ReportedFailure: Bad Request: message is too long."
    ]


def test_a_method_that_the_fake_lacks_is_not_held_against_the_bot():
    async def handle(driver, headers, body):
        await telegram(driver, "sendVoice")

    assert "The bot calls sendVoice, which the fake" in outcomes_of(bot(TelegramBot, handle))
