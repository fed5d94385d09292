"""Reads a driver's ``upstreams``, and gives the variables that lead its runtime to them."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any, Literal
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from ..._http import endpoint
from ..._http.guard import is_local
from ..._http.router import HttpRequest, HttpResponse
from ..._kernel.secrets import add_secrets, secrets_in
from ..._kernel.verdicts import Misuse, unknown
from .servers import PASSWORD

Kind = Literal["postgres", "redis", "http"]

SCHEMES: dict[str, tuple[Kind, int]] = {
    "postgres": ("postgres", 5432),
    "postgresql": ("postgres", 5432),
    "redis": ("redis", 6379),
    "valkey": ("redis", 6379),
    "http": ("http", 80),
}
_ROUTE = re.compile(r"([A-Z]+) (/[^\s?]*)( \(reads\))?")
_THROWAWAY = re.compile(r"(postgres(?:ql)?|redis|valkey)(\+\w+)?(\?.*)?")
_POSTGRES, _REDIS = f"postgres:{PASSWORD}@{endpoint.HOST}:0/postgres", f":{PASSWORD}@{endpoint.HOST}:0/0"
_ADDRESSING = ("host", "hostaddr", "port", "ssl", "sslmode", "sslnegotiation", "channel_binding")

_originals: dict[str, str] = {}
"""The real URL behind each of the proxy's. A declaration may read the very variable that has been set."""


@dataclass(frozen=True)
class Route:
    """One line of a fake service. ``reads`` says that it changes nothing, whatever its method."""

    line: str
    reply: HttpResponse
    reads: bool

    def matches(self, request: HttpRequest) -> bool:
        pattern = re.sub(r"\{\w*\}", "*", self.line).rstrip("/")
        return fnmatchcase(f"{request.method} {request.path}".rstrip("/"), pattern)


@dataclass(frozen=True)
class Real:
    """A service on this machine. Its ``address`` is a host and a port, or the path of a socket."""

    variable: str
    kind: Kind
    address: tuple[str, int] | str
    url: str

    @property
    def is_throwaway(self) -> bool:
        """The harness starts it, so it has no address yet."""
        return self.address == (endpoint.HOST, 0)

    def at(self, port: int) -> str:
        """A throwaway server's URL, with this port."""
        return self.url.replace(f"@{endpoint.HOST}:0/", f"@{endpoint.HOST}:{port}/")

    def __repr__(self) -> str:  # the URL may hold a password
        where = self.address if isinstance(self.address, str) else "{}:{}".format(*self.address)
        where = "a throwaway server" if self.is_throwaway else where
        return f"{self.variable} ({where})"


@dataclass(frozen=True)
class Declared:
    fakes: Mapping[str, list[Route]]
    real: Mapping[str, Real]

    @property
    def databases(self) -> dict[Kind, Real]:
        return {one.kind: one for one in self.real.values() if one.kind != "http"}

    @property
    def throwaways(self) -> list[Real]:
        return [one for one in self.real.values() if one.is_throwaway]

    def variables(self) -> dict[str, str]:
        values = {name: f"{endpoint.origin()}/{mount_of(name)}" for name in self.fakes}
        for name, real in self.real.items():
            values[name] = real.at(endpoint.port()) if real.is_throwaway else _through_the_proxy(real)
            _originals[values[name]] = real.url
        return values


def dead_end(url: str) -> str:
    """What stands for a URL that was refused, so that an import cannot use it before the refusal is shown."""
    stand_in = f"{url.partition('://')[0]}://{endpoint.HOST}:{endpoint.port()}/{len(_originals)}"
    _originals[stand_in] = _originals.get(url, url)
    return stand_in


def mount_of(variable: str) -> str:
    return f"upstream-{variable}"


