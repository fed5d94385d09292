"""The model's values fit the schemas that applications really have, and hold the text."""

import dataclasses
import datetime
import decimal
import enum
import ipaddress
import json
import uuid
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, HttpUrl, TypeAdapter

from pytest_agentcontracts._services.provider.values import fitting, strings_in

TEXT = 'Déjà "vu"\nagain.'


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Tree(BaseModel):
    label: str
    parent: "Tree | None"
    children: list["Tree"]


class Refusal(BaseModel):
    kind: Literal["refusal"]
    code: int


class Success(BaseModel):
    kind: Literal["success"]
    text: str


class Everything(BaseModel):
    when: datetime.datetime
    day: datetime.date
    took: datetime.timedelta
    id: uuid.UUID
    site: HttpUrl
    host: ipaddress.IPv4Address
    price: decimal.Decimal
    colours: set[Colour] = Field(min_length=2)
    tags: set[str] = Field(min_length=3)
    pair: tuple[int, bool]
    scores: dict[str, float]
    by_colour: dict[Colour, int]
    anything: Any
    short: str = Field(max_length=3)
    long: str = Field(min_length=80)
    sku: str = Field(pattern=r"^(?:[A-Z]{3}|X)-\d+[^a-z]$", min_length=9)
    share: float = Field(gt=0.25, lt=0.5)
    tens: int = Field(ge=11, multiple_of=10)
    debt: int = Field(lt=0)
    note: str | None = None


@dataclasses.dataclass
class Wrapped:
    outcome: Annotated[Refusal | Success, Field(discriminator="kind")]


@pytest.mark.parametrize(
    "kind", [Tree, Everything, Wrapped, list[Success], dict[str, str], Refusal | Success]
)
def test_the_value_is_valid_for_the_type_and_holds_the_text(kind):
    adapter = TypeAdapter(kind)
    value = fitting(adapter.json_schema(), TEXT)
    adapter.validate_json(json.dumps(value))
    jsonschema.validate(value, adapter.json_schema())
    assert TEXT in strings_in(value)


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "ARRAY", "items": {"type": "STRING"}, "minItems": "2"}, [TEXT, TEXT]),
        ({"type": ["null", "string"]}, TEXT),
        (
            {"allOf": [{"properties": {"a": {"type": "integer"}}}, {"properties": {"a": {"minimum": 7}}}]},
            {"a": 7},
        ),
        ({"type": "integer", "minimum": 3, "exclusiveMinimum": True}, 4),
        ({"type": "array", "items": [{"const": 1}, {"enum": [None, "x"]}]}, [1, "x"]),
        ({"properties": {"next": {"$ref": "#"}}}, {"next": {}}),
        ({"type": "string", "pattern": r"^(?<word>\p{L}+)$"}, "a"),
    ],
)
def test_other_dialects_of_json_schema(schema, value):
    assert fitting(schema, TEXT) == value


@pytest.mark.parametrize(
    "schema", [{"type": "integer", "minimum": 2, "maximum": 1}, {"$ref": "#/$defs/Gone"}]
)
def test_a_schema_that_nothing_fits_is_named(schema):
    with pytest.raises(ValueError, match="no value fits the schema"):
        fitting(schema, TEXT)
