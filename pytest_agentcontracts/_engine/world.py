"""All that a runtime touches in one scenario, as a contract sees it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from .._http import endpoint
from .._kernel import logs
from .._kernel.context import Timeline
from .._kernel.event import Fault
from .._kernel.fake import Fake
from .._kernel.journal import Pattern, Where
from .._kernel.sweep import Sweep
from .._kernel.verdicts import Misuse, Unsupported
from .._runtimes.replica import Replica
from .._runtimes.service.driver import is_handed
from .._services.own.tool_aliases import NEEDS_A_SEEN_TOOL
from .history import History
from .rig import Rig

F = TypeVar("F", bound=Fake)
T = TypeVar("T")

SHORT_TIMEOUT = 2
_NO_TIMEOUT = (
    "was not judged on hangs, which the real clock cannot tell from long waits. To have a missing timeout "
    "found, hand a command or an agent ${timeout} as its limit on a request"
)


class World(Timeline):
    """The first argument of a contract, and what the ``agent_world`` fixture gives a plain test.

    A contract arranges the world, drives the runtime, and judges the journal::

        world.provider.script(calls("charge", cents=500), error(500), forever(says("Done.")))
        await attempt(runtime.run("Charge the card."))
        expect(world.journal.tool_calls("charge"), "charges").count(1)

    ``provider``, ``tools``, ``store`` and ``owner`` are the fakes that every world has. ``fallback`` is a
    second provider, which follows the first one's script until it is given its own. Time is virtual, so
    ``await world.sleep(3600)`` costs nothing. Each scenario gets a new world.
    """

    def __init__(self, rig: Rig) -> None:
        super().__init__(rig.core, rig.points)
        self._rig = rig
        self.driver = rig.launcher.driver
        self.provider, self.tools, self.store = rig.provider, rig.tools, rig.store
        self.owner, self.fallback = rig.owner, rig.fallback
        self.own_tools = rig.aliases.own_tools
        """The driver's ``own_tools``, with ``${unique}`` filled in."""
        self.has_tools = rig.survey.has_tools
        """False for a service with no tool that may run. A scripted call is then unsupported."""

    @property
    def max_rounds(self) -> int:
        """The round limit that the runtime is given. Set it before the first call on the runtime."""
        return self._rig.max_rounds

    @max_rounds.setter
    def max_rounds(self, limit: int) -> None:
        if not is_handed(self.driver, "max_rounds"):
            raise Unsupported(
                'It sets the round limit, so it needs a variable for that in `env`: "${max_rounds}".'
            )
        self._rig.max_rounds = limit

    @property
    def budget(self) -> int | None:
        """The tokens that a runtime with the feature ``budget`` may spend. Set it before the first call."""
        return self._rig.budget

    @budget.setter
    def budget(self, tokens: int | None) -> None:
        if not is_handed(self.driver, "budget"):
            raise Unsupported('It sets the budget, so it needs a variable for that in `env`: "${budget}".')
        self._rig.budget = tokens

    def longest_wait(self) -> float:
        """The seconds within which the runtime has to give up on a silent provider: its ``max_wait``.

        That does not fit on the real clock. So there, a program that takes ``${timeout}`` is handed a short
        one, if this is asked before the first call on it.
        """
        rig = self._rig
        if self._core.clock.is_real and rig.launcher.takes_a_timeout and rig.lives.newest.setup is None:
            rig.timeout = SHORT_TIMEOUT
            self.note("clock.shortened", f"it is handed a timeout of {SHORT_TIMEOUT} s")
        elif self._core.clock.is_real and rig.timeout != SHORT_TIMEOUT:
            self._core.clock.remark(_NO_TIMEOUT)
        is_short = self._core.clock.is_real and rig.launcher.takes_a_timeout and rig.timeout == SHORT_TIMEOUT
        return 3 * SHORT_TIMEOUT if is_short else self.driver.max_wait

    @property
    def tmp_path(self) -> Path:
        """The runtime's folder. After a crash, it is as the successor will find it."""
        return self._rig.lives.living().folder()

    def history(self) -> History:
        """What has happened so far, as an invariant is given it."""
        return self._rig.historian.history()

    def files(self) -> list[Path]:
        """The files in ``tmp_path``, at any depth. Unlike that, it starts no successor after a crash."""
        found = (path for folder in self._rig.lives.folders.in_use() for path in sorted(folder.rglob("*")))
        return [path for path in found if path.is_file() and not path.is_symlink()]

    def usual_effects(self, own_tool: str | None = None) -> list[str]:
        """The route of each effect that a plain call of this tool has, or else that a turn has by itself."""
        self._rig.counts_effects = True
        return self._rig.survey.usual_effects(own_tool)

    def other_arguments(self, own_tool: str) -> dict[str, Any]:
        """Arguments for a second call of this tool, about something else. It has to have been offered."""
        return self._rig.aliases.other_arguments(own_tool)

    def expect_runs_to_be_seen(self) -> None:
        """For a contract that rests on a tool *not* having run. Unsupported if a run could be missed."""
        if self._rig.aliases.may_have_missed_a_run:
            raise Unsupported(NEEDS_A_SEEN_TOOL)

    def usual_result(self, own_tool: str) -> str | None:
        """What the model is shown for a plain call of this tool, if that is the same each time."""
        return self._rig.survey.tools[own_tool].result

    def add(self, fake: type[F]) -> F:
        """Put a service of your own into the world, and return it. See ``Fake``."""
        return self._rig.add(fake)

    def __getitem__(self, fake: type[F]) -> F:
        found = self._rig.fakes.get(fake.name)
        if not isinstance(found, fake):
            raise Misuse(f"{fake.__name__} is not in this world: list it in the suite's `fakes`.")
        return found

    def url(self, fake: str) -> str:
        """The address under which the ``@route`` methods of the fake with this name are served."""
        return f"{endpoint.origin()}/{fake}"

    @contextmanager
    def capturing_logs(self) -> Iterator[list[str]]:
        """What the runtime logs at INFO or above, or prints. The list is complete when the block ends."""
        lines: list[str] = []
        with logs.capturing(lines.append), logs.capturing_output(lines.append):
            yield lines
        lines += self._rig.lives.logs().splitlines()

    def sweep(
        self, *faults: Fault, on: Pattern = "*", where: Where | None = None, times: int | None = 1
    ) -> AbstractContextManager[Sweep]:
        """Run the contract once for each fault at each step that a clean run takes inside this block.

        With ``times=None`` the fault fires at that step and at every later one of the block::

            with world.sweep(crash(), crash(after=True), on="store.*") as step:
                await attempt(runtime.run("Hi"))
            if step.fired:
                ...
        """
        return self._points.sweep(faults, on, where, times)

    def parts(self, incidents: Mapping[str, T]) -> Iterator[T]:
        """Play these incidents one after another, in as few scenarios as they fit into.

        If such a scenario fails, each of its parts is played alone, and the report names the one at fault.
        ``break`` leaves the current part for a new scenario, or skips it if it is the first of this one::

            for status in world.parts({"500": 500, "503": 503}):
                world.provider.script(error(status), forever(says("Done.")))
                await attempt(runtime.run("Hi"))
        """
        return self._points.in_parts(incidents)

    async def calm(self) -> None:
        """Lift every fault, and let what was held finish."""
        for rule in self._points.rules:
            rule.lift()
        await self.settle()

    def crash(self) -> None:
        """Kill the runtime, with no teardown. The next call on the driver starts its successor."""
        self._rig.lives.crash()

    def replica(self, number: int) -> Replica:
        """The runtime's first or second replica. The second needs the feature ``replicas``."""
        return Replica(self._core, self._points, self._rig.lives, number)

    async def alternate(self, *methods: str) -> None:
        """Start both replicas, and from now on send the calls of these methods to each in turn.

        Any other call, and a crash, goes to the replica that had the last of those. So a contract that
        was written for one process runs on two::

            await world.alternate("run")
            await another_contract.function(world, runtime)
        """
        for replica in (self.replica(1), self.replica(2)):
            await replica.start()
        self._rig.lives.alternating = methods

    async def restart(self) -> None:
        """Crash the runtime if it is alive, and set up its successor."""
        self.crash()
        await self._rig.lives.living().boot().wait()


def rig_of(world: World) -> Rig:
    """For the engine's own code that is handed a ``World``."""
    return world._rig  # noqa: SLF001  (private so that contracts do not see it)
