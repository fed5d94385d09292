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

VARIABLES = frozenset(
    {*_BUNDLES, "NODE_USE_ENV_PROXY", "PYTHONPATH", redirection.SETTINGS}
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
        startup = str(Path(__file__).with_name("startup"))
        self.variables = {
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
            **dict.fromkeys(_BUNDLES, file),
            "NODE_USE_ENV_PROXY": "1",
            "PYTHONPATH": os.pathsep.join(filter(None, (startup, os.environ.get("PYTHONPATH")))),
            redirection.SETTINGS: json.dumps({"hosts": hosts, "port": endpoint.port(), "authority": file}),
        }


@contextlib.contextmanager
def redirected(variables: Mapping[str, str]) -> Iterator[None]:
    """For a process of the harness's that runs a runtime. Enter it after the guard, which it wraps."""
    settings = variables.get(redirection.SETTINGS)
    replacements = redirection.replacements(**json.loads(settings), encrypts=False) if settings else []
    with environment(variables), patched(replacements):
        yield
