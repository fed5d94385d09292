"""A pass that would rest on a guess about a route becomes a request to declare it."""

from __future__ import annotations

from .._kernel.verdicts import Finding, Unsupported
from .._services.upstreams.http import UpstreamRequest
from .stage import Stage


def with_questions(stage: Stage, finding: Finding | None) -> Finding | None:
    if not stage.is_judged or not (finding is None or type(finding) is Unsupported):
        return finding
    # A sweep's plain run has to pass, or the steps that could be violated would not be played.
    is_final = finding is not None or stage.points.swept is None or stage.points.swept.fired
    questions = [*stage.survey.questions] if stage.counts_effects and is_final else []
    if finding is None:
        unclear = stage.core.journal.events(UpstreamRequest, where=lambda one: one.question and one.applied)
        questions += [one.question or "" for one in unclear if _may_be_a_second_effect(stage, one, unclear)]
    return Unsupported(" ".join(dict.fromkeys(questions))) if questions else finding


def _may_be_a_second_effect(stage: Stage, request: UpstreamRequest, unclear: list[UpstreamRequest]) -> bool:
    if request.changes:
        return not request.is_effect
    usual = stage.aliases.runs.usual_count(request.route)
    return 0 < usual < sum(one.route == request.route for one in unclear)
