"""Why something in a room fails. The class says what may be concluded from it."""


class RoomError(Exception):
    """The message says why, and is safe to show."""


class NoSuchRoom(RoomError):
    """It never existed, or has been disbanded."""


class RoomUnreadable(RoomError):
    """The stored room is damaged, or from a newer version. It has been left as it is."""


class NotPending(RoomError):
    """The question has been answered or withdrawn."""


class GatewayError(RoomError):
    """A call failed. Unless a subclass says otherwise, it may have taken effect, and proves nothing."""


class NoSuchSession(GatewayError):
    """The gateway looked, and has no such stored session."""


class DeadLiveId(GatewayError):
    """The gateway has forgotten the live id. The call did nothing, and the session is intact."""


class NoSuchMethod(GatewayError):
    """The gateway is an older one."""
