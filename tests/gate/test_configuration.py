"""No slip in a project's configuration turns the gate off."""

import pytest
from pytest import ExitCode

native_toml = pytest.mark.skipif(pytest.version_tuple < (9,), reason="it came with pytest 9")


def run_with(project, file, text):
    project.driver({"newer": "bad"})
    (project.path / file).write_text(text)
    project.pytester.makepyfile(test_other="def test_other(): pass")
    return project.pytest("-c", file)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("agent-runtime", "agent_runtime"),
        ("agent_runtimes", "agent_runtime"),
        ("AGENT_COMMAND", "agent_command"),
        ("agentcontracts_runtime", "agent_runtime"),
        ("agent_levle", "agent_level"),
    ],
)
def test_a_misspelt_key_stops_the_run(project, key, meant):
    result = run_with(project, "pyproject.toml", f'[tool.pytest.ini_options]\n{key} = "adapter.py"')
    assert result.ret == ExitCode.USAGE_ERROR
    assert f"{key!r}. Did you mean {meant!r}?" in result.stderr.str()


def test_the_key_of_another_plugin_is_left_to_pytest(project):
    text = '[tool.pytest.ini_options]\nagent_model = "small"\nasyncio_timeout = 3'
    assert run_with(project, "pyproject.toml", text).ret == ExitCode.OK


@native_toml
@pytest.mark.parametrize(("file", "table"), [("pyproject.toml", "tool.pytest"), ("pytest.toml", "pytest")])
@pytest.mark.parametrize(("edition", "status"), [(1, ExitCode.OK), (2, ExitCode.TESTS_FAILED)])
def test_native_toml_values_are_taken(project, file, table, edition, status):
    keys = f'agent_runtime = "adapter.py"\nagent_edition = {edition}\nagent_timeout = 12.5'
    result = run_with(project, file, f'[{table}]\n{keys}\nagent_report = "r.json"')
    assert (result.ret, project.read("r.json")["run"]["passed"]) == (status, status == ExitCode.OK)


@native_toml
@pytest.mark.parametrize("line", ["agent_edition = true", "agent_edition = 2.5", "agent_runtime = 3"])
def test_a_native_value_that_makes_no_sense_is_refused(project, line):
    result = run_with(project, "pytest.toml", f'[pytest]\nagent_report = ["r.json"]\n{line}')
    assert result.ret == ExitCode.USAGE_ERROR
    assert line.split()[0] in result.stderr.str().replace("-", "_")
