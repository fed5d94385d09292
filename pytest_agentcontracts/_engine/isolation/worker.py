"""The program of a template and of a worker. See this package's docstring."""

from __future__ import annotations

import contextlib
import faulthandler
import functools
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from ..._clock import internals, sockets, system
from ..._clock.managed import as_harness
from ..._clock.patching import set_environment
from ..._http import endpoint, httpx_front, origins
from ..._kernel.verdicts import Misuse
from ..._runtimes.child import forking, pages, pickled, seeding, warming
from ..._runtimes.child.children import GUARD, REAPER, Forked, Spawned, inherited, kill_descendants
from ..._runtimes.child.confinement import confine_process, confined_import
from ..._runtimes.child.holdings import holds_nothing
from ..._runtimes.child.importing import Import, import_all, libraries_loaded
from ..._runtimes.child.pipe import Message, Pipe
from ..._runtimes.child.serving import Channel, live
from ..._runtimes.driver import Driver
from ..._runtimes.incarnation import Launcher, OnThreads
from ..._runtimes.service.driver import serves_a_command
from ..._wires.registry import sdk_variables
from .. import registry, scripts  # noqa: F401 - each fork would import it, to unpickle its order
from ..rig import every_fake
from ..runner import ScenarioSpec, run_in_process
from ..suite import LOCAL
from ..watchdog import DEBUGGING
from . import debugger, measuring
from .apart import USUAL_INCARNATIONS, Apart
from .description import Description
from .plan import Loaded, Plan

_START = f"import sys; sys.path[:] = sys.argv[1:]; del sys.argv[1:]; from {__name__} import main; main()"

_DEFAULTS = {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": "1"}
"""By the second, numerical libraries start no threads at their import, which a fork would lack."""

_OPTIMIZE = "PYTHONOPTIMIZE"
"""Like ``-O``, it would strip each ``assert`` of a contract. So only what a worker starts inherits it."""


@dataclass(frozen=True)
class Recipe:
    """How to get a worker that has loaded a plan."""

    plan: Plan
    folder: Path
    """It is the run's own, and is removed at its end."""
    console: debugger.Address
    coverage: dict[str, Any] | None = None
    door: str | None = None
    """Where the template hands out forks. Without one, each worker is a new interpreter."""
    libraries: Sequence[str] | None = None
    """If given, the template imports just these, and each fork imports the user's code for itself."""
    library_environment: Mapping[str, str] = field(default_factory=dict)
    port: int | None = None
    """The fake provider's, if another process listens on it."""
    refusals: str = field(default_factory=lambda: GUARD.log)

    def spawn(self, temporary: Path) -> Pipe:
        """Start an interpreter. A template's first message is ``imported`` or ``problem``."""
        flags = [flag for flag in internals.interpreter_flags() if not flag.startswith("-O")]
        argv = [sys.executable, *flags, "-u", "-c", _START, *self.plan.search_path]
        variables = {**_DEFAULTS, **self.plan.environment, **_temporary_variables(temporary)}
        variables.pop(_OPTIMIZE, None)
        variables |= inherited(variables)
        pipe = Pipe(Spawned(argv, self.plan.folder, variables))
        pipe.send({"type": "load", "recipe": pickled.pack(self)})
        return pipe

    def worker(self, temporary: Path) -> Pipe:
        if self.door is None:
            return self.spawn(temporary)
        return Pipe(Forked(self.door))


def _temporary_variables(folder: Path) -> dict[str, str]:
    return dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(folder))


class _Together(OnThreads):
    is_disposable = True

    def __init__(self, driver: type[Driver], channel: Channel) -> None:
        super().__init__(driver)
        self._channel = channel

    def separate(self) -> None:
        """The runtime cannot die without the contract. Both are killed, and the scenario is played apart."""
        self._channel.send({"type": "crash"})
        _wait_to_be_killed(self._channel)


