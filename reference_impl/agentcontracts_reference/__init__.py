"""A small agent runtime that keeps every contract. Start reading at `agent.py`."""

from .agent import Agent
from .errors import ProviderError, TurnFailed
from .messages import Image
from .provider import Provider
from .sqlite import SqliteStore
from .store import Store
from .tools import Tool

__all__ = ["Agent", "Image", "Provider", "ProviderError", "SqliteStore", "Store", "Tool", "TurnFailed"]
