"""Keeps real keys out of the terminal and out of reports, which people publish.

By the time a secret reaches us, the runtime may have escaped it (with ``repr``, as JSON, in a URL) or cut
it short. So each secret is spelled in all those ways, and any long enough piece of any spelling is hidden.
Redaction has to come before every other change to a text, since a change can break a secret into pieces
that are too short to recognise.
"""

from __future__ import annotations

import html
import json
import re
from collections.abc import Callable, Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

from .variables import VARIABLES, Variable, Variables

MASK = "<key>"

PIECE = 12
"""The shortest text that is taken for a piece of a secret. Shorter ones match ordinary words."""

_SHORTEST = 6

_SECRET_NAME = re.compile(
    r"(KEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIAL)S?(_(?!.*(URL|URI|PATH|FILE|DIR|NAME|TYPE)$)|$)"
    r"|(AUTH|AUTHORIZATION|SENTRY_DSN|WEBHOOK(_URL)?)$",
    re.I,
)
_PASSWORD_NAME = re.compile(r"(PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD)$", re.I)
_SETTING = re.compile(r"(?:password|pwd|secret|key|token|authorization)=(?:Bearer |Basic )?([^\s&;,]+)", re.I)
"""As in a connection string, a URL's query or a list of headers."""
_URL_PASSWORD = re.compile(r"://[^/\s:@'\"]*:([^/\s]+)@")
_KEY_SHAPE = re.compile(r"(?<![A-Za-z0-9])sk-[\w-]{16,}")
_FAKE_KEY = "sk-agentcontracts-"

_ESCAPES: list[Callable[[str], str]] = [
    lambda text: repr(text)[1:-1],
    lambda text: repr(text + '"')[1:-2],  # inside a longer string, `repr` may have to escape single quotes
    lambda text: ascii(text)[1:-1],
    lambda text: repr(text.encode("utf-8", "backslashreplace"))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: text.replace("\n", "\\n"),
    lambda text: " ".join(text.split()),
    lambda text: quote(text, errors="backslashreplace"),
    lambda text: quote_plus(text, errors="backslashreplace"),
    html.escape,
]
_DEPTH = 3
"""How many escapes may lie on top of each other: a dict's ``repr``, in an exception's, in a JSON body."""


class _Secrets:
    """Every secret that a variable has held or that has passed a proxy. It stays one for the whole run."""

    def __init__(self, variables: Variables) -> None:
        self._variables, self._read = variables, 0
        self.on_new: Callable[[list[str]], object] = lambda new: None
        self.values: set[str] = set()
        self._spelled: set[str] = set()
        self._pieces: set[str] = set()
        self.short: re.Pattern[str] | None = None
        """Matches each password that is shorter than a piece, where it stands alone."""

    def add(self, secrets: Iterable[str]) -> None:
        if new := {one for one in secrets if _can_be_told(one)} - self.values:
            self.values.update(new)
            self.on_new(sorted(new))

    def read_variables(self) -> None:
        self._variables.read_environment()
        unread = self._variables.seen[self._read :]
        self._read += len(unread)
        self.add_those_of(unread)

    def add_those_of(self, variables: Iterable[Variable]) -> None:
        self.add(secret for name, value, _ in variables for secret in secrets_in(name, value))

    def pieces(self) -> set[str]:
        self.read_variables()
        if new := self.values - self._spelled:
            spellings = {spelling for secret in new for spelling in _spellings(secret)}
            self._pieces |= {one[at : at + PIECE] for one in spellings for at in range(len(one) - PIECE + 1)}
            self._spelled |= new
            short = {spelling for one in {*self._spelled} if len(one) < PIECE for spelling in _spellings(one)}
            either = "|".join(map(re.escape, sorted(short, key=len, reverse=True)))
            self.short = re.compile(rf"(?<![A-Za-z0-9])({either})(?![A-Za-z0-9])") if short else None
        return self._pieces


def _can_be_told(secret: str) -> bool:
    """A short password of just letters or digits, such as "postgres", cannot be told from other text."""
    is_a_word = secret.isalpha() or secret.isdigit() or len(secret) < _SHORTEST
    return (len(secret) >= PIECE or not is_a_word) and not secret.startswith(_FAKE_KEY)


def secrets_in(name: str, value: str) -> Iterator[str]:
    """Those of a variable or a header."""
    if _PASSWORD_NAME.search(name) or (_SECRET_NAME.search(name) and len(value) >= PIECE):
        yield value
    for password in _URL_PASSWORD.findall(value):
        yield from (password, unquote(password))
    yield from _SETTING.findall(value)


def _spellings(secret: str) -> set[str]:
    spellings = {secret}
    for _ in range(_DEPTH):
        spellings |= {escape(spelling) for spelling in spellings for escape in _ESCAPES}
    return spellings


_secrets = _Secrets(VARIABLES)
_secrets.read_variables()


def add_secrets(secrets: Iterable[str]) -> None:
    _secrets.add(secrets)


def report_to(parent: Callable[[list[str]], object]) -> None:
    """Pass on each new secret at once from now on, as this process may be killed at any moment."""
    _secrets.pieces()  # once, and not in each fork
    _secrets.on_new = parent
    VARIABLES.watchers.append(_secrets.add_those_of)


def redact(text: str) -> str:
    """Hide whatever has the shape of an API key, and every piece of a secret from the environment."""
    if len(text) < _SHORTEST:
        return text
    pieces = _secrets.pieces()
    parts: list[str] = []
    end = 0
    for start in range(len(text) - PIECE + 1) if pieces else ():
        if text[start : start + PIECE] in pieces:
            if start > end or not parts:
                parts += [text[end:start], MASK]
            end = start + PIECE
    text = "".join([*parts, text[end:]])
    text = _secrets.short.sub(MASK, text) if _secrets.short else text
    return _KEY_SHAPE.sub(MASK, _hide_url_passwords(text))


def _hide_url_passwords(text: str) -> str:
    return _URL_PASSWORD.sub(lambda url: f"{url[0][: url.start(1) - url.start()]}{MASK}@", text)


def redact_command(command: str) -> str:
    """Hide whole secrets only. A path that has a piece in common with one has to stay usable."""
    _secrets.read_variables()
    for secret in sorted((one for one in {*_secrets.values} if len(one) >= PIECE), key=len, reverse=True):
        for spelling in (secret, secret.replace("'", "'\"'\"'")):  # the second is as shlex quotes it
            command = command.replace(spelling, MASK)
    return _KEY_SHAPE.sub(MASK, _hide_url_passwords(command))
