import _thread
import gc
import os
from concurrent.futures import Future
from queue import SimpleQueue

import pytest

from pytest_agentcontracts._kernel.variables import VARIABLES

os.environ.setdefault("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))  # pytester gives each run a new HOME

_errands = SimpleQueue()


def _run_errands():
    while True:
        function, future = _errands.get()
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


_thread.start_new_thread(_run_errands, ())


@pytest.fixture(autouse=True)
def _forget_local_addresses():
    """The guard closes each port that a variable has named, and a later test may be given the same one."""
    for index, one in enumerate(VARIABLES.seen):
        if "127.0.0.1:" in one.value and one.value != os.environ.get(one.name):
            VARIABLES.seen[index] = one._replace(value="")
            VARIABLES._known.discard(one[:2])


@pytest.fixture
def unguarded():
    """Calls a function in a thread that is older than any filter which other tests give this process."""

    def call(function):
        _errands.put((function, future := Future()))
        return future.result()

    return call


def pytest_collection_finish():
    """Each nested pytest run ends with five collections, which would walk all that the tests import."""
    gc.freeze()
