"""Makes one report of results that arrive in any order."""

from __future__ import annotations

from collections import Counter, defaultdict

from .._engine.result import Result, is_exploration, sort_key
from .report import WORST_FIRST, DriverInfo, Report, RunInfo, full_title

Arrival = tuple[Result, str]  # with the command that runs just that result


class Tally:
    def __init__(self) -> None:
        self._drivers: dict[str, DriverInfo] = {}
        self._arrivals: dict[tuple[str, str, str], list[Arrival]] = defaultdict(list)

    def add(self, result: Result, driver: DriverInfo, command: str) -> None:
        self._drivers[driver["id"]] = driver
        group = "" if is_exploration(result) else command
        self._arrivals[driver["id"], result["id"], group].append((result, command))

    def report(self, run: RunInfo) -> Report:
        names = self._names()
        drivers = [self._drivers[id] | {"name": names[id]} for id in sorted(names, key=names.__getitem__)]
        report = Report(run, drivers, [])
        for (driver, _, _), arrivals in sorted(self._arrivals.items()):
            result, command = _merged(arrivals) if is_exploration(arrivals[0][0]) else arrivals[-1]
            report.results.append(result := result | {"driver": names[driver]})
            if result["verdict"] not in ("passed", "unsupported"):
                report.commands[full_title(result)] = command
        report.results.sort(key=sort_key)
        return report

    def _names(self) -> dict[str, str]:
        """A driver goes by its class's name, and by its file too where another has that name."""
        uses = Counter(driver["name"] for driver in self._drivers.values())
        return {id: one["name"] if uses[one["name"]] == 1 else id for id, one in self._drivers.items()}


def _merged(arrivals: list[Arrival]) -> Arrival:
    """One result for an exploration: its worst shard's, with the totals, whatever order they ended in."""
    shards = [shard for shard, _ in arrivals]
    worst, command = min(arrivals, key=_badness)
    worst = worst | {"scenarios": sum(shard["scenarios"] for shard in shards)}
    parts = [shard["exploration"] for shard in shards if "exploration" in shard]
    if "exploration" in worst:
        explored = worst["exploration"] = worst["exploration"].copy()
        explored["set_aside"] = sum(part["set_aside"] for part in parts)
        if explored.pop("schedules", None) is not None:
            explored["distinct"] = len({one for part in parts for one in part["schedules"]})
    return worst, command


def _badness(arrival: Arrival) -> tuple[int, int, str, str, str]:
    result, command = arrival
    explored = result.get("exploration", {})
    rank = WORST_FIRST.index(result["verdict"])
    return rank, explored.get("faults", 0), explored.get("token", ""), result["message"], command
