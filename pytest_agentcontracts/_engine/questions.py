"""A pass that would rest on a guess about a route becomes a request to declare it."""

from __future__ import annotations

from .._kernel.verdicts import Finding, Unsupported
from .._services.upstreams.http import UpstreamRequest
from .rig import Rig


def with_questions(rig: Rig, finding: Finding | None) -> Finding | None:
    if not rig.is_judged or not (finding is None or type(finding) is Unsupported):
        return finding
    # A sweep's plain run has to pass, or the steps that could be violated would not be played.
    is_final = finding is not None or rig.points.swept is None or rig.points.swept.fired
    questions = [*rig.survey.questions] if rig.counts_effects and is_final else []
    if finding is None:
        unclear = rig.core.journal.events(UpstreamRequest, where=lambda one: one.question and one.applied)
        questions += [one.question or "" for one in unclear if _may_be_a_second_effect(rig, one, unclear)]
    return Unsupported(" ".join(dict.fromkeys(questions))) if questions else finding


def _may_be_a_second_effect(rig: Rig, request: UpstreamRequest, unclear: list[UpstreamRequest]) -> bool:
    if request.changes:
        return not request.is_effect
    usual = rig.aliases.runs.usual_count(request.route)
    return 0 < usual < sum(one.route == request.route for one in unclear)
