"""Messages that come twice, and replies that have to get through."""

from pytest_agentcontracts import ChannelDriver, Suite, TurnDriver

from ..common.invariants import INVARIANTS
from ..common.preflight import check_wiring
from . import deliveries, invariants, repeats

SUITE = Suite(
    "messages",
    summary="Each accepted message gets one run and one ending, in its own chat",
    driver=TurnDriver,
    needs={"message_ids"},
    applies=lambda driver: "message_ids" in driver.features,
    contracts=[repeats],
    invariants=[*INVARIANTS, invariants],
    preflight=check_wiring,
)

CHANNEL_SUITE = Suite(
    "channel",
    summary="A chat platform's deliveries and the runtime's replies get through, once",
    driver=ChannelDriver,
    contracts=[deliveries],
    invariants=[*INVARIANTS, invariants],
    preflight=check_wiring,
)