def declared(upstreams: object) -> Declared:
    """Raises ``Misuse`` for a declaration that is wrong, or that names another machine."""
    if not isinstance(upstreams, Mapping):
        raise Misuse('`upstreams` maps variables to services: {"PAYMENTS_URL": {"POST /refunds": {}}}.')
    fakes, real = {}, {}
    for name, service in upstreams.items():
        if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise Misuse(f"The keys of `upstreams` are names of environment variables, not {name!r}.")
        if isinstance(service, str):
            add_secrets(secrets_in("", service))
            real[name] = _real(name, _originals.get(service, service).strip())
        elif isinstance(service, Mapping):
            fakes[name] = [_route(name, line, reply) for line, reply in service.items()]
        else:
            raise Misuse(
                f"upstreams[{name!r}] is {type(service).__name__}. Give it routes with their replies, "
                'such as {"POST /refunds": {"ok": True}}, "postgres", "redis", or a local URL.'
            )
    found = Declared(fakes, real)
    for one in real.values():
        if one.kind != "http" and (other := found.databases[one.kind]).address != one.address:
            raise Misuse(f"{one!r} and {other!r} are two servers of one kind. Put both databases on one.")
    return found


def _route(variable: str, line: object, reply: Any) -> Route:
    if not (parts := _ROUTE.fullmatch(" ".join(str(line).split()))):
        raise Misuse(
            f"A route of {variable} is a method and a path with no query, such as 'POST /refunds' or "
            f"'GET /orders/{{id}}', not {line!r}."
        )
    response = reply if isinstance(reply, HttpResponse) else HttpResponse(reply)
    try:
        json.dumps(None if isinstance(response.body, bytes) else response.body)
    except (TypeError, ValueError) as error:
        raise Misuse(f"The reply of {variable} to {line} is not JSON: {error}.") from None
    return Route(f"{parts[1]} {parts[2]}", response, reads=bool(parts[3]))


def _real(variable: str, url: str) -> Real:
    if named := _THROWAWAY.fullmatch(url.replace(f"://{_POSTGRES}", "").replace(f"://{_REDIS}", "")):
        kind, driver, options = SCHEMES[named[1]][0], named[2] or "", named[3] or ""
        scheme, rest = ("postgresql", _POSTGRES) if kind == "postgres" else ("redis", _REDIS)
        return Real(variable, kind, (endpoint.HOST, 0), f"{scheme}{driver}://{rest}{options}")
    if url.isalpha():
        raise Misuse(
            f"For {variable}: {unknown('throwaway server', url, ('postgres', 'redis'))} Or give a URL."
        )
    try:
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query))
        hosts = [unquote(parts.netloc.rpartition("@")[2]).rpartition(":")[0] or unquote(parts.hostname or "")]
        hosts = [*(query[key] for key in ("hostaddr", "host") if key in query), *hosts]
        hosts = [one.strip("[]") if one.startswith("[") and one.endswith("]") else one for one in hosts]
        if parts.hostname and ":" in parts.hostname:  # an IPv6 address, with or without a port
            hosts[-1] = parts.hostname
        for host in hosts:
            if not host.startswith("/") and not is_local(host):
                raise Misuse(
                    f"{variable} names {host}, which is not this machine. Nothing was sent. Faults are never "
                    "aimed at a shared service: start a local one, and give its URL."
                )
        port = int(query.get("port") or parts.port or 0)
    except ValueError:
        raise Misuse(f"The URL for {variable} cannot be read. Check its host and its port.") from None
    if (scheme := parts.scheme.partition("+")[0]) not in SCHEMES:
        raise Misuse(
            f"The URL for {variable} has to begin with postgresql://, redis:// or http://, and not with "
            f"{parts.scheme + '://' if parts.scheme else 'no scheme'}. The proxy reads no TLS."
        )
    kind, usual = SCHEMES[scheme]
    host, port = hosts[0] or endpoint.HOST, port or usual
    return Real(variable, kind, f"{host}/.s.PGSQL.{port}" if host.startswith("/") else (host, port), url)


def _through_the_proxy(real: Real) -> str:
    """The same URL, with our address. A database shares the port of the fake provider: see ``Loopback``."""
    parts = urlsplit(real.url)
    user, at, _ = parts.netloc.rpartition("@")
    parts = parts._replace(netloc=f"{user}{at}{endpoint.HOST}:{endpoint.port()}")
    if real.kind == "http":
        return parts._replace(path=f"/{mount_of(real.variable)}{parts.path}").geturl()
    kept = [pair for pair in parse_qsl(parts.query) if pair[0] not in _ADDRESSING]
    return parts._replace(query=urlencode(kept)).geturl()
