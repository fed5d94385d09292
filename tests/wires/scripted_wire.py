"""A codec behind the official SDK of its wire, with no socket between them."""

import json

import anthropic
import httpx2
import openai

from pytest_agentcontracts import HttpRequest
from pytest_agentcontracts._wires.neutral import ApiError, ToolCall
from pytest_agentcontracts._wires.registry import named_wire
from pytest_agentcontracts._wires.wire import check_capable

CHAT, RESPONSES, MESSAGES = "openai-chat", "openai-responses", "anthropic-messages"
NAMES = [CHAT, RESPONSES, MESSAGES]
KEY = "sk-secret"
TEXT = 'Café 東京 🎉 "quoted"\nnext\u2028line'
CALLS = (
    ToolCall("weather", '{"city": "Zürich"}', "call_1"),
    ToolCall("weather", '{"city": "東京"}', "call_2"),
)
USER = {"role": "user", "content": "Hi"}


class Wire:
    def __init__(self, name):
        self.name = name
        self.codec = named_wire(name)()
        self.script = []
        self.requests = []
        self.transport = httpx2.MockTransport(self._handle)
        self.options = {
            "api_key": KEY,
            "base_url": f"http://127.0.0.1{self.codec.base_path}",
            "max_retries": 0,
        }

    @property
    def sdk(self):
        client = anthropic.Anthropic if self.name == MESSAGES else openai.OpenAI
        return client(**self.options, http_client=httpx2.Client(transport=self.transport))

    def body(self, history=(USER,), **settings):
        if self.name == RESPONSES:
            return {"model": "m", "input": list(history), **settings}
        return {"model": "m", "max_tokens": 99, "messages": list(history), **settings}

    def parse(self, history=(USER,), **settings):
        return self.read(json.dumps(self.body(history, **settings)).encode())

    def read(self, raw, headers=(("anthropic-version", "2023-06-01"),)):
        return self.codec.parse(HttpRequest("POST", "/", "", dict(headers), raw))

    def render(self, answer, **settings):
        request = self.parse(**settings)
        check_capable(self.codec, answer, request)
        return self.codec.render(answer, request)

    def endpoint(self):
        if self.name == CHAT:
            return self.sdk.chat.completions
        return self.sdk.responses if self.name == RESPONSES else self.sdk.messages

    def ask(self, answer, *, stream=False, **settings):
        """The SDK's object for a reply, put together by the SDK's own accumulator if streamed."""
        self.script.append(answer)
        if not stream:
            return self.endpoint().create(**self.body(**settings))
        with self.endpoint().stream(**self.body(**settings)) as events:
            if self.name == CHAT:
                return events.get_final_completion()
            return events.get_final_response() if self.name == RESPONSES else events.get_final_message()

    def _handle(self, sent):
        http = HttpRequest(
            sent.method, sent.url.path, sent.url.query.decode(), dict(sent.headers), sent.content
        )
        assert self.codec.key(http) == KEY
        if self.codec.is_model_request(http):
            request = self.codec.parse(http)
            self.requests.append(request)
            answer = (
                ApiError("bad_request", message=request.refusal) if request.refusal else self.script.pop(0)
            )
            response = self.codec.render(answer, request)
        else:
            response = self.codec.auxiliary(http, "m")
        return httpx2.Response(response.status, headers=response.headers, content=content(response))


def content(response):
    return b"".join(frame.data for frame in response.frames)


def payloads(frames):
    lines = [line for frame in frames for line in frame.data.split(b"\n")]
    return [json.loads(line.removeprefix(b"data: ")) for line in lines if line.startswith(b"data: {")]
