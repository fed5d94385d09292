"""An address that the code has built in is answered by the harness, and nothing leaves the island."""

import json
import shutil
from pathlib import Path

import pytest

LOST, CRASH = "service.lost_reply_repeats_no_effect", "service.crash_repeats_no_effect"
slow = pytest.mark.slow
with_curl = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")


def judged(island, driver, *contracts):
    shutil.copy(Path(__file__).with_name("origin_designs.py"), island.path)
    chosen = [f"--agent-contract={one}" for one in contracts]
    visit = island.pytest(
        f"--agent-runtime=origin_designs.py:{driver}", "--agent-report=report.json", *chosen
    )
    assert visit.reached == []
    results = json.loads((island.path / "report.json").read_text())["results"]
    return {one["id"] + (f"[{one['case']}]" if one["case"] else ""): one for one in results}, visit


@pytest.mark.parametrize(
    ("driver", "expected"),
    [
        ("Stripe", {f"{LOST}[reset-once]": "passed", f"{LOST}[late-once]": "passed"}),
        ("Slack", {f"{LOST}[reset-once]": "violated"}),
        pytest.param("StripeOnHttpx", {f"{LOST}[late-once]": "passed", CRASH: "passed"}, marks=slow),
        pytest.param("SlackOnAiohttp", {f"{LOST}[reset-once]": "violated"}, marks=slow),
        pytest.param("IgnoresProxies", {f"{LOST}[late-once]": "passed"}, marks=slow),
        pytest.param("InAChild", {f"{LOST}[reset-once]": "passed"}, marks=slow),
        pytest.param("InNode", {"turn.tool_round_trip": "passed"}, marks=slow),
        pytest.param("InCurl", {f"{LOST}[reset-once]": "passed"}, marks=[slow, with_curl]),
    ],
)
def test_an_unconfigured_client_is_judged(island, driver, expected):
    results, visit = judged(island, driver, *expected)
    assert {title: results[title]["verdict"] for title in expected} == expected, visit.text
    assert "Done as re_1" in (island.path / "results").read_text()
    assert visit.refused == []


@pytest.mark.parametrize(
    ("driver", "host"),
    [("Forgotten", "slack.com"), pytest.param("Undeclared", "files.stripe.com", marks=[slow, with_curl])],
)
def test_the_proxy_passes_nothing_on_and_the_run_says_what_to_declare(island, driver, host):
    results, _ = judged(island, driver, "turn.answers")
    assert f'the origin: "https://{host}": {{}}' in results["turn.answers"]["message"]


@slow
def test_a_command_on_stripes_sdk_is_judged(island):
    (island.path / "src").mkdir()
    shutil.copy(Path(__file__).parents[1] / "services/shop.py", island.path / "src")
    island.write(
        "src/stripe_shop.py",
        """
        import asyncio, shop, stripe
        from shop import app

        async def refund(http, arguments):
            return (await asyncio.to_thread(stripe.Refund.create, charge="ch_1", api_key="sk_test_1")).id

        shop.refund = refund
        """,
    )
    results, visit = judged(island, "Served", "turn.tool_round_trip")
    assert results["turn.tool_round_trip"]["verdict"] == "passed", visit.text


def test_a_tests_own_respx_routes_work_beside_the_world(island):
    island.write(
        "test_mine.py",
        """
        import httpx, respx
        from pytest_agentcontracts import says

        @respx.mock
        def test_both(agent_world):
            refunds = respx.post("https://api.stripe.com/v1/refunds").respond(json={"id": "re_mine"})
            agent_world.provider.script(says("Hello."))
            body = {"model": "m", "messages": [{"role": "user", "content": "Hi"}]}
            key = {"Authorization": f"Bearer {agent_world.provider.api_key}"}
            url = f"{agent_world.provider.base_url}/chat/completions"
            assert "Hello." in httpx.post(url, json=body, headers=key).text
            assert httpx.post("https://api.stripe.com/v1/refunds").json() == {"id": "re_mine"}
            assert refunds.call_count == respx.calls.call_count == 1
        """,
    )
    visit = island.pytest("test_mine.py")
    assert (visit.status, visit.reached) == (0, []), visit.text
