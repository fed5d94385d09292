"""What a statement of SQL does to the store, whichever database it is for."""

from __future__ import annotations

import re
from collections.abc import Collection

from .dialect import Operation

_NOISE = re.compile(r"--[^\n]*|/\*.*?\*/|'(?:[^']|'')*'|\"((?:[^\"]|\"\")*)\"(?=\s*\()|\"[^\"]*\"", re.DOTALL)
_WRITING_VERBS = ("INSERT", "UPDATE", "DELETE", "MERGE", "REPLACE", "TRUNCATE", "CALL")
_WRITES = re.compile(r"\b(?:(?:INSERT|MERGE|REPLACE) INTO|DELETE FROM|(?<!FOR )(?<!KEY )UPDATE)\b")


def bare(sql: str) -> str:
    """In upper case, without its comments, strings and quoted names, but for a function's."""
    return " ".join(_NOISE.sub(lambda found: f" {found[1] or ''} ", sql).upper().split())


def functions_in(statement: str) -> set[str]:
    """The words that may be calls."""
    return set(re.findall(r"(\w+) ?\(", statement))


def operation_of(statement: str, writing_functions: Collection[str] = ()) -> Operation | None:
    """Of one ``bare`` statement. A rollback, a setting or a change of the schema is none."""
    verb = re.split(r"\W", statement.lstrip("( "))[0]
    if verb in ("BEGIN", "START"):
        return "begin"
    if verb in ("COMMIT", "END"):
        return "commit"
    if verb in _WRITING_VERBS or (verb == "COPY" and " FROM STDIN" in statement):
        return "put"
    if verb not in ("SELECT", "WITH", "TABLE", "FETCH"):
        return None
    writes = verb == "WITH" and _WRITES.search(statement)
    return "put" if writes or not functions_in(statement).isdisjoint(writing_functions) else "get"
