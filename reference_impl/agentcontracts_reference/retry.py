"""When to send a failed request again."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from .errors import TransientError

T = TypeVar("T")


@dataclass(frozen=True)
class RetryPolicy:
    """Bounds on retries. A provider that asks for more than `longest_wait` seconds is given up on."""

    attempts: int = 5
    first_wait: float = 1.0
    longest_wait: float = 600.0

    async def run(self, request: Callable[[], Awaitable[T]]) -> T:
        """Retry one request. Wrapped around anything larger, this would run tools again."""
        attempt = 1
        while True:
            try:
                return await request()
            except TransientError as error:
                if attempt >= self.attempts:
                    raise
                if error.retry_after > self.longest_wait:
                    raise
                await asyncio.sleep(max(self.backoff(attempt), error.retry_after))
            attempt += 1

    def backoff(self, attempt: int) -> float:
        """Doubles each time. The jitter keeps clients that failed together from returning together."""
        wait = self.first_wait * 2.0 ** (attempt - 1)
        return min(wait, self.longest_wait) * random.uniform(0.75, 1.0)
