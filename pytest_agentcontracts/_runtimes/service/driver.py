"""The driver of a service."""

from __future__ import annotations

import contextlib
import inspect
import os
import uuid
from abc import abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from string import Template
from typing import Any

import httpx

from ..._clock.patching import environment
from ..._http.endpoint import HOST, origin
from ..._http.origins import still_redirected
from ..._kernel.text import describe_error
from ..._kernel.verdicts import Misuse, unknown
from ..._services.caller import NOBODY, Caller
from ..._services.upstreams.declaration import PARTS, declared
from ..calls import BEHIND_IT
from ..driver import ALWAYS_PASSED, Driver, TurnDriver, has_parameter, takes, words_of
from ..view import timeout_values
from .asgi import serving_app
from .commands import serving_command
from .ports import free_port
from .users import User, Visit

_PLACEHOLDERS = (
    *("origin", "base_url", "api_key", "model", "max_rounds", "tmp_path", "port"),
    *("fallback_url", "fallback_model", "timeout", "timeout_ms", "budget"),
)

_NO_BUDGET = 10**9
"""What ``${budget}`` stands for when there is none, since a variable has to hold a number."""


class ServiceDriver(TurnDriver):
    """A runtime behind an HTTP endpoint, judged as it ships. Say how to send a prompt and read the answer::

        class Support(ServiceDriver):
            app = "support.main:app"
            own_tools = {"refund": {"order": "A1"}}
            upstreams = {"PAYMENTS_URL": {"POST /refunds": {"id": "re_1"}}}

            async def ask(self, user, prompt):
                response = await user.client.post("/chat", json={"user": user.id, "text": prompt})
                return response.raise_for_status().json()["answer"]

    A cancel closes the connection, and a crash kills the process. The feature ``detached`` says that a run
    goes on after its client has left. It then has to keep its answer.
    """

    known_features = (TurnDriver.known_features - {"images"}) | {"detached"}

    app: Any = None
    """An ASGI application, or ``"module:name"``. It runs with its lifespan, in virtual time."""

    command: str | Sequence[str] = ()
    """In place of ``app``, a command that serves on ``${port}``. It may be in any language."""

    env: Mapping[str, str] = {}
    """Variables for the service, such as ``{"LLM_URL": "${base_url}"}``. The SDKs' own are set anyway."""

    _own_placeholders: Sequence[str] = ()

    users: dict[str, User]
    """Those who have called this incarnation, by the names of their sessions."""

    @abstractmethod
    async def ask(self, user: User, prompt: str, *args: Any, **kwargs: Any) -> Any:
        """Send the prompt with ``user.client``, and return the answer. Raise if the turn has failed.

        With the feature ``events`` it also takes a ``Caller``, as its keyword ``caller``, and with
        ``message_ids`` a ``message_id``. With ``pauses`` it raises ``Paused`` when the service asks.
        """

    async def answer(self, user: User, id: str, yes: bool, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        """For the feature ``pauses``: send the answer to a ``Question``, and end as ``ask`` does.

        Name the tools that the service asks about in ``guarded_tools``.
        """
        raise NotImplementedError

    async def log_in(self, user: User) -> Any:
        """Is called once for each user, before their first prompt. What it returns is ``user.login``::

            async def log_in(self, user):
                response = await user.client.post("/signup", json={"email": f"{user.id}@example.com"})
                user.client.headers["Authorization"] = f"Bearer {response.json()['token']}"

        With ``durable``, that outlives a crash, and so do the client's headers and cookies.
        """

    async def open_conversation(self, user: User) -> Any:
        """For a server that issues the ids: open a conversation, and return its id as ``user.conversation``.

        It is called once for each user, after ``log_in``. With ``durable``, the id outlives a crash. If it
        comes only with the first answer, return ``None``, and assign ``user.conversation`` in ``ask``.
        """
        return user.conversation

    async def setup(self) -> None:
        self._visits: dict[str, Visit] = {}
        self.users, self._running = {}, contextlib.AsyncExitStack()
        self._failures: list[Exception] = []
        values = self._values()
        variables = {name: Template(value).safe_substitute(values) for name, value in self.env.items()}
        self._running.enter_context(environment(still_redirected(variables)))
        if self.command:
            argv = [Template(word).safe_substitute(values) for word in words_of("command", self.command)]
            may_fork = "replicas" in self.features or "sessions" not in self.features
            server = serving_command(argv, values["port"], may_fork=may_fork)
        else:
            server = serving_app(inspect.getattr_static(self, "app"), self._failures)
        self._served = await self._running.enter_async_context(server)
        self._address = f"http://{HOST}:{self._served.port}"

    async def shutdown(self) -> None:
        """A command gets SIGTERM. An application's open requests are waited for, and its lifespan ends."""
        await self._served.shut_down()

    async def teardown(self) -> None:
        await self._running.aclose()

    def _values(self) -> dict[str, Any]:
        world, provider = self.world, self.world.provider
        return {
            "origin": origin(),
            "base_url": provider.base_url,
            "api_key": provider.api_key,
            "model": provider.model,
            "fallback_url": world.fallback.base_url,
            "fallback_model": world.fallback.model,
            "max_rounds": world.max_rounds,
            "budget": _NO_BUDGET if world.budget is None else world.budget,
            **timeout_values(world.timeout),
            "tmp_path": world.tmp_path,
            "port": free_port() if self.command else 0,
            **declared(self.upstreams).placeholders(os.environ),
        }

    def _visit(self, session: str) -> Visit:
        if session not in self.users:
            # With a connection for each request, a cancel is a disconnect and nothing else is.
            client = httpx.AsyncClient(
                base_url=self._address,
                timeout=None,
                limits=httpx.Limits(max_keepalive_connections=0),
                trust_env=False,
            )
            self._running.push_async_callback(client.aclose)
            ids = (self.world.fresh_id(f"{kind} {session}") for kind in ("user", "conversation"))
            self.users[session] = User(next(ids), next(ids), client)
            self._visits[session] = Visit(self.users[session])
        return self._visits[session]

    @contextlib.asynccontextmanager
    async def _as_user(self, session: str, conversation: Any = None) -> AsyncIterator[User]:
        """The session's user, logged in, and in their own conversation unless they are given another."""
        visit = self._visit(session)
        async with visit.preparing:
            if not visit.is_ready:
                await self._prepare(session, visit, conversation)
        try:
            yield visit.user
        finally:
            self._keep(session, visit)

    async def _prepare(self, session: str, visit: Visit, conversation: Any) -> None:
        """A service that is not durable forgets its users in a crash, so then they start again."""
        user = visit.user
        kept = self.world.client_state.sync.recall(session) if self._has_hooks_to_outlive else None
        if kept is not None:
            visit.restore(kept)
        if not visit.is_logged_in:
            user.login, visit.is_logged_in = await self.log_in(user), True
            self._keep(session, visit)  # a second sign-up would be refused
        if not visit.is_ready:
            user.conversation = await self.open_conversation(user) if conversation is None else conversation
            visit.is_ready = True
            self._keep(session, visit)

    def _keep(self, session: str, visit: Visit) -> None:
        if self._has_hooks_to_outlive and (state := visit.state()) != visit.kept:
            self.world.client_state.sync.keep(session, state)
            visit.kept = state

    @property
    def _has_hooks_to_outlive(self) -> bool:
        return "durable" in self.features and (self._defines("log_in") or self._defines("open_conversation"))

    @classmethod
    def _defines(cls, hook: str) -> bool:
        return getattr(cls, hook) is not getattr(ServiceDriver, hook)

    async def run(
        self, prompt: str, session: str = "default", caller: Caller = NOBODY, message_id: str = ""
    ) -> Any:
        return await self._request(session, lambda user: self._ask(user, prompt, caller, message_id))

    async def _request(self, session: str, send: Callable[[User], Awaitable[Any]]) -> Any:
        earlier = len(self._failures)
        try:
            async with self._as_user(session) as user:
                return await send(user)
        except Exception as error:
            for failure in self._failures[earlier:][:1]:  # the client has seen only a 500
                error.add_note(f"{BEHIND_IT} {describe_error(failure)}")
            raise

    async def intrude(self, prompt: str) -> Any:
        """Another user sends this prompt into the default session's conversation."""
        async with self._as_user("intruder", self._visit("default").user.conversation) as intruder:
            return await self._ask(intruder, prompt, NOBODY, str(uuid.uuid4()))

    async def _ask(self, user: User, prompt: str, caller: Caller, message_id: str) -> Any:
        given = {"caller": caller, "message_id": message_id}
        return await self.ask(user, prompt, **{name: given[name] for name in _passed_to(type(self))})

    async def has_intruded(self) -> bool:
        """Whether the intruder has sent the id by which the owner's requests name their conversation."""
        owner = self._visit("default")
        names = (one.names_for(owner.user.conversation) for one in (owner, self._visit("intruder")))
        return bool(next(names) & next(names))

    async def names_its_users(self) -> bool:
        """Whether the adapter has told the service who is asking."""
        return self._defines("log_in") or any(user.is_named for user in self.users.values())

    async def disconnect(self) -> None:
        """The client of each running turn goes away, whatever ``cancel`` does."""
        self.world.cancel_tasks()

    @classmethod
    def validate(cls) -> None:
        super().validate()
        if (cls.app is None) == (not cls.command):
            raise Misuse('Set either `app`, such as "myapp.main:app", or a `command` that serves on ${port}.')
        if not (cls.app is None or callable(cls.app) or (isinstance(cls.app, str) and ":" in cls.app)):
            raise Misuse(f'`app` is an ASGI application or its "module:name", not {cls.app!r}.')
        if not inspect.iscoroutinefunction(cls.ask):
            raise Misuse("ask() must be an `async def`, so that a cancel can close its connection.")
        for hook in ("log_in", "open_conversation"):
            if not inspect.iscoroutinefunction(getattr(cls, hook)):
                raise Misuse(f"{hook}() must be an `async def`.")
        if cls.command and cls.tool_functions:
            raise Misuse("`tool_functions` cannot reach into a `command`. Name the application as `app`.")
        for feature, keyword in ALWAYS_PASSED.items():
            if feature in cls.features and not has_parameter(cls.ask, keyword):
                raise Misuse(f"It declares {feature!r}, so ask() must take `{keyword}`.")
        if "pauses" in cls.features and not (
            cls._defines("answer") and takes(cls.answer, "user", "id", "yes")
        ):
            raise Misuse("It declares 'pauses', so it needs `async def answer(self, user, id, yes)`.")
        if "renews_key" in cls.features and cls.command:
            raise Misuse("A `command` cannot be handed a new key, so it cannot declare 'renews_key'.")
        if "detached" in cls.features and "sessions" not in cls.features:
            raise Misuse("The feature 'detached' builds on 'sessions': add that to `features`.")
        if not isinstance(cls.env, Mapping) or not all(isinstance(one, str) for one in cls.env.values()):
            raise Misuse('`env` maps variables to strings, such as {"LLM_URL": "${base_url}"}.')
        known = [
            *_PLACEHOLDERS,
            *cls._own_placeholders,
            *(f"{kind}_{one}" for kind in declared(cls.upstreams).databases for one in PARTS),
        ]
        for text in (*cls.env.values(), *words_of("command", cls.command)):
            for name in Template(text).get_identifiers():
                if name not in known and f"${{{name}}}" in text and name.islower():
                    if (kind := name.partition("_")[0]) in (
                        "postgres",
                        "redis",
                    ) and f"{kind}_host" not in known:
                        raise Misuse(
                            f'${{{name}}} needs a server: upstreams = {{"{kind.upper()}_URL": "{kind}"}}.'
                        )
                    raise unknown("placeholder", name, known)


def _passed_to(driver: type[ServiceDriver]) -> list[str]:
    return [keyword for feature, keyword in ALWAYS_PASSED.items() if feature in driver.features]


async def answer_as_a_user(
    driver: ServiceDriver, id: str, yes: bool, session: str = "default", caller: Caller = NOBODY
) -> Any:
    """A service's ``answer``, with the arguments of any other driver's."""
    options = {"caller": caller} if has_parameter(driver.answer, "caller") else {}
    return await driver._request(session, lambda user: driver.answer(user, id, yes, **options))  # noqa: SLF001


def is_watched_on_sqlite(driver: type[Driver]) -> bool:
    """A service is, unasked, as it is on any other database."""
    is_an_app = issubclass(driver, ServiceDriver) and not driver.command
    return issubclass(driver, TurnDriver) and ("durable" if is_an_app else "store") in driver.features


def serves_a_command(driver: type) -> bool:
    return issubclass(driver, ServiceDriver) and bool(driver.command)


def takes_a_timeout(driver: type) -> bool:
    if not issubclass(driver, ServiceDriver):
        return False
    return any("${timeout" in text for text in (*driver.env.values(), *words_of("command", driver.command)))


def is_handed(driver: type, limit: str) -> bool:
    """Whether a limit such as ``max_rounds`` can reach it. A service has only `env` and `command`."""
    if not issubclass(driver, ServiceDriver) or driver.setup is not ServiceDriver.setup:
        return True
    return any(
        f"${{{limit}}}" in text for text in (*driver.env.values(), *words_of("command", driver.command))
    )
