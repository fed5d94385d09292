"""How a loop is built changes neither the verdicts of a sound one nor those of one that hangs or spins."""

import pytest

import isolated
from builds import matrix
from pytest_agentcontracts._kernel.timeouts import Timeouts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return matrix.install(tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="module", params=["", "hang", "spin"], ids=["sound", "hang", "spin"])
def flawed(request, folder):
    timeouts = Timeouts(step=1) if request.param == "spin" else Timeouts()
    with matrix.judges(folder, timeouts, request.param) as judge_of:
        yield request.param, judge_of


@pytest.mark.parametrize("build", matrix.BUILDS)
def test_the_verdicts_are_the_plain_loops(flawed, build):
    if matrix.missing_service(build):
        pytest.skip("needs a database: run it under scripts/with-services")
    if flawed[0] == "spin" and matrix.is_a_program(build):
        pytest.skip("it has no such flaw")
    flaw, judge = flawed[0], flawed[1](build)
    expected = matrix.expected(build, judge, flaw)
    found = isolated.results(judge, expected)
    messages = [result["message"] for result in found.values()]
    assert {case: result["verdict"] for case, result in found.items()} == expected, messages
    assert flaw != "spin" or "processor time" in messages[0]
    assert bool(judge.remarks) == (build in ("Uvloop", "GoService"))


def test_there_are_many_builds():
    assert len(set(matrix.BUILDS)) >= 25
