"""What a run says about the guard, and when pytest's own process is under it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

import pytest

from .._guard.refusals import Reader, Refusal
from .._kernel.secrets import redact
from .._kernel.text import printable
from .._kernel.variables import VARIABLES
from .._runtimes.child.children import GUARD
from .._runtimes.child.confinement import close_proxies
from .._services.upstreams.bypasses import address_in, is_here, is_proxy, is_same
from .._services.upstreams.declaration import SCHEMES
from .options import value

MOST_NAMED = 20

_ROUTES = '{"POST /path": {}}'

_KEY = pytest.StashKey["Guarding"]()
_never_left = contextlib.ExitStack()


def guarding(config: pytest.Config) -> Guarding:
    if _KEY not in config.stash:
        config.stash[_KEY] = Guarding(config)
    return config.stash[_KEY]


class Guarding:
    def __init__(self, config: pytest.Config) -> None:
        self._config, self._log = config, Reader(GUARD.log)
        self._has_warned = self._has_reported = False
        VARIABLES.read_files(Path.cwd())
        config.add_cleanup(self._say_the_rest)

    def cover_this_process(self) -> None:
        """For a run of contracts alone, before any ``conftest.py``, which may import the application.

        An exporter of that application may flush at exit, so the guard stays unless a program has called
        ``pytest.main`` and goes on.
        """
        is_the_program = list(self._config.invocation_params.args) == sys.argv[1:]
        stack = _never_left if is_the_program else contextlib.ExitStack()
        stack.enter_context(GUARD.shut())
        close_proxies()
        if not is_the_program:
            self._config.add_cleanup(stack.close)

    @contextlib.contextmanager
    def covering_an_import(self) -> Iterator[None]:
        self.warn()
        with GUARD.shut():
            close_proxies()
            yield

    def warn(self) -> None:
        """Before any of a runtime's code is run."""
        terminal = self._config.pluginmanager.get_plugin("terminalreporter")
        if not self._has_warned and (notice := not_covered()) and not hasattr(self._config, "workerinput"):
            self._has_warned = True
            terminal.write_line(notice, yellow=True) if terminal else print(notice, file=sys.stderr)

    def news(self) -> dict[str, str]:
        """Each address that has been refused since the last call, with what would stand in for it."""
        self._has_reported = True
        VARIABLES.read_environment()
        by_recipe = any(value(self._config, key) for key in ("agent_acp", "agent_cli"))
        return {
            redact(str(one) if is_here(one) else one.host): _FOR_A_RECIPE if by_recipe else _advice(one)
            for one in self._log.news()
        }

    def _say_the_rest(self) -> None:
        """A run that ends early, as when an import fails, has no summary."""
        is_said_elsewhere = self._has_reported or hasattr(self._config, "workerinput")
        for line in () if is_said_elsewhere else describe(self.news()):
            print(printable(line), file=sys.stderr)


def not_covered() -> str | None:
    if (lack := GUARD.lack()) is None:
        return None
    return (
        f"Only Python's own sockets are kept on this machine, because {lack}. Native clients, child "
        "processes, commands and agents can reach any other."
    )


_FOR_A_RECIPE = "If that is for telemetry or updates, turn those off in the recipe."


def describe(advice: Mapping[str, str]) -> Iterator[str]:
    # A resolver also tries a name with each of its search domains.
    names = sorted(one for one in advice if not any(one.startswith(f"{other}.") for other in advice))
    for name in names[:MOST_NAMED]:
        yield f"The guard refused {name}. {advice[name]}"
    if len(names) > MOST_NAMED:
        yield f"The guard refused {len(names) - MOST_NAMED} more addresses."


def _advice(refused: Refusal) -> str:
    found = (one for one in VARIABLES.seen if (to := address_in(one.value)) and is_same(refused, to))
    if (variable := next(found, None)) is None and is_here(refused):
        return "A variable of the runtime's names it as a proxy, or in place of a fake."
    if variable is None:
        if refused.port not in (0, 80, 443):
            return f'To stand in for it, read its URL from a variable: upstreams = {{"ITS_URL": {_ROUTES}}}'
        origin = f"{'http' if refused.port == 80 else 'https'}://{refused.host}"
        return f'To stand in for it: upstreams = {{"{origin}": {_ROUTES}}}'
    if is_proxy(variable.name):
        return f"It is the proxy in {variable.name}, and would pass requests on to other machines."
    scheme = variable.value.strip().partition("://")[0].partition("+")[0]
    kind = SCHEMES[scheme][0] if scheme in SCHEMES else "redis" if scheme == "rediss" else "http"
    url = {"postgres": '"postgresql://localhost/test"', "redis": '"redis://localhost"'}.get(kind)
    return f'To stand in for it: upstreams = {{"{variable.name}": {url or _ROUTES}}}'
