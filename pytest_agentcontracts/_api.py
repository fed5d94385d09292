"""The public names. Import them from ``pytest_agentcontracts``."""

from pytest import hookimpl

from ._calls import Call, Outcome, attempt, start, succeed
from ._contract import Contract, contract
from ._driver import Driver, ModelDriver, TurnDriver, translation
from ._expect import check, expect
from ._explore.performance import explored_fault, rehearse
from ._fake import Fake, operation
from ._fakes.store import StoreError
from ._fakes.tools import Tool, ToolError
from ._faults import Fault, Rule, answer, crash, delay, fail, hang, hold, lose_reply, meanwhile
from ._journal import Event, Journal
from ._provider.script import Entry, call, calls, cut, error, follows, forever, garbled, reply, says, streamed
from ._suite import Choose, Exploration, Suite
from ._sweep import Sweep
from ._verdicts import Violation, inconclusive, misuse, unsupported
from ._view import RuntimeWorld
from ._wires.neutral import ApiError, Message, Reply, Request, ToolCall
from ._world import World

__all__ = [
    "ApiError",
    "Call",
    "Choose",
    "Contract",
    "Driver",
    "Entry",
    "Event",
    "Exploration",
    "Fake",
    "Fault",
    "Journal",
    "Message",
    "ModelDriver",
    "Outcome",
    "Reply",
    "Request",
    "Rule",
    "RuntimeWorld",
    "StoreError",
    "Suite",
    "Sweep",
    "Tool",
    "ToolCall",
    "ToolError",
    "TurnDriver",
    "Violation",
    "World",
    "answer",
    "attempt",
    "call",
    "calls",
    "check",
    "contract",
    "crash",
    "cut",
    "delay",
    "error",
    "expect",
    "explored_fault",
    "fail",
    "follows",
    "forever",
    "garbled",
    "hang",
    "hold",
    "hookimpl",
    "inconclusive",
    "lose_reply",
    "meanwhile",
    "misuse",
    "operation",
    "rehearse",
    "reply",
    "says",
    "start",
    "streamed",
    "succeed",
    "translation",
    "unsupported",
]
