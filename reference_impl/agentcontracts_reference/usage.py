"""Counting the tokens that a provider reports."""

from dataclasses import dataclass

from .errors import BudgetSpent
from .messages import Json

_ENVELOPES = ("message", "response", "metadata")  # of Anthropic's, Responses' and Bedrock's events
_INPUT = ("prompt_tokens", "input_tokens", "inputTokens", "promptTokenCount")
_OUTPUT = ("completion_tokens", "output_tokens", "outputTokens", "candidatesTokenCount")
# These are reported beside the counts above. OpenAI's cached and reasoning tokens are already within them.
_MORE_INPUT = (
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "cacheReadInputTokens",
    "cacheWriteInputTokens",
)
_MORE_OUTPUT = ("thoughtsTokenCount",)


@dataclass
class Usage:
    input_tokens: int = 0
    output_tokens: int = 0
    budget: int | None = None

    def expect_room(self) -> None:
        """Is asked before each request, so no more than the last one goes beyond the budget."""
        if self.budget is not None and self.input_tokens + self.output_tokens >= self.budget:
            raise BudgetSpent(f"The budget of {self.budget:,} tokens is spent.")

    def add(self, counts: Json) -> None:
        """Add one request, by the last value of each count that the provider has reported for it."""
        self.input_tokens += _total(counts, _INPUT, _MORE_INPUT)
        self.output_tokens += _total(counts, _OUTPUT, _MORE_OUTPUT)


def counts_in(event: Json) -> Json:
    """The token counts in a reply, or in one event of a stream. Each is the request's total so far."""
    inner: Json = next((event[name] for name in _ENVELOPES if isinstance(event.get(name), dict)), {})
    counts = event.get("usage") or event.get("usageMetadata") or inner.get("usage")
    if not isinstance(counts, dict):
        return {}
    return {name: count for name, count in counts.items() if isinstance(count, int)}


def _total(counts: Json, synonyms: tuple[str, ...], extras: tuple[str, ...]) -> int:
    main = next((counts[name] for name in synonyms if name in counts), 0)
    return int(main + sum(counts.get(name, 0) for name in extras))
