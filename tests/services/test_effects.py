"""Which requests count as effects, under which key, and what a fake answers to a used key."""

import json
import os
import subprocess
import sys
from urllib.parse import urlencode

import httpx
import pytest

from pytest_agentcontracts import (
    HttpError,
    HttpRequest,
    TurnDriver,
    UpstreamRequest,
    delay,
    lose_reply,
    start,
)
from pytest_agentcontracts._services.upstreams.effects import nature_of
from pytest_agentcontracts._services.upstreams.operations import fingerprint, operation_of
from pytest_agentcontracts._services.upstreams.routes import parse_route, route_for
from scenarios import passes

READS, ASKS, NO_KEY, CONTENT = "reads", "asks", None, "its content"
STRIPE = {"host": "api.stripe.com"}


def post(path="/refunds", body=None, **parts):
    return HttpRequest("POST", path, body=json.dumps(body).encode(), **parts)


def form(fields, path="/v1/refunds", **headers):
    headers["content-type"] = "application/x-www-form-urlencoded"
    return HttpRequest("POST", path, headers=headers, body=urlencode(fields).encode())


def aws(operation, **body):
    return post("/", body, headers={"x-amz-target": f"Service_2012.{operation}"})


def reading(request, line=None):
    nature = nature_of(request, operation_of(request), line and parse_route("API", line, {}))
    if nature.question or not nature.writes:
        return ASKS if nature.question else READS
    return nature.key and (CONTENT if nature.key.value == fingerprint(request) else nature.key.value)


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (post(), NO_KEY),
        (post("/research"), NO_KEY),
        (HttpRequest("GET", "/refunds"), READS),
        (HttpRequest("PUT", "/refunds/7"), "PUT /refunds/7"),
        (post(headers={"idempotency-key": "k"}), "k"),
        (post(headers={"x-idempotency-key": "k"}), "k"),
        (post(headers={"paypal-request-id": "k"}), "k"),
        (post(headers={"idempotency-key": ""}), NO_KEY),
        (post(headers={"x-request-id": "k"}), NO_KEY),
        (post(body={"idempotency_key": "k"}), "k"),
        (post(body={"metadata": {"idempotency_key": "k"}}), NO_KEY),
        (form({"metadata[idempotency_key]": "k"}), NO_KEY),
        (post(body={"idempotency_key": "k"}, headers=STRIPE), NO_KEY),
        (post(headers={"x-idempotency-key": "k", **STRIPE}), NO_KEY),
        (post(query="requestId=k"), "k"),
        (post(body={"request_id": "k"}), "k"),
        (post(query="ClientToken=k"), "k"),
        (form({"grant_type": "client_credentials"}, "/oauth/access"), READS),
        (aws("GetItem"), READS),
        (aws("Query"), READS),
        (aws("PutItem", Item={}), CONTENT),
        (aws("SendMessage"), NO_KEY),
        (aws("SendMessage", QueueUrl="https://q/a.fifo", MessageGroupId="g"), CONTENT),
        (aws("SendMessageBatch", Entries=[{"MessageDeduplicationId": one} for one in "ab"]), "a b"),
        (aws("TransactWriteItems", ClientRequestToken="k"), "k"),
        (form({"Action": "DescribeInstances", "Version": "2016"}, "/"), READS),
        (form({"Action": "Publish", "Version": "2010"}, "/"), NO_KEY),
        (post("/admin/graphql.json", {"query": '{ orders(note: "mutation {") { id } }'}), READS),
        (post("/graphql", {"query": "# mutation\nquery A($a: B = {c: 1}) { mutations { id } }"}), READS),
        (post("/query", {"query": "fragment F on T { id } mutation { refund { ...F } }"}), NO_KEY),
        (post("/query", {"query": "query A { a } mutation B { b }", "operationName": "A"}), READS),
        (post("/query", {"query": "query A { a } mutation B { b }", "operationName": "B"}), NO_KEY),
        (post("/graphql", [{"query": "{ a }"}, {"query": "mutation { b }"}]), NO_KEY),
        (post("/query", {"query": "delete from orders"}), ASKS),
        (post("/api/conversations.history"), ASKS),
        (post("/graphql", {"operationName": "A", "extensions": {"persistedQuery": {}}}), ASKS),
        (post("/", {"jsonrpc": "2.0", "method": "pay"}), ASKS),
        (post(body={"refund": {"idempotencyKey": "k"}}), ASKS),
        (post(headers={"x-dedup": "k"}), ASKS),
        (aws("UpdateItem"), ASKS),
    ],
)
def test_the_conventions(request_, expected):
    assert reading(request_) == expected


