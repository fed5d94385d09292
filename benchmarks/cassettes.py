"""Reading VCR cassettes, as vcrpy, Ruby's VCR and Pydantic AI's serializer write them."""

import contextlib
import gzip
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import yaml

from pytest_agentcontracts import HttpRequest


@dataclass(frozen=True)
class Exchange:
    """One recorded request and the live service's response."""

    host: str
    request: HttpRequest
    status: int
    headers: dict[str, str]
    body: bytes


class _Loader(yaml.CSafeLoader):
    pass


_Loader.add_constructor("!binary", yaml.SafeLoader.construct_yaml_binary)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", yaml.SafeLoader.construct_yaml_str)


def exchanges(path: Path) -> Iterator[Exchange]:
    """Raises ``ValueError`` for a file that is no cassette."""
    try:
        cassette = yaml.load(path.read_bytes(), _Loader)
        for recorded in cassette.get("interactions", cassette.get("http_interactions")):
            yield _exchange(recorded["request"], recorded["response"])
    except (yaml.YAMLError, AttributeError, LookupError, TypeError) as error:
        raise ValueError(f"{path} is no cassette: {error!r}") from None


def _exchange(request: Any, response: Any) -> Exchange:
    url = urlsplit(request["uri"])
    method = request["method"].upper()
    sent = HttpRequest(method, unquote(url.path), url.query, _headers(request), _body(request))
    status = response["status"]["code"] if "status" in response else response["status_code"]
    return Exchange(url.netloc, sent, int(status), _headers(response), _body(response))


def _headers(message: Any) -> dict[str, str]:
    values = {
        name: one[0] if isinstance(one, list) else one
        for name, one in message.get("headers", {}).items()
        if one
    }
    return {
        name.lower(): one.decode() if isinstance(one, bytes) else str(one) for name, one in values.items()
    }


def _body(message: Any) -> bytes:
    if "parsed_body" in message:
        return json.dumps(message["parsed_body"]).encode()
    body = message.get("body", message.get("content"))
    if isinstance(body, dict):
        body = body.get("string")
    data = body.encode("utf-8", "surrogatepass") if isinstance(body, str) else body or b""
    with contextlib.suppress(OSError, EOFError):  # a recorder keeps a body as it came, compressed or not
        return gzip.decompress(data)
    return data
