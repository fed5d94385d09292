"""Bytes are counted in by `Quota.charge`, and can be counted out only through the `Charge` it gives."""

from .ports import Refused


class Quota:
    """A limit on bytes. What counts against a quota also counts against the one that it is `within`."""

    def __init__(self, limit: int, within: "Quota | None" = None) -> None:
        self.limit = limit
        self.in_use = 0
        self.levels: list[Quota] = [self, *within.levels] if within else [self]

    def charge(self, size: int) -> "Charge":
        for quota in self.levels:
            if quota.in_use + size > quota.limit:
                raise Refused("over_quota", f"{size} more bytes do not fit a quota of {quota.limit}.")
        return Charge(self.levels, size)


class Charge:
    """The right to give `size` bytes back, once. It has one holder: an upload, then a prompt's custody.

    A second release would give away somebody else's bytes, and the gauge would be wrong from then on
    with nothing to show why. So it raises.
    """

    def __init__(self, quotas: list[Quota], size: int) -> None:
        self._quotas = quotas
        self._size = size
        self._released = False
        for quota in quotas:
            quota.in_use += size

    def release(self) -> None:
        if self._released:
            raise RuntimeError("This charge has already been released.")
        self._released = True
        for quota in self._quotas:
            quota.in_use -= self._size
