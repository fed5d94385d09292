"""``--agent-command``: starts children, and makes a driver class of each that the first one announces."""

from __future__ import annotations

import functools
import os
import shlex
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ..._kernel.timeouts import Timeouts
from ..._kernel.verdicts import Misuse, unknown
from ..._wires.registry import sdk_variables
from ..driver import Driver, constants, is_translation, methods_of, validate
from ..incarnation import Incarnation, Launcher
from ..process import Process
from .bridge import Bridge
from .children import Spawned, inherited
from .pipe import Message, Pipe
from .values import decode


class Command:
    def __init__(self, line: str, folder: Path, timeouts: Timeouts) -> None:
        try:
            self._argv = shlex.split(line, posix=os.name == "posix")
        except ValueError as error:
            raise Misuse(f"--agent-command {line!r} cannot be read: {error}.") from None
        if not self._argv:
            raise Misuse("--agent-command needs a command, such as 'node adapter.mjs'.")
        self.timeouts, self._folder = timeouts, folder
        self._spares: list[Pipe] = []

    def take(self) -> Pipe:
        """A child for an incarnation. After the first, a spare starts ahead, to hide the start-up time."""
        pipe = self._spares.pop() if self._spares else self._start()
        if pipe.hello is None and not self._spares:
            self._spares.append(self._start())
        return pipe

    def _start(self) -> Pipe:
        return Pipe(
            Spawned(self._argv, self._folder, {**os.environ, **sdk_variables(), **inherited(os.environ)})
        )

    def give_back(self, pipe: Pipe) -> None:
        self._spares.append(pipe)

    def close(self) -> None:
        while self._spares:
            self._spares.pop().kill()

    def launchers(self, kinds: Iterable[type[Driver]]) -> list[Launcher]:
        pipe = self._start()
        try:
            hello = pipe.greet(self.timeouts.startup)
            known = {kind.__name__: kind for kind in kinds}
            try:
                drivers = [self._driver(announced, known) for announced in hello["drivers"]]
            except (KeyError, TypeError, ValueError, AttributeError) as error:
                raise pipe.problem(f"sent a hello that lacks a part, or has a wrong one: {error!r}") from None
            if not drivers:
                raise pipe.problem("announced no driver")
        except BaseException:
            pipe.kill()
            raise
        self.give_back(pipe)
        return [_InAChild(driver, self, virtual=bool(hello.get("virtual_time"))) for driver in drivers]

    def _driver(self, announced: Message, kinds: dict[str, type[Driver]]) -> type[Driver]:
        if (kind := kinds.get(announced["kind"])) is None:
            raise unknown("kind of driver", announced["kind"], kinds)
        defaults = constants(kind)
        members: dict[str, Any] = {
            "features": announced.get("features", []),
            **({"wire": announced["wire"]} if announced.get("wire") else {}),
        }
        for name, value in announced.get("constants", {}).items():
            if name not in defaults:
                raise unknown(f"constant of {kind.__name__}:", name, defaults)
            members[name] = decode(value, type(defaults[name]))
        for name in set(announced["methods"]).intersection(methods_of(kind)):
            concurrent = announced.get("interruptible", False) and not is_translation(kind, name)
            members[name] = _stand_in(getattr(kind, name), concurrent)
        driver: type[Driver] = type(announced["name"], (kind,), members)
        validate(driver)
        return driver


class _InAChild(Launcher):
    is_remote = True

    def __init__(self, driver: type[Driver], command: Command, *, virtual: bool) -> None:
        super().__init__(driver)
        self._command, self.keeps_real_time = command, not virtual

    def launch(self, incarnation: Incarnation) -> Process:
        return Bridge(incarnation, self._command.take(), self._command.give_back)


def _stand_in(definition: Callable[..., Any], concurrent: bool) -> Callable[..., Any]:
    """It is never run. It shows that the child has this method, and whether a call can be interrupted."""

    async def interruptible(*args: Any, **kwargs: Any) -> None: ...
    def plain(*args: Any, **kwargs: Any) -> None: ...

    return functools.wraps(definition, updated=())(interruptible if concurrent else plain)
