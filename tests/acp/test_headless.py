"""`--agent-cli`: a recipe says how a prompt goes in, and how to read what comes out."""

import json
import re
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from pytest_agentcontracts._cli import main
from pytest_agentcontracts._kernel.verdicts import Misuse
from pytest_agentcontracts._runtimes.agents import recipe
from pytest_agentcontracts._runtimes.agents.output import records_in, selector

TOY = [sys.executable, "-IS", str(Path(__file__).with_name("toy_headless.py"))]
READING = {
    "answer": '{ when = { type = "result" }, field = "parts.-1" }',
    "failure": '"error"',
    "session": '"session.id"',
}
TOOLS = "mcp=${mcp_command}"


def judge(agents, *options, **keys):
    commands = {"command": [*TOY, *options], "resume": [*TOY, *options, "resume=${session}"]}
    table = {name: json.dumps(words) for name, words in commands.items()} | READING | keys
    lines = [f"{name} = {value}" for name, value in table.items() if value]
    (agents.folder / "mine.toml").write_bytes("\ufeff".encode() + "\r\n\r\n".join(lines).encode())
    return agents.judge("mine.toml", recipe.CLI)


@pytest.mark.slow
def test_a_sound_agent_passes_with_tools_sessions_cancels_and_crashes(agents):
    titles = [
        "turn.text_survives_intact",
        "turn.tool_round_trip",
        "turn.stall_is_bounded",
        "turn.failure_is_not_an_ordinary_end[refused]",
        "turn.cancel_stops_the_work[in-a-tool]",
        "session.remembers",
        "session.usable_after_a_crash",
    ]
    found = agents.verdicts(judge(agents, TOOLS, "prompt=${prompt}"), titles)
    assert found == dict.fromkeys(titles, "passed")


@pytest.mark.slow
def test_its_mistakes_are_found(agents):
    titles = ["turn.failure_is_not_an_ordinary_end[refused]", "turn.cancel_stops_the_work[in-a-request]"]
    assert agents.verdicts(judge(agents, TOOLS, "hides", "deaf"), titles) == dict.fromkeys(titles, "violated")


def test_a_verdict_speaks_of_the_recipe(agents):
    result = agents.result(judge(agents, TOOLS), "turn.hung_tool_is_given_up")
    assert "the recipe's `max_wait`" in result["rule"]
    assert not re.search(r"driver|run\(\)", result["message"])


def test_a_prompt_may_go_in_as_json_and_the_answer_come_in_pieces(agents):
    keys = {"stdin": """'{"text": ${prompt_json}}'""", "answer": '{ field = "piece", join = true }'}
    result = agents.result(judge(agents, TOOLS, "json", **keys), "turn.text_survives_intact")
    assert result["verdict"] == "passed", result["message"]


def test_an_agent_without_tools_is_judged_without_them(agents):
    judged = judge(agents, "pretty")
    found = agents.verdicts(judged, ["session.remembers", "turn.tool_round_trip"])
    assert list(found.values()) == ["passed", "unsupported"]
    assert any("without tools" in remark for remark in judged.remarks)


@pytest.mark.parametrize(
    ("options", "keys", "cause"),
    [
        ((), {"answer": None}, "It prints JSON"),
        ((), {"answer": '"text"'}, "Check `answer`"),
        ((), {"answer": '{ when = { type = "result" } }'}, "`answer` needs a `field`"),
        ((), {"answer": '{ feild = "x" }'}, "'field'"),
        ((), {"failure": '"type"'}, "Check that `failure` matches only"),
        ((), {"session": '"id"'}, "`session` matches nothing"),
        ((), {"session": None}, "nothing says what that is"),
        ((), {"resume": '["--resume"]'}, "is a whole command"),
        ((), {"resume": '["false", "${session}"]'}, "Check `resume`"),
        ((), {"stdin": '"Hello"'}, "would not get it"),
        ((), {"authenticate": '"key"'}, "is for a recipe of --agent-acp"),
        (["prompt=Hello"], {}, "does not have the prompt"),
        (["server=${mcp_command}"], {}, "never connected to the MCP server"),
    ],
)
def test_a_mistake_is_named_in_the_terms_of_a_recipe(agents, options, keys, cause):
    with pytest.raises(Misuse, match=re.escape(cause)) as caught:
        judge(agents, *options, **keys)
    assert not re.search(r"driver|self\.|run\(\)", str(caught.value))


def test_records_are_found_among_other_text():
    output = '[info] up\n{"a": {"b": 1}, "t": "x"}\r\n{broken\n[\n {"a": {"b": 2}, "t": {"k": 1}}\n]'
    assert selector("answer", "t").texts(records_in(output)) == ["x", '{"k": 1}']
    assert selector("answer", {"when": {"a": {"b": 1}}, "field": "t"}).texts(records_in(output)) == ["x"]


def test_the_built_in_recipes_and_the_manuals_can_be_read(tmp_path, monkeypatch):
    monkeypatch.setattr(recipe.shutil, "which", str)
    page = (Path(__file__).parents[2] / "docs/agents.md").read_text(encoding="utf-8")
    (tmp_path / "page.toml").write_text(text := re.findall(r"(?s)```toml\n(.*?)```", page)[-1])
    assert "answer" in tomllib.loads(text)
    for spec in ("page.toml", *recipe.built_in_names(recipe.CLI)):
        assert recipe.load(spec, tmp_path, recipe.CLI).placeholders() >= {"session", "mcp_command"}


@pytest.mark.slow
def test_the_starter_runs_as_it_is(pytester):
    assert main(["init", "cli"]) == 0
    run = pytester.runpytest_subprocess("--agent-cli=my-agent.toml", "--agent-contract=session.remembers")
    run.assert_outcomes(passed=1)


def test_a_route_that_the_fake_lacks_is_no_mistake_in_the_recipe(agents):
    asks = "import os, urllib.request as u; u.urlopen(os.environ['OPENAI_BASE_URL'] + '/threads', b'{}')"
    judged = agents.judge(shlex.join([sys.executable, "-IS", "-c", asks]), recipe.CLI)
    result = agents.result(judged, "turn.answers")
    assert (result["verdict"], "POST /v1/threads" in result["message"]) == ("unsupported", True)
