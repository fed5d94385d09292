"""Writes a benchmark's figure into the manual, between `<!--name-->` and `<!--/name-->`."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_agentcontracts._reports import markdown

ROOT = Path(__file__).resolve().parents[1]


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", action="store_true", help="write the figures into the manual")


def publish(name: str, text: str) -> None:
    place = re.compile(rf"(?s)(?<=<!--{name}-->).*?(?=<!--/{name}-->)")
    for page in (ROOT / "README.md", *ROOT.glob("docs/**/*.md")):
        new, found = place.subn(lambda _: text, page.read_text(encoding="utf-8"))
        if found:
            page.write_text(new, encoding="utf-8")


def marked(text: str, *, is_met: bool) -> str:
    """A figure that misses its aim is in bold."""
    return text if is_met else f"**{text}**"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown.table(header, rows) + "\n"
