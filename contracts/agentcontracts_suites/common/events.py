"""Typed events and conditions that several suites use."""

from pytest_agentcontracts import ModelReply, ModelRequest, StoreEvent, TypedEvent

is_durable_write = StoreEvent.where(lambda event: event.durable)


class Asking(ModelRequest, point=("provider.request", "provider.detour")):
    """A turn has asked the model: for a scripted reply, or on the way to one."""


class AnyRequest(ModelRequest, point=("provider.request", "provider.detour", "provider.side_request")):
    """A request of any kind. A side request has neither `tools` nor `connection`."""


class AnyReply(ModelReply, point="provider.*reply"):
    """The reply to an `Asking`."""


class SideRequest(ModelRequest, point="provider.side_request"):
    """A request that is no round of a turn. It has neither `tools` nor `connection`."""


class SideAnswer(TypedEvent, point="provider.side_answer"):
    """The answer to a `SideRequest`."""

    usage: tuple[int, int]