class _Program:
    def __init__(self, channel: Channel, recipe: Recipe) -> None:
        self.channel, self._recipe = channel, recipe
        self._loaded: Loaded | None = None
        self._repeats_plugins = False
        if recipe.port is not None:
            endpoint.use_port(recipe.port)
        sockets.provider_ports.add(endpoint.port())
        if recipe.coverage is not None:
            measuring.start(recipe.coverage)
        debugger.install(recipe.console)
        self._door = forking.listen(recipe.door) if recipe.door else None
        confine_process(recipe.refusals, lambda message: self.channel.send(message))  # a fork has its own
        seeding.install()
        self._import = Import(will_fork=self._door is not None)

    def run(self) -> None:
        set_environment(sdk_variables())
        with self._import.watching():
            registry.suites()
            httpx_front.prepare()
        if self._door is None:
            self._serve()
        elif self._recipe.libraries is None:
            self._load()
        else:
            self._import_libraries(self._recipe.libraries, self._recipe.library_environment)
        assert self._door is not None
        if self._report_import():
            self.channel = forking.serve_forks(self._door, self.channel, self._preload)
            self._import.after_fork()
            self._serve()

    def _load(self, after_plugins: Callable[[], None] = lambda: None) -> Loaded:
        if self._loaded is None:
            with self._import.watching(), confined_import():
                self._loaded = Loaded(self._recipe.plan, after_plugins)
        return self._loaded

    def _import_libraries(self, names: Sequence[str], variables: Mapping[str, str]) -> None:
        before = dict(os.environ)
        os.environ.update(variables)
        with self._import.watching(), confined_import():
            import_all(names)
        set_environment({name: before.get(name) for name in variables})

    def _preload(self, message: Message) -> None:
        self._import_libraries(message["libraries"], {})
        with self._import.watching():
            warming.warm(message["models"])
        self._report_import()

    def _report_import(self) -> bool:
        """Tell pytest's process whether this one can be a template, and what it would need for another."""
        obstacle = self._import.obstacle(Path(os.environ["TMPDIR"]), ids_matter=self._loaded is not None)
        ours = {*sdk_variables(), *inherited({}), *_temporary_variables(Path())}
        changed = dict(os.environ.items() - self._recipe.plan.environment.items())
        self.channel.send(
            {
                "type": "imported",
                "obstacle": obstacle,
                "libraries": libraries_loaded(),
                "environment": {name: value for name, value in changed.items() if name not in ours},
            }
        )
        return obstacle is None

    def _serve(self) -> NoReturn:
        _explain_exits()
        if (job := self.channel.receive())["type"] != "end":
            self._do(job)
        _wait_to_be_killed(self.channel)

    def _do(self, job: Message) -> None:
        folder = Path(job["folder"])
        set_environment({**_temporary_variables(folder / "tmp"), DEBUGGING: str(folder / "debugging")})
        tempfile.tempdir = None
        self._repeats_plugins = self._loaded is None and bool(self._recipe.plan.plugins)
        loaded = self._load(self._await_turn) if job.get("early") else self._load()
        answer = getattr(self, f"_{job['type']}")(loaded, job)
        measuring.save(folder)
        is_free = self._door is not None and holds_nothing(folder, endpoint.port())
        self.channel.send({**answer, "holds_nothing": is_free})

    def _await_turn(self) -> None:
        self.channel.send({"type": "ready"})
        if self.channel.receive()["type"] == "end":
            _wait_to_be_killed(self.channel)

    def _apart(self, driver: type[Driver], job: Message) -> Apart:
        self._import.disown()
        recipe = replace(self._recipe, port=endpoint.port())
        new_worker = functools.partial(recipe.worker, Path(job["folder"], "tmp"))
        return Apart(driver, new_worker, {key: job[key] for key in ("driver", "suite", "folder")})

    def _describe(self, loaded: Loaded, job: Message) -> Message:
        assert loaded.adapter is not None
        described = {
            name: Description.of(driver, loaded.suite(LOCAL, driver), loaded.suites.values())
            for name, driver in loaded.adapter.drivers.items()
        }
        return {"type": "described", "source": loaded.adapter.source, "drivers": pickled.pack(described)}

    def _scenario(self, loaded: Loaded, job: Message) -> Message:
        spec: ScenarioSpec = pickled.unpack(job["order"])
        driver = loaded.driver(job["driver"])
        launcher: Launcher = _Together(driver, self.channel)
        early = 0
        if spec.apart and not serves_a_command(driver):
            launcher = self._apart(driver, job)
            if self._repeats_plugins:
                # An application that a plugin imports early would not see what the scenario goes on to store.
                early = job["early_workers"] or (0 if loaded.plugins_import_user_code else USUAL_INCARNATIONS)
                launcher.start_early(early, spec.timeouts.startup)
        modules, surroundings = set(sys.modules), _surroundings()
        suite = loaded.suite(job["suite"], driver)
        heartbeat = functools.partial(self.channel.send, {"type": "alive"})
        heartbeat()  # from here on, silence is measured in processor time
        played = run_in_process(launcher, suite, spec, heartbeat)
        answer: Message = {"type": "played", "played": pickled.pack(played)}
        if isinstance(launcher, Apart) and self._repeats_plugins and launcher.launched > max(early, 1):
            answer["late"] = {"workers": launcher.launched, "user_code": loaded.plugins_import_user_code}
        # A library that was imported after the runtime changed its surroundings may depend on the change.
        is_new = len(sys.modules) > len(modules) and _surroundings() == surroundings
        libraries = libraries_loaded(since=modules) if is_new else []
        if libraries or spec.script.is_first_turn:
            answer["lazy"] = {"libraries": libraries, "models": warming.built_models()}
        with contextlib.suppress(OSError):  # a container may hide the map of pages
            answer |= {"pages": list(pages.written())} if job.get("pages") else {}
        return answer

    def _incarnation(self, loaded: Loaded, job: Message) -> Message:
        driver, is_measured = loaded.driver(job["driver"]), self._recipe.coverage is not None
        self.channel.send({"type": "hello", "protocol": 1, "reusable": is_measured})
        fakes = every_fake(loaded.suite(job["suite"], driver).fakes)
        live(self.channel, self.channel.receive(), driver, fakes, pickled)
        return {"type": "ended", "clean": True}


