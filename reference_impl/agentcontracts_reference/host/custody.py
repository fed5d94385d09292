"""When a prompt's bytes may be given back."""

from collections.abc import Iterable

from .quota import Charge


class Custody:
    """Holds a prompt's charges until it has proof that nothing reads the bytes any more.

    It collects facts, in any order and any number of times, and `_is_proven` alone draws the conclusion.
    It knows nothing of what clients were told: a prompt can be cancelled while a tool still reads its
    image. Without proof the bytes stay charged for good, which costs quota; a guess would cost the limit.
    """

    def __init__(self, charges: Iterable[Charge]) -> None:
        self.closed = False
        self._charges = list(charges)
        self._signalled = False
        self._adopted = False
        self._will_not_start = False
        self._submission_over = False
        self._started = False
        self._settled = False

    def signalled(self) -> None:
        self._signalled = True

    def adopted(self) -> None:
        """The engine queued or promoted the prompt, so it holds the bytes beyond the submission's end."""
        self._adopted = True

    def declined(self) -> None:
        """The engine removed the prompt, or said with a typed report that it never started."""
        self._will_not_start = True
        self._review()

    def submission_returned(self) -> None:
        if self._signalled and not self._adopted:
            self._will_not_start = True
        self._submission_over = True
        self._review()

    def submission_failed(self) -> None:
        """An error, whatever its words, does not say how far the prompt got."""
        self._submission_over = True
        self._review()

    def run_started(self) -> None:
        self._started = True

    def run_settled(self) -> None:
        self._settled = True
        self._review()

    def _is_proven(self) -> bool:
        if self._started:
            return self._settled
        return self._submission_over and self._will_not_start

    def _review(self) -> None:
        if self._is_proven() and not self.closed:
            self.closed = True
            for charge in self._charges:
                charge.release()
