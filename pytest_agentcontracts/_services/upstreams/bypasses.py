"""Sees to it that a declared upstream is the one that is used.

The harness sets the variable, but a runtime can get another value for it, as by loading ``.env`` with
``override``. In the harness's own processes the variable is *pinned*, so nothing replaces it. A command is
stopped if it has replaced it. For any other way, each address that the variable has elsewhere is a *bypass*,
which the guard refuses even on this machine. So is a proxy's, and a model gateway's: both would carry a
request to another machine.
"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ..._clock.patching import patched
from ..._guard.refusals import Refusal
from ..._http import endpoint
from ..._http.guard import is_local
from ..._kernel.variables import ENVIRONMENT, VARIABLES, Variable
from ..._kernel.verdicts import Misuse
from .declaration import SCHEMES, Declared

_USUAL_PORTS = {"https": 443, "rediss": 6379, "socks5": 1080, "socks5h": 1080, "socks4": 1080}
_FIX = "Let the environment win: load .env without `override`, and read the variable from the environment."

PINNED: set[str] = set()
"""The variables that only a value which leads to the harness can replace."""


def address_in(value: str) -> Refusal | None:
    """Where a URL leads, or a host with its port."""
    try:
        parts = urlsplit(value.strip() if "://" in value else f"//{value.strip()}")
        query, scheme = dict(parse_qsl(parts.query)), parts.scheme.partition("+")[0]
        usual = SCHEMES[scheme][1] if scheme in SCHEMES else _USUAL_PORTS.get(scheme, 0)
        host, port = query.get("host") or parts.hostname, int(query.get("port") or parts.port or usual)
    except ValueError:
        return None
    if not (host and port):
        return None
    return Refusal(f"{host}/.s.PGSQL.{port}") if host.startswith("/") else Refusal(host, port)


def is_here(address: Refusal) -> bool:
    return address.host.startswith("/") or is_local(address.host)


def is_same(refused: Refusal, address: Refusal) -> bool:
    """A refused lookup has no port."""
    same_host = refused.host == address.host or (is_here(refused) and is_here(address) and refused.port > 0)
    return same_host and refused.port in (0, address.port)


def is_proxy(name: str) -> bool:
    return name.upper().endswith(("PROXY", "PROXY_URL")) and not name.upper().endswith("NO_PROXY")


def _leads_to_the_harness(value: str) -> bool:
    return (address := address_in(value)) is not None and is_same(address, _own_address())


def _own_address() -> Refusal:
    return Refusal(endpoint.HOST, endpoint.port())


@contextlib.contextmanager
def watching_variables() -> Iterator[None]:
    """Notes each value that a variable is given, and lets none replace a pinned one."""
    assign, get = type(os.environ).__setitem__, type(os.environ).get

    def read(environment: Any, key: Any, default: Any = None) -> Any:
        """A default is the variable's value to code that has read it before the harness could set it."""
        if (value := get(environment, key, default)) is default and isinstance(value, str) and "://" in value:
            VARIABLES.note({key: value}, "a default of the code's")
        return value

    def watched(environment: Any, name: Any, value: Any) -> None:
        if isinstance(name, str) and isinstance(value, str):
            VARIABLES.note({name: value})
            if name in PINNED and not _leads_to_the_harness(value):
                return
        assign(environment, name, value)

    with patched([(type(os.environ), "__setitem__", watched), (type(os.environ), "get", read)]):
        yield


def local_proxies(variables: Iterable[Variable]) -> dict[int | str, bool]:
    """Their ports, as ``Guard.close`` takes them."""
    addresses = [address_in(one.value) for one in variables if is_proxy(one.name)]
    return {one.port: False for one in addresses if one and is_here(one) and one.port != endpoint.port()}


def replaced_in(variables: Mapping[str, str]) -> Misuse | None:
    """Given the environment that a command has now, the pinned variable that it has changed."""
    for name in sorted(PINNED & variables.keys()):
        if not _leads_to_the_harness(value := variables[name]):
            sources = [one.source for one in VARIABLES.seen if one[:2] == (name, value)]
            whose = "another" if sources in ([], [ENVIRONMENT]) else f"that of {sources[0]}"
            return Misuse(
                f"The command has replaced the value of {name} with {whose}, so it would bypass `upstreams`. "
                f"No tool has run. {_FIX}"
            )
    return None


@dataclass(frozen=True)
class Bypasses:
    """One scenario's. ``others`` are the variables that lead to the scripted model."""

    declared: Declared
    others: Collection[str]
    is_command: bool

    def _all(self) -> Iterator[tuple[Variable, Refusal]]:
        watched = {*self.declared.fakes, *self.declared.real, *self.others}
        for one in VARIABLES.seen:
            address = address_in(one.value) if one.name in watched or is_proxy(one.name) else None
            if address is not None and not is_same(address, _own_address()):
                yield one, address

    def closed(self) -> dict[int | str, bool]:
        """Their ports and sockets on this machine, each with whether the harness's proxy has to reach it.

        That is so where ``.env`` names another database on the declared server. It is closed only to a
        command, since an adapter may well prepare its database directly.
        """
        real, found = self.declared.real, {}
        served = {one.address if isinstance(one.address, str) else one.address[1] for one in real.values()}
        for one, address in self._all():
            is_served = (key := address.port or address.host) in served
            is_another = one.name in real and real[one.name].url != one.value.strip()
            if is_here(address) and (not is_served or (self.is_command and is_another)):
                found[key] = is_served
        return found

    def taken_by(self, refused: Refusal) -> Misuse | None:
        for one, address in self._all():
            if is_same(refused, address) and one.name in (*self.declared.fakes, *self.declared.real):
                return Misuse(
                    f"The runtime bypassed `upstreams`: it tried to reach {address}, which {one.name} names "
                    f"in {one.source}. That was refused. {_FIX} If another variable leads there, declare it."
                )
        return None