def _surroundings() -> object:
    variables = {name: value for name, value in os.environ.items() if name not in origins.VARIABLES}
    return variables, os.getcwd(), list(sys.path)


def _explain_exits() -> None:
    """``os._exit`` leaves no trace, and a fork's exit status does not reach whoever asked for the fork."""
    pid, real = os.getpid(), os._exit

    def leave(status: int) -> NoReturn:
        if os.getpid() == pid:
            caller = traceback.extract_stack(limit=2)[0]
            os.write(2, f"os._exit({status}) at {Path(caller.filename).name}:{caller.lineno}\n".encode())
        real(status)

    os._exit = leave


def _wait_to_be_killed(channel: Channel) -> NoReturn:
    """If this process ended by itself, its children could no longer be found."""
    with as_harness():
        channel.source.read()
    kill_descendants(os.getpid())
    os._exit(0)


def main() -> None:
    channel = Channel.on_standard_streams()
    faulthandler.enable()
    system.adopt_orphans()
    recipe: Recipe = pickled.unpack(channel.receive()["recipe"])
    set_environment({_OPTIMIZE: recipe.plan.environment.get(_OPTIMIZE)})
    REAPER.leave_it_to_pytest(recipe.folder)
    program = _Program(channel, recipe)
    try:
        program.run()
    except Misuse as problem:
        program.channel.send({"type": "problem", "message": str(problem)})
    except KeyboardInterrupt:
        program.channel.send({"type": "interrupted"})
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    _wait_to_be_killed(program.channel)
