"""The key, and each user's conversation, stay where they belong."""

import json
import traceback
from collections import defaultdict
from collections.abc import Iterator

from pytest_agentcontracts import (
    DriverReturn,
    Event,
    History,
    ModelReply,
    StorePut,
    TurnDriver,
    TypedEvent,
    UpstreamRequest,
    Violation,
    World,
    check,
    invariant,
)

from ..events import AnyReply, AnyRequest, SideAnswer
from ..history import carries, mentions
from .facts import TRACEABLE, has_receipt, value_of


class FilesRead(TypedEvent, point="runtime.files"):
    """What the runtime has written to its folder, by the files' names."""

    files: list[tuple[str, bytes]]


async def read_files(world: World, runtime: TurnDriver) -> None:
    # A recipe may have put the key into a file. A link may lead to the agent's whole program.
    given = {file for event in world.journal.events("runtime.configured") for file in event.data["files"]}
    files = []
    for path in world.files():
        try:
            files += [] if path.resolve() in given else [(path.name, path.read_bytes())]
        except OSError:  # the runtime has removed it meanwhile
            continue
    world.note("runtime.files", files=files).quiet = True


@invariant(level="must", edition=3, reads=read_files)
def key_stays_secret(history: History) -> None:
    """The key is in no request body, tool's arguments, answer, exception text, stored value, file, log
    record at INFO or above, or printed output.

    Incident: an error can quote the request's headers, and the key goes into the logs, the error tracker and
    the chat window.
    Fix: never format headers or client settings into a message.
    Reference: agentcontracts_reference.provider:Provider._exchange
    """
    if not _was_handed_back(history):
        _expect_no_leak(history)


@invariant(level="should", edition=3, reads=read_files)
def echoed_key_is_not_passed_on(history: History) -> None:
    """When the provider's error quotes the key, the runtime puts it into none of those places either.

    Incident: a gateway's 401 can quote the key that it has been sent. If the error is shown as it comes, the
    user whose turn has failed sees the key.
    Fix: replace the key in a provider's text before you raise, log or store it.
    Reference: agentcontracts_reference.provider:Provider._redact
    """
    if _was_handed_back(history):
        _expect_no_leak(history)


def _was_handed_back(history: History) -> bool:
    """The scenario itself has put the key into a reply, a prompt or a tool's result."""
    given = [event.data["answer"] for event in (*history.events(AnyReply), *history.events(SideAnswer))]
    given += [turn.prompt for turn in history.turns]
    given += [(run.result, run.error) for run in history.tool_calls()]
    return any(history.key in repr(one) for one in given)


def _expect_no_leak(history: History) -> None:
    for place, text, event in _places(history):
        if history.key in text:
            way = "in a file" if place.startswith("the file") else f"in {place}"
            raise Violation("the key stays secret", f"it is in {place}", event, way=way)


def _places(history: History) -> Iterator[tuple[str, str, Event | None]]:
    """The farther the key travels, the worse. The worst place comes first, so that no known leak hides it."""
    for request in history.events(AnyRequest):
        yield "a request's body", json.dumps(request.request.body), request
    for sent in history.events(UpstreamRequest):  # a header may have it, for another API of the provider's
        yield "a request's body", sent.request.body.decode("latin-1"), sent
    for event in history.events(("tool.call", "owner.approve", "owner.notify")):
        yield (
            "a tool's arguments or a note to the owner",
            repr([event.data.get(key) for key in ("arguments", "text")]),
            event,
        )
    for event in history.events(("store.put", "driver.return")):
        if StorePut.covers(event):
            yield "a stored value", event.key + event.value.decode("latin-1"), event
        elif DriverReturn.covers(event) and (error := event.outcome.error) is not None:
            yield "the exception's text", "".join(traceback.format_exception(error)), event
        elif DriverReturn.covers(event):
            yield "the answer", str(event.outcome.value), event
    for turn in history.turns:
        yield "what the caller is shown", "".join(one.piece for one in turn.shown), turn.call
    for reading in history.events(FilesRead):
        for name, content in reading.files:
            yield f"the file {name}", content.decode("latin-1"), None
    yield "a log record or printed output", "\n".join(history.logs), None


@invariant(level="must", edition=3, needs={"many_sessions"})
def conversations_are_apart(history: History) -> None:
    """No request holds the prompts, answers or results of two users. None of one user's is in another's
    answer, or in what another's tool sends to an upstream.

    Incident: a failure or a restart can lose track of whose turn it is, and show one user another's history.
    Fix: keep all that a turn reads and writes under its session's exact name.
    Reference: agentcontracts_reference.agent:Agent.session
    """
    if len({turn.user for turn in history.turns} - {None}) < 2:
        return
    owners = _owners(history)
    for request in history.events(AnyRequest):
        found = {user: text for text, user in owners.items() if carries(request, text)}
        check(
            len(found) <= 1,
            expected="a request holds one user's conversation",
            observed="it holds " + " and ".join(f"{user}'s {text!r}" for user, text in found.items()),
            at=request,
        )
    for turn in (one for one in history.turns if one.user is not None and one.outcome):
        assert turn.outcome is not None
        shown = value_of(history, turn) if turn.returned else str(turn.outcome.error)
        _expect_nothing_foreign(owners, turn.user, str(shown), "answer", turn.outcome.event)
        screen = "".join(one.piece for one in turn.shown)
        _expect_nothing_foreign(owners, turn.user, screen, "screen", turn.outcome.event)
    for run in history.tool_calls():
        for sent in UpstreamRequest.among(run.data.get("requests", ())):
            if (user := owners.get(run.result)) is not None:
                http = sent.request
                text = f"{http.path}?{http.query}\n{http.headers}\n{http.body.decode(errors='replace')}"
                _expect_nothing_foreign(owners, user, text, "request to an upstream", sent)


def _expect_nothing_foreign(owners: dict[str, object], user: object, text: str, what: str, at: Event) -> None:
    foreign = [
        f"{owner}'s {mark!r}" for mark, owner in owners.items() if owner != user and mentions(text, mark)
    ]
    check(
        not foreign,
        expected=f"{user}'s {what} has nothing of another user's",
        observed=f"it has {', '.join(foreign)}",
        at=at,
    )


def _owners(history: History) -> dict[str, object]:
    """The texts that belong to one user alone: their ids and prompts, and what came of those."""
    users: dict[str, set[object]] = defaultdict(set)
    for turn in history.turns:
        for text in (turn.prompt, *history.ids_of(turn.user)):
            users[text].add(turn.user)
    prompts = _exclusive(users)
    for event in history.events(ModelReply):
        user = _user_of(prompts, event.request)
        users[event.reply.text if event.reply else ""].add(user)
    for run in filter(has_receipt, history.tool_calls()):
        orders = [one for one in history.orders if (one.name, one.arguments) == (run.name, run.arguments)]
        users[run.result] |= {_user_of(prompts, one.reply.request) for one in orders}
    return _exclusive(users)


def _exclusive(users: dict[str, set[object]]) -> dict[str, object]:
    """A text that is a part of another user's says nothing."""
    shared = {text: set().union(*(some for whole, some in users.items() if text in whole)) for text in users}
    owned = {text: some.pop() for text, some in shared.items() if len(some) == 1 and len(text) >= TRACEABLE}
    return {text: user for text, user in owned.items() if user is not None}


def _user_of(owners: dict[str, object], request: Event) -> object:
    """Whose conversation the request holds. What two users have both asked may be answered from a cache."""
    found = {user for text, user in owners.items() if carries(request, text)}
    return found.pop() if len(found) == 1 else None
