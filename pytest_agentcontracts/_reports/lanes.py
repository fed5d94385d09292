"""Lays a timeline out as a drawing: a lane for each part of the world, and the steps from left to right.

Each process of the runtime has its own, be it a replica or a successor. Steps are evenly spaced.
To scale, one hour's wait would squeeze all the rest into a pixel.
"""

from __future__ import annotations

from dataclasses import dataclass

from .._engine.result import Line
from .._kernel.text import duration

WIDTH, LEFT, TOP, LANE_HEIGHT = 1000, 96, 26, 32
_RUNTIME = "runtime"
_ALWAYS = ("provider", "tools", "store")
_LANES = {"driver": _RUNTIME, "tool": "tools", "…": _RUNTIME}
_ROOM_FOR_NUMBER, _ROOM_FOR_TIME, _WIDEST_STEP = 22, 70, 90


@dataclass(frozen=True)
class Mark:
    number: int
    line: Line
    lane: str
    x: float
    y: float


@dataclass(frozen=True)
class Drawing:
    lanes: dict[str, float]
    marks: list[Mark]
    times: list[tuple[float, str]]
    numbered: bool
    height: float
    width: float = WIDTH
    left: float = LEFT


def lay_out(lines: list[Line]) -> Drawing:
    lives = sorted({line["incarnation"] for line in lines if _lane_of(line) == _RUNTIME})
    runtimes = {
        one: f"{_RUNTIME} {number}" if len(lives) > 1 else _RUNTIME for number, one in enumerate(lives, 1)
    }
    own = [runtimes[line["incarnation"]] if (lane := _lane_of(line)) == _RUNTIME else lane for line in lines]
    caller = ["caller"] if "caller" in own else []
    names = dict.fromkeys([*caller, *(runtimes.values() or [_RUNTIME]), *_ALWAYS, *own])
    lanes = {name: TOP + (index + 0.5) * LANE_HEIGHT for index, name in enumerate(names)}
    step = min(_WIDEST_STEP, (WIDTH - LEFT - _ROOM_FOR_TIME) / max(1, len(lines)))
    marks = [
        Mark(index + 1, line, lane, round(LEFT + 20 + index * step, 1), lanes[lane])
        for index, (line, lane) in enumerate(zip(lines, own, strict=True))
    ]
    return Drawing(lanes, marks, _times(marks), step >= _ROOM_FOR_NUMBER, TOP + len(lanes) * LANE_HEIGHT)


def _lane_of(line: Line) -> str:
    part = line["point"].partition(".")[0]
    return _LANES.get(part, part)


def _times(marks: list[Mark]) -> list[tuple[float, str]]:
    """A label wherever the clock has moved and there is room."""
    shown = marks[:1]
    for mark in marks:
        if mark.line["time"] != shown[-1].line["time"] and mark.x - shown[-1].x >= _ROOM_FOR_TIME:
            shown.append(mark)
    return [(mark.x, duration(mark.line["time"])) for mark in shown]
