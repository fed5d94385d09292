"""Reading a provider's failure: is it worth asking again, and when?"""

import json
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC
from email.utils import parsedate_to_datetime

from .errors import ContextOverflow, ProviderError, Rejected, TransientError

# Anthropic and most gateways have no code for an overflow, only words.
_OVERFLOW_SIGNS = (
    "context_length_exceeded",
    "prompt is too long",
    "maximum context length",
    "context window",
    "context size",
    "max context length",  # Ollama
    "too_many_prompt_tokens",  # Perplexity
    "exceeds the maximum number of tokens",  # Gemini
    "input is too long",  # Bedrock
    "input tokens exceeded",
)
_OUT_OF_CREDIT = ("insufficient_quota", "billing_error", "credit_balance_exhausted")


def classify(status: int, headers: Mapping[str, str], body: str) -> ProviderError:
    """The error for a failed request. Status 200 stands for a failure reported inside the reply."""
    message = f"The provider reported an error (status {status}): {body}"
    if _is_out_of_credit(body):
        return ProviderError(message)
    if status in (200, 400, 413) and any(sign in body.lower() for sign in _OVERFLOW_SIGNS):
        return ContextOverflow(message)
    advice = headers.get("x-should-retry")
    if status in (400, 413, 422) and advice != "true":
        return Rejected(message)
    if advice == "false":
        return ProviderError(message)
    hint = max(retry_after(headers), _hint_in(body))
    if status in (200, 408, 409, 429) or status >= 500:
        return TransientError(message, hint)
    return TransientError(message, hint) if advice == "true" else ProviderError(message)


def _is_out_of_credit(body: str) -> bool:
    """Go by the code. A per-minute limit has the same status, and its text may say "quota" too."""
    try:
        error = json.loads(body)["error"]
        details = json.dumps(error.get("details"))  # Anthropic's code for a cap, and Google's id for a quota
        has_code = error.get("type") in _OUT_OF_CREDIT or error.get("code") in _OUT_OF_CREDIT
        return has_code or "enforced_spend_limit_reached" in details or "PerDay" in details
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def _hint_in(body: str) -> float:
    """Gemini puts its hint into the body. So does OpenAI, for a limit that it reports inside a stream."""
    found = re.search(r'(?:"retryDelay": ?"|try again in )(\d+(?:\.\d+)?)s', body)
    return float(found[1]) if found else 0.0


def _timestamp(date: str) -> float:
    """HTTP dates are in GMT, also those in the asctime form, which names no zone."""
    moment = parsedate_to_datetime(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the provider asks us to wait; 0 if it does not say."""
    readings: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: _timestamp(value) - time.time()),
    ]
    for header, read in readings:
        with suppress(KeyError, ValueError):
            # Azure sends `retry-after-ms: 0` beside a `retry-after` that it means.
            if (seconds := read(headers[header])) > 0:
                return seconds
    return 0.0
