"""Prepares the throwaway databases that a driver declares, once in a run, and runs its ``migrate``."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from string import Template

from .._clock import preload, system
from .._clock.managed import real_monotonic, real_sleep
from .._kernel.text import duration
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.child.children import REAPER, Spawned
from .._runtimes.driver import words_of
from .._runtimes.process import log_tail
from .._runtimes.profile import Profile
from .._services.upstreams.declaration import Declared, Kind
from .._services.upstreams.servers import SERVERS, Server
from .._wires.registry import sdk_variables


def seeds_for(profile: Profile, timeouts: Timeouts) -> Path | None:
    """The folder with a seed of each kind of server. Drivers that declare the same get the same."""
    if not (upstreams := profile.upstreams).throwaways:
        return None
    command = words_of("migrate", profile.migrate)
    own = {name: value for name, value in profile.env.items() if _is_for_migrate(value)}
    kinds = sorted({one.kind for one in upstreams.throwaways})
    identity = kinds, command, command and (sorted(own.items()), upstreams.throwaways)
    seeds = REAPER.folder / f"seeds-{hashlib.sha256(repr(identity).encode()).hexdigest()[:12]}"
    if (problem := seeds.with_suffix(".problem")).exists():
        raise Misuse(problem.read_text(encoding="utf-8"))
    if not seeds.exists():
        draft = Path(tempfile.mkdtemp(dir=REAPER.folder))
        try:
            servers = {kind: _created(kind, draft) for kind in kinds}
            if command:
                _migrate(command, servers, upstreams, own, timeouts.startup)
        except Misuse as error:
            shutil.rmtree(draft)
            problem.write_text(str(error), encoding="utf-8")
            raise
        draft.chmod(0o711)
        draft.rename(seeds)
    return seeds


def _is_for_migrate(value: str) -> bool:
    """Of the placeholders, only a database's have a value outside a scenario."""
    return all(name.startswith(("postgres_", "redis_")) for name in re.findall(r"\$\{(\w*)", value))


def _created(kind: str, folder: Path) -> Server:
    (server := SERVERS[kind](folder / kind)).program()
    server.folder.mkdir(0o700)
    server.create()
    return server


def _migrate(
    command: list[str], servers: Mapping[Kind, Server], upstreams: Declared, own: dict[str, str], limit: float
) -> None:
    """It runs on the real clock, and reaches the servers with no proxy between."""
    with contextlib.ExitStack() as running:
        for server in servers.values():
            running.callback(server.kill)
            server.launch(limit)
        direct = {one.variable: one.at(servers[one.kind].port) for one in upstreams.throwaways}
        others = {name: "" for name in upstreams.variables() if name not in direct}  # and so not `.env`'s
        parts = upstreams.placeholders(upstreams.variables() | direct)
        own = {name: Template(value).safe_substitute(parts) for name, value in own.items()}
        _run(command, {**os.environ, **sdk_variables(), **own, **others, **direct, preload.PAGE: None}, limit)
        if not any(server.has_had_a_client() for server in servers.values()):
            raise Misuse(
                f"`migrate` has connected to no throwaway server. It has to take the address from "
                f"{' or '.join(direct)} in its environment, and not from a file."
            )
        for server in servers.values():
            server.shut_down()


def _run(command: list[str], variables: Mapping[str, str | None], limit: float) -> None:
    child = Spawned(["sh", "-c", 'exec "$@" </dev/null >&2', "migrate", *command], Path.cwd(), variables)
    deadline = real_monotonic() + limit
    while system.is_alive(child.pid) and real_monotonic() < deadline:
        real_sleep(0.005)
    late = f"had not ended after {duration(limit)} (see --agent-startup-timeout)"
    ending = late if system.is_alive(child.pid) else child.ending()
    child.kill()
    output = child.log.read_text(encoding="utf-8", errors="replace")
    for closing in (child.reader.close, child.writer.close, child.log.unlink):
        closing()
    if ending != "exited with status 0":
        raise Misuse(f"`migrate` {ending}.{log_tail(output)}")
