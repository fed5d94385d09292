"""A response on its way to the client. Each event of a stream is the point ``provider.chunk``."""

from __future__ import annotations

import itertools
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

from ..._http.router import HungUp
from ..._kernel.context import Context
from ..._kernel.event import Event, Fault
from ..._kernel.faults import delay, fail, hang
from ..._wires.neutral import Frame, Framing, Inexpressible, Request, Response
from ..._wires.wire import UNIVERSAL, Wire
from .script import Cut, Ending, Streamed

KEEPALIVE_INTERVAL = 15

Piece = tuple[Frame, Sequence[Fault]]
_STEPS = ("text", "arguments", "stop")
_NOTHING = Frame("bookkeeping", b"")


def reset(point: str) -> Exception:
    return ConnectionResetError("the connection was reset")


def deliver(frames: Sequence[Frame], how: Streamed, wire: Wire, request: Request) -> Iterator[Piece]:
    """The frames that go out, with the faults that make the stream end as scripted."""
    kept = frames if how.after is None else frames[: _cut_position(frames, how.after, wire)]
    pause = [delay(how.pause)] if how.pause else []
    paused = "text" if how.reply.text else "arguments"
    if how.pause and not any(frame.kind == paused for frame in kept):
        raise Inexpressible(f"{wire.name} sends a call whole, so it cannot come slowly")
    body = ((frame, pause if frame.kind == paused else []) for frame in _framed(kept, how.framing, wire))
    return itertools.chain(body, () if how.after is None else _ending(how.ending, wire, request))


def _framed(frames: Sequence[Frame], framing: Framing | None, wire: Wire) -> Sequence[Frame]:
    if framing is None or framing == "bytes":
        return frames
    if framing == "one_chunk":
        return [Frame("stop", b"".join(frame.data for frame in frames))]
    if framing not in wire.capabilities:
        raise Inexpressible(f"a stream of {wire.name} cannot be framed as {framing!r}")
    return [wire.reframe(frame, framing) for frame in frames]


def _chunks(data: bytes, framing: Framing | None) -> Iterable[bytes]:
    """The pieces in which the network hands over one event."""
    if framing == "bytes":
        return (bytes([byte]) for byte in data)
    return re.split(rb"(?<=\r)(?=\n)", data) if framing in ("split_crlf", "multiline") else [data]


def _ending(ending: Ending, wire: Wire, request: Request) -> Iterable[Piece]:
    match ending:
        case "close":
            return []
        case "reset":
            return [(_NOTHING, [fail()])]
        case "hangup":
            return [(_NOTHING, [fail(HungUp("the server closed the connection in the middle of the body"))])]
        case "stall":
            return [(_NOTHING, [hang()])]
        case "error" | "flat_error" | "failed":
            if ending not in (*UNIVERSAL, *wire.capabilities):
                raise Inexpressible(f"{wire.name} has no error event of the form {ending!r}")
            return [(wire.stream_error(request, ending), [])]
        case "keepalive" | "empty_chunks":
            frames = [wire.keepalive()] if ending == "keepalive" else wire.empty_chunks(request)
            return itertools.cycle([(frame, [delay(KEEPALIVE_INTERVAL)]) for frame in frames])


def _cut_position(frames: Sequence[Frame], after: Cut, wire: Wire) -> int:
    """How many frames go out. A stream that has no such place is cut after its opening, if it has one."""
    if after in ("call", "arguments") and "partial_calls" not in wire.capabilities:
        raise Inexpressible(f"{wire.name} gives each call whole, so a stream cannot break inside one")
    kinds = [frame.kind for frame in frames]
    if after == "calls":
        return kinds.index("stop") if "stop" in kinds else len(kinds)
    return kinds.index(after) + 1 if after in kinds else int(kinds[0] in ("open", "call", "bookkeeping"))


class Connection:
    """One request's connection. It is open from the request until either side closes it."""

    def __init__(self, world: Context) -> None:
        self.request: Event | None = None
        self.closed: float | None = None
        self.complete = False
        """The client was sent a whole answer, up to its stop reason."""
        self.reply_id: str | None = None
        self.resumes: Sequence[Connection] = ()
        """The connections whose reply this one delivers again. Its end is theirs too."""
        self.status = 0
        self.headers: dict[str, str] = {}
        self._world = world
        self._pieces: Iterator[Piece] = iter(())
        self.is_stream = False
        self._framing: Framing | None = None
        self.is_cut = False
        """The script breaks the stream, so an error event at its end is no stop reason."""
        self._kinds: set[str] = set()
        self._buffer: deque[bytes] = deque()

    def respond(
        self, response: Response, pieces: Iterator[Piece] | None = None, framing: Framing | None = None
    ) -> None:
        self.status, self.headers = response.status, dict(response.headers)
        self.is_stream, self.reply_id = response.is_stream, response.reply_id
        self._pieces = pieces or ((frame, ()) for frame in response.frames)
        self._framing = framing

    async def read(self, timeout: float | None) -> bytes:
        """The next bytes of the body; none at its end. Raises ``ConnectionError`` or ``TimeoutError``."""
        while not self._buffer:
            piece = None if self.closed is not None else next(self._pieces, None)
            if piece is None:
                self.close()
                return b""
            try:
                data = await self._pass(*piece, timeout) if self.is_stream else piece[0].data
            except BaseException:
                self.close()
                raise
            self.complete |= not self.is_stream or (piece[0].kind == "stop" and not self.is_cut)
            for earlier in self.resumes:
                earlier.complete |= self.complete
            if data:
                self._buffer.extend(_chunks(data, self._framing))
        return self._buffer.popleft()

    async def _pass(self, frame: Frame, faults: Sequence[Fault], timeout: float | None) -> bytes:
        # One fragment of a text is like the next, so sweeps visit the first of each kind.
        is_step = frame.kind in _STEPS and frame.kind not in self._kinds
        self._kinds.add(frame.kind)

        async def send() -> bytes:
            return frame.data

        return await self._world.point(
            "provider.chunk",
            send,
            detail=frame.kind if frame.data else "",
            data={"kind": frame.kind, "request": self.request},
            failure=reset,
            faults=faults,
            timeout=timeout,
            quiet=True,
            step=is_step,
        )

    def close(self) -> None:
        if self.closed is None:
            self.closed = self._world.now
