"""The suite of the contracts and invariants that stand in an adapter's file or a test file."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from types import ModuleType

from .._runtimes.driver import Driver, is_driver
from .contract import Contract
from .invariant import Invariant
from .suite import LOCAL, Suite


def local_suite(driver: type[Driver], modules: Sequence[ModuleType], suites: Iterable[Suite]) -> Suite:
    """It has the fakes of each of the ``suites`` that judges this driver."""
    members = [one for module in modules for one in vars(module).values()]
    fitting = [suite for suite in suites if issubclass(driver, suite.driver)]
    return Suite(
        LOCAL,
        driver=driver,
        contracts=[one for one in members if isinstance(one, Contract) and _is_for(one, driver)],
        invariants=[one for one in members if isinstance(one, Invariant)],
        fakes=dict.fromkeys(fake for suite in fitting for fake in suite.fakes),
    )


def _is_for(contract: Contract, driver: type[Driver]) -> bool:
    """A contract whose ``runtime`` is annotated with a kind of driver judges only that kind."""
    wanted = list(inspect.signature(contract.function).parameters.values())[1].annotation
    if isinstance(wanted, str):
        wanted = getattr(contract.function, "__globals__", {}).get(wanted)
    return not is_driver(wanted) or issubclass(driver, wanted)
