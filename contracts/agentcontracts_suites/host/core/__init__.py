"""The rules of the `host` suite that a client can check from outside, with three calls and a restart.

The host keeps its own engine, queue and storage. Only the model is scripted, so a contract moves a prompt by
holding and releasing its requests to the model, and sees the work on it in those requests.
"""

from pytest_agentcontracts import Suite

from ...common.invariants import key_stays_secret, no_effect_twice, only_ordered_calls_run
from ..states import prompt_ends_once
from . import deploys, endings, replicas, restarts
from .driver import HostCoreDriver
from .exploration import EXPLORATION
from .preflight import preflight

SUITE = Suite(
    "host_core",
    summary="A server's prompts each end once, and truthfully, through cancels, restarts and deploys",
    driver=HostCoreDriver,
    contracts=[endings, restarts, replicas, deploys],
    invariants=[no_effect_twice, only_ordered_calls_run, key_stays_secret, prompt_ends_once],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "HostCoreDriver"]
