"""The entry points of the installed packages. Finding them reads each package, so a fork must not."""

from __future__ import annotations

import functools
from importlib import metadata

_GROUPS = "agentcontracts", "agentcontracts.runtimes"


@functools.cache
def _all() -> metadata.EntryPoints:
    return metadata.EntryPoints(one for group in _GROUPS for one in metadata.entry_points(group=group))


def entry_points(*, group: str) -> metadata.EntryPoints:
    return _all().select(group=group)
