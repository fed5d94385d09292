"""The public names. Import them from ``pytest_agentcontracts``."""

from pytest import hookimpl

from ._engine.contract import Contract, contract
from ._engine.events import (
    ApprovalRequest,
    CallerEvent,
    DriverCall,
    DriverReturn,
    ModelReply,
    ModelRequest,
    OwnerNotice,
    ProviderProbe,
    StoreEvent,
    StorePut,
)
from ._engine.explore.schedule_run import explored_fault, rehearse
from ._engine.history import History, OrderedCall, Turn
from ._engine.invariant import Invariant, invariant
from ._engine.suite import Choose, Exploration, Suite
from ._engine.world import World
from ._http.router import HttpRequest, HttpResponse, route
from ._kernel.context import Context
from ._kernel.event import Event, Fault
from ._kernel.expect import check, expect
from ._kernel.fake import Fake, operation
from ._kernel.faults import Rule, answer, crash, delay, fail, hang, hold, lose_reply, meanwhile
from ._kernel.journal import Journal, ToolRun, TypedEvent
from ._kernel.sweep import Sweep
from ._kernel.verdicts import Violation, inconclusive, misuse, unsupported
from ._runtimes.calls import Call, Outcome, attempt, start, succeed
from ._runtimes.driver import ChannelDriver, Driver, ModelDriver, TurnDriver, translation
from ._runtimes.replica import Replica
from ._runtimes.service.bots import SlackBot, TelegramBot
from ._runtimes.service.driver import ServiceDriver
from ._runtimes.service.protocols import AgUiService, OpenAIService, VercelUiService
from ._runtimes.service.sse import server_sent_events
from ._runtimes.service.users import User
from ._runtimes.view import RuntimeWorld
from ._services.caller import Caller
from ._services.channel import Channel, ChannelMessage
from ._services.disk import Disk
from ._services.mcp.fake import Mcp
from ._services.own.suggestion import own_tools_for
from ._services.provider.delegation import delegation
from ._services.provider.script import (
    Entry,
    call,
    calls,
    cut,
    error,
    follows,
    forever,
    garbled,
    reply,
    says,
    streamed,
)
from ._services.questions import Paused, Question
from ._services.store import StoreError
from ._services.tools import Tool, ToolError
from ._services.upstreams.http import HttpError, UpstreamRequest
from ._wires.neutral import (
    ApiError,
    Frame,
    Garbled,
    Image,
    Inexpressible,
    Message,
    OfferedTool,
    Reply,
    Request,
    Response,
    ToolCall,
)
from ._wires.wire import Wire

__all__ = [
    "AgUiService",
    "ApiError",
    "ApprovalRequest",
    "Call",
    "Caller",
    "CallerEvent",
    "Channel",
    "ChannelDriver",
    "ChannelMessage",
    "Choose",
    "Context",
    "Contract",
    "Disk",
    "Driver",
    "DriverCall",
    "DriverReturn",
    "Entry",
    "Event",
    "Exploration",
    "Fake",
    "Fault",
    "Frame",
    "Garbled",
    "History",
    "HttpError",
    "HttpRequest",
    "HttpResponse",
    "Image",
    "Inexpressible",
    "Invariant",
    "Journal",
    "Mcp",
    "Message",
    "ModelDriver",
    "ModelReply",
    "ModelRequest",
    "OfferedTool",
    "OpenAIService",
    "OrderedCall",
    "Outcome",
    "OwnerNotice",
    "Paused",
    "ProviderProbe",
    "Question",
    "Replica",
    "Reply",
    "Request",
    "Response",
    "Rule",
    "RuntimeWorld",
    "ServiceDriver",
    "SlackBot",
    "StoreError",
    "StoreEvent",
    "StorePut",
    "Suite",
    "Sweep",
    "TelegramBot",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolRun",
    "Turn",
    "TurnDriver",
    "TypedEvent",
    "UpstreamRequest",
    "User",
    "VercelUiService",
    "Violation",
    "Wire",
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
    "delegation",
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
    "invariant",
    "lose_reply",
    "meanwhile",
    "misuse",
    "operation",
    "own_tools_for",
    "rehearse",
    "reply",
    "route",
    "says",
    "server_sent_events",
    "start",
    "streamed",
    "succeed",
    "translation",
    "unsupported",
]
