"""Finding a headless agent's answer, failure or session in the JSON that it prints."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ..._kernel.verdicts import Misuse, unknown

_OPENING = re.compile(r"^[ \t\ufeff]*(?=[{\[])", re.MULTILINE)
_EXAMPLE = '{ when = { type = "result" }, field = "text" }'


def records_in(output: str) -> Iterator[dict[str, Any]]:
    """Each JSON object that begins a line, or is in a list that does. It may take several lines."""
    decoder, position = json.JSONDecoder(), 0
    while found := _OPENING.search(output, position):
        try:
            value, position = decoder.raw_decode(output, found.end())
        except (ValueError, RecursionError):
            position = found.end() + 1
        else:
            yield from (
                one for one in (value if isinstance(value, list) else [value]) if isinstance(one, dict)
            )


def _at(value: Any, path: str) -> Any:
    for step in path.split("."):
        if isinstance(value, list) and re.fullmatch(r"-?\d+", step) and -len(value) <= int(step) < len(value):
            value = value[int(step)]
        else:
            value = value.get(step) if isinstance(value, dict) else None
    return value


@dataclass(frozen=True)
class Selector:
    """The records whose members equal those of ``when`` and, with a ``field``, that have this member."""

    when: Mapping[str, object]
    field: str | None
    join: bool = False

    def texts(self, records: Iterable[dict[str, Any]]) -> list[str]:
        """The field of each such record, or else the whole of it. What is no string is given as JSON."""
        matching = (one for one in records if all(_at(one, key) == want for key, want in self.when.items()))
        values = (_at(one, self.field) if self.field else one for one in matching)
        return [
            one if isinstance(one, str) else json.dumps(one, ensure_ascii=False)
            for one in values
            if one is not None and one is not False
        ]


def selector(key: str, given: object) -> Selector:
    """Read a recipe's ``answer``, ``session`` or one ``failure``. A string is short for a field."""
    table = {"field": given} if isinstance(given, str) else given
    if not isinstance(table, dict):
        raise Misuse(f"`{key}` must be a field's name, or a table such as {_EXAMPLE}, not {given!r}.")
    known = ("when", "field", "join") if key == "answer" else ("when", "field")
    for name in sorted(table.keys() - set(known)):
        raise Misuse(f"In `{key}`: {unknown('key', name, known)} A key of the recipe goes above any [table].")
    when, field, join = table.get("when", {}), table.get("field"), table.get("join", False)
    if not isinstance(when, dict) or not isinstance(field, str | None) or not isinstance(join, bool):
        raise Misuse(f"In `{key}`, `when` is a table, `field` a string and `join` true or false: {_EXAMPLE}.")
    if not field and (key != "failure" or not when):
        raise Misuse(f"`{key}` needs a `field`, as in {_EXAMPLE}.")
    return Selector(dict(_flattened(when)), field, join)


def _flattened(table: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """TOML reads ``item.type = "x"`` as a table in a table."""
    for name, value in table.items():
        yield from (
            _flattened(value, f"{prefix}{name}.") if isinstance(value, dict) else [(prefix + name, value)]
        )