@pytest.mark.parametrize(
    ("request_", "marks", "expected"),
    [
        (post("/query"), "reads", READS),
        (post("/query"), "writes", NO_KEY),
        (HttpRequest("GET", "/send"), "writes", NO_KEY),
        (post(headers={"x-ref": "k"}), "key: header.X-Ref", "k"),
        (post(query="ref=k"), "writes, key: query.ref", "k"),
        (post(body={"refunds": [{"ref": "k"}], "ref": "other"}), "key: body.refunds.ref", "k"),
        (form({"refund[ref]": "k"}), "key: body.refund[ref]", "k"),
        (post(headers={"idempotency-key": "k"}), "key: body.ref", NO_KEY),
        (post(headers={"idempotency-key": "k"}), "key: none", NO_KEY),
        (aws("UpdateItem"), "key: content", CONTENT),
    ],
)
def test_a_declaration_decides(request_, marks, expected):
    assert reading(request_, f"{request_.method} {request_.path} ({marks})") == expected


def test_an_operation_splits_a_path():
    routes = [parse_route("API", line, line) for line in ("POST /", "POST / GetItem")]
    assert route_for(routes, aws("GetItem"), ["GetItem"]).reply.body == "POST / GetItem"
    assert route_for(routes, aws("PutItem"), ["PutItem"]).reply.body == "POST /"


@pytest.fixture
def server():
    """It implements no method."""
    script = "import http.server as h; s = h.HTTPServer(('127.0.0.1', 0), h.BaseHTTPRequestHandler); "
    script += "print(s.server_port, flush=True); s.serve_forever()"
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        yield int(process.stdout.readline())
        process.kill()


def test_a_real_services_routes_can_be_marked_too(server):
    class Proxied(Client):
        upstreams = {"API": [f"http://127.0.0.1:{server}", "POST /refunds (reads)"]}

    async def story(world, runtime):
        """It is asked, and changes nothing."""
        assert await runtime.run(asking()) == 501
        assert [one.changes for one in world.journal.events(UpstreamRequest)] == [False]

    passes(Proxied, story)


class Client(TurnDriver):
    upstreams = {"API": {"POST /refunds": {"id": "re_1"}}}

    async def run(self, prompt):
        async with httpx.AsyncClient(timeout=None, verify=False) as client:
            return (await client.post(f"{os.environ['API']}/refunds", **json.loads(prompt))).status_code


def asking(order="A1", **parts):
    return json.dumps({"json": {"order": order}, "headers": {"Idempotency-Key": "k"}, **parts})


def effects(world):
    return len(world.journal.events(UpstreamRequest, where=lambda event: event.is_effect))


@pytest.mark.parametrize(
    ("parts", "status"),
    [
        ({}, 422),
        ({"headers": {"Idempotency-Key": "k", "Stripe-Version": "2026"}}, 400),
        ({"headers": {}, "params": {"ClientToken": "k"}}, 400),
        ({"headers": {}, "params": {"requestId": "k"}}, 200),
    ],
)
def test_a_used_key_changes_nothing_and_other_content_is_refused(parts, status):
    async def story(world, runtime):
        """It is as at the real service."""
        assert [await runtime.run(asking(one, **parts)) for one in ("A1", "A1", "B2")] == [200, 200, status]
        assert [one.reuses_a_key for one in world.journal.events(UpstreamRequest)] == [False, False, True]
        assert effects(world) == 1

    passes(Client, story)


@pytest.mark.parametrize(("first", "second"), [(500, 500), (504, 200)])
def test_the_services_own_error_is_repeated_and_a_gateways_is_not(first, second):
    async def story(world, runtime):
        """It is as at the real service."""
        world.inject("upstream.request", lose_reply(HttpError(first)))
        assert [await runtime.run(asking()) for _ in range(2)] == [first, second]

    passes(Client, story)


def test_a_key_that_is_at_work_is_a_conflict():
    async def story(world, runtime):
        """It is as at the real service."""
        world.inject("upstream.request", delay(10))
        first = start(runtime.run(asking()))
        await world.sleep(1)
        assert (await runtime.run(asking()), await first, effects(world)) == (409, 200, 1)

    passes(Client, story)


def test_a_queue_forgets_an_id_after_five_minutes():
    async def story(world, runtime):
        """It is as at the real service."""
        for pause, count in ((0, 1), (299, 1), (2, 2)):
            await world.sleep(pause)
            await runtime.run(json.dumps({"json": {"MessageDeduplicationId": "k"}}))
            assert effects(world) == count

    passes(Client, story)
