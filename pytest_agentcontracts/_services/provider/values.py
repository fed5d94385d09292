"""Values that fit a JSON Schema, as a live service's constrained decoding would give them.

A *free string* is one whose schema allows the given text. Every free string gets the text, because the
model cannot know which of them the runtime takes for the answer. Everything else gets a plain value that
fits. Optional members are filled and lists have an item, so that a free string is reached wherever it is.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any
from urllib.parse import unquote

from .patterns import example_of

Schema = Mapping[str, Any]

_FORMATS = {
    "date-time": "2030-01-02T03:04:05Z",
    "date": "2030-01-02",
    "time": "03:04:05Z",
    "duration": "P1D",
    "email": "someone@example.com",
    "idn-email": "someone@example.com",
    "name-email": "Someone <someone@example.com>",
    "hostname": "example.com",
    "ipv4": "192.0.2.1",
    "ipvanyaddress": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uri": "https://example.com/",
    "url": "https://example.com/",
    "iri": "https://example.com/",
    "uri-reference": "https://example.com/",
    "uuid": "3f2b8c1e-7a4d-4e9b-8c6f-1d2e3f4a5b6c",
    "uuid4": "3f2b8c1e-7a4d-4e9b-8c6f-1d2e3f4a5b6c",
    "byte": "AA==",
    "base64": "AA==",
    "decimal": "1",
    "json-pointer": "/a",
}
_IMPLIED_TYPES = {
    "object": ("properties", "additionalProperties", "required", "patternProperties"),
    "array": ("items", "prefixItems"),
    "number": ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
}
_DEEPEST = 24


class _Impossible(Exception):
    """This part of the schema has no value, or only one that would repeat the part around it."""


def fitting(schema: Schema, text: str) -> Any:
    """A value that fits the schema, with the text in its free strings. Raises ``ValueError`` if none does."""
    try:
        return _Filler(schema, text).value(schema)
    except (_Impossible, LookupError, TypeError, AttributeError, ArithmeticError, re.error) as error:
        raise ValueError(f"no value fits the schema {json.dumps(schema)[:200]}") from error


def strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(item)


@dataclass(frozen=True)
class _Filler:
    root: Schema
    text: str
    within: tuple[str, ...] = ()
    """The references that are being followed. Meeting one of them again would never end."""
    variant: int = 0
    """Above zero, the value has to differ from those of lower variants: they share a set."""

    def value(self, schema: Schema | bool) -> Any:
        if schema is False or len(self.within) > _DEEPEST:
            raise _Impossible
        if schema is True:
            return self._string({})
        if "$ref" in schema:
            return self._referent(schema)
        if "allOf" in schema:
            return self.value(_merged(_without(schema, "allOf"), *map(self._inlined, schema["allOf"])))
        if "const" in schema:
            return schema["const"]
        if "enum" in schema:
            members = sorted(schema["enum"], key=lambda member: member is None)
            return members[self.variant % len(members)]
        for keyword in ("anyOf", "oneOf"):
            if keyword in schema:
                return self._best([_merged(_without(schema, keyword), one) for one in schema[keyword]])
        if isinstance(kinds := schema.get("type"), list):
            return self._best([{**schema, "type": kind} for kind in kinds])
        return self._of_type(schema)

    def _of_type(self, schema: Schema) -> Any:
        implied = (kind for kind, keywords in _IMPLIED_TYPES.items() if schema.keys() & set(keywords))
        match kind := str(schema.get("type") or next(implied, "string")).lower():  # Gemini's are in capitals
            case "object":
                return self._object(schema)
            case "array":
                return self._array(schema)
            case "integer" | "number":
                return _number(schema, self.variant, whole=kind == "integer")
            case "boolean":
                return self.variant % 2 == 0
            case "null":
                return None
        return self._string(schema)

    def _referent(self, schema: Schema) -> Any:
        if schema["$ref"] in self.within:
            raise _Impossible
        return replace(self, within=(*self.within, schema["$ref"])).value(self._inlined(schema))

    def _inlined(self, schema: Schema) -> Schema:
        if "$ref" not in schema:
            return schema
        target: Any = self.root
        for step in unquote(schema["$ref"]).split("/")[1:]:
            name = step.replace("~1", "/").replace("~0", "~")
            target = target[int(name) if isinstance(target, list) else name]
        return _merged(target, _without(schema, "$ref"))

    def _best(self, options: list[Schema]) -> Any:
        """The first option that holds the text, or else the first that is not null."""
        values = [value for option in options for value in self.if_possible(option)]
        if not values:
            raise _Impossible
        # A number that may also be written as a string, such as a decimal, is no place for prose.
        if any(type(value) in (int, float) for value in values) and not any(
            isinstance(value, dict | list) for value in values
        ):
            return next(value for value in values if type(value) in (int, float))
        return min(values, key=lambda value: (self.text not in strings_in(value), value is None))

    def if_possible(self, schema: Schema | bool) -> list[Any]:
        try:
            return [self.value(schema)]
        except _Impossible:
            return []

    def _object(self, schema: Schema) -> dict[str, Any]:
        properties, required = schema.get("properties") or {}, schema.get("required") or []
        others = schema.get("additionalProperties", True)
        members: dict[str, Any] = {}
        for name in dict.fromkeys([*properties, *required]):
            member: Any = properties.get(name, others)
            if found := self.if_possible(member):
                members[name] = found[0]
            elif name in required and isinstance(member, Mapping) and member.get("nullable"):
                members[name] = None
            elif name in required:
                raise _Impossible
        if "properties" not in schema or len(members) < schema.get("minProperties", 0):
            members |= self._entries(schema, max(1, int(schema.get("minProperties", 0))) - len(members))
        return members

    def _entries(self, schema: Schema, count: int) -> dict[str, Any]:
        """The members of an object that is a mapping, whose keys the schema does not list."""
        keys, values = schema.get("propertyNames", {}), schema.get("additionalProperties", True)
        for pattern, values in list(schema.get("patternProperties", {}).items())[:1]:  # noqa: B007
            keys = {"pattern": pattern}
        return {
            replace(self, text="answer", variant=index).value(keys): value
            for index in range(count)
            for value in self.if_possible(values)
        }

    def _array(self, schema: Schema) -> list[Any]:
        fixed, item = schema.get("prefixItems", []), schema.get("items", True)
        if isinstance(item, list):  # how older drafts write a tuple
            fixed, item = item, schema.get("additionalItems", True)
        items = [self.value(one) for one in fixed]
        least = int(schema.get("minItems", 0))  # Gemini writes its bounds as strings
        wanted = min(max(least, 1), int(schema.get("maxItems", least + 1)))
        for index in range(len(items), wanted):
            variant = index if schema.get("uniqueItems") else self.variant
            items += replace(self, variant=variant).if_possible(item)
        if len(items) < least:
            raise _Impossible
        return items

    def _string(self, schema: Schema) -> str:
        if schema.get("format") in _FORMATS:
            return _FORMATS[schema["format"]]
        shortest, longest = int(schema.get("minLength", 0)), int(schema.get("maxLength", 10**9))
        text = f"{self.text} ({self.variant + 1})" if self.variant else self.text
        text = text.ljust(shortest, ".")[:longest]
        if "pattern" in schema:
            return example_of(schema["pattern"], shortest, longest, preferred=text)
        return text


def _number(schema: Schema, variant: int, *, whole: bool) -> float:
    """The allowed number that is nearest to 1. Counts and scores are more often valid there than at 0."""

    def bound(name: str, default: float) -> tuple[float, bool]:
        exclusive = schema.get(f"exclusive{name.title()}")
        if type(exclusive) in (int, float):
            return exclusive, True  # type: ignore[return-value]
        return schema.get(name, default), exclusive is True

    (low, above), (high, below) = bound("minimum", -(10**18)), bound("maximum", 10**18)
    step = Fraction(str(schema.get("multipleOf", 1)))
    step = Fraction(step.numerator) if whole else step
    lowest, highest = Fraction(str(low)) / step, Fraction(str(high)) / step
    first = math.floor(lowest) + 1 if above else math.ceil(lowest)
    last = math.ceil(highest) - 1 if below else math.floor(highest)
    if first > last:
        if whole or "multipleOf" in schema:
            raise _Impossible
        return (low + high) / 2
    nearest = min(max(1, first), last)
    number = step * (first + (nearest - first + variant) % (last - first + 1))
    return int(number) if number.denominator == 1 else float(number)


def _without(schema: Schema, keyword: str) -> Schema:
    return {name: value for name, value in schema.items() if name != keyword}


def _merged(*schemas: Schema | bool) -> Schema:
    merged: dict[str, Any] = {}
    for schema in schemas:
        for keyword, value in schema.items() if isinstance(schema, Mapping) else ():
            if keyword == "properties" and keyword in merged:
                both = merged[keyword].keys() & value.keys()
                joint = {name: {"allOf": [merged[keyword][name], value[name]]} for name in both}
                value = {**merged[keyword], **value, **joint}
            elif keyword == "required":
                value = [*merged.get(keyword, []), *value]
            merged[keyword] = value
    return merged
