"""Throwaway Postgres and Redis servers, from the programs that the machine has.

A run prepares one *seed* of each: the files of a server that has been migrated and shut down. Each scenario
that connects gets a server of its own on a copy of that, and kills it at its end. So scenarios share no row,
role or lock, and each server lives by its scenario's clock from its first instruction.
"""

from __future__ import annotations

import contextlib
import glob
import os
import re
import secrets
import shutil
import signal
import socket
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

from ..._clock import preload, system
from ..._clock.clock import Clock
from ..._clock.managed import as_harness, real_monotonic, real_sleep
from ..._clock.page import Page
from ..._clock.processes import Family
from ..._http.endpoint import HOST
from ..._kernel.text import printable
from ..._kernel.verdicts import Misuse

PASSWORD_VARIABLE = "AGENTCONTRACTS_DATABASE_PASSWORD"
PASSWORD = os.environ.get(PASSWORD_VARIABLE) or secrets.token_hex(12)
"""Other users of this machine can reach a port, and a superuser can run programs. Each run has its own."""

_NOBODY = 65534
_POLL = 0.001


class Server(ABC):
    """One process, whose files are in ``folder``."""

    title: ClassVar[str]
    to_install: ClassVar[str]
    shutdown_signal: ClassVar[signal.Signals] = signal.SIGTERM

    def __init__(self, folder: Path) -> None:
        self.folder, self.port = folder, 0
        self._log = folder / "log"
        self._process: subprocess.Popen[bytes] | None = None

    @classmethod
    @abstractmethod
    def find(cls) -> str | None:
        """The server's program."""

    @classmethod
    def program(cls) -> str:
        if (found := cls.find()) is None:
            raise Misuse(
                f"`upstreams` asks for a throwaway {cls.title}, and this machine has none. Install it: "
                f"{cls.to_install}. It need not be running. Or give the URL of a server of your own."
            )
        return found

    @abstractmethod
    def create(self) -> None:
        """Make the files of an empty server."""

    @abstractmethod
    def _arguments(self, inside: str) -> list[str]: ...

    @property
    def _user(self) -> int | None:
        return None

    def copy_from(self, seed: Path) -> None:
        shutil.copytree(seed, self.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("log"))

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    @contextlib.contextmanager
    def _launching(self, page: Page | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
        """The folder's path for a program, and the options that start one.

        Under root, Postgres runs as another user, who may not be let through the folders above. So on Linux
        it is handed open descriptors, and names its folder, the library and the page by those.
        """
        with as_harness(), contextlib.ExitStack() as opened:
            handed: list[int] = []

            def hand(path: Path | str) -> str:
                if sys.platform != "linux":
                    return str(path)
                handed.append(os.open(path, os.O_RDONLY))
                opened.callback(os.close, handed[-1])
                return f"/proc/self/fd/{handed[-1]}"

            variables = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
            if page is not None:
                variables |= {"LD_PRELOAD": hand(preload.library()), preload.PAGE: hand(page.path)}
            inside, log = hand(self.folder), opened.enter_context(self._log.open("wb"))
            options = {"env": variables, "cwd": os.sep, "pass_fds": handed, "stdin": subprocess.DEVNULL}
            if self._user is not None:
                options |= {"user": self._user, "group": self._user, "extra_groups": []}
            try:
                yield inside, {**options, "stdout": log, "stderr": log}
            except OSError as error:
                whom = "" if self._user is None else " as the user nobody, since it refuses to run as root"
                raise Misuse(f"{self.program()} could not be started{whom}: {error.strerror}.") from None

    def start(self, page: Page | None = None) -> None:
        """With a page, it lives by that clock."""
        with socket.create_server((HOST, 0)) as probe:
            self.port = probe.getsockname()[1]
        with self._launching(page) as (inside, options):
            self._process = subprocess.Popen([self.program(), *self._arguments(inside)], **options)
        self._family = Family(self.pid)

    def is_ready(self) -> bool:
        return "ready to accept connections" in self.log().lower()

    def has_ended(self) -> bool:
        return self._process is None or self._process.poll() is not None

    def rests(self) -> bool:
        """Whether it has nothing to do until a client writes or time passes."""
        return self._family.sleeps() and self._family.has_not_run()

    def launch(self, patience: float, clock: Clock | None = None) -> None:
        """Start it, and wait until it takes connections. Another program may take its port first."""
        for _ in range(3):
            self.start(clock.page if clock else None)
            deadline = real_monotonic() + patience
            while not (self.is_ready() or self.has_ended() or real_monotonic() > deadline):
                real_sleep(_POLL)
                if clock is not None and self.rests() and not self.is_ready():
                    self._let_it_sleep(clock)
            if self.is_ready():
                return self._after_start()
            self.kill()
            if "already in use" not in self.log():
                break
        raise self.failure("did not start")

    def _let_it_sleep(self, clock: Clock) -> None:
        """Only time can get it further. Postgres, for one, sleeps for 1 ms when it finds a spinlock taken."""
        clock.spend(_POLL)
        for thread, timer in clock.page.timers().items():
            if thread in self._family.threads and timer.deadline <= clock.page.shared.now:
                clock.page.ring(self._family.threads[thread][0], thread)

    def _after_start(self) -> None:  # noqa: B027 - only Postgres has something to do
        pass

    def log(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def failure(self, what: str) -> Misuse:
        lines = "".join(f"\n  {printable(line)}" for line in self.log().splitlines()[-8:])
        return Misuse(f"The throwaway {self.title} {what}. Its log ends:{lines}")

    def has_had_a_client(self) -> bool:
        return bool(re.search("connection authorized|Accepted ", self.log()))

    def shut_down(self) -> None:
        """In good order, so that its files are whole."""
        assert self._process is not None
        self._process.send_signal(self.shutdown_signal)
        with as_harness():
            self._process.wait()

    def kill(self) -> None:
        if self._process is not None and not self.has_ended():
            self._process.send_signal(signal.SIGSTOP)  # or it would replace the children that we kill
            for pid in (*system.descendants_of(self.pid), self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            with as_harness():
                self._process.wait()


class Postgres(Server):
    title = "Postgres"
    to_install = "`apt-get install postgresql`, `dnf install postgresql-server` or `brew install postgresql`"
    shutdown_signal = signal.SIGINT

    _SETTINGS: Mapping[str, object] = {
        "listen_addresses": HOST,
        "unix_socket_directories": "",
        "log_connections": "on",
        # Nothing here has to outlast a power cut, and nothing may outlast SIGKILL.
        "fsync": "off",
        "full_page_writes": "off",
        "shared_buffers": "16MB",
        "dynamic_shared_memory_type": "mmap",
        # Each timer of its own costs the clock a stop.
        "autovacuum": "off",
        "max_logical_replication_workers": 0,
        "bgwriter_delay": "10s",
        "wal_writer_delay": "10s",
        "checkpoint_timeout": "1d",
    }

    @classmethod
    def find(cls) -> str | None:
        """Debian and Red Hat keep the server's programs off the path, in a folder for each version."""
        folders = glob.glob("/usr/lib/postgresql/*/bin") + glob.glob("/usr/pgsql-*/bin")
        folders.sort(key=lambda folder: [int(number) for number in re.findall(r"\d+", folder)], reverse=True)
        initdb = shutil.which("initdb", path=os.pathsep.join([os.environ.get("PATH", os.defpath), *folders]))
        return initdb and shutil.which("postgres", path=Path(initdb).resolve().parent)

    @property
    def _user(self) -> int | None:
        return _NOBODY if os.geteuid() == 0 else None

    def _give_away(self, path: Path | str) -> None:
        if self._user is not None:
            try:
                os.chown(path, self._user, self._user)
            except OSError as error:
                raise Misuse(
                    f"Postgres refuses to run as root, and there is no other user here ({error.strerror}). "
                    "Run pytest as an ordinary user."
                ) from None

    def create(self) -> None:
        (secret := self.folder / "password").write_text(PASSWORD, encoding="utf-8")
        self._give_away(self.folder)
        self._give_away(secret)
        with self._launching() as (inside, options):
            command = [
                str(Path(self.program()).with_name("initdb")),
                "--pgdata",
                f"{inside}/data",
                "--no-sync",
            ]
            command += ["--username=postgres", "--auth=password", f"--pwfile={inside}/password"]
            command += ["--encoding=UTF8", "--locale=C", "--wal-segsize=1"]
            if subprocess.run(command, **options).returncode:
                raise self.failure("could not be created")

    def copy_from(self, seed: Path) -> None:
        """The two template databases are two thirds of the files, and are only read. So they are linked."""
        for parent, folders, files in os.walk(seed / "data"):
            (target := self.folder / Path(parent).relative_to(seed)).mkdir(0o700)
            self._give_away(target)
            for name in files:
                self._give_away(shutil.copyfile(f"{parent}/{name}", f"{target}/{name}"))
            for template in sorted(folders, key=int)[:2] if Path(parent) == seed / "data/base" else ():
                (target / template).symlink_to(os.path.relpath(f"{parent}/{template}", target))
                folders.remove(template)
        self._give_away(self.folder)

    def _arguments(self, inside: str) -> list[str]:
        settings = {**self._SETTINGS, "port": self.port}
        return ["-D", f"{inside}/data", *(f"--{name}={value}" for name, value in settings.items())]

    def _after_start(self) -> None:
        """Its System V segment would outlast SIGKILL. Once marked, it goes with its last process."""
        segment = (self.folder / "data/postmaster.pid").read_text(encoding="utf-8").splitlines()[6].split()[1]
        with as_harness(), contextlib.suppress(OSError):  # as its owner: in a container even root may not
            subprocess.call(["ipcrm", "-m", segment], user=self._user, cwd=os.sep, env={"PATH": os.defpath})


class Redis(Server):
    title = "Redis"
    to_install = "`apt-get install redis-server`, `dnf install valkey` or `brew install redis`"

    @classmethod
    def find(cls) -> str | None:
        return shutil.which("redis-server") or shutil.which("valkey-server")

    def create(self) -> None:
        """The password is in a file, since any user can read a command line."""
        settings = f"bind {HOST}\nrequirepass {PASSWORD}\nloglevel verbose\nsave 100000000 1\n"
        (self.folder / "redis.conf").write_text(settings, encoding="utf-8")

    def _arguments(self, inside: str) -> list[str]:
        return [f"{inside}/redis.conf", "--dir", inside, "--port", str(self.port)]


SERVERS: dict[str, type[Server]] = {"postgres": Postgres, "redis": Redis}
