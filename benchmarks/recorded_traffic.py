"""Replay VCR cassettes through the fake's rules, and print where it and the live services disagree.

    python benchmarks/recorded_traffic.py FOLDER...

Every YAML file under the folders is tried as a cassette. A model request counts as accepted live if its
status is 2xx, and as refused if it is 400 or 422. Requests with another status, or whose body the recorder
left out, are not counted. A request to a model's host for a route that the fake lacks is a miss.
The exit status is 1 if the fake refuses a request that a live service accepted.
"""

import argparse
import contextlib
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from cassettes import Exchange, exchanges
from reply_shapes import features, makeable, payloads

from pytest_agentcontracts import Reply, Request, Response, ToolCall, Wire
from pytest_agentcontracts._engine.gaps import Gap
from pytest_agentcontracts._services.provider.service import lacked_route
from pytest_agentcontracts._wires.registry import codecs, wires

_STORED = re.compile(rb'"id": ?"((?:resp|conv)_[^"]+)"')


@dataclass
class Findings:
    """One wire's counts. Each list has the cassettes in which a thing occurs."""

    can_make: set[str]
    hosts: set[str] = field(default_factory=set)
    counts: Counter[str] = field(default_factory=Counter)
    wrongly_refused: defaultdict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    wrongly_accepted: defaultdict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))
    cannot_make: defaultdict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def add(self, path: Path, exchange: Exchange, request: Request) -> None:
        if exchange.status in (400, 422):
            self.counts.update({"refused live": 1, "and here": request.refusal is not None})
            if request.refusal is None:
                said = re.search(rb'"message": ?"((?:[^"\\]|\\.)*)', exchange.body)
                self.wrongly_accepted[
                    _gist((said[1] if said else exchange.body).decode(errors="replace"))
                ].append(path)
        elif 200 <= exchange.status < 300:
            self.counts.update({"accepted live": 1, "also here": request.refusal is None})
            if request.refusal is not None:
                self.wrongly_refused[f"{exchange.host}: {_gist(request.refusal)}"].append(path)
            if shape := set(features(payloads(exchange.body))):
                self.counts.update({"replies": 1, "makeable": shape <= self.can_make})
                for feature in shape - self.can_make:
                    self.cannot_make[feature].append(path)


class Replay:
    """One cassette. The fake keeps what the live service kept in it, under ids of its own."""

    def __init__(self, path: Path, findings: dict[str, Findings]) -> None:
        self._path, self._findings = path, findings
        self._wires = [wire for _, wire in codecs(wires())]
        self.unserved: list[Exchange] = []
        self._ids: dict[bytes, bytes] = {}

    def play(self, exchange: Exchange) -> None:
        body = exchange.request.body
        for live, own in self._ids.items():
            body = body.replace(b'"%b"' % live, b'"%b"' % own)
        # Recorders filter headers, so a missing one says nothing of the client.
        headers = {"anthropic-version": "2023-06-01", **exchange.request.headers}
        http = replace(exchange.request, body=body, headers=headers)
        wire = next((one for one in self._wires if one.is_model_request(http)), None)
        if wire is not None and body:
            request = wire.parse(http)
            self._findings[wire.name].add(self._path, exchange, request)
            self._findings[wire.name].hosts.add(exchange.host)
            self._answer(wire, request, exchange)
        elif wire is None:
            if response := next(filter(None, (one.auxiliary(http, "") for one in self._wires)), None):
                self._note_ids(exchange, response)
            elif 200 <= exchange.status < 300 and lacked_route(http):
                self.unserved.append(replace(exchange, body=b""))

    def _answer(self, wire: Wire, request: Request, exchange: Exchange) -> None:
        """Give a stored response with the recorded one's calls, since later requests answer those."""
        if exchange.status == 200 and _STORED.search(exchange.body) and (recorded := payloads(exchange.body)):
            output = recorded[-1].get("response", recorded[-1]).get("output") or []
            made = [item for item in output if item["type"] == "function_call"]
            calls = tuple(ToolCall(item["name"], item["arguments"], item["call_id"]) for item in made)
            self._note_ids(
                exchange, wire.render(Reply("Noted.", calls, "calls" if calls else "end"), request)
            )

    def _note_ids(self, exchange: Exchange, response: Response) -> None:
        for prefix in (b"resp_", b"conv_"):
            live, own = (
                [one for one in _STORED.findall(body) if one.startswith(prefix)]
                for body in (exchange.body, response.frames[0].data)
            )
            self._ids.update(zip(live[:1], own[:1], strict=False))


