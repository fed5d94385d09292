"""Find out whether an LLM agent runtime survives the incidents that have hurt others.

This module is also the pytest plugin, so every pytest run imports it. The public names load on first use.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ._plugin import (  # noqa: F401 - pytest looks for the hooks here
    agent_world,
    pytest_addhooks,
    pytest_addoption,
    pytest_configure,
    pytest_load_initial_conftests,
    pytest_make_collect_report,
    pytest_plugin_registered,
    pytest_pycollect_makeitem,
    pytest_sessionstart,
)

if TYPE_CHECKING:
    from ._api import *  # noqa: F403


def _load(name: str) -> Any:
    if name == "__all__" or not name.startswith(("_", "pytest")):
        from . import _api

        if name == "__all__" or name in _api.__all__:
            return getattr(_api, name)
        if name.endswith("Driver"):  # a suite's own driver: HoldDriver, say
            from ._engine.registry import suites

            for suite in suites().values():
                if suite.driver.__name__ == name:
                    return suite.driver
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # a type checker that saw this would accept any name, such as a misspelt `TurnDrivr`
    __getattr__ = _load
