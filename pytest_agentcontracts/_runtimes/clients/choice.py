"""Which client a driver gets."""

from __future__ import annotations

from collections.abc import Mapping
from typing import cast

from ..._kernel.core import Life
from ..._kernel.fake import Fake
from ..._services.channel import Channel
from ..._services.owner import Owner
from ..driver import ChannelDriver, Driver, TurnDriver
from .asking import Asking
from .client import Client, Served
from .delivering import Delivering


def client_for(life: Life, served: Served, driver: type[Driver], fakes: Mapping[str, Fake]) -> Client:
    if issubclass(driver, ChannelDriver):
        return Delivering(life, served, cast(Channel, fakes[Channel.name]))
    if issubclass(driver, TurnDriver) and "pauses" in driver.features:
        return Asking(life, served, cast(Owner, fakes[Owner.name]))
    return Client(life, served)
