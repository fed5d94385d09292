"""``agentcontracts compare``: runtimes or versions side by side."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path

from .._files import write_atomically
from .._kernel.verdicts import Misuse
from .._reports.comparison import Comparison, as_html, as_markdown, as_text
from .._reports.stored import read_report

_FORMATS = {"text": as_text, "markdown": as_markdown, "html": as_html}
_ENDINGS = {".txt": "text", ".md": "markdown", ".html": "html"}


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("compare", help="show JSON reports side by side")
    parser.add_argument("reports", nargs="+", type=Path, metavar="REPORT")
    parser.add_argument("--all", action="store_true", help="also show the cases on which all agree")
    parser.add_argument("--format", choices=_FORMATS, help="default: by the output's ending, or text")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write a .txt, .md or .html file")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    paths: list[Path] = list(dict.fromkeys(options.reports))
    if options.output and options.output.resolve() in [path.resolve() for path in paths]:
        raise Misuse(f"{options.output} is one of the reports: give the output another name.")
    draw = _FORMATS[options.format or _format_of(options.output)]
    stems_differ = len({path.stem for path in paths}) == len(paths)
    reports = {path.stem if stems_differ else str(path): read_report(path) for path in paths}
    text = draw(Comparison(reports, everything=options.all))
    if options.output:
        write_atomically(options.output, text)
    else:
        print(text, end="")


def _format_of(output: Path | None) -> str:
    ending = output.suffix.lower() if output else ".txt"
    if ending not in _ENDINGS:
        raise Misuse(f"The output {output} needs --format, or one of these endings: {', '.join(_ENDINGS)}.")
    return _ENDINGS[ending]
