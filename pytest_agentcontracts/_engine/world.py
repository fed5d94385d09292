"""All that a runtime touches in one scenario, as a contract sees it."""

from __future__ import annotations

from collections.abc import Iterator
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
from .._runtimes.service.driver import takes_a_round_limit
from .._services.own.tool_aliases import NEEDS_A_SEEN_TOOL
from .history import History
from .stage import Stage

F = TypeVar("F", bound=Fake)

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

    def __init__(self, stage: Stage) -> None:
        super().__init__(stage.core, stage.points)
        self._stage = stage
        self.driver = stage.launcher.driver
        self.provider, self.tools, self.store = stage.provider, stage.tools, stage.store
        self.owner, self.fallback = stage.owner, stage.fallback
        self.own_tools = stage.aliases.own_tools
        """The driver's ``own_tools``, with ``${unique}`` filled in."""
        self.has_tools = stage.survey.has_tools
        """False for a service with no tool that may run. A scripted call is then unsupported."""

    @property
    def max_rounds(self) -> int:
        """The round limit that the runtime is given. Set it before the first call on the runtime."""
        return self._stage.max_rounds

    @max_rounds.setter
    def max_rounds(self, limit: int) -> None:
        if not takes_a_round_limit(self.driver):
            raise Unsupported(
                'It sets the round limit, so it needs a variable for that in `env`: "${max_rounds}".'
            )
        self._stage.max_rounds = limit

    def longest_wait(self) -> float:
        """The seconds within which the runtime has to give up on a silent provider: its ``max_wait``.

        That does not fit on the real clock. So there, a program that takes ``${timeout}`` is handed a short
        one, if this is asked before the first call on it.
        """
        stage = self._stage
        if self._core.clock.is_real and stage.launcher.takes_a_timeout and stage.lives.newest.setup is None:
            stage.timeout = SHORT_TIMEOUT
            self.note("clock.shortened", f"it is handed a timeout of {SHORT_TIMEOUT} s")
        elif self._core.clock.is_real and stage.timeout != SHORT_TIMEOUT:
            self._core.clock.remark(_NO_TIMEOUT)
        is_short = (
            self._core.clock.is_real and stage.launcher.takes_a_timeout and stage.timeout == SHORT_TIMEOUT
        )
        return 3 * SHORT_TIMEOUT if is_short else self.driver.max_wait

    @property
    def tmp_path(self) -> Path:
        """The runtime's folder. After a crash, it is as the successor will find it."""
        return self._stage.lives.living().folder()

    def history(self) -> History:
        """What has happened so far, as an invariant is given it."""
        return self._stage.historian.history()

    def files(self) -> list[Path]:
        """The files in ``tmp_path``, at any depth. Unlike that, it starts no successor after a crash."""
        found = (path for folder in self._stage.lives.folders.in_use() for path in sorted(folder.rglob("*")))
        return [path for path in found if path.is_file() and not path.is_symlink()]

    def usual_effects(self, own_tool: str | None = None) -> list[str]:
        """The route of each effect that a plain call of this tool has, or else that a turn has by itself."""
        self._stage.counts_effects = True
        return self._stage.survey.usual_effects(own_tool)

    def other_arguments(self, own_tool: str) -> dict[str, Any]:
        """Arguments for a second call of this tool, about something else. It has to have been offered."""
        return self._stage.aliases.other_arguments(own_tool)

    def expect_runs_to_be_seen(self) -> None:
        """For a contract that rests on a tool *not* having run. Unsupported if a run could be missed."""
        if self._stage.aliases.may_have_missed_a_run:
            raise Unsupported(NEEDS_A_SEEN_TOOL)

    def usual_result(self, own_tool: str) -> str | None:
        """What the model is shown for a plain call of this tool, if that is the same each time."""
        return self._stage.survey.tools[own_tool].result

    def add(self, fake: type[F]) -> F:
        """Put a service of your own into the world, and return it. See ``Fake``."""
        return self._stage.add(fake)

    def __getitem__(self, fake: type[F]) -> F:
        found = self._stage.fakes.get(fake.name)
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
        lines += self._stage.lives.logs().splitlines()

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

    async def calm(self) -> None:
        """Lift every fault, and let what was held finish."""
        for rule in self._points.rules:
            rule.lift()
        await self.settle()

    def crash(self) -> None:
        """Kill the runtime, with no teardown. The next call on the driver starts its successor."""
        self._stage.lives.crash()

    async def restart(self) -> None:
        """Crash the runtime if it is alive, and set up its successor."""
        self.crash()
        await self._stage.lives.living().boot().wait()


def stage_of(world: World) -> Stage:
    """For the engine's own code that is handed a ``World``."""
    return world._stage  # noqa: SLF001  (private so that contracts do not see it)
