"""Puts the parts of one scenario together. The engine works with this, and contracts with ``World``."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TypeVar

from .._clock.outside import Pace
from .._http.endpoint import API_KEY
from .._http.loopback import Loopback
from .._http.origins import Origins
from .._http.router import Router
from .._kernel.context import Context
from .._kernel.core import Core
from .._kernel.fake import Fake
from .._kernel.limits import allowed_requests
from .._kernel.parts import Share
from .._kernel.points import Points
from .._kernel.sweep import Step
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Misuse
from .._runtimes.child.children import REAPER
from .._runtimes.driver import ChannelDriver, shows_events
from .._runtimes.incarnation import Launcher, Surroundings
from .._runtimes.lives import Lives
from .._runtimes.profile import Profile
from .._runtimes.service.bots import platform_of
from .._runtimes.service.driver import is_watched_on_sqlite
from .._runtimes.view import usual_timeout
from .._services.caller import Callers
from .._services.channel import Channel
from .._services.client_state import ClientState
from .._services.mcp.fake import Mcp
from .._services.own.functions import ToolFunctions
from .._services.own.survey import Survey, with_unique
from .._services.own.tool_aliases import ToolAliases
from .._services.owner import Owner
from .._services.provider.service import Provider
from .._services.sqlite import Sqlite
from .._services.store import Store
from .._services.tools import Tools
from .._services.upstreams.http import Upstreams
from .._services.upstreams.proxy import Databases
from .historian import Historian
from .throwaways import seeds_for

F = TypeVar("F", bound=Fake)

BUILT_IN_FAKES: list[type[Fake]] = [Tools, Store, Owner]


def every_fake(of_the_suite: Iterable[type[Fake]]) -> list[type[Fake]]:
    """The fakes that a runtime in another process may be offered.

    Of two with one name, the later is meant.
    """

    def subclasses(base: type[Fake]) -> list[type[Fake]]:  # a contract may add any of them to its world
        return [one for child in base.__subclasses__() for one in (child, *subclasses(child))]

    return [*subclasses(Fake), *BUILT_IN_FAKES, *of_the_suite]


class Rig:
    def __init__(
        self,
        launcher: Launcher,
        fakes: Iterable[type[Fake]] = (),
        step: Step | Share | None = None,
        timeouts: Timeouts = Timeouts(),  # noqa: B008 - it is frozen
        pace: Pace | None = None,
        survey: Survey = Survey(),  # noqa: B008 - it is frozen
        new_ids: bool = False,
    ) -> None:
        self.launcher, driver = launcher, launcher.driver
        self.profile = profile = Profile(driver)
        self.unique = os.urandom(6).hex()
        """A word that no other scenario has, for what outlives one in a real database."""
        self.new_ids = new_ids or bool(profile.upstreams.databases)
        """What the runtime draws from ``random`` may outlive the scenario too. See ``seeding``."""
        self.has_drawn: Callable[[], bool] = bool
        self.max_rounds: int = profile.max_rounds
        self.budget: int | None = None
        self.is_judged = True
        """False in a first turn, which only shows what the runtime does."""
        self.counts_effects = False
        """The contract has asked what the runtime's tools change."""
        self.timeout = usual_timeout(driver.max_wait)
        self.seeds = seeds_for(profile, timeouts)
        self.core = Core(
            launcher.clock(timeouts, pace),
            timeouts,
            max_wait=driver.max_wait,
            max_requests=allowed_requests(profile.max_attempts, self.max_rounds),
        )
        if profile.has_turns:
            self.core.background.add("provider.probe")
        self.core.changes_nothing |= {"store.connect", "store.begin", "store.get", "store.keys", "disk.read"}
        self.points = Points(self.core, step)
        self.lives = Lives(self.core, launcher)
        self.points.on_crash = self.lives.crash
        self.context = Context(self.core, self.points, self.lives)
        self.fakes: dict[str, Fake] = {}
        self.provider = Provider(self.context)
        self.fallback = Provider(self.context, "fallback", profile.fallback_wire, self.provider)
        self.router = Router(self.provider.serve)
        self.router.mount(self.fallback.label, self.fallback.serve)
        self.loopback = Loopback(self.core, self.router, clients_are_remote=launcher.is_remote)
        self.loopback.life_at = self.lives.at_port
        self.origin_variables: dict[str, str] = {}
        platform = platform_of(driver)
        if addresses := [*profile.upstreams.origins, *([platform.origin] if platform else [])]:
            origins = Origins(addresses, REAPER.folder)
            self.loopback.tls, self.origin_variables = origins.tls, origins.variables
        self.core.clock.file_times.folders = self.lives.folders.in_use
        self.lives.begin(self._surroundings())
        self.place(self.provider)
        self.tools, self.store, self.owner = self.add(Tools), self.add(Store), self.add(Owner)
        self.provider.describe_tools = self.tools.specs
        self._place_upstreams(survey)
        self.historian = Historian(self.core, self.lives, self._terms)
        if shows_events(driver):
            self.points.only_by_name.update(self.add(Callers).points())
        if issubclass(driver, ChannelDriver):
            channel = self.add(Channel)
            if platform is not None:
                api = self.place(platform(self.context, channel, self.unique))
                self.router.mount_origin(api.origin, api.serve)
                self.router.mount(api.name, api.serve)
        if "mcp" in driver.features:
            server = self.place(
                Mcp(self.context, self.core, self.tools, lambda: REAPER.folder, self.loopback.stir)
            )
            self.router.mount(server.name, server.serve)
        for fake in fakes:
            self.add(fake)

    def _place_upstreams(self, survey: Survey) -> None:
        """The runtime's own tools, and the services behind them."""
        profile, upstreams, self.survey = self.profile, self.profile.upstreams, survey
        self.variables = upstreams.variables()
        own_tools = with_unique(profile.own_tools, self.unique)
        self.aliases = ToolAliases(self.context, own_tools, survey, self.tools, profile.guarded_tools)
        self.owner.in_roles = self.aliases.question
        http = self.upstreams = self.place(Upstreams(self.context, upstreams))
        http.mount(self.router)
        if own_tools or not survey.has_tools:
            http.around = self.aliases.runs.around
            for provider in (self.provider, self.fallback):
                provider.aliases, provider.describe_tools = self.aliases, self.aliases.specs
        if profile.tool_functions:
            self.place(ToolFunctions(self.context, self.aliases.runs, self.tools))
        if profile.is_service:
            self.add(ClientState)
        if is_watched_on_sqlite(self.launcher.driver):
            self.add(Sqlite)
        self.databases = Databases(self.context, upstreams, self.core.clock, self.seeds)
        if upstreams.databases:
            self.loopback.protocols = self.place(self.databases).server_for
            self.core.background |= {"store.connect", "store.get"}  # a pool or a queue polls

    def _terms(self) -> dict[str, object]:
        given = {"key": API_KEY, "tools": self.aliases.specs(), "max_rounds": self.max_rounds}
        given["budget"] = self.budget
        return {"driver": self.launcher.driver, "unique": self.unique, "survey": self.survey, **given}

    def _surroundings(self) -> Surroundings:
        return Surroundings(
            core=self.core,
            context=self.context,
            launcher=self.launcher,
            fakes=self.fakes,
            loopback=self.loopback,
            provider=self.provider.endpoint,
            fallback=self.fallback.endpoint,
            origin_variables=self.origin_variables,
            unique=self.unique,
            new_ids=self.new_ids,
            max_rounds=lambda: self.max_rounds,
            budget=lambda: self.budget,
            timeout=lambda: self.timeout,
            folder=self.lives.folders.current,
            crash=self.lives.crash,
            points=self.points,
        )

    def add(self, fake: type[F]) -> F:
        if not isinstance(getattr(fake, "name", None), str):
            raise Misuse(f"{fake.__name__} needs a `name`: its points are called <name>.<operation>.")
        return self.place(fake(self.context))

    def place(self, fake: F) -> F:
        if self.fakes.setdefault(fake.name, fake) is not fake:
            raise Misuse(f"The world has a fake named {fake.name!r} already.")
        self.points.names += fake.points()
        self.router.mount_routes(fake)
        return fake
