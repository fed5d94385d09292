"""The driver of a service, and the users who call it."""

from __future__ import annotations

import contextlib
import inspect
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from string import Template
from typing import Any

import httpx

from ..._clock.patching import environment
from ..._http.endpoint import HOST, origin
from ..._kernel.text import describe_error
from ..._kernel.verdicts import Misuse, unknown
from ..calls import BEHIND_IT
from ..driver import TurnDriver, words_of
from ..view import timeout_values
from .asgi import serving_app
from .commands import free_port, serving_command

_PLACEHOLDERS = (
    *("origin", "base_url", "api_key", "model", "max_rounds", "tmp_path", "port"),
    *("fallback_url", "fallback_model", "timeout", "timeout_ms"),
)


class User:
    """One user of a service, as ``ServiceDriver.ask`` is given them.

    ``id`` and ``conversation`` are UUIDs as text. They are new in each scenario and outlive its crashes, so
    nothing that an earlier run has left in a database is met again. ``client`` is this user's own
    ``httpx.AsyncClient``, with the service's address and no timeout.
    """

    def __init__(self, id: str, conversation: str, client: httpx.AsyncClient) -> None:
        self._id, self.conversation, self.client = id, conversation, client
        self.is_named = False
        """The adapter has read ``id``, so the service can know who is asking."""

    @property
    def id(self) -> str:
        self.is_named = True
        return self._id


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

    users: dict[str, User]
    """Those who have called this incarnation, by the names of their sessions."""

    @abstractmethod
    async def ask(self, user: User, prompt: str) -> Any:
        """Send the prompt with ``user.client``, and return the answer. Raise if the turn has failed."""

    async def setup(self) -> None:
        self.users, self._running = {}, contextlib.AsyncExitStack()
        self._failures: list[Exception] = []
        values = self._values()
        variables = {name: Template(value).safe_substitute(values) for name, value in self.env.items()}
        self._running.enter_context(environment(variables))
        if self.command:
            argv = [Template(word).safe_substitute(values) for word in words_of("command", self.command)]
            server = serving_command(argv, values["port"])
        else:
            server = serving_app(inspect.getattr_static(self, "app"), self._failures)
        self._address = f"http://{HOST}:{await self._running.enter_async_context(server)}"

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
            **timeout_values(world.timeout),
            "tmp_path": world.tmp_path,
            "port": free_port() if self.command else 0,
        }

    def _user(self, session: str) -> User:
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
        return self.users[session]

    async def run(self, prompt: str, session: str = "default") -> Any:
        earlier = len(self._failures)
        try:
            return await self.ask(self._user(session), prompt)
        except Exception as error:
            for failure in self._failures[earlier:][:1]:  # the client has seen only a 500
                error.add_note(f"{BEHIND_IT} {describe_error(failure)}")
            raise

    async def intrude(self, prompt: str) -> Any:
        """Another user sends this prompt into the default session's conversation."""
        intruder = self._user("intruder")
        intruder.conversation = self._user("default").conversation
        return await self.ask(intruder, prompt)

    async def names_its_users(self) -> bool:
        """Whether the adapter has told the service who is asking."""
        return any(user.is_named for user in self.users.values())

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
        if "detached" in cls.features and "sessions" not in cls.features:
            raise Misuse("The feature 'detached' builds on 'sessions': add that to `features`.")
        if not isinstance(cls.env, Mapping) or not all(isinstance(one, str) for one in cls.env.values()):
            raise Misuse('`env` maps variables to strings, such as {"LLM_URL": "${base_url}"}.')
        for text in (*cls.env.values(), *words_of("command", cls.command)):
            for name in Template(text).get_identifiers():
                if name not in _PLACEHOLDERS and f"${{{name}}}" in text and name.islower():
                    raise unknown("placeholder", name, _PLACEHOLDERS)


def serves_a_command(driver: type) -> bool:
    return issubclass(driver, ServiceDriver) and bool(driver.command)


def takes_a_timeout(driver: type) -> bool:
    if not issubclass(driver, ServiceDriver):
        return False
    return any("${timeout" in text for text in (*driver.env.values(), *words_of("command", driver.command)))


def takes_a_round_limit(driver: type) -> bool:
    """Whether ``world.max_rounds`` can reach the runtime. A service has only `env` and `command`."""
    if not issubclass(driver, ServiceDriver) or driver.setup is not ServiceDriver.setup:
        return True
    return any(
        "${max_rounds}" in text for text in (*driver.env.values(), *words_of("command", driver.command))
    )
