"""Why a turn fails. The class says what may be done about it."""

from .messages import ToolCall


class Waiting(Exception):
    """The turn has not failed: it is stored, and goes on when these calls get their answers."""

    def __init__(self, questions: dict[str, ToolCall]) -> None:
        super().__init__(questions)
        self.questions = questions


class TurnFailed(Exception):
    """The turn has no answer. The message says why, and is safe to show."""


class RoundLimitReached(TurnFailed):
    """The model was still calling tools when its rounds ran out."""


class BudgetSpent(TurnFailed):
    """The tokens that the agent may spend are used up."""


class UnknownQuestion(TurnFailed):
    """It has been answered or withdrawn, or was never asked."""


class SessionUnreadable(TurnFailed):
    """The stored history is damaged, or from a newer version. It has been left as it is."""


class ProviderError(TurnFailed):
    """The request failed and, unless a subclass says otherwise, would fail again."""


class Rejected(ProviderError):
    """The provider will not take something that is in the request."""


class ContextOverflow(Rejected):
    """Only a shorter request can succeed."""


class TransientError(ProviderError):
    """The same request may succeed later, though not within `retry_after` seconds."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class OutcomeUnknown(TransientError):
    """The request went out and no whole reply came back. The provider may have run it, and billed it."""
