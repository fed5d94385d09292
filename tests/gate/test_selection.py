"""What a command line or an ini file asks for is judged, or is refused with its cause."""

import shlex

import pytest
from pytest import ExitCode

OWN_CONTRACT = """
from pytest_agentcontracts import check, contract

@contract()
async def {name}(world, runtime):
    check(False, expected="this", observed="that")
"""


def append(project, file, text):
    with (project.path / file).open("a", encoding="utf-8") as source:
        source.write(text)


def adapter_in(project, folder, more=""):
    (project.path / folder).mkdir()
    project.driver(name=folder.title(), file=f"{folder}/adapter.py")
    append(project, f"{folder}/adapter.py", more)
    return f"--agent-runtime={folder}/adapter.py"


def judged(project):
    return [(one["driver"], one["id"], one["verdict"]) for one in project.read("r.json")["results"]]


def printed_command(result):
    return shlex.split(result.outlines[result.outlines.index("Run just this:") + 1])[1:]


@pytest.mark.parametrize(
    ("name", "how"),
    [("local.typo", ()), ("local.typo", ("-n", "2")), ("toy.first[]", ()), ("turn.answers", ())],
)
def test_a_named_contract_that_does_not_run_fails_the_run(project, name, how):
    result = project.run("--agent-contract", "toy.first", "--agent-contract", name, *how)
    assert result.ret == ExitCode.TESTS_FAILED
    assert f"--agent-contract {name} matches nothing" in result.stdout.str()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["toy.explore"], "add --agent-explore N"),
        (["tyo.explore", "--agent-explore", "2"], "Did you mean 'toy'?"),
    ],
)
def test_a_named_exploration_has_to_exist(project, arguments, words):
    result = project.run("--agent-contract", "toy.first", "--agent-contract", *arguments)
    assert (result.ret, words in result.stderr.str()) == (ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize(
    "option",
    ["--agent-explore=2", "--agent-replay=ac1.eJyLVirJr1TSiY6FoFgAKq0FBQ", "--agent-baseline-update"],
)
def test_other_tests_do_not_stand_in_for_the_contracts_that_were_asked_for(project, option):
    project.pytester.makepyfile(test_plain="def test_plain(): pass")
    project.know()
    ini = ["-o", "agent_runtime=adapter.py", "-o", "agent_baseline=known.toml"]
    assert project.pytest("test_plain.py", *ini).ret == ExitCode.OK
    result = project.pytest("test_plain.py", *ini, option)
    assert (result.ret, "No contract was judged" in result.stdout.str()) == (ExitCode.TESTS_FAILED, True)


@pytest.mark.parametrize("option", ["needs", "unless"])
def test_a_contracts_mistyped_feature_is_named(project, option):
    append(project, "adapter.py", OWN_CONTRACT.format(name="ours").replace("()", f"({option}={{'xtra'}})"))
    project.run().stdout.fnmatch_lines(["Unknown feature in local.ours: 'xtra'. Did you mean 'extra'?*"])


def test_adapters_of_one_file_name_each_keep_their_own_contracts(project):
    runtimes = [adapter_in(project, name, OWN_CONTRACT.format(name=name)) for name in ("a", "b", "c")]
    project.pytest(*runtimes, "--agent-suite", "local", "--agent-report", "r.json")
    assert [one[:2] for one in judged(project)] == [("A", "local.a"), ("B", "local.b"), ("C", "local.c")]


def test_an_adapter_is_not_handed_another_adapters_runtime(project):
    runtimes = [adapter_in(project, name, "import agent\n") for name in ("old", "new")]
    for name in ("old", "new"):
        (project.path / name / "agent.py").write_text(f"print('the', {name!r}, 'agent')")
    result = project.pytest(*runtimes, "-s", apart=True)
    assert result.ret == ExitCode.OK
    result.stdout.fnmatch_lines(["*the old agent", "*the new agent"])


def test_an_adapters_contracts_judge_a_driver_that_it_imports_and_renames(project):
    text = "from adapter import Toy as Mine\n" + OWN_CONTRACT.format(name="ours")
    (project.path / "other.py").write_text(text)
    result = project.pytest("--agent-runtime", "other.py:Mine", "--agent-report", "r.json")
    assert ("Toy", "local.ours", "violated") in judged(project)
    project.pytest(*printed_command(result)).assert_outcomes(failed=1)


def test_the_printed_command_keeps_the_clock_and_its_limits(project):
    project.driver({"first": "bad"})
    clock = ["--agent-clock", "real", "--agent-timeout", "40"]
    command = printed_command(project.run("--agent-contract", "toy.first", *clock))
    assert shlex.join(clock) in shlex.join(command)


def test_the_printed_command_repeats_an_exploration_that_has_no_token(project):
    project.driver({"explore": "inconclusive"})
    first = project.run("--agent-explore", "3", "--agent-report", "one.json")
    project.pytest(*printed_command(first), "--agent-report", "two.json")
    explored = [one for one in project.read("one.json")["results"] if one["id"] == "toy.explore"]
    assert project.read("two.json")["results"] == explored


REHEARSAL = """
from pytest_agentcontracts import contract, rehearse

@contract()
async def pasted(world, runtime):
    await rehearse(world, runtime, "{suite}")
"""
WHOLE = """
from pytest_agentcontracts import TurnDriver

class Whole(TurnDriver):
    async def run(self, prompt):
        return "Done."
"""


@pytest.mark.parametrize(("suite", "toy"), [("toy", "passed"), ("stream", "unsupported")])
def test_a_pasted_contract_spares_the_drivers_that_its_suite_does_not_judge(project, suite, toy):
    append(project, "adapter.py", WHOLE + REHEARSAL.format(suite=suite))
    project.run("--agent-suite", "local", "--agent-report", "r.json")
    assert judged(project) == [("Toy", "local.pasted", toy), ("Whole", "local.pasted", "unsupported")]


@pytest.mark.parametrize(
    ("file", "text", "words"),
    [
        ("pyproject.toml", 'agent_command = ["node", "a.mjs"]', "agent_command takes one value"),
        ("pyproject.toml", 'agent_baseline = ["known.toml"]', "agent_baseline takes one value"),
        ("pyproject.toml", "agent_report = [1]", "agent_report takes a list of strings"),
        ("pyproject.toml", "agent_env = [true]", "agent_env"),
        ("pyproject.toml", 'agent_baseline = "~no-such-user/b.toml"', "does not exist"),
        ("pyproject.toml", 'agent_runtime = "~no-such-user/a.py"', "does not exist"),
        ("pyproject.toml", f'agent_runtime = "{"a" * 300}.py"', "too long"),
        ("pyproject.toml", f'agent_runtime = "adapter.py"\nagent_report = "{"a" * 300}.md"', "too long"),
        ("adapter.py", "import pytest\npytest.importorskip('no_such_sdk')", "could not import 'no_such_sdk'"),
        ("conftest.py", "def pytest_agent_suites(): return toy.SUITE", "has to return a list of Suite"),
        ("conftest.py", "def pytest_agent_suites(): return [toy]", "has to return a list of Suite"),
        ("conftest.py", "def pytest_agent_runtimes(): return [toy]", "has to return a mapping"),
        (
            "conftest.py",
            "def pytest_agent_runtimes(): return {'a': toy.ToyDriver}",
            "lists of driver classes",
        ),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_gets_a_message_and_no_traceback(project, file, text, words):
    if file == "pyproject.toml":
        project.pytester.makepyprojecttoml(f"[tool.pytest.ini_options]\n{text}")
        result = project.pytest("-c", file)
    else:
        append(project, file, f"\n{text}\n")
        result = project.run()
    assert (result.ret, words in result.stderr.str()) == (ExitCode.USAGE_ERROR, True)


@pytest.mark.parametrize("seconds", ["inf", "1e30"])
def test_a_timeout_may_be_endless(project, seconds):
    result = project.pytest("--agent-command", "true", "--agent-startup-timeout", seconds)
    result.stderr.fnmatch_lines(["*exited with status 0*"])
