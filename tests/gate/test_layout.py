"""What the HTML report draws: a grid of crossed pairs, and a lane for each process."""

from pytest_agentcontracts._reports.grids import grids
from pytest_agentcontracts._reports.lanes import lay_out


def results(*titles):
    pairs = [title.partition(" ") for title in titles]
    return [{"driver": "D", "id": id, "case": case or None, "verdict": "passed"} for id, _, case in pairs]


def test_only_a_suite_whose_contracts_share_their_cases_is_a_grid():
    crossed = results("cross.a x", "cross.a y", "cross.b y")
    (grid,) = grids([*crossed, *results("turn.a x", "turn.a y", "turn.b")])
    assert (grid.suite, grid.cases, grid.rows["b"]) == ("cross", ["x", "y"], {"y": crossed[2]})


def test_the_caller_and_each_process_have_a_lane():
    steps = [("driver.call", 0), ("driver.call", 1), ("provider.request", 1), ("caller.text", 0)]
    drawing = lay_out([{"time": 0, "point": point, "incarnation": life} for point, life in steps])
    assert [mark.lane for mark in drawing.marks] == ["runtime 1", "runtime 2", "provider", "caller"]
    assert list(drawing.lanes)[:4] == ["caller", "runtime 1", "runtime 2", "provider"]
