"""Reading a provider's failure: is it worth asking again, and when?"""

import json
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime

from .errors import ContextOverflow, ProviderError, TransientError

# Anthropic and most gateways have no code for an overflow, only words.
_OVERFLOW_SIGNS = (
    "context_length_exceeded",
    "prompt is too long",
    "maximum context length",
    "context window",
    "context size",
)
_OUT_OF_CREDIT = ("insufficient_quota", "billing_error")


def classify(status: int, headers: Mapping[str, str], body: str) -> ProviderError:
    """The error for a failed request. Status 200 stands for a failure reported inside the reply."""
    message = f"The provider reported an error (status {status}): {body}"
    if _is_out_of_credit(body):
        return ProviderError(message)
    if status in (200, 400, 413) and any(sign in body.lower() for sign in _OVERFLOW_SIGNS):
        return ContextOverflow(message)
    if status in (200, 408, 409, 429) or status >= 500:
        return TransientError(message, retry_after(headers))
    return ProviderError(message)


def _is_out_of_credit(body: str) -> bool:
    """Go by the code. A per-minute limit has the same status, and its text may say "quota" too."""
    try:
        error = json.loads(body)["error"]
        return error.get("type") in _OUT_OF_CREDIT or error.get("code") in _OUT_OF_CREDIT
    except (ValueError, LookupError, TypeError, AttributeError):
        return False


def retry_after(headers: Mapping[str, str]) -> float:
    """The seconds that the provider asks us to wait; 0 if it does not say."""
    readings: list[tuple[str, Callable[[str], float]]] = [
        ("retry-after-ms", lambda value: float(value) / 1000),
        ("retry-after", float),
        ("retry-after", lambda value: parsedate_to_datetime(value).timestamp() - time.time()),
    ]
    for header, read in readings:
        try:
            return max(0.0, read(headers[header]))
        except (KeyError, ValueError):
            continue
    return 0.0
