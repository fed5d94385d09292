"""Names the check that failed, so that a baseline can tell a known violation from another one.

A name looks like ``expect_one_run > count (too many): runs of charge(cents=500): exactly 1``. It has:

- a *place*: the calls that lead from the contract to the check. Where a function makes the same call
  several times, ``check 2/3`` is the second of three. Line numbers and messages play no part in it.
- a *way*, in brackets, where one check can fail in ways that differ in their harm.
- the *words* of what was expected.

Baselines outlive both kinds of edit to a contract. If a message is reworded, the place still matches. If
a helper is renamed or a check is added, the words still match. An update records both afresh.
"""

from __future__ import annotations

import ast
import functools
import itertools
import linecache
import re
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import TracebackType

import pytest

from .text import clip, printable
from .verdicts import Violation

_LIBRARIES = (Path(__file__).parents[1], Path(pytest.__file__).parents[1] / "_pytest")
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_NAME = re.compile(r"(?P<place>[^:(]*?) ?(\((?P<way>[^)]*)\))?(: (?P<words>.*))?", re.DOTALL)
_POSITION = re.compile(r" \d+(?=/)")

Step = ast.Call | ast.Assert | ast.Raise


def name_of(violation: Violation) -> str:
    steps = [step for frame in _frames(violation.__traceback__) if (step := _step_at(frame))]
    place = " > ".join(label for label, _ in steps)
    way = f"({violation.way})" if violation.way else ""
    words = ast.unparse(steps[-1][1]) if violation.is_wordless and steps else violation.expected
    return f"{place} {way}".strip() + f": {printable(clip(words, 100))}"


def is_same_check(one: str, other: str) -> bool:
    first, second = _NAME.fullmatch(one.strip()), _NAME.fullmatch(other.strip())
    if first is None or second is None:
        return False
    if first["way"] and second["way"] and first["way"] != second["way"]:
        return False
    # What the harness itself finds, such as a runaway, has a way but no place.
    if (known_by := first["place"] or first["way"]) and known_by == (second["place"] or second["way"]):
        return True
    if first["place"] and _POSITION.sub("", first["place"]) == _POSITION.sub("", second["place"]):
        return False  # the code is unchanged, and these are two of its checks
    return first["words"] == second["words"]


def _frames(frame: TracebackType | None) -> Iterator[TracebackType]:
    """The frames of the contract and its helpers."""
    while frame is not None:
        file = Path(frame.tb_frame.f_code.co_filename)
        is_standard = file.is_relative_to(_STANDARD_LIBRARY) and "site-packages" not in file.parts
        if not is_standard and not any(map(file.is_relative_to, _LIBRARIES)):
            yield frame
        frame = frame.tb_next


def _step_at(frame: TracebackType) -> tuple[str, Step] | None:
    """The call or statement at which a frame stopped, and its label."""
    code = frame.tb_frame.f_code
    _, line, _, column = next(itertools.islice(code.co_positions(), frame.tb_lasti // 2, None))
    linecache.checkcache(code.co_filename)  # this process may have read an earlier version of the file
    source = "".join(linecache.getlines(code.co_filename, frame.tb_frame.f_globals))
    steps = _steps_of_function(source, frame.tb_lineno)
    exact = (step for step in steps if (step.end_lineno, step.end_col_offset) == (line, column))
    # pytest rewrites an assert, and the code that raises keeps only its line.
    asserts = (step for step in steps if isinstance(step, ast.Assert) and _spans(step, frame.tb_lineno))
    found = next(itertools.chain(exact, asserts), None)
    if found is None:
        return None
    alike = [step for step in steps if _label(step) == _label(found)]
    position = f" {alike.index(found) + 1}/{len(alike)}" if len(alike) > 1 else ""
    return _label(found) + position, found


def _steps_of_function(source: str, line: int) -> list[Step]:
    """The steps of the innermost function around a line, in the order in which they are written."""
    scope = max(
        (function for function in _functions(source) if _spans(function, line)),
        key=lambda function: function.lineno,
        default=None,
    )
    steps = [node for node in ast.walk(scope) if isinstance(node, Step)] if scope else []
    return sorted(steps, key=lambda step: (step.lineno, step.col_offset))


@functools.lru_cache(maxsize=16)
def _functions(source: str) -> list[ast.FunctionDef | ast.AsyncFunctionDef]:
    try:
        tree = ast.parse(source)
    except SyntaxError:  # the file was edited during the run
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]


def _spans(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def _label(step: Step) -> str:
    if not isinstance(step, ast.Call):
        return type(step).__name__.lower()
    return str(getattr(step.func, "attr", None) or getattr(step.func, "id", "call"))
