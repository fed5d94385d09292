"""Stands in for addresses that a runtime has built in, such as ``https://api.stripe.com``.

The harness's server is a proxy for them, under a certificate authority that lives for one scenario. Its key
is never written down, and only the scenario's own processes are told to trust it.
"""

from __future__ import annotations

import contextlib
import json
import os
import ssl
import tempfile
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from .._clock.patching import environment, patched
from . import endpoint, redirection

_BUNDLES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "AWS_CA_BUNDLE"),
    *("NODE_EXTRA_CA_CERTS", "DENO_CERT"),
)

_FOLDER = Path(__file__).with_name("startup")
_STARTUP = {
    "PYTHONPATH": (str(_FOLDER), os.pathsep),
    "NODE_OPTIONS": (f"--require={json.dumps(str(_FOLDER / 'redirect.cjs'), ensure_ascii=False)}", " "),
}
"""What each variable has to begin with, and what separates that from the rest."""

VARIABLES = frozenset(
    {*_BUNDLES, *_STARTUP, redirection.SETTINGS}
    | {case(f"{one}_proxy") for one in ("http", "https", "no") for case in (str.lower, str.upper)}
)
"""All that ``Origins`` may set. A library that Python has imported without them is led there all the same."""


class Origins:
    """``variables`` lead any program to the proxy, and ``tls`` is the proxy's side of a handshake."""

    def __init__(self, origins: Collection[str], folder: Path) -> None:
        import trustme  # few runs need it, and it is slow to import

        hosts, authority = sorted({urlsplit(one).hostname or "" for one in origins}), trustme.CA()
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.num_tickets = 0  # a client that is not reading would leave them in flight
        authority.issue_cert(*hosts).configure_cert(self.tls)
        descriptor, file = tempfile.mkstemp(".pem", "authority-", folder)
        with open(descriptor, "wb") as stream:
            stream.write(authority.cert_pem.bytes())
        proxies = {f"{urlsplit(one).scheme}_proxy": endpoint.origin() for one in origins}
        proxies["no_proxy"] = f"localhost,{endpoint.HOST},::1"
        self.variables = {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(_BUNDLES, file),
            **_with_our_startup({name: os.environ.get(name, "") for name in _STARTUP}),
            redirection.SETTINGS: json.dumps({"hosts": hosts, "port": endpoint.port(), "authority": file}),
        }


def _with_our_startup(variables: Mapping[str, str]) -> dict[str, str]:
    ours = {name: _STARTUP[name] for name in variables if name in _STARTUP}
    return {name: mark.join(filter(None, (first, variables[name]))) for name, (first, mark) in ours.items()}


def still_redirected(variables: Mapping[str, str]) -> dict[str, str]:
    """A service's own variables, in such a form that its origins stay redirected."""
    return {**variables, **(_with_our_startup(variables) if redirection.SETTINGS in os.environ else {})}


@contextlib.contextmanager
def redirected(variables: Mapping[str, str]) -> Iterator[None]:
    """For a process of the harness's that runs a runtime. Enter it after the guard, which it wraps."""
    settings = variables.get(redirection.SETTINGS)
    replacements = redirection.replacements(**json.loads(settings), encrypts=False) if settings else []
    with environment(variables), patched(replacements):
        yield
