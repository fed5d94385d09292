"""The adapter's side: one small abstract class for each kind of runtime."""

from __future__ import annotations

import functools
import inspect
import shlex
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from typing import Any, ClassVar, TypeVar

from .._kernel.verdicts import Misuse, unknown
from .._services.channel import ChannelMessage
from .._services.own.survey import check_declaration
from .._services.questions import Paused
from .._services.upstreams.declaration import declared
from .._wires import DEFAULT
from .._wires.registry import named_wire
from .view import RuntimeWorld

Function = TypeVar("Function", bound=Callable[..., Any])


def translation(method: Function) -> Function:
    """Mark a method of a kind of driver as a pure function, which only translates between two forms.

    A contract or a fake calls it directly and gets its value, with no ``await``. The call is not journalled,
    and no fault hits it. So it must be a plain ``def`` that does not wait or touch the world::

        class BillingDriver(Driver):
            @translation
            def invoice_id(self, order: str) -> str:
                return order
    """
    vars(method)["is_translation"] = True
    return method


class Driver(ABC):
    """Translates between the contracts and one runtime. It holds no policy.

    Any method may be ``async def`` or plain. Each incarnation of the runtime gets a new driver.
    """

    features: Collection[str] = frozenset()
    known_features: ClassVar[frozenset[str]] = frozenset()
    errors: ClassVar[tuple[type[Exception], ...]] = ()
    """The exceptions by which an adapter reports the outcomes that contracts tell apart."""

    max_wait: float = 3600
    """The longest that the runtime waits for anything, in seconds."""

    grace: float = 30
    """The seconds from SIGTERM to SIGKILL in a deploy."""

    world: RuntimeWorld

    def setup(self) -> Awaitable[None] | None:
        """Start the runtime. ``self.world`` is set by now."""
        return None

    def teardown(self) -> Awaitable[None] | None:
        """Stop the runtime. A crashed incarnation gets no teardown."""
        return None

    def shutdown(self) -> Awaitable[None] | None:
        """Do what the runtime does on SIGTERM. Its process dies when this ends, or else after ``grace``.

        Calls may be in progress meanwhile, and no teardown follows. Without it, deploys are not judged.
        """
        raise NotImplementedError

    @classmethod
    def validate(cls) -> None:
        """Refuse a class that is declared wrongly."""
        if missing := sorted(cls.__abstractmethods__):
            raise Misuse(f"It does not define {', '.join(f'{name}()' for name in missing)}.")
        if isinstance(cls.features, str) or not isinstance(cls.features, Collection):
            raise Misuse(f"`features` must be a set of names, such as {{{cls.features!r}}}.")
        for feature in cls.features:
            if feature not in cls.known_features:
                raise unknown("feature", feature, cls.known_features)
        for feature, base in (("replicas", "durable"), ("sticky", "replicas")):
            if feature in cls.features and base not in cls.features:
                raise Misuse(f"The feature {feature!r} builds on {base!r}: add that to `features`.")
        cls.require_positive("max_wait", "grace")

    @classmethod
    def require_positive(cls, *names: str) -> None:
        """For ``validate``: refuse the class unless each of these attributes is a number above zero."""
        for name in names:
            value = getattr(cls, name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < 1e9:
                raise Misuse(f"`{name}` must be a finite number above zero, not {value!r}.")


class ModelDriver(Driver):
    """A driver whose runtime talks to the scripted provider."""

    wire: str = DEFAULT

    max_attempts: int = 10
    """The most requests that the runtime makes for one round."""

    max_rounds: int = 12
    """The most rounds that the runtime allows in one turn."""

    @translation
    def is_side_request(self, body: dict[str, Any]) -> bool:
        """Whether this model request is no round of the turn: a title, a summary, a router."""
        return False

    @translation
    def write_call(self, name: str, arguments: dict[str, Any], thought: str) -> str | None:
        """The model's whole reply for one call, if the runtime reads calls from text. Otherwise ``None``.

        Define it for a runtime that puts its tools into the prompt, as ReAct agents do. ``thought`` is what
        the model says beside the call, and is usually empty::

            def write_call(self, name, arguments, thought):
                return f"Thought: {thought}\\nAction: {name}\\nAction Input: {json.dumps(arguments)}"
        """
        return None

    @translation
    def write_answer(self, text: str) -> str:
        """The model's whole reply for a final answer, such as ``f"Final Answer: {text}"``."""
        return text

    @classmethod
    def validate(cls) -> None:
        super().validate()
        named_wire(cls.wire)
        cls.require_positive("max_attempts", "max_rounds")
        for name in ("is_side_request", "write_call", "write_answer"):
            if inspect.iscoroutinefunction(getattr(cls, name)):
                raise Misuse(f"{name}() must be a plain `def`.")


class TurnDriver(ModelDriver):
    """The loop that every agent runtime has: ask the model, run its tools, ask again."""

    known_features = frozenset(
        {"streaming", "sessions", "durable", "resume", "store", "approvals", "compaction"}
        | {"many_sessions", "usage", "delegation", "images", "fallback", "mcp", "events"}
        | {"replicas", "sticky"}
        | {"pauses", "message_ids", "budget", "renews_key", "summarises"}
    )
    errors = (Paused,)

    delegate_tool: str = ""
    """For the feature ``delegation``: the runtime's own tool that starts a sub-agent or hands off."""

    fallback_wire: str = ""
    """For the feature ``fallback``: the API that ``world.fallback`` speaks, if that is not ``wire``."""

    own_tools: Mapping[str, Mapping[str, Any]] = {}
    """The runtime's own tools, each with arguments that it accepts: ``{"refund": {"order": "A1"}}``."""

    tool_functions: Mapping[str, str] = {}
    """For those that ask no upstream, the function behind each: ``{"add": "shop.tools:add"}``. Its runs are
    then seen, and can be slowed or failed."""

    guarded_tools: Collection[str] = ()
    """For the feature ``approvals``: those of ``own_tools`` that wait for a yes."""

    upstreams: Mapping[str, Mapping[str, Any] | str | Sequence[str]] = {}
    """For each environment variable, or origin that the code has built in: a fake HTTP service's replies,
    ``"postgres"`` or ``"redis"`` for a throwaway server, or the URL of a service on this machine."""

    migrate: str | Sequence[str] = ()
    """A command that prepares the throwaway servers, such as ``"alembic upgrade head"``. It is run once."""

    @abstractmethod
    def run(self, prompt: str, *args: Any, **kwargs: Any) -> Awaitable[Any] | Any:
        """One turn. Returning means "completed, with this answer"; raising means "failed".

        The answer is a string. A runtime that asks the model for a structured value may return that value.

        Most drivers take only ``prompt``. Two features add a keyword, which needs a default because most
        contracts leave it out: ``session`` names a user's conversation (``many_sessions``), and ``images``
        is a list of PNG files as bytes (``images``). With ``events``, every call has a ``Caller`` as its
        keyword ``caller``. With ``message_ids``, every call has a ``message_id``, and the same id is the same
        message, sent again. With ``pauses``, it raises ``Paused`` when it stops to ask the owner.
        """

    def answer(self, id: str, yes: bool, *args: Any, **kwargs: Any) -> Awaitable[Any] | Any:
        """For the feature ``pauses``: bring the answer to a ``Question``, and go on with its turn.

        It ends as ``run`` does: it gives the turn's text, fails, or pauses again. If it has a parameter
        ``session`` or ``caller``, it gets what ``run`` got.
        """
        raise NotImplementedError

    def usage(self) -> Awaitable[Sequence[int]] | Sequence[int]:
        """``(input_tokens, output_tokens)``: what this incarnation would bill, over all its turns."""
        raise NotImplementedError

    def resume(self) -> Awaitable[Any] | Any:
        """After a restart, finish the interrupted turn. ``None`` means that none was open."""
        raise NotImplementedError

    def cancel(self) -> Awaitable[None] | None:
        """Stop the turn, as the user's stop button does. The default cancels the task in ``run``."""
        self.world.cancel_tasks()
        return None

    @classmethod
    def validate(cls) -> None:
        super().validate()
        check_declaration(cls.own_tools, cls.tool_functions)
        if not declared(cls.upstreams).throwaways and cls.migrate:
            raise Misuse('`migrate` is for throwaway servers: put "postgres" or "redis" into `upstreams`.')
        words_of("migrate", cls.migrate)
        for feature, base in BUILDS_ON.items():
            if feature in cls.features and base not in cls.features:
                raise Misuse(f"The feature {feature!r} builds on {base!r}: add that to `features`.")
        for name in ("resume", "usage"):
            if name in cls.features and getattr(cls, name) is getattr(TurnDriver, name):
                raise Misuse(f"It declares the feature {name!r}, but does not define {name}().")
        _check_approvals(cls)
        always: dict[str, None] = {}
        for feature, keyword in ALWAYS_PASSED.items():
            if feature in cls.features and not has_parameter(cls.run, keyword):
                raise Misuse(f"It declares {feature!r}, so run() must take `{keyword}`.")
            always |= {keyword: None} if feature in cls.features else {}
        for feature, keyword in _KEYWORDS_OF_RUN.items():
            uses = always, {**always, keyword: None}
            if feature in cls.features and not all(takes(cls.run, "prompt", **one) for one in uses):
                raise Misuse(f"It declares {feature!r}, so run() must take `{keyword}`, with a default.")
        if "delegation" in cls.features and not (isinstance(cls.delegate_tool, str) and cls.delegate_tool):
            raise Misuse("It declares 'delegation': set `delegate_tool` to the tool that starts a sub-agent.")
        if cls.fallback_wire:
            named_wire(cls.fallback_wire)


def _check_approvals(driver: type[TurnDriver]) -> None:
    guarded, features = driver.guarded_tools, driver.features
    if "pauses" in features and driver.answer is TurnDriver.answer:
        raise Misuse("It declares the feature 'pauses', but does not define answer().")
    if isinstance(guarded, str) or not isinstance(guarded, Collection):
        raise Misuse(f"`guarded_tools` must be a set of names, such as {{{guarded!r}}}.")
    for name in guarded:
        if name not in driver.own_tools:
            raise Misuse(f"`guarded_tools` names {name}, which is not in `own_tools`.")
    if guarded and "approvals" not in features:
        raise Misuse("It has `guarded_tools`: add 'approvals' to `features`, and 'pauses' if it pauses.")


class ChannelDriver(TurnDriver):
    """A runtime that a chat platform sends messages to, and that posts its replies there::

        class Bot(ChannelDriver):
            async def setup(self):
                self.gateway = Gateway(send=self.world.channel.send)

            async def deliver(self, message):
                await self.gateway.receive(message.id, message.chat, message.text)

    A reply goes to ``await world.channel.send(chat, text, failed=False)``, whose failures are ``OSError``.
    ``run`` is supplied: it delivers a message, and waits for its ending in the chat, which is the session.
    So the contracts on turns and sessions apply. It has the feature ``message_ids`` without saying so.
    """

    known_features = TurnDriver.known_features - {"images", "events", "pauses"}

    acknowledge_within: float = 0
    """The seconds after which the platform takes a delivery to have failed. With 0 it waits for ever."""

    retry_after: Sequence[float] = ()
    """The seconds before each further attempt at a delivery that has failed."""

    in_order: bool = False
    """The platform delivers a message only once the chat's earlier ones are acknowledged or given up."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if isinstance(cls.features, set | frozenset | list | tuple):
            cls.features = {*cls.features, "message_ids"}

    @abstractmethod
    def deliver(self, message: ChannelMessage) -> Awaitable[None] | None:
        """Hand the runtime a message. Returning acknowledges it, and raising refuses it."""

    def run(self, prompt: str, session: str = "default", message_id: str = "") -> Any:
        """The harness plays this itself."""
        raise NotImplementedError

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if cls.run is not ChannelDriver.run:
            raise Misuse("A ChannelDriver defines deliver(), and no run(). Use a TurnDriver for that.")
        waits = cls.retry_after if isinstance(cls.retry_after, list | tuple) else [None]
        if not all(isinstance(one, int | float) and one >= 0 for one in (*waits, cls.acknowledge_within)):
            raise Misuse("`acknowledge_within` is a number of seconds, and `retry_after` a list of those.")


BUILDS_ON = {
    "pauses": "approvals",
    "durable": "sessions",
    "resume": "durable",
    "store": "durable",
    "compaction": "sessions",
    "summarises": "sessions",
    "many_sessions": "sessions",
}
_KEYWORDS_OF_RUN = {"many_sessions": "session", "images": "images"}
ALWAYS_PASSED = {"events": "caller", "message_ids": "message_id"}


def has_parameter(method: Callable[..., Any], name: str) -> bool:
    try:
        inspect.signature(method).bind_partial(**{name: None})
    except TypeError:
        return False
    return True


def takes(method: Callable[..., Any], /, *args: object, **kwargs: object) -> bool:
    try:
        inspect.signature(method).bind(None, *args, **kwargs)
    except TypeError:
        return False
    return True


def shows_events(driver: type[Driver]) -> bool:
    """Whether its ``run`` is given a caller. Another kind of driver may have a feature of the same name."""
    return issubclass(driver, TurnDriver) and "events" in driver.features


def starts_a_turn(driver: type[Driver], method: str) -> bool:
    """Without the feature ``pauses``, an ``answer`` is a method of the adapter's own."""
    is_an_answer = method == "answer" and "pauses" in driver.features
    return issubclass(driver, TurnDriver) and (method in ("run", "resume") or is_an_answer)


def words_of(name: str, command: str | Sequence[str]) -> list[str]:
    """A driver's command, which is a list or is split as a shell would split it."""
    try:
        return shlex.split(command) if isinstance(command, str) else [str(word) for word in command]
    except (TypeError, ValueError) as error:
        raise Misuse(f"`{name}` cannot be read as a command: {error}.") from None


def validate(driver: type[Driver]) -> None:
    try:
        driver.validate()
    except Misuse as problem:
        raise Misuse(f"{driver.__name__}: {problem}") from None


def is_driver(candidate: object) -> bool:
    return isinstance(candidate, type) and issubclass(candidate, Driver)


@functools.lru_cache(maxsize=64)
def kind_of(driver: type[Driver]) -> type[Driver]:
    """The abstract driver that this one fills in."""
    if issubclass(driver, ChannelDriver):
        return ChannelDriver
    declaring = (
        base
        for base in reversed(driver.__mro__)
        if issubclass(base, Driver) and getattr(base, "__abstractmethods__", None)
    )
    return next(declaring, Driver)


@functools.lru_cache(maxsize=64)
def is_async(driver: type[Driver]) -> bool:
    """Whether the runtime lives on an event loop. If so, its plain methods run there too."""
    names = kind_of(driver).__abstractmethods__
    return any(inspect.iscoroutinefunction(getattr(driver, name)) for name in names)


def is_translation(driver: type[Driver], name: str) -> bool:
    return any(hasattr(vars(base).get(name), "is_translation") for base in driver.__mro__)


def methods_of(kind: type[Driver]) -> list[str]:
    return [
        name for name in dir(kind) if not name.startswith("_") and inspect.isfunction(getattr(kind, name))
    ]


def constants(driver: type[Driver]) -> dict[str, Any]:
    """The bounds and names that an adapter of this kind may change, with this one's values."""
    kind = kind_of(driver)
    reserved = {"features", "known_features", "errors", "wire"}
    names = [name for name in dir(kind) if not name.startswith("_") and name not in reserved]
    return {
        name: getattr(driver, name)
        for name in names
        if not callable(getattr(kind, name)) and not isinstance(getattr(kind, name), property)
    }


def changed_constants(driver: type[Driver]) -> dict[str, Any]:
    kind = kind_of(driver)
    return {name: value for name, value in constants(driver).items() if value != getattr(kind, name)}
