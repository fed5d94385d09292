"""Where in the journal a secret could have gone."""

import json
import traceback
from collections.abc import Iterator

from pytest_agentcontracts import DriverReturn, Event, StorePut

from .history import ASKING, request_of


def places_in_journal(events: list[Event]) -> Iterator[tuple[str, str, Event | None]]:
    for event in events:
        if event.point in (*ASKING, "provider.side_request"):
            yield "a request's body", json.dumps(request_of(event).body), event
        elif StorePut.covers(event):
            yield "a stored value", event.key + event.value.decode("latin-1"), event
        elif DriverReturn.covers(event) and (outcome := event.outcome).error is not None:
            yield "the exception's text", "".join(traceback.format_exception(outcome.error)), event
        elif DriverReturn.covers(event):
            yield "the answer", str(event.outcome.value), event
