"""Keeps real keys out of reports, which people publish. The fake provider's key is scrubbed by its shape."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Callable

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_KEY_SHAPE = r"(?<![A-Za-z0-9])sk-[\w-]{16,}"
_SHORTEST = 12  # a shorter value is a placeholder such as "test", and would match ordinary words


def redactor() -> Callable[[str], str]:
    """Hides what the environment holds as secrets, and the beginning of one that a line was cut in."""
    values = (os.environ.get(name, "") for name in _secret_names(tuple(os.environ)))
    secrets = [value for value in values if len(value) >= _SHORTEST]
    whole = [re.escape(one) for one in sorted(secrets, key=len, reverse=True)]
    cut = [rf"{re.escape(one[:_SHORTEST])}\S*(?=…)" for one in secrets]
    pattern = re.compile("|".join([*whole, *cut, _KEY_SHAPE]))
    return lambda text: pattern.sub("<key>", text)


@functools.lru_cache(maxsize=4)
def _secret_names(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _SECRET_NAME.search(name)]
