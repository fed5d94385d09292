"""The tutorial, the `agent_world` fixture beside other plugins, and a third party's suite."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import pytest_agentcontracts

ROOT = Path(__file__).parents[2]


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))


def apply(diff, file):
    old, new = ("".join(one[1:] for one in diff.splitlines(True) if one[0] != other) for other in "+-")
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


@pytest.mark.slow
def test_the_tutorial_goes_from_red_to_green(project):
    for source in blocks("docs/tutorial.md", "python"):
        project.write(source.split()[1], source)
    commands = re.findall(r"`pytest ([^`]*)`", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"))
    for command, shown in zip(commands, blocks("docs/tutorial.md", "text"), strict=True):
        result = project.run(*command.split())
        assert (result.ret, shown in result.text) == (1, True), result.text
    first, second = blocks("docs/tutorial.md", "diff")
    apply(first, project.path / "support.py")
    result = project.run(*commands[0].split())
    result.assert_outcomes(passed=1, failed=1)
    assert "test_a_500_does_not_refund_twice[3]" in result.text
    apply(second, project.path / "support.py")
    assert [project.run(*command.split()).ret for command in commands] == [0, 0]


def test_the_api_reference_has_every_name_and_option_and_its_example_runs(project):
    from pytest_agentcontracts._plugin.options import OPTIONS

    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    names = [*pytest_agentcontracts.__all__, *(f"agent-{option.name}" for option in OPTIONS)]
    assert [name for name in names if not re.search(rf"`[^`]*\b{name}\b", page)] == []
    project.write("test_page.py", blocks("docs/api.md", "python")[0])
    project.run().assert_outcomes(passed=1)


TESTS = """
import asyncio, datetime, time
import httpx, pytest, respx, time_machine
from pytest_agentcontracts import delay, says

def question(world):
    world.provider.script(delay(3000), says("Hello"))
    body = {"model": "any", "messages": [{"role": "user", "content": "Hi"}]}
    headers = {"api-key": world.provider.api_key}
    url = f"{world.provider.base_url}/chat/completions"
    return {"url": url, "json": body, "headers": headers, "timeout": 4000}

@pytest.fixture
def anyio_backend(): return "asyncio"

MARK
async def test_async(agent_world):
    async with httpx.AsyncClient() as client:
        assert "Hello" in (await client.post(**question(agent_world))).text
    await asyncio.sleep(600)
    assert await next(iter(agent_world.tools)).function(query="x")
    assert round(agent_world.now) == 3600

def test_plain_beside_respx(agent_world, respx_mock):
    respx_mock.get("http://localhost:9/mocked").respond(204)
    assert httpx.get("http://localhost:9/mocked").status_code == 204
    assert "Hello" in httpx.post(**question(agent_world)).text
    assert respx_mock.calls.call_count == 1

def test_plain_beside_time_machine(agent_world):
    with time_machine.travel(datetime.datetime(2001, 2, 3, 12), tick=False):
        time.sleep(3600)
        assert datetime.date.today().year == 2001
    assert datetime.date.today().year > 2001
    assert round(agent_world.now) == 3600

def test_a_neighbour_has_real_time():
    assert time.sleep.__module__ == "time" and type(time.sleep) is type(len)
    assert not time_machine.escape_hatch.is_travelling()
