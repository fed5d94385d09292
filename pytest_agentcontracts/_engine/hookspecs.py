"""How a package or a ``conftest.py`` adds suites, wires and named runtimes.

A package names its module under the entry point group ``agentcontracts``, and is imported only when
contracts are run.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:  # pytest imports this module at each start, also when no contract is run
    from .._runtimes.driver import Driver
    from .._wires.wire import Wire
    from .suite import Suite


@pytest.hookspec
def pytest_agent_suites() -> Sequence[Suite]:
    """The suites that this plugin adds."""
    raise NotImplementedError


@pytest.hookspec
def pytest_agent_runtimes() -> Mapping[str, Sequence[type[Driver]]]:
    """Names that ``--agent-runtime`` should know, each with its drivers."""
    raise NotImplementedError


@pytest.hookspec
def pytest_agent_wires() -> Sequence[type[Wire]]:
    """The providers' APIs that this plugin adds, each a subclass of ``Wire``."""
    raise NotImplementedError
