"""Self-contained pages. They load nothing, and their policy lets only their own script run."""

from __future__ import annotations

import base64
import hashlib
from importlib.resources import files
from typing import Any

from .._engine.result import baseline_state, suite_of, title
from .._kernel.text import printable
from .causes import pressing_causes
from .grids import grids
from .lanes import lay_out
from .report import VERDICTS, Report, full_title
from .unjudged import not_judged


def report_page(report: Report) -> str:
    results = sorted(report.results, key=report.urgency)
    return render(
        "report.html",
        report=report,
        results=results,
        anchors={full_title(one): f"result-{number}" for number, one in enumerate(results)},
        causes=pressing_causes(report),
        unjudged=list(not_judged(report.results)),
        grids=list(grids(report.results)),
    )


def render(template: str, **values: Any) -> str:
    import jinja2  # only a run that asks for a page pays for the import

    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        one.__name__: one for one in (baseline_state, full_title, lay_out, suite_of, title)
    }
    script = _asset("filters.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    page = environment.get_template(template).render(
        style=_asset("page.css"), script=script, script_digest=digest, verdicts=VERDICTS, **values
    )
    return printable(page)


def _asset(name: str) -> str:
    return files(__package__).joinpath("templates", name).read_text(encoding="utf-8")
