"""One request to a model: it gives a whole, usable message or raises a `ProviderError`."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

import httpx

from .errors import OutcomeUnknown, ProviderError, TransientError
from .eventstream import MessageParser
from .failures import classify
from .keys import Keyring
from .messages import Json, Message, well_formed
from .sse import EventParser
from .tools import Tool
from .usage import Usage, counts_in
from .wires import DONE, WIRES, Assembly, Reply, Wire

_CONNECT_TIMEOUT = 10.0
_LONGEST_ERROR = 600
_WAIT_FOR_USAGE = 2.0
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)
_MISSHAPEN = (ValueError, LookupError, TypeError, AttributeError)
_PARSERS: dict[str, type[EventParser | MessageParser]] = {
    "text/event-stream": EventParser,
    "application/vnd.amazon.eventstream": MessageParser,
}


@dataclass
class _Received:
    """What has come of one request so far. It outlives a request that fails or is cancelled."""

    counts: Json = field(default_factory=dict)
    assembly: Assembly | None = None

    def note(self, event: Json) -> Json:
        self.counts |= counts_in(event)
        return event


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A model behind an HTTP endpoint. `base_url` is as the wire's official SDK takes it.

    `patience` is how many seconds a request may go without new content. It is not a limit on the whole
    reply, which may be slow and healthy, nor on the socket, which keep-alives hold open for ever.
    """

    client: httpx.AsyncClient
    base_url: str
    model: str
    api_key: str = field(default="", repr=False)
    wire: str = "openai-chat"
    stream: bool = True
    patience: float = 600.0
    usage: Usage = field(default_factory=Usage)
    on_text: Callable[[str], Awaitable[None]] | None = None
    """Is given a streamed reply's text so far, which is none as each request begins."""
    keyring: Keyring | None = None
    """For a key that expires. It then stands in place of `api_key`."""

    def __post_init__(self) -> None:
        if self.wire not in WIRES:
            raise ValueError(f"Unknown wire {self.wire!r}; choose one of {', '.join(WIRES)}.")
        if not self.base_url.startswith(("http://", "https://")):
            raise ValueError(f"The base URL must start with http:// or https://, unlike {self.base_url!r}.")
        if not (self.api_key.isascii() and self.api_key.isprintable()):
            raise ValueError("The API key has a line break or another character that no header can carry.")

    async def ask(
        self,
        system: str,
        messages: Sequence[Message],
        tools: Sequence[Tool],
        on_cancel: Callable[[str], None] = lambda text: None,
    ) -> Message:
        """If the request is cancelled, `on_cancel` gets the text that had been streamed."""
        if self.keyring and self.keyring.key != self.api_key:
            return await replace(self, api_key=self.keyring.key).ask(system, messages, tools, on_cancel)
        self.usage.expect_room()
        path, target = self._wire.target(self.model, self.stream)
        body = {**target, **self._wire.request(system, messages, tools)}
        content = well_formed(json.dumps(body, ensure_ascii=False)).encode()
        received = _Received()
        if self.on_text:
            await self.on_text("")
        try:
            return _usable(await self._exchange(path, content, received))
        except asyncio.CancelledError:
            on_cancel(self._text_so_far(received.assembly))
            raise
        except ProviderError as error:
            error.args = (self._redact(str(error))[:_LONGEST_ERROR],)
            raise
        finally:
            self.usage.add(received.counts)  # a reply is billed whether or not it can be used

    async def is_reachable(self) -> bool:
        """Asks for the list of models, which costs nothing."""
        url = self.base_url.rstrip("/") + self._wire.models_path
        try:
            response = await self.client.get(
                url, headers=self._wire.headers(self.api_key), timeout=_CONNECT_TIMEOUT
            )
        except httpx.HTTPError:
            return False
        return not response.is_server_error

    @property
    def _wire(self) -> Wire:
        return WIRES[self.wire]

    def _redact(self, text: str) -> str:
        """Providers and proxies quote the key in their errors, and errors end up in logs."""
        return text.replace(self.api_key, "[key]") if self.api_key else text

    def _text_so_far(self, assembly: Assembly | None) -> str:
        try:
            return _well_typed(self._wire.parse(assembly.body())).message.text if assembly else ""
        except _MISSHAPEN:
            return ""

    async def _exchange(self, path: str, content: bytes, received: _Received) -> Reply:
        request = self.client.stream(
            "POST",
            self.base_url.rstrip("/") + path,
            content=content,
            headers={"content-type": "application/json", **self._wire.headers(self.api_key)},
            timeout=httpx.Timeout(None, connect=_CONNECT_TIMEOUT),
        )
        try:
            async with asyncio.timeout(self.patience) as deadline, request as response:
                return await self._read(response, deadline, received)
        except TimeoutError:
            raise OutcomeUnknown(f"The provider sent no content for {self.patience:g} s.") from None
        except _NEVER_SENT as error:
            raise TransientError(f"The provider cannot be reached: {error!r}") from None
        except httpx.RequestError as error:
            raise OutcomeUnknown(f"The connection to the provider broke: {error!r}") from None

    async def _read(self, response: httpx.Response, deadline: asyncio.Timeout, received: _Received) -> Reply:
        if not response.is_success:
            await response.aread()
            if response.status_code in (401, 403) and self.keyring and await self.keyring.renew(self.api_key):
                raise TransientError("The key had expired.")
            raise classify(response.status_code, response.headers, response.text)
        try:
            if _media_type(response) in _PARSERS:
                body = await self._assemble(response, deadline, received)
            else:
                body = received.note(json.loads(await response.aread()))
            return _well_typed(self._wire.parse(_unless_error(body)))
        except _MISSHAPEN as error:
            raise TransientError(f"The provider's reply is garbled: {error}") from None

    async def _assemble(
        self, response: httpx.Response, deadline: asyncio.Timeout, received: _Received
    ) -> Json:
        """Each attempt starts from nothing, and no part of a reply is acted on before its end."""
        parser, assembly = _PARSERS[_media_type(response)](), self._wire.assembly()
        received.assembly, chunks = assembly, response.aiter_bytes()
        async for chunk in chunks:
            for data in parser.feed(chunk):
                if assembly.add(DONE if data == "[DONE]" else _unless_error(received.note(json.loads(data)))):
                    deadline.reschedule(asyncio.get_running_loop().time() + self.patience)
                if self.on_text and (text := self._text_so_far(assembly)):
                    await self.on_text(text)
            if assembly.complete:
                await _read_usage(chunks, parser, received)
                return assembly.body()
        raise OutcomeUnknown("The provider's stream ended before the reply did.")


