"""Nothing leaves the machine. The functions under the guard are stand-ins, so a fault here sends nothing."""

import socket
import ssl

import certifi
import pytest

from pytest_agentcontracts._clock.patching import patched
from pytest_agentcontracts._http import certificates
from pytest_agentcontracts._http.guard import loopback_only


@pytest.fixture
def passed_on(monkeypatch):
    seen = []
    for name in ("getaddrinfo", "gethostbyname"):
        monkeypatch.setattr(socket, name, lambda host, *args: seen.append(host))
    for name in ("connect", "connect_ex", "sendto"):
        monkeypatch.setattr(socket.socket, name, lambda sock, *args: seen.append(args[-1][0]))
    return seen


WAYS = [
    lambda sock, host: socket.getaddrinfo(host, 443),
    lambda sock, host: socket.gethostbyname(host),
    lambda sock, host: sock.connect((host, 443)),
    lambda sock, host: sock.connect_ex((host, 443)),
    lambda sock, host: sock.sendto(b"", (host, 443)),
]


@pytest.mark.parametrize("reach", WAYS)
def test_only_loopback_is_let_through(passed_on, reach):
    local = ["127.0.0.1", "localhost", "::1", b"localhost"]
    remote = ["provider.invalid", "localhost.invalid", "192.0.2.1", "::ffff:192.0.2.1"]
    refused = []
    with socket.socket() as sock, loopback_only(lambda host, port: refused.append(host), lambda port: False):
        for host in local:
            reach(sock, host)
        for host in remote:
            with pytest.raises(ConnectionRefusedError, match="only loopback"):
                reach(sock, host)
    assert (passed_on, refused) == (local, remote)


@pytest.mark.parametrize("use", ["wrap_bio", "cert_store_stats"])
def test_the_public_authorities_are_loaded_only_when_a_context_is_used(use):
    with patched(certificates.REPLACEMENTS):
        context = ssl.create_default_context(cafile=certifi.where())
        with pytest.raises(FileNotFoundError):
            ssl.create_default_context(cafile="missing.pem")
    assert ssl.SSLContext.cert_store_stats(context)["x509_ca"] == 0
    getattr(context, use)(*[ssl.MemoryBIO(), ssl.MemoryBIO(), False, "localhost"] * (use == "wrap_bio"))
    assert ssl.SSLContext.cert_store_stats(context)["x509_ca"] > 100
