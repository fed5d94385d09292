"""One set of tests for every way to the provider: in process, and over the loopback server."""

import asyncio
import http.client
import json
import socket
import urllib.error
import urllib.request
from urllib.parse import urlsplit

import aiohttp
import httpx
import httpx2
import pytest
import requests

from pytest_agentcontracts import attempt, cut, delay, error, fail, hang, lose_reply, says, start, streamed
from scenarios import driver, passes

TIMEOUT = 30


class TimedOut(Exception):
    pass


class Broken(Exception):
    pass


def plain_httpx(library):
    def post(url, body, headers):
        try:
            response = library.post(url, json=body, headers=headers, timeout=TIMEOUT)
        except library.ReadTimeout:
            raise TimedOut from None
        except library.TransportError:
            raise Broken from None
        return response.status_code, response.headers, response.text

    return post


def async_httpx(library):
    async def post(url, body, headers):
        try:
            async with library.AsyncClient(timeout=TIMEOUT) as client:
                response = await client.post(url, json=body, headers=headers)
        except library.ReadTimeout:
            raise TimedOut from None
        except library.TransportError:
            raise Broken from None
        return response.status_code, response.headers, response.text

    return post


def with_requests(url, body, headers):
    try:
        response = requests.post(url, json=body, headers=headers, timeout=TIMEOUT)
    except requests.RequestException as problem:
        raise TimedOut if "timed out" in str(problem) else Broken from None
    return response.status_code, response.headers, response.content.decode()


def with_urllib(url, body, headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        try:
            response = urllib.request.urlopen(request, timeout=TIMEOUT)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.headers, response.read().decode()
    except TimeoutError:
        raise TimedOut from None
    except (OSError, http.client.HTTPException):
        raise Broken from None


async def with_aiohttp(url, body, headers):
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_read=TIMEOUT)) as session,
            session.post(url, json=body, headers=headers) as response,
        ):
            return response.status, response.headers, await response.text()
    except TimeoutError:
        raise TimedOut from None
    except aiohttp.ClientError:
        raise Broken from None


CLIENTS = {
    "httpx": plain_httpx(httpx),
    "httpx-async": async_httpx(httpx),
    "httpx2": plain_httpx(httpx2),
    "httpx2-async": async_httpx(httpx2),
    "requests": with_requests,
    "urllib": with_urllib,
    "aiohttp": with_aiohttp,
}


def driver_on(post, stream=False):
    def arguments(self, prompt):
        provider = self.world.provider
        body = {"model": provider.model, "stream": stream, "messages": [{"role": "user", "content": prompt}]}
        return f"{provider.base_url}/chat/completions", body, {"Authorization": f"Bearer {provider.api_key}"}

    async def run(self, prompt):
        return await post(*arguments(self, prompt))

    return driver(
        run if asyncio.iscoroutinefunction(post) else lambda self, prompt: post(*arguments(self, prompt))
    )


@pytest.fixture(params=CLIENTS)
def exchange(request):
    def exchange(*script, stream=False, prompt="Hi"):
        seen = []

        async def body(world, runtime):
            world.provider.script(*script)
            seen.extend([await attempt(runtime.run(prompt)), world.now])
            await world.settle()
            assert world.journal.requests()[0].data["request"].messages[0].text == prompt
            assert all(connection.closed is not None for connection in world.provider.connections)

        passes(driver_on(CLIENTS[request.param], stream), body)
        return seen[0].value or type(seen[0].error), round(seen[1])

    return exchange


def test_an_answer(exchange):
    (status, _, text), time = exchange(says("Voilà 🧾"))
    assert (status, json.loads(text)["choices"][0]["message"]["content"], time) == (200, "Voilà 🧾", 0)


def test_a_large_request(exchange):
    assert exchange(says("Read."), prompt="x" * 900_000)[0][0] == 200


def test_an_error_with_its_headers(exchange):
    (status, headers, text), _ = exchange(error(429, retry_after=20))
    assert (status, headers["retry-after"]) == (429, "20")
    assert json.loads(text)["error"]["code"] == "rate_limit_exceeded"


def test_a_reply_just_inside_the_timeout(exchange):
    (status, _, _), time = exchange(delay(TIMEOUT - 1), says("Hi"))
    assert (status, time) == (200, TIMEOUT - 1)


def test_a_slow_stream_renews_the_read_timeout(exchange):
    (_, _, text), time = exchange(streamed(says("one two three"), pause=20), stream=True)
    assert (text.endswith("data: [DONE]\n\n"), time) == (True, 60)


@pytest.mark.parametrize("entry", [hang(), cut(says("one two"), ending="stall")], ids=["headers", "body"])
def test_a_stall_meets_the_clients_own_timeout(exchange, entry):
    assert exchange(entry, stream=True) == (TimedOut, TIMEOUT)


@pytest.mark.parametrize(
    "entry",
    [fail(), lose_reply(), cut(says("one two"), ending="reset"), cut(says("one two"), ending="hangup")],
    ids=["dropped", "lost", "reset", "half-closed"],
)
def test_a_broken_connection(exchange, entry):
    assert exchange(entry, stream=True) == (Broken, 0)


def test_a_clean_close_is_no_error(exchange):
    (status, _, text), _ = exchange(cut(says("one two three"), ending="close"), stream=True)
    assert (status, "one" in text, "three" in text or "[DONE]" in text) == (200, True, False)


@pytest.mark.parametrize("client", ["httpx-async", "httpx2-async", "aiohttp"])
def test_a_cancel_closes_the_connection(client):
    async def body(world, runtime):
        world.provider.script(hang())
        turn = start(runtime.run("Hi"))
        await world.sleep(5)
        turn.cancel()
        await world.sleep(1)
        assert round(world.provider.connections[0].closed) == 5

    passes(driver_on(CLIENTS[client]), body)


def test_bytes_that_are_no_http_get_a_400(agent_world):
    address = urlsplit(agent_world.provider.base_url)
    with socket.create_connection((address.hostname, address.port), timeout=5) as connection:
        connection.sendall(b"not http\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400 ")