async def _read_usage(
    chunks: AsyncIterator[bytes], parser: EventParser | MessageParser, received: _Received
) -> None:
    """On two wires the counts follow the stop reason. The reply is whole even if they never come."""
    with suppress(TimeoutError, httpx.RequestError, *_MISSHAPEN):
        async with asyncio.timeout(_WAIT_FOR_USAGE):
            async for rest in chunks:
                for data in parser.feed(rest):
                    received.note(json.loads(data))


def _media_type(response: httpx.Response) -> str:
    return str(response.headers.get("content-type", "")).partition(";")[0].strip().lower()


def _unless_error(body: Json) -> Json:
    """Status 200 goes out before the model runs, so a failure may still follow it."""
    if body.get("error"):
        raise classify(200, {}, json.dumps({"error": body["error"]}, ensure_ascii=False))
    return body


def _well_typed(reply: Reply) -> Reply:
    """A value of the wrong type would be stored, and break every later turn."""
    texts = [text for call in reply.message.calls for text in (call.id, call.name, call.arguments)]
    if not all(isinstance(text, str) for text in (reply.message.text, *texts)):
        raise TypeError("a field that must be text is not")
    return reply


def _usable(reply: Reply) -> Message:
    """Half an answer is no answer, and half a call is no call. Neither enters the history."""
    if reply.cut_off:
        raise ProviderError(f"The model's reply was cut off ({reply.cut_off}).")
    if not all(call.name for call in reply.message.calls):  # the provider would not take it back
        raise TransientError("The model's reply has a call with no name.")
    if not reply.message.text.strip() and not reply.message.calls:
        raise TransientError("The model's reply is empty.")
    return reply.message
