"""The world as one incarnation of a runtime sees it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from .._http.endpoint import Endpoint, origin
from .._kernel.fake import Fake, Port
from .._services.owner import OwnerView
from .._services.store import StoreView
from .._services.tools import Toolbox


class RuntimeWorld:
    """A driver's ``self.world``. A suite's own fakes appear on it under their names."""

    tools: Toolbox
    store: StoreView
    owner: OwnerView

    def __init__(
        self,
        *,
        provider: Endpoint,
        max_rounds: int,
        fakes: Mapping[str, type[Fake]],
        port: Callable[[str], Port],
        folder: Callable[[], Path],
        cancel_tasks: Callable[[], None],
    ) -> None:
        self.provider = provider
        self.max_rounds = max_rounds
        self.cancel_tasks = cancel_tasks
        self._fakes, self._port, self._folder = fakes, port, folder

    @property
    def tmp_path(self) -> Path:
        """A folder whose contents outlive a crash. Its path is different in each incarnation."""
        return self._folder()

    def url(self, fake: str) -> str:
        """The address under which the ``@route`` methods of the fake with this name are served."""
        return f"{origin()}/{fake}"

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._fakes:
            offered = ", ".join(sorted(["provider", "max_rounds", "tmp_path", *self._fakes]))
            raise AttributeError(f"The world has no {name!r}; it has {offered}")
        return vars(self).setdefault(name, self._fakes[name].view(self._port(name)))
