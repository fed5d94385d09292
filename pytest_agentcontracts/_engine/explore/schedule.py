"""Everything that decides one generated scenario, and the token that stands for it."""

from __future__ import annotations

import base64
import hashlib
import json
import re
import zlib
from dataclasses import astuple, dataclass

from ..._kernel.verdicts import Misuse

VERSION = 1
MAX_TOKEN = 20_000


@dataclass(frozen=True)
class Injection:
    """The suite's ``fault``-th fault for a point, from its ``nth`` passage on. No ``times`` is for good."""

    point: str
    fault: int
    nth: int = 1
    times: int | None = 1


@dataclass(frozen=True)
class Schedule:
    """``choices`` answer the workload's questions, and ``releases`` order the held operations.

    Where either runs out, the first option is taken.
    """

    suite: str
    choices: tuple[int, ...] = ()
    injections: tuple[Injection, ...] = ()
    releases: tuple[int, ...] = ()

    def _json(self) -> bytes:
        return json.dumps(astuple(self), separators=(",", ":")).encode()

    def fingerprint(self) -> str:
        return hashlib.blake2b(self._json(), digest_size=6).hexdigest()

    def token(self) -> str:
        return f"ac{VERSION}." + base64.urlsafe_b64encode(zlib.compress(self._json())).decode().rstrip("=")

    @classmethod
    def from_token(cls, token: str) -> Schedule:
        if len(token) > MAX_TOKEN:
            raise Misuse(
                f"The replay token is longer than {MAX_TOKEN:,} characters, so it is not one of ours."
            )
        bare = "".join(token.split()).strip("'\"`")  # a log may have wrapped or quoted it
        found = re.fullmatch(r"ac(\d{1,6})\.(.*)", bare)
        if found is None:
            raise Misuse(
                f"This is no replay token: one begins with 'ac{VERSION}.'. Copy it from the failure."
            )
        if int(found[1]) > VERSION:
            raise Misuse(f"The replay token has version {found[1]}, and is from a newer release. Upgrade.")
        try:
            return cls._decode(found[2])
        except (ValueError, TypeError, RecursionError, zlib.error):
            raise Misuse("The replay token is damaged or cut short. Copy all of it again.") from None

    @classmethod
    def _decode(cls, text: str) -> Schedule:
        inflater = zlib.decompressobj()
        data = inflater.decompress(base64.urlsafe_b64decode(text + "=" * (-len(text) % 4)), 10 * MAX_TOKEN)
        suite, choices, injections, releases = json.loads(data)
        schedule = cls(suite, tuple(choices), tuple(Injection(*one) for one in injections), tuple(releases))
        numbers = [
            *choices,
            *releases,
            *(n for one in schedule.injections for n in (one.fault, one.nth, one.times or 1)),
        ]
        names = [suite, *(one.point for one in schedule.injections)]
        well_typed = all(type(n) is int and n >= 0 for n in numbers) and all(type(n) is str for n in names)
        if not inflater.eof or not well_typed:
            raise ValueError(text)
        return schedule
