"""Hypothesis strategies, for `@given` tests on the `agent_world` fixture. Exploration draws the same."""

from hypothesis import strategies as st

from pytest_agentcontracts import Fault

from .common.faults import TABLE
from .cross.conversations import Conversation, conversation
from .cross.troubles import KINDS

__all__ = ["Conversation", "conversations", "faults_at"]


@st.composite
def conversations(draw: st.DrawFn) -> Conversation:
    """Up to six turns with tools, each with up to three troubles: `for prompt in it.prompts(agent_world)`."""
    return conversation(lambda options: draw(st.sampled_from(options)))


def faults_at(point: str) -> st.SearchStrategy[Fault]:
    """What can go wrong at a point such as `"tool.call"`, for `agent_world.inject`."""
    kinds = [kind for kind in KINDS.values() if point in kind.points and not kind.then]
    troubles = [TABLE[name] for kind in kinds for name in kind.troubles]
    if not troubles:
        points = sorted({one for kind in KINDS.values() if not kind.then for one in kind.points})
        raise ValueError(f"No faults are known at {point!r}. There are some at {', '.join(points)}.")
    return st.sampled_from([one.fault for one in troubles if not callable(one.what) and not one.needs])
