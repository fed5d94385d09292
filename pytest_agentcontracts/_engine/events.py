"""The typed events of the parts that every world has. ``ToolRun`` is with the journal."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from .._kernel.event import Event
from .._kernel.journal import TypedEvent
from .._runtimes.calls import Call, Outcome
from .._services.provider.connection import Connection
from .._wires.neutral import OfferedTool, Reply, Request


class DriverCall(TypedEvent, point="driver.call"):
    """The contract has called one of the driver's methods.

    ``arguments`` go by their parameters' names, and ``call`` has the outcome once the call has ended.
    """

    method: str
    arguments: dict[str, Any]
    call: Call[Any]


class DriverReturn(TypedEvent, point="driver.return"):
    """A call on the driver has returned, raised or been cancelled. ``outcome`` says which.

    To crash the runtime just after a turn::

        of_a_turn = DriverReturn.where(lambda event: event.method == "run")
        world.inject("driver.return", crash(after=True), where=of_a_turn)
    """

    method: str
    outcome: Outcome[Any]
    call: Call[Any]


class ModelRequest(TypedEvent, point="provider.request"):
    """The runtime has asked the model.

    ``request`` is what it asked, in a form that is the same on every wire. ``key_ok`` says that it sent the
    fake provider's key. ``tools`` has the scripted tools that it offered, by their own names.
    ``connection.closed`` is the time at which the runtime hung up, and ``connection.complete`` says that it
    got the whole reply. ``provider`` says who was asked: ``"provider"`` or ``"fallback"``.
    """

    request: Request
    provider: str
    wire: str
    key_ok: bool
    tools: dict[str, OfferedTool]
    connection: Connection


class ModelReply(TypedEvent, point="provider.reply"):
    """The provider has answered the event ``request``, with the HTTP ``status``.

    ``answer`` is what the script gave, which may be an error. If it is a model's reply, ``reply`` is that
    reply as scripted, and ``sent`` is how it was worded for the request. Otherwise both are ``None``.
    """

    request: Event
    status: int
    answer: object
    reply: Reply | None
    sent: Reply | None
    worded: tuple[str, int] | None
    """Under a response schema: the scripted text, and how many of the value's strings hold it."""
    usage: tuple[int, int]
    """The input and output tokens that the provider has counted for it. An error costs none."""
    unoffered: tuple[str, ...]
    """The tools that the script called, and that the request did not offer."""


class ProviderProbe(TypedEvent, point="provider.probe"):
    """The runtime has sent the provider something other than a model request, such as ``GET /v1/models``.

    ``known`` is false if the fake has no such endpoint. ``lacked`` then names the route, unless the address
    is one that no live service would answer either.
    """

    method: str
    path: str
    known: bool
    lacked: str | None


class StoreEvent(TypedEvent, point="store.*"):
    """Anything that has happened in ``world.store``.

    ``durable`` is true for a write that would last: a ``put`` or ``delete`` outside a transaction, or a
    ``commit`` with something to commit. ``writes`` is what it would store, with ``None`` for a deletion. To
    fill the disk::

        world.inject("store.*", fail(), times=None, where=StoreEvent.where(lambda event: event.durable))
    """

    durable: bool = False
    writes: Mapping[str, bytes | None] = MappingProxyType({})


class StorePut(StoreEvent, point="store.put"):
    """The runtime has stored ``value`` under ``key``, within a transaction or outside one."""

    key: str
    value: bytes


class ApprovalRequest(TypedEvent, point="owner.approve"):
    """The runtime has asked the owner whether the tool ``name`` may run. ``result`` is the answer."""

    name: str
    arguments: dict[str, Any]


class OwnerNotice(TypedEvent, point="owner.notify"):
    """The runtime has sent the owner a progress note."""

    text: str


class CallerEvent(TypedEvent, point="caller.*"):
    """The runtime has shown something to the caller of a turn. It was seen if it has ``applied``.

    The point is ``caller.text`` with its ``piece``, ``caller.retract``, ``caller.call`` with ``id`` and
    ``name``, ``caller.result`` with ``id``, or ``caller.end`` with ``how``. ``turn`` is the ``seq`` of the
    turn's ``call``. A turn's own are its ``shown``.
    """

    turn: int = -1
    piece: str = ""
    id: str = ""
    name: str = ""
    how: str = ""
    kept: int | None = None
    """Of a retraction, where a protocol says so: how many characters of the turn's text stay."""
