"""Reads a driver's ``upstreams``, and gives the variables that lead its runtime to them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import parse_qsl, unquote, urlsplit

from ..._http import endpoint
from ..._http.guard import is_local
from ..._kernel.secrets import add_secrets, secrets_in
from ..._kernel.verdicts import Misuse, unknown
from .routes import Route, parse_route
from .servers import PASSWORD

Kind = Literal["postgres", "redis", "http"]

SCHEMES: dict[str, tuple[Kind, int]] = {
    "postgres": ("postgres", 5432),
    "postgresql": ("postgres", 5432),
    "redis": ("redis", 6379),
    "valkey": ("redis", 6379),
    "http": ("http", 80),
}
_ORIGIN = re.compile(r"https?://[a-z0-9][a-z0-9.-]*(:\d{1,5})?/?", re.IGNORECASE)
_THROWAWAY = re.compile(r"(postgres(?:ql)?|redis|valkey)(\+\w+)?(\?.*)?")
_POSTGRES, _REDIS = f"postgres:{PASSWORD}@{endpoint.HOST}:0/postgres", f":{PASSWORD}@{endpoint.HOST}:0/0"
_ADDRESSING = ("host", "hostaddr", "port", "sslnegotiation", "channel_binding")
PARTS = ("host", "port", "user", "password", "name")
"""Each is a placeholder for each kind of database, as in ``${postgres_host}``."""

_originals: dict[str, str] = {}
"""The real URL behind each of the proxy's. A declaration may read the very variable that has been set."""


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
    """By a variable's name, or by an origin."""
    real: Mapping[str, Real]
    marked: Mapping[str, list[Route]]
    """What is declared of the routes of a real HTTP service."""

    @property
    def origins(self) -> list[str]:
        return [name for name in self.fakes if "://" in name]

    @property
    def databases(self) -> dict[Kind, Real]:
        return {one.kind: one for one in self.real.values() if one.kind != "http"}

    @property
    def throwaways(self) -> list[Real]:
        return [one for one in self.real.values() if one.is_throwaway]

    def variables(self) -> dict[str, str]:
        values = {name: f"{endpoint.origin()}/{mount_of(name)}" for name in self.fakes if "://" not in name}
        for name, real in self.real.items():
            values[name] = real.at(endpoint.port()) if real.is_throwaway else _through_the_proxy(real)
            _originals[values[name]] = real.url
        return values

    def placeholders(self, urls: Mapping[str, str]) -> dict[str, str]:
        """The parts of each database's URL, given the URL of each variable."""
        values: dict[str, str] = {}
        for kind, real in self.databases.items():
            url = urlsplit(urls[real.variable])
            parts = url.hostname, url.port, url.username, url.password, url.path.removeprefix("/")
            values |= {
                f"{kind}_{name}": unquote(str(one or "")) for name, one in zip(PARTS, parts, strict=True)
            }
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
    fakes: dict[str, list[Route]] = {}
    real, marked = {}, {}
    for name, service in upstreams.items():
        if isinstance(name, str) and "://" in name:
            if not isinstance(service, Mapping):
                raise Misuse(f'Give the origin {name} routes, such as {{"POST /refunds": {{"ok": True}}}}.')
            name = _origin(name)
        elif not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise Misuse(
                "The keys of `upstreams` are names of environment variables, or origins such as "
                f"'https://api.stripe.com', not {name!r}."
            )
        if isinstance(service, list | tuple) and service and str(service[0]).startswith("http://"):
            service, marked[name] = service[0], [parse_route(name, line, {}) for line in service[1:]]
        if isinstance(service, str):
            add_secrets(secrets_in("", service))
            real[name] = _real(name, _originals.get(service, service).strip())
        elif isinstance(service, Mapping):
            routes = [parse_route(name, line, reply) for line, reply in service.items()]
            fakes.setdefault(name, []).extend(routes)
        else:
            raise Misuse(
                f"upstreams[{name!r}] is {type(service).__name__}. Give it routes with their replies, "
                'such as {"POST /refunds": {"ok": True}}, "postgres", "redis", or a local URL.'
            )
    found = Declared(fakes, real, marked)
    for one in real.values():
        if one.kind != "http" and (other := found.databases[one.kind]).address != one.address:
            raise Misuse(f"{one!r} and {other!r} are two servers of one kind. Put both databases on one.")
    return found


def _origin(url: str) -> str:
    if not _ORIGIN.fullmatch(url):
        raise Misuse(
            f"An origin in `upstreams` is a scheme and a host, such as 'https://slack.com', not {url!r}. "
            "Its path belongs into each route."
        )
    origin = re.sub(r"^(https://.*):443$|^(http://.*):80$", r"\1\2", url.lower().rstrip("/"))
    if is_local(urlsplit(origin).hostname):
        raise Misuse(
            f"{url} is on this machine, where no proxy is asked. Have the code read it from a variable."
        )
    return origin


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
    return parts._replace(query="&".join(filter(None, map(_option, parts.query.split("&"))))).geturl()


def _option(pair: str) -> str | None:
    """Byte for byte, since libpq reads no ``+`` as a space. But the proxy reads no TLS, so that is off."""
    name, _, value = pair.partition("=")
    if name == "sslmode":
        return "sslmode=disable"
    is_for_tls = name == "ssl" and value.lower() not in ("disable", "false", "0")
    return None if is_for_tls or name in _ADDRESSING else pair
