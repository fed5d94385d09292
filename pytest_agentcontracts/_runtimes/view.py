"""The world as one incarnation of a runtime sees it."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._http.endpoint import Endpoint, origin
from .._kernel.fake import Fake, Port
from .._services.channel import ChannelView
from .._services.owner import OwnerView
from .._services.store import StoreView
from .._services.tools import Toolbox


def fresh_id(unique: str, name: str) -> str:
    return str(uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_URL, f"{unique}/{name}").bytes, version=4))


def usual_timeout(max_wait: float) -> int:
    """The seconds that ``${timeout}`` stands for, unless a contract has shortened it."""
    return max(1, int(min(600, max_wait)))


def timeout_values(seconds: int) -> dict[str, str]:
    return {"timeout": str(seconds), "timeout_ms": str(seconds * 1000)}


class RuntimeWorld:
    """A driver's ``self.world``: the services to build the runtime on.

    ``provider`` has the ``base_url``, ``api_key`` and ``model`` for the runtime's client, and
    ``fallback`` has those of a second provider. ``tools`` is a sequence of ``Tool``.
    ``store`` is a key-value store and ``tmp_path`` a folder, and both outlive a crash.
    ``owner`` approves tool calls, and ``max_rounds`` is the round limit to configure::

        def setup(self):
            provider = self.world.provider
            self.client = OpenAI(base_url=provider.base_url, api_key=provider.api_key)

    A suite's own fakes appear under their names. An adapter sees only their operations, never the script or
    the journal. Operations are async. From plain code, call them as in ``self.world.store.sync.get(key)``.
    """

    tools: Toolbox
    store: StoreView
    owner: OwnerView
    channel: ChannelView

    def __init__(
        self,
        *,
        provider: Endpoint,
        fallback: Endpoint,
        max_rounds: int,
        budget: int | None,
        timeout: int,
        unique: str,
        fakes: Mapping[str, type[Fake]],
        port: Callable[[str], Port],
        folder: Callable[[], Path],
        cancel_tasks: Callable[[], None],
    ) -> None:
        self.provider, self.fallback = provider, fallback
        self.max_rounds, self.budget, self._unique = max_rounds, budget, unique
        self.timeout, self.cancel_tasks = timeout, cancel_tasks
        self._fakes, self._port, self._folder = fakes, port, folder

    @property
    def tmp_path(self) -> Path:
        """A folder whose contents outlive a crash. Its path is different in each incarnation."""
        return self._folder()

    def fresh_id(self, name: str = "conversation") -> str:
        """A UUID for this name, which is new in each scenario and outlives its crashes.

        Keep a conversation under one in a real database, where what earlier scenarios wrote is still there.
        """
        return fresh_id(self._unique, name)

    def url(self, fake: str) -> str:
        """The address under which the ``@route`` methods of the fake with this name are served."""
        return f"{origin()}/{fake}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fakes:
            offered = ", ".join(sorted(["provider", "fallback", "max_rounds", "tmp_path", *self._fakes]))
            raise AttributeError(f"The world has no {name!r}; it has {offered}")
        return vars(self).setdefault(name, self._fakes[name].view(self._port(name)))


def has_fake(world: RuntimeWorld, fake: type[Fake]) -> bool:
    return world._fakes.get(fake.name) is fake  # noqa: SLF001  (private so that adapters do not see it)
