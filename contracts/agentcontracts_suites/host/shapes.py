"""What an adapter hands over is checked before it is read, so that a slip in it accuses no host."""

from typing import get_args

from pytest_agentcontracts import misuse

from ..common.returns import Returns, require
from .driver import HostDriver
from .vocabulary import HostEvent, Image, RefusalKind, Refused

_RETURNS = Returns(HostDriver)
checked, outcome_of, value_of = _RETURNS.checked, _RETURNS.outcome_of, _RETURNS.value_of


def require_known_kind(refusal: Refused) -> None:
    if refusal.kind not in (kinds := get_args(RefusalKind)):
        misuse(f"Refused has the kind {refusal.kind!r:.120}. Map it to one of {', '.join(kinds)}.")


def require_event(event: object) -> None:
    if getattr(event, "kind", None) != "other":  # contracts ignore those, so anything may be in them
        require(event, HostEvent, given_to="transport.send()")


def require_submission(text: object, images: object) -> None:
    require(text, str, given_to="engine.submit(), as its text,")
    require(images, list[Image], given_to="engine.submit(), as its images,")
