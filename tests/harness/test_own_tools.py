"""``tools.add`` takes a real function as it is."""

import asyncio
import enum
import functools
import inspect
import json
import sqlite3
import typing
from datetime import date

import jsonschema
import pydantic
import pytest

from pytest_agentcontracts import ToolError, fail
from pytest_agentcontracts._kernel.verdicts import Misuse


class Reason(enum.Enum):
    LATE = "late"
    BROKEN = "broken"


class Item(pydantic.BaseModel):
    sku: str
    count: int = 1


def refund(
    items: typing.List[Item],  # noqa: UP006
    reason: Reason,
    /,
    day: date | None = None,
    *,
    json: int = pydantic.Field(2, ge=1, description="Copies."),
) -> dict:
    """Refund some items."""
    return {"skus": [item.sku for item in items], "reason": reason, "day": day}


ORDER = {"items": [{"sku": "A1"}], "reason": "late", "day": "2026-01-02"}


def test_a_direct_call_keeps_its_arguments_and_its_result(agent_world):
    wrapped = agent_world.tools.add(refund)
    assert wrapped([Item(sku="A1")], Reason.LATE) == {"skus": ["A1"], "reason": Reason.LATE, "day": None}
    assert inspect.signature(wrapped) == inspect.signature(refund)
    assert agent_world.journal.tool_calls("refund")[0].arguments["reason"] is Reason.LATE
    agent_world.inject("tool.call", fail())
    with pytest.raises(ToolError):
        wrapped([], Reason.LATE)


def test_a_models_call_is_converted_and_answered_in_json(agent_world):
    agent_world.tools.add(refund)
    tool = agent_world.tools["refund"]
    assert json.loads(tool.call_sync(ORDER)) == {"skus": ["A1"], "reason": "late", "day": "2026-01-02"}
    assert tool.function(**ORDER) == tool.call_sync(ORDER)
    with pytest.raises(pydantic.ValidationError, match="reason"):
        tool.call_sync(ORDER | {"reason": "bored"})


def test_the_schema_survives_the_way_to_a_framework(agent_world):
    agent_world.tools.add(refund)
    tool = agent_world.tools["refund"]
    assert (tool.description, tool.parameters["required"]) == ("Refund some items.", ["items", "reason"])
    for schema in (tool.parameters, pydantic.TypeAdapter(tool.function).json_schema()):
        validator = jsonschema.Draft202012Validator(schema)
        assert validator.is_valid(ORDER)
        assert schema["properties"]["json"]["description"] == "Copies."
        for wrong in ({"reason": "bored"}, {"items": [{}]}, {"json": 0}):
            assert not validator.is_valid(ORDER | wrong)


async def slow(seconds: float) -> list:
    await asyncio.gather(asyncio.sleep(seconds), asyncio.sleep(1))
    return ["done"]


def test_plain_code_can_run_a_tool_that_awaits_asyncio(agent_world):
    agent_world.tools.add(slow)
    assert agent_world.tools["slow"].call_sync({"seconds": 300}) == '["done"]'
    assert round(agent_world.now) == 300


async def test_async_code_can_too(agent_world):
    assert await agent_world.tools.add(slow)(300) == ["done"]
    assert agent_world.tools["slow"].call_sync({"seconds": 300}) == '["done"]'
    assert round(agent_world.now) == 600


def query(sql, connection: sqlite3.Connection, **options):
    return [sql, connection, options]


def test_what_is_not_for_the_model_can_be_bound(agent_world):
    assert agent_world.tools.add(query)("q", "mine", limit=1) == ["q", "mine", {"limit": 1}]
    with pytest.raises(Misuse, match=r"sqlite3\.Connection.*functools\.partial"):
        agent_world.tools["query"]
    agent_world.tools.add(functools.partial(query, connection="mine"))
    assert list(agent_world.tools["query"].parameters["properties"]) == ["sql"]
    assert agent_world.tools["query"].call_sync({"sql": "q", "limit": 1}) == '["q", "mine", {"limit": 1}]'
