"""Names the check that failed, so that a baseline can tell a known violation from another one.

An invariant has a name. A contract's own check has the one that it was given, or else it is named by what
it expects. Those words may quote an id, a count or a bound that differs between runs, so each number in them
is written as N: ``runs of charge(cents=N): at least N``. A plain ``assert`` is named by its line of code.

Where one check can fail in ways that differ in their harm, the way follows in brackets: ``(too few)``.
"""

from __future__ import annotations

import re
import traceback
from pathlib import Path

import pytest

from .text import clip, printable
from .verdicts import Violation

_LIBRARIES = str(Path(__file__).parents[1]), str(Path(pytest.__file__).parent.with_name("_pytest"))
_NUMBER = re.compile(r"[\w-]*\d[\w-]*")


def name_of(violation: Violation) -> str:
    words = (_blamed_frame(violation).line or "") if violation.is_wordless else violation.expected
    name = violation.name or without_numbers(clip(words or violation.expected, 100))
    return printable(name) + (f" ({violation.way})" if violation.way else "")


def without_numbers(words: str) -> str:
    return _NUMBER.sub("N", words)


def is_same_check(one: str, other: str) -> bool:
    """A name without a way stands for each of its ways."""
    return one == other or one.startswith(f"{other} (") or other.startswith(f"{one} (")


def failed_assertion(error: BaseException, whose: str) -> Violation:
    """The violation that a plain ``assert``, or a ``pytest.raises``, stands for."""
    observed = f"{blamed_line(error)}: {error}".rstrip(": ")
    return Violation(f"{whose} assertion holds", observed, is_wordless=True).with_traceback(
        error.__traceback__
    )


def blamed_line(error: BaseException) -> str:
    frame = _blamed_frame(error)
    return f"{Path(frame.filename).name}:{frame.lineno}: {frame.line}"


def _blamed_frame(error: BaseException) -> traceback.FrameSummary:
    """The innermost frame that is neither ours nor pytest's."""
    frames = traceback.extract_tb(error.__traceback__) or [traceback.FrameSummary("", 0, "", line="")]
    return ([frame for frame in frames if not frame.filename.startswith(_LIBRARIES)] or frames)[-1]
