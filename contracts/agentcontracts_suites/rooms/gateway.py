"""The gateway: members' sessions behind JSON-RPC, with live ids that expire."""

import base64
from collections import Counter, defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any

from pytest_agentcontracts import Context, Fake, operation

from . import rpc
from .rpc import RpcError
from .sessions import PASS, PASSES, Approval, Prompt, Session, Speech

NOT_IN_MEMORY = 4001
NO_SUCH_SESSION = 4007
NOT_PENDING = 4009
TRANSIENT = 5000

SESSION_METHODS = ("create", "resume", "attach", "submit", "answer", "approve")
METHODS = (*SESSION_METHODS, "lease", "release", "subscribe", "unsubscribe")


@dataclass
class _LiveId:
    session: Session
    showed: Approval | None
    alive: bool = True


class Gateway(Fake):
    """The gateway: `self.world.gateway` in an adapter, and `world[Gateway]` in a contract.

    Each JSON-RPC method passes through the point `gateway.<method>`.
    There, `fail(RpcError(...))` gives an error response, and a plain `fail()` is a network error.
    """

    name = "gateway"
    errors = (ConnectionError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.has_leases = True
        self.has_push = True
        self.has_questions = True
        self.has_error_codes = True
        self.remote: set[str] = set()
        self.sessions: list[Session] = []
        self.leases: set[str] = set()
        self.listeners: dict[str, deque[str]] = {}
        self._live: dict[str, _LiveId] = {}
        self._scripts: defaultdict[str, deque[Speech]] = defaultdict(deque)
        self._issued: Counter[str] = Counter()

    @classmethod
    def points(cls) -> list[str]:
        return [f"{cls.name}.{method}" for method in METHODS]

    def crashed(self, incarnation: int) -> None:
        self.listeners.clear()
        self.leases.clear()
        self._reap_if_idle()

    # For the runtime

    @operation(point=False)
    async def send(self, message: str) -> str | None:
        """Send JSON-RPC text, and get the response's. A network error is a `ConnectionError`."""
        return await rpc.serve(message, self._dispatch)

    @operation(point=False)
    async def next_event(self, subscription: str) -> str | None:
        """Wait for the next pushed notification. `None` means that the subscription is over."""
        await self.world.until(lambda: subscription not in self.listeners or self.listeners[subscription])
        events = self.listeners.get(subscription)
        return events.popleft() if events else None

    # For contracts

    def script(self, member: str, *turns: Speech) -> None:
        """Set what the member does with its next prompts. After those, it passes."""
        self._scripts[member] = deque(turns)

    def open_session(self, member: str, title: str) -> Session:
        self.sessions.append(Session(self._new_id("stored"), member, title))
        return self.sessions[-1]

    def sessions_of(self, member: str) -> list[Session]:
        return [session for session in self.sessions if session.member == member]

    def finish(self, session: Session, *speech: str, push: bool = True) -> None:
        """The member ends its turn with these messages."""
        session.say(tuple(map(self._spelled, speech)))
        words = f"{session.member}: " + ", then after a nudge ".join(map(repr, speech))
        self.note("finished", words, member=session.member, speech=speech)
        live_ids = [key for key, live in self._live.items() if live.alive and live.session is session]
        if push and live_ids:
            for events in self.listeners.values():
                events.append(rpc.notification("complete", live_id=live_ids[-1]))

    def lose_stored_id(self, session: Session) -> None:
        """From now on only the title finds the session, under a new stored id."""
        self.note("id_lost", session.stored_id)
        session.stored_id = self._new_id("stored")
        self._forget(lambda one: one is session)

    def delete(self, session: Session) -> None:
        self.note("deleted", session.stored_id)
        self.sessions.remove(session)
        self._forget(lambda one: one is session)

    def forget_live_ids(self) -> None:
        self.note("forgot", "every live id")
        self._forget(lambda _: True)

    # The methods

    async def _dispatch(self, method: str, params: Any) -> Any:
        try:
            handler = self._handler(method, params)
        except RpcError as error:
            self.note("refused", f"{method}: {error}", code=error.code, method=method)
            raise
        live = self._live.get(params.get("live_id", ""))
        member = live.session.member if live else params.get("member")

        async def effect() -> Any:
            try:
                return handler(**params)
            finally:
                if member in self.remote:  # with no lease, the socket lasts for this one call
                    self._reap_if_idle()

        detail = " ".join(f"{name}={value!r:.60}" for name, value in params.items())
        data = {**params, "member": member}
        return await self.world.point(f"gateway.{method}", effect, detail=detail, data=data)

    def _handler(self, method: str, params: Any) -> MethodType:
        too_new = (method in ("lease", "release") and not self.has_leases) or (
            method in ("subscribe", "unsubscribe") and not self.has_push
        )
        if too_new or method not in METHODS:
            raise RpcError(rpc.METHOD_NOT_FOUND, f"no method {method!r}")
        handler: MethodType = getattr(self, f"_{method}")
        rpc.check_params(handler, params)
        return handler

    def _create(
        self, member: str, title: str, room_plumbing: bool = False, follow_profile: bool = False
    ) -> dict[str, Any]:
        session = self.open_session(member, title)
        session.room_plumbing, session.follow_profile = room_plumbing, follow_profile
        return self._snapshot(session)

    def _resume(self, member: str, stored_id: str | None = None, title: str | None = None) -> dict[str, Any]:
        if (stored_id is None) == (title is None):
            raise RpcError(rpc.INVALID_PARAMS, "give stored_id or title, and not both")
        for session in reversed(self.sessions_of(member)):
            if session.stored_id == stored_id or session.title == title:
                return self._snapshot(session)
        raise RpcError(NO_SUCH_SESSION, "no such stored session")

    def _attach(self, live_id: str, name: str, data: str) -> None:
        session = self._alive(live_id).session
        try:
            session.staged[name] = base64.b64decode(data, validate=True)
        except ValueError:
            raise RpcError(rpc.INVALID_PARAMS, "data must be base64") from None

    def _submit(self, live_id: str, text: str) -> None:
        session = self._alive(live_id).session
        if session.working:
            self.note("interrupted", f"{session.member} drops its work", member=session.member)
        session.prompts.append(Prompt(text, session.staged))
        session.messages.append({"role": "user", "text": text})
        session.staged, session.working = {}, True
        session.unblock()
        script = self._scripts[session.member]
        if speech := script.popleft() if script else (PASS,):
            self.finish(session, *speech)

    def _answer(self, live_id: str, request_id: str, value: str, question_id: str | None = None) -> None:
        session = self._alive(live_id).session
        if session.question is None or session.question.request_id != request_id:
            raise RpcError(NOT_PENDING, "no such pending question")
        asked = [ask.id for ask in session.question.questions]
        if question_id is None and len(asked) == 1:
            question_id = asked[0]
        if question_id is None or question_id not in asked:
            raise RpcError(rpc.INVALID_PARAMS, f"question_id must be one of {asked}")
        session.answered.add(question_id)
        if session.answered.issuperset(asked):
            session.question = None
            session.answered.clear()

    def _approve(self, live_id: str, request_id: str, choice: str) -> None:
        live = self._alive(live_id)
        approval = live.session.approval
        if approval is None or approval.request_id != request_id or live.showed is not approval:
            raise RpcError(NOT_PENDING, "no such approval is pending for this live id")
        if choice not in (approval.choices or ("once", "deny")):
            raise RpcError(rpc.INVALID_PARAMS, f"{choice!r} is not one of the choices")
        live.session.approval = None

    def _lease(self) -> str:
        self.leases.add(lease := self._new_id("lease"))
        return lease

    def _release(self, lease: str) -> None:
        if lease not in self.leases:
            raise RpcError(rpc.INVALID_PARAMS, "no such lease")
        self.leases.remove(lease)
        self._reap_if_idle()

    def _subscribe(self) -> str:
        self.listeners[subscription := self._new_id("subscription")] = deque()
        return subscription

    def _unsubscribe(self, subscription: str) -> None:
        self.listeners.pop(subscription, None)

    def _spelled(self, words: str) -> str:
        """Scripts pass in our spellings, and the member says the driver's."""
        passes: tuple[str, ...] = self.world.runtime.driver.passes
        return passes[PASSES.index(words) % len(passes)] if words in PASSES else words

    # Live ids

    def _new_id(self, kind: str) -> str:
        self._issued[kind] += 1
        return f"{kind}-{self._issued[kind]}"

    def _snapshot(self, session: Session) -> dict[str, Any]:
        self._live[live_id := self._new_id("live")] = _LiveId(session, session.approval)
        return {"live_id": live_id, **session.snapshot(with_pending=self.has_questions)}

    def _alive(self, live_id: str) -> _LiveId:
        live = self._live.get(live_id)
        if live is None or not live.alive:
            if self.has_error_codes:  # the message differs from an older gateway's, so only the code tells
                raise RpcError(NOT_IN_MEMORY, "the live id has expired")
            raise RpcError(rpc.SERVER_ERROR, "live id not in memory")
        return live

    def _reap_if_idle(self) -> None:
        if self.has_leases and not self.leases and self.remote:
            self.note("disposal", "the socket is reaped, and the remote members' live ids with it")
            self._forget(lambda session: session.member in self.remote)

    def _forget(self, chosen: Callable[[Session], bool]) -> None:
        for live in self._live.values():
            if live.alive and chosen(live.session):
                live.alive = False
                live.session.staged.clear()
