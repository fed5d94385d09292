"""A mistake in a recipe gets one message that names the cause."""

import json
import re
import shlex
import tomllib
from pathlib import Path

import pytest

from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.agents import recipe

ROOT = Path(__file__).parents[2]


def written(agents, text, *quirks):
    command = json.dumps(shlex.split(agents.toy(*quirks)))
    (agents.folder / "mine.toml").write_bytes(text.replace("TOY", command).encode())
    return "mine.toml"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "needs a command"),
        ("command = [", "not valid TOML"),
        ("command = [1]", "list of strings"),
        (
            "command = ['no-such-agent']\ninstall = 'get it'",
            "'no-such-agent' is not on PATH. To install it: get it",
        ),
        ("command = TOY\nreal_limit = '45'", "`real_limit` must be a number of seconds"),
        ("command = TOY\nmax_atempts = 3", "max_attempts"),
        ("command = TOY\nmax_attempts = 'many'", "`max_attempts` must be a finite number"),
        ("command = TOY\nwire = 'openai'", "openai-chat"),
        ("command = TOY\nwire = ['gemini']", "`wire` must be a string"),
        ("command = TOY\nfeatures = ['resume']", "not 'resume'"),
        ("command = TOY\n[env]\nURL = '${baseurl}'", "base_url"),
        ("command = TOY\n[files]\n'../outside' = ''", "inside it"),
        ("command = TOY\n[files]\nsettings.json = ''", "needs quotes"),
        (
            "command = TOY\n[env]\nURL = '${base_url}'\nKEY = '${api_key}'",
            "never contacted the fake provider",
        ),
        ("command = TOY\n[env]\nOPENAI_BASE_URL = '${base_url}'\nOPENAI_API_KEY = 'x'", "give it ${api_key}"),
        ("command = ['sh', '-c', 'echo bad flag >&2; exit 3']", "exited with status 3"),
    ],
)
def test_a_mistake_is_named(agents, text, cause):
    with pytest.raises(Misuse, match=re.escape(cause)):
        agents.judge(written(agents, text))


@pytest.mark.parametrize(
    ("quirk", "cause"), [("login", "asks for a login.*one of: browser"), ("mute", "in ACP mode")]
)
def test_an_agent_that_opens_no_session_is_named(agents, quirk, cause):
    with pytest.raises(Misuse, match=cause):
        agents.judge(agents.toy(quirk))


@pytest.mark.parametrize(
    ("spec", "cause"), [("opencod", "opencode"), ("no.toml", "does not exist"), (" ", "goose")]
)
def test_a_bad_spec_is_named(agents, spec, cause):
    with pytest.raises(Misuse, match=cause):
        agents.judge(spec)


def test_the_command_and_the_address_are_enough_however_the_file_was_saved(agents):
    text = "\ufeffcommand = TOY\r\n\r\n[env]\r\nOPENAI_BASE_URL = '${origin}/v1'\r\n"
    assert agents.result(agents.judge(written(agents, text)), "turn.tool_round_trip")["verdict"] == "passed"


def test_a_recipes_extension_may_be_in_capitals(agents):
    (agents.folder / "AGENT.TOML").write_text("command = ['sh']\nmax_attempts = 7")
    assert recipe.load("AGENT.TOML", agents.folder).attributes == {"max_attempts": 7}


@pytest.mark.slow
@pytest.mark.parametrize(("option", "limit"), [((), "50 s"), (("--agent-real-limit=30",), "30 s")])
def test_a_recipe_may_have_its_own_default_for_the_real_limit(agents, pytester, option, limit):
    spec = written(agents, "command = TOY\nreal_limit = 50")
    long_wait = "from pytest_agentcontracts import contract\n@contract()\nasync def waits(world, runtime):\n"
    test = pytester.makepyfile(f"{long_wait}    await world.sleep(600)")
    options = test, f"--agent-acp={agents.folder / spec}", "--agent-clock=real", "-kwaits", *option
    assert f"more than {limit}" in pytester.runpytest_subprocess(*options).stdout.str()


def test_a_key_in_the_recipes_own_file_is_no_leak(agents):
    judge = agents.judge(written(agents, "command = TOY\n[files]\n'.toy/key' = '${api_key}'"))
    assert agents.result(judge, "turn.key_stays_secret[401]")["verdict"] == "passed"


def test_the_built_in_recipes_and_the_manuals_can_be_read(agents, monkeypatch):
    monkeypatch.setattr(recipe.shutil, "which", lambda program: f"/bin/{program}")
    assert recipe.built_in_names() == ["codex", "gemini-cli", "goose", "opencode", "qwen-code"]
    example = re.search(r"(?s)```toml\n(.*?)```", (ROOT / "docs/agents.md").read_text(encoding="utf-8"))[1]
    for spec in [*recipe.built_in_names(), written(agents, example)]:
        assert recipe.load(spec, agents.folder).placeholders() & recipe.ADDRESSES


def test_the_advice_to_install_is_the_extra():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert list(recipe.EXTRA) == project["optional-dependencies"]["acp"]
