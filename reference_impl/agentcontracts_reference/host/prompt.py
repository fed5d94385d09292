"""A prompt's life, as one table."""

from collections.abc import Callable
from enum import Enum, auto


class Phase(Enum):
    PREFLIGHT = auto()  # submitted, and the engine has not answered
    QUEUED = auto()  # accepted, behind a run
    ACCEPTED = auto()  # due to start
    OVERDUE = auto()  # past its deadline; a start still wins until that is on record
    RUNNING = auto()
    REFUSED = auto()  # over before it was accepted: no receipt and no record
    SUCCEEDED = auto()
    FAILED = auto()
    CANCELLED = auto()


class Trigger(Enum):
    ACCEPT = auto()
    QUEUE = auto()
    PROMOTE = auto()
    REJECT = auto()  # the submission failed, or the engine refused it
    WITHDRAW = auto()  # removed, aborted or stopped
    EXPIRE = auto()
    GIVE_UP = auto()
    START = auto()
    RUN_SUCCEEDED = auto()
    RUN_FAILED = auto()
    RUN_CANCELLED = auto()


_WAITING = {
    Trigger.START: Phase.RUNNING,
    Trigger.REJECT: Phase.FAILED,
    Trigger.WITHDRAW: Phase.CANCELLED,
}

# What is absent matters as much. A submission's return is no trigger, since a queued prompt's returns at
# once. Only its run ends a running prompt. A phase without a row is final, so the first end stands.
TRANSITIONS: dict[Phase, dict[Trigger, Phase]] = {
    Phase.PREFLIGHT: {
        Trigger.ACCEPT: Phase.ACCEPTED,
        Trigger.QUEUE: Phase.QUEUED,
        Trigger.START: Phase.RUNNING,
        Trigger.REJECT: Phase.REFUSED,
        Trigger.WITHDRAW: Phase.REFUSED,
        Trigger.EXPIRE: Phase.REFUSED,
    },
    Phase.QUEUED: {**_WAITING, Trigger.PROMOTE: Phase.ACCEPTED, Trigger.EXPIRE: Phase.OVERDUE},
    Phase.ACCEPTED: {**_WAITING, Trigger.QUEUE: Phase.QUEUED, Trigger.EXPIRE: Phase.OVERDUE},
    Phase.OVERDUE: {**_WAITING, Trigger.WITHDRAW: Phase.FAILED, Trigger.GIVE_UP: Phase.FAILED},
    Phase.RUNNING: {
        Trigger.RUN_SUCCEEDED: Phase.SUCCEEDED,
        Trigger.RUN_FAILED: Phase.FAILED,
        Trigger.RUN_CANCELLED: Phase.CANCELLED,
    },
}


class Prompt:
    """What has been decided about a prompt. Clients hear of a decision once it is on record.

    `fire` never waits, so two reports that race cannot both find the prompt open and both end it.
    """

    def __init__(self, id: str, reference: str | None, on_change: Callable[["Prompt"], None]) -> None:
        self.id = id
        self.reference = reference
        self.phase = Phase.PREFLIGHT
        self.code: str | None = None
        self.answer = ""
        self._on_change = on_change

    @property
    def is_over(self) -> bool:
        return self.phase not in TRANSITIONS

    def fire(self, trigger: Trigger, code: str | None = None, answer: str = "") -> bool:
        """Move on if the table allows it. Engines report late and twice, so a refusal is no error."""
        phase = TRANSITIONS.get(self.phase, {}).get(trigger)
        if phase is None:
            return False
        self.phase, self.code, self.answer = phase, code, answer
        self._on_change(self)
        return True
