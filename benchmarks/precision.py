"""The share of the scoreboard's `must` violations that is traced to the runtime's own code."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

_METHOD = """\
Each `must` case that a driver or an agent above violates counts once. It is traced if a place is named for
it, at which the code does what the timeline shows. The causes are model-labelled. goose and codex's core
ship as binaries, so they were read in public copies and reports of their source, which need not be of the
same version.

The figure is for today's contracts, on the runtimes with which they were developed: a false accusation that
turned up here was mended, and is no longer counted. So expect a few on a runtime of a new design.
"""


@dataclass(frozen=True)
class Precision:
    places: Sequence[str | None]  # one for each violation

    @property
    def _traced(self) -> list[str]:
        return list(filter(None, self.places))

    def _figure(self, link: str) -> str:
        traced, total = len(self._traced), len(self.places)
        share = f"{traced} of the {total} `must` violations on the scoreboard ({100 * traced // total}%)"
        return f"{share} are {link} to the runtime's own code."

    def headline(self) -> str:
        return self._figure("[traced](docs/scoreboard.md#precision)")

    def section(self) -> str:
        in_examples = sum(place.startswith("examples/") for place in self._traced)
        return (
            f"## Precision\n\n{self._figure('traced')}\n\n"
            "| the cause | violations |\n| --- | --- |\n"
            f"| In the framework, its provider's SDK, or the agent | {len(self._traced) - in_examples} |\n"
            f"| In an example's own loop or history, which stands for an application | {in_examples} |\n"
            f"| Not traced | {len(self.places) - len(self._traced)} |\n\n{_METHOD}"
        )
