"""A tool's Python signature as JSON Schema, and back."""

from __future__ import annotations

import functools
import inspect
import json
import typing
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal, NotRequired

from .._kernel.verdicts import Misuse

if TYPE_CHECKING:  # pydantic is slow to import, and only a tool from `tools.add` needs it
    from pydantic import BaseModel

Schema = dict[str, Any]

_TYPES: dict[str, Any] = {
    "string": str,
    "integer": int,
    "number": float,
    "boolean": bool,
    "array": list,
    "object": dict,
    "null": type(None),
}
_LIMITS = {
    "description": "description",
    "minimum": "ge",
    "maximum": "le",
    "exclusiveMinimum": "gt",
    "exclusiveMaximum": "lt",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "pattern",
}
"""JSON Schema's keywords, and the arguments of pydantic's ``Field`` that stand for them."""


class Parameters:
    """The parameters of a user's function: their schema, and how a model's JSON becomes their values."""

    def __init__(self, function: Callable[..., Any], name: str) -> None:
        self._function, self._name = function, name
        self.signature = inspect.signature(function)
        every = self.signature.parameters.values()
        bound = getattr(function, "keywords", {})  # what a partial has bound is not for the model to choose
        variable = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
        self._named = [one for one in every if one.kind not in variable and one.name not in bound]
        self._takes_more = any(one.kind is one.VAR_KEYWORD for one in every)

    @functools.cached_property
    def _model(self) -> type[BaseModel]:
        import pydantic

        hints = _hints_of(self._function)
        fields: dict[str, Any] = {}
        for index, one in enumerate(
            self._named
        ):  # by alias, since a model keeps names such as `json` to itself
            hint = Annotated[hints.get(one.name, Any), pydantic.Field(alias=one.name)]  # type: ignore[valid-type]
            fields[f"parameter_{index}"] = (hint, ... if one.default is one.empty else one.default)
        config = pydantic.ConfigDict(extra="allow" if self._takes_more else "forbid")
        return pydantic.create_model(self._name, __config__=config, **fields)

    def schema(self) -> Schema:
        import pydantic

        try:
            schema = self._model.model_json_schema()
        except (pydantic.PydanticUserError, NameError) as error:
            cause = str(error).partition("\n")[0].partition(". ")[0]
            raise Misuse(
                f"The tool {self._name} cannot be offered to a model, as its parameters have no JSON Schema: "
                f"{cause}. Bind such a parameter with functools.partial, or wrap the function."
            ) from None
        for one in (schema, *schema["properties"].values()):
            one.pop("title", None)
        return {"required": [], **schema}

    def from_json(self, arguments: Any) -> inspect.BoundArguments:
        """Raises pydantic's ``ValidationError`` for arguments that the function does not take."""
        model = self._model.model_validate(arguments)
        values = {one.name: getattr(model, f"parameter_{index}") for index, one in enumerate(self._named)}
        positional = [values.pop(one.name) for one in self._named if one.kind is one.POSITIONAL_ONLY]
        return self.signature.bind(*positional, **values, **(model.model_extra or {}))

    def by_name(self, bound: inspect.BoundArguments) -> dict[str, Any]:
        named: dict[str, Any] = {}
        for name, value in bound.arguments.items():
            is_keywords = self.signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD
            named |= value if is_keywords else {name: value}
        return named


def _hints_of(function: Callable[..., Any]) -> dict[str, Any]:
    while isinstance(function, functools.partial):
        function = function.func
    annotated = function if inspect.isroutine(function) else type(function).__call__
    return typing.get_type_hints(annotated, include_extras=True)


def as_text(result: object) -> str:
    """A tool's result as a model is shown it: a string as it is, and anything else as JSON."""
    if isinstance(result, str):
        return result
    from pydantic_core import to_jsonable_python

    return json.dumps(to_jsonable_python(result, fallback=str, bytes_mode="base64"), ensure_ascii=False)


def signature_of(schema: Schema) -> inspect.Signature:
    """A signature from which a framework derives this schema again. Its values are plain JSON data."""
    empty, definitions = inspect.Parameter.empty, schema.get("$defs", {})
    parameters = [
        inspect.Parameter(
            name,
            inspect.Parameter.POSITIONAL_OR_KEYWORD,
            default=empty if name in schema["required"] else one.get("default"),
            annotation=_hint(one, definitions),
        )
        for name, one in schema["properties"].items()
    ]
    parameters.sort(key=lambda parameter: parameter.default is not empty)
    return inspect.Signature(parameters, return_annotation=str)


def _hint(schema: Schema, definitions: Mapping[str, Schema]) -> Any:
    hint = _bare_hint(schema, definitions)
    limits = {argument: schema[keyword] for keyword, argument in _LIMITS.items() if keyword in schema}
    if not limits:
        return hint
    import pydantic

    return Annotated[hint, pydantic.Field(**limits)]


def _bare_hint(schema: Schema, definitions: Mapping[str, Schema]) -> Any:
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        # Inside itself, a recursive type is just an object.
        return _hint(definitions[name], {**definitions, name: {"type": "object"}})
    if "enum" in schema or "const" in schema:
        return Literal[tuple(schema.get("enum") or [schema["const"]])]
    if members := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return typing.Union[tuple(_hint(member, definitions) for member in members)]  # noqa: UP007
    if schema.get("items"):
        return list[_hint(schema["items"], definitions)]  # type: ignore[misc]
    if "properties" in schema:
        return _typed_dict(schema, definitions)
    if isinstance(values := schema.get("additionalProperties"), dict):
        return dict[str, _hint(values, definitions)]  # type: ignore[misc]
    return _TYPES.get(schema.get("type", ""), Any)


def _typed_dict(schema: Schema, definitions: Mapping[str, Schema]) -> Any:
    import typing_extensions  # before Python 3.12, pydantic refuses the TypedDict of `typing`

    make: Any = typing_extensions.TypedDict
    hints = {name: _hint(one, definitions) for name, one in schema["properties"].items()}
    keys = {
        name: hint if name in schema.get("required", ()) else NotRequired[hint]
        for name, hint in hints.items()
    }
    return make(schema.get("title", "Object"), keys)