def _gist(message: str) -> str:
    """A message without its ids and positions, so that like ones are counted together."""
    return re.sub(r"\b[a-z]+_\w{16,}|(?<=[.\[])\d+", "#", " ".join(message.split()))[:120]


def _print_list(title: str, found: Iterable[tuple[str, str, list[Path]]], most: int) -> None:
    ranked = sorted(found, key=lambda one: (-len(one[2]), one[:2]))
    print(f"\n{title}:" + ("" if ranked else " none"))
    for wire, what, paths in ranked[:most]:
        print(f"{len(paths):5}  {wire}  {what}  ({paths[0].name})")
    if len(ranked) > most:
        print(f"       and {len(ranked) - most} more kinds: see --most")


def _routes(unserved: Iterable[tuple[Path, Exchange]]) -> list[tuple[str, str, list[Path]]]:
    found: defaultdict[tuple[str, str], list[Path]] = defaultdict(list)
    for path, exchange in unserved:
        found[exchange.host, Gap(lacked_route(exchange.request) or "", True).pattern].append(path)
    return [(*route, paths) for route, paths in found.items()]


def report(findings: dict[str, Findings], unserved: list[tuple[Path, Exchange]], most: int) -> None:
    hosts = {host for one in findings.values() for host in one.hosts}
    lacked = [one for one in unserved if one[1].host in hosts]
    print(
        "| wire | accepted live, and here | refused live, and here | replies whose shape the fake can make |"
    )
    print("|---|---|---|---|")
    rows = {f"`{name}`": one.counts for name, one in findings.items()}
    rows["a route that the fake lacks"] = Counter({"accepted live": len(lacked)})
    for name, counts in {**rows, "all": sum(rows.values(), Counter[str]())}.items():
        pairs = ("also here", "accepted live"), ("and here", "refused live"), ("makeable", "replies")
        print(
            f"| {name} | "
            + " | ".join(f"{counts[part]:,} of {counts[whole]:,}" for part, whole in pairs)
            + " |"
        )
    for title, member in {
        "Accepted live, refused here": "wrongly_refused",
        "Refused live, accepted here": "wrongly_accepted",
        "In a recorded reply, and in none of the fake's": "cannot_make",
    }.items():
        found = [(name, *entry) for name, one in findings.items() for entry in getattr(one, member).items()]
        _print_list(title, found, most)
    _print_list("Served live, and not here", _routes(lacked), most)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--most", type=int, default=30, help="the most lines of each list (default: 30)")
    options = parser.parse_args()
    for folder in options.folders:
        if not folder.is_dir():
            parser.error(f"{folder} is not a folder")
    paths = sorted(path for one in options.folders for path in one.rglob("*.y*ml") if path.is_file())
    findings = {wire.name: Findings(makeable(type(wire))) for _, wire in codecs(wires())}
    read, unserved = 0, []
    for path in paths:
        recorded: list[Exchange] = []
        with contextlib.suppress(ValueError):
            recorded = list(exchanges(path))
            read += 1
        replay = Replay(path, findings)
        for exchange in recorded:
            replay.play(exchange)
        unserved += [(path, one) for one in replay.unserved]
    if not any(one.counts for one in findings.values()):
        parser.error(f"none of the {len(paths)} YAML files is a cassette with a model request")
    print(f"{read:,} of {len(paths):,} YAML files are HTTP cassettes.\n")
    report(findings, unserved, options.most)
    return int(any(one.wrongly_refused for one in findings.values()))


if __name__ == "__main__":
    sys.exit(main())
