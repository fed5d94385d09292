"""Contracts for a group chat whose members are agents, reached through a gateway that loses its memory.

A user's *post* gives each member a turn. Each member has a session on the gateway, found by its *stored id*
or its title. Calls on it need a *live id*, which can expire at any time. A turn has a *deadline* that signs
of life renew, and a *cap* that they do not. A reply after the cap is *late*, and a later round *harvests* it.
A member with nothing to say *passes*. The *mirror* is the list of questions that wait for the user.
"""

from pytest_agentcontracts import Suite

from . import finding, invariants, late, questions, replies, submitting
from .driver import Attachment, Line, Member, Question, RoomsDriver, Turn
from .exploration import EXPLORATION
from .gateway import Gateway
from .preflight import preflight
from .rpc import RpcError

SUITE = Suite(
    "rooms",
    summary="A member's turn over a fragile gateway",
    driver=RoomsDriver,
    contracts=[finding, submitting, replies, questions, late],
    fakes=[Gateway],
    invariants=[
        invariants.sessions_never_fork,
        invariants.each_turn_prompts_once,
        invariants.rounds_and_retries_are_bounded,
        invariants.undelivered_prompt_is_a_failure,
    ],
    preflight=preflight,
    exploration=EXPLORATION,
)

__all__ = ["SUITE", "Attachment", "Gateway", "Line", "Member", "Question", "RoomsDriver", "RpcError", "Turn"]
