"""The runtime's front door: it owns each prompt, and the bytes that the prompt holds.

Start at `host.py`. The two ideas to take away are in `prompt.py` (a prompt's life) and `custody.py`
(when its bytes may be given back).
"""

from .host import Host, Limits, Request
from .ledger import Record
from .ports import Engine, Event, Refused, Report, Transport
from .quota import Quota
from .turn_engine import TurnEngine

__all__ = [
    "Engine",
    "Event",
    "Host",
    "Limits",
    "Quota",
    "Record",
    "Refused",
    "Report",
    "Request",
    "Transport",
    "TurnEngine",
]