"""


@pytest.mark.parametrize(
    ("mark", "options"),
    [
        ("", ""),
        ("@pytest.mark.asyncio", "-p pytest_asyncio.plugin --asyncio-mode strict"),
        ("", "-p pytest_asyncio.plugin --asyncio-mode auto"),
        ("@pytest.mark.anyio", "-p anyio.pytest_plugin"),
        ("", "-p pytest_timeout --timeout 120 --timeout-method signal"),
        ("", "-p pytest_timeout --timeout 120 --timeout-method thread -o timeout_func_only=true"),
        ("", "-p pytest_randomly -p no:cacheprovider"),
        ("", "-p pytest_cov.plugin --cov=. --cov-fail-under=100"),
    ],
)
@pytest.mark.slow
def test_the_fixture_and_the_contracts_coexist_with_other_plugins(project, mark, options):
    project.write("test_mine.py", TESTS.replace("MARK", mark))
    project.adapter(
        ("class Loop", "class TestLoop"),
        ('        raise RuntimeError("too many rounds")\n', ""),
        name="test_agent.py",
    )
    result = project.run("-p", "respx.plugin", "-k", "test_mine or tool_round_trip", *options.split())
    assert (result.ret, result.parseoutcomes().get("passed")) == (0, 5), result.text


def test_the_fixture_names_what_went_wrong(project):
    project.write(
        "test_mine.py",
        """
        import httpx
        from pytest_agentcontracts import fail, hang, says

        def ask(world, *messages):
            body = {"model": "any", "messages": [{"role": "user", "content": "Hi"}, *messages]}
            url = f"{world.provider.base_url}/chat/completions"
            httpx.post(url, json=body, headers={"api-key": world.provider.api_key}, timeout=None)

        def test_short_script(agent_world):
            agent_world.provider.script(says("Hi"))
            ask(agent_world), ask(agent_world)

        def test_no_such_point(agent_world):
            agent_world.inject("provider.requests", fail())

        def test_unfired(agent_world):
            agent_world.inject("store.get", fail())

        def test_refused(agent_world):
            ask(agent_world, {"role": "tool", "tool_call_id": "stray", "content": "x"})

        def test_hangs(agent_world):
            agent_world.provider.script(hang())
            ask(agent_world)
        """,
    )
    result = project.run()
    result.assert_outcomes(failed=5)
    result.stdout.fnmatch_lines(
        [
            "The provider's script ran out of replies at request 2*",
            "Unknown point 'provider.requests'. Did you mean 'provider.request'?*",
            "The runtime never reached the scripted fault (fail at store.get).",
            "Observed: 400: *",
            "Observed: it waits for ever",
        ]
    )


def test_the_fixture_takes_its_wire_by_keyword_and_hides_secrets(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "only-the-shop-knows")
    project.write(
        "test_mine.py",
        """
        import os
        import pytest
        from pytest_agentcontracts import check

        @pytest.mark.agent_wire(name="anthropic-messages")
        def test_it(agent_world):
            agent_world.note("shop.login", os.environ["SHOP_TOKEN"])
            check(False, expected=agent_world.provider.wire, observed=os.environ["SHOP_TOKEN"])
        """,
    )
    result = project.run()
    result.stdout.fnmatch_lines(["Expected: anthropic-messages", "Observed: <key>", "*shop.login  <key>"])


def test_a_client_built_at_import_finds_the_fake_with_agent_env(project):
    project.write(
        "test_mine.py",
        """
        import os
        URL = os.environ.get("OPENAI_BASE_URL")

        def test_it(agent_world):
            assert URL == agent_world.provider.base_url
        """,
    )
    assert (project.run().ret, project.run("-o", "agent_env=true").ret) == (1, 0)


@pytest.mark.slow
def test_a_third_partys_suite_is_installed_swept_explored_and_run_in_a_child(project, monkeypatch):
    package, site = ROOT / "examples/webhooks_suite", project.path / "site"
    install = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--target",
        site,
        package,
    ]
    subprocess.run([*install, "--python", sys.executable], check=True)
    project.write("adapter.py", (package / "adapter.py").read_text())
    monkeypatch.setenv("PYTHONPATH", str(site))
    shim = f"{shlex.quote(sys.executable)} -m pytest_agentcontracts.shim adapter.py"
    project.run(
        "--agent-runtime",
        "adapter.py",
        "--agent-explore",
        "30",
        "--agent-seed",
        "1",
        "--agent-report",
        "a.json",
    )
    project.run("--agent-command", shim, "--agent-report", "b.json")
    assert [(one["id"], one["driver"], one["verdict"]) for one in project.results("a.json")] == [
        ("webhooks.explore", "Careful", "passed"),
        ("webhooks.explore", "Careless", "violated"),
        ("webhooks.redelivery_opens_one_ticket", "Careful", "passed"),
        ("webhooks.redelivery_opens_one_ticket", "Careless", "violated"),
    ]
    assert project.results("b.json") == project.results("a.json")[2:]


def test_contracts_with_no_runtime_leave_their_files_other_tests_alone(project):
    project.write(
        "test_mine.py",
        """
        from agentcontracts_suites.turn.plain import answers

        def test_plain(): pass
        """,
    )
    project.run().assert_outcomes(passed=1, skipped=1)
