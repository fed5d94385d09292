"""All that a runtime touches in one scenario, as a contract sees it."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from .._clock import waiting
from .._clock.clock import Clock
from .._clock.paced import RealClock
from .._clock.strands import MUTEX, current
from .._clock.threads import Fenced
from .._http.loopback import Loopback
from .._kernel import logs
from .._kernel.fake import Fake
from .._kernel.faults import Fault, Rule
from .._kernel.journal import Event, Journal, Pattern, Where, matches
from .._kernel.limits import Usage
from .._kernel.points import Passage
from .._kernel.sweep import Step, Sweep
from .._kernel.text import describe_error, duration
from .._kernel.timeouts import Timeouts
from .._kernel.verdicts import Finding, Misuse, Unsupported, unknown
from .._runtimes.driver import Driver
from .._runtimes.incarnation import Incarnation
from .._runtimes.process import CALLER, Process, Threads
from .._services.owner import Owner
from .._services.provider.service import Provider
from .._services.store import Store
from .._services.tools import Tools

F = TypeVar("F", bound=Fake)
T = TypeVar("T")


def _usual_failure(point: str) -> Exception:
    return ConnectionError(f"{point} failed")


class World:
    """The fakes, the journal, the faults and the clock of one scenario."""

    def __init__(
        self,
        driver: type[Driver],
        fakes: Iterable[type[Fake]] = (),
        step: Step | None = None,
        *,
        driverless: bool = False,
        timeouts: Timeouts = Timeouts(),  # noqa: B008 - it is frozen
    ) -> None:
        self._driverless = driverless
        self.driver = driver
        self.timeouts = timeouts
        self.is_remote = hasattr(driver, "_spawn")
        real = timeouts.real_clock or getattr(driver, "_keeps_real_time", False)
        self.clock = RealClock() if real else Clock()
        self.journal = Journal()
        self.usage = Usage(self)
        self.max_rounds: int = getattr(driver, "max_rounds", 12)
        self.rules: list[Rule] = []
        self.swept: Sweep | None = None
        self.finding: Finding | None = None
        self.on_abort: Callable[[], object] = lambda: None
        self.quiet_since = 0.0
        self.verdict_at: int | None = None
        self.incarnations = [Incarnation(self, 1, None)]
        self.contract_strand = current()
        self._step = step
        self._root: Path | None = None
        self._legacy: Path | None = None
        self.is_over = False
        self.fakes: dict[str, Fake] = {}
        self.provider = self.add(Provider)
        self.loopback = Loopback(self)
        self.tools = self.add(Tools)
        self.store = self.add(Store)
        self.owner = self.add(Owner)
        for fake in fakes:
            self.add(fake)

    # The fakes

    def add(self, fake: type[F]) -> F:
        """Put a service of your own into the world."""
        if not isinstance(getattr(fake, "name", None), str):
            raise Misuse(f"{fake.__name__} needs a `name`: its points are called <name>.<operation>.")
        if fake.name in self.fakes:
            raise Misuse(f"The world has a fake named {fake.name!r} already.")
        instance = self.fakes[fake.name] = fake(self)
        return instance

    def __getitem__(self, fake: type[F]) -> F:
        found = self.fakes.get(fake.name)
        if not isinstance(found, fake):
            raise Misuse(f"{fake.__name__} is not in this world: list it in the suite's `fakes`.")
        return found

    # Time

    @property
    def now(self) -> float:
        """Virtual seconds since the scenario began."""
        return self.clock.now

    @property
    def horizon(self) -> float:
        """A runtime that is silent for this long hangs: it is twice the longest wait that it declares."""
        return 2 * self.driver.max_wait

    async def until(self, condition: Callable[[], object], timeout: float | None = None) -> bool:
        """Wait for a condition, which is checked whenever everything is idle. False on timeout.

        A contract waits no longer than the horizon, unless it gives a timeout.
        """
        if current() is self.contract_strand and CALLER.get() is None:
            seconds = self.horizon if timeout is None else timeout
            return await waiting.until(self.clock, condition, seconds, last=True)
        caller = self.admit()
        if condition():
            return True
        held = await waiting.until(self.clock, lambda: caller.dead or condition(), timeout, last=False)
        self.admit()
        return held

    async def sleep(self, seconds: float) -> None:
        if self.clock.is_real and seconds > self.timeouts.real and CALLER.get() is None:
            raise self.too_long()
        await self.until(lambda: False, seconds)

    @property
    def real_time(self) -> bool:
        """Whether every wait really takes that long."""
        return self.clock.is_real

    def too_long(self) -> Unsupported:
        return Unsupported(
            f"It would take more than {duration(self.timeouts.real)} of real time. "
            "Raise --agent-real-limit, or use virtual time."
        )

    async def settle(self) -> None:
        """Wait until nothing more can happen at this instant."""
        await self.sleep(0.1 if self.clock.is_real else 1e-5)

    def expect_silence(self, seconds: float) -> None:
        """The script makes the runtime wait this long, so that time does not count as hanging."""
        self.quiet_since = max(self.quiet_since, self.now + seconds)

    # The journal and its points

    def note(self, point: str, detail: str = "", /, **data: Any) -> Event:
        """Add a line to the timeline."""
        return self.record(point, detail, data)

    def record(
        self, point: str, detail: str | Callable[[], str], data: dict[str, Any], *, quiet: bool = False
    ) -> Event:
        with MUTEX:
            event = Event(len(self.journal), self.clock.now, point, self.caller().number, data, detail, quiet)
            if not self.is_over:
                self.journal.append(event)
        self.quiet_since = max(self.quiet_since, event.time)
        self.usage.count_event(event)
        return event

    async def point(
        self,
        name: str,
        effect: Callable[[], Awaitable[T]],
        *,
        detail: str | Callable[[], str] = "",
        data: dict[str, Any] | None = None,
        failure: Callable[[str], Exception] = _usual_failure,
        faults: Iterable[Fault] = (),
        timeout: float | None = None,
        quiet: bool = False,
        step: bool = True,
        on_event: Callable[[Event], object] | None = None,
    ) -> T:
        """Do something on the runtime's behalf: fence it, journal it, and let faults strike it.

        ``faults`` strike whatever the rules say. A ``timeout`` is the client's own: it ends a scripted
        wait with ``TimeoutError``. Sweeps leave out a point that is no ``step`` of the runtime's.
        """
        await waiting.checkpoint()
        self.admit()
        event = self.record(name, detail, data or {}, quiet=quiet)
        if on_event is not None:
            on_event(event)
        striking = self._striking(event, faults, step) if faults or self.rules or self.swept else ()
        result: T = await Passage(self, event, failure, timeout).run(effect, striking)
        return result

    def _striking(self, event: Event, faults: Iterable[Fault], step: bool) -> list[Rule]:
        rules = [Rule(self, event.point, fault) for fault in faults] + self.rules
        try:
            if step and self.swept is not None:
                self.swept.observe(event)
            swept = self.swept.rule if self.swept else None
            return [rule for rule in rules if (step or rule is not swept) and rule.strikes(event)]
        except Exception as error:
            self.abort(Misuse(f"A rule's `where` raised {describe_error(error)}"), cause=error)
            raise Fenced from None

    @contextmanager
    def capturing_logs(self) -> Iterator[list[str]]:
        """The text of each record that the runtime logs at INFO or above during the block."""
        lines: list[str] = []
        with logs.capturing(lines.append):
            yield lines
        lines += self.child_logs().splitlines()

    # Faults

    def inject(
        self,
        point: Pattern,
        fault: Fault,
        *,
        nth: int = 1,
        times: int | None = 1,
        where: Where | None = None,
        optional: bool = False,
    ) -> Rule:
        """Arm a fault on the ``nth`` matching event from now on. ``times=None`` is for good.

        A fault that never strikes makes the verdict inconclusive, unless it is ``optional``.
        """
        self._check(point, [fault])
        if nth < 1 or (times is not None and times < 1):
            raise Misuse("`nth` and `times` count from 1.")
        rule = Rule(self, point, fault, nth=nth, times=times, where=where, optional=optional)
        self.rules.append(rule)
        return rule

    @contextmanager
    def sweep(
        self, *faults: Fault, on: Pattern = "*", where: Where | None = None, times: int | None = 1
    ) -> Iterator[Sweep]:
        """Run the contract once for each fault at each step that a clean run takes inside this block.

        With ``times=None`` the fault strikes that step and every later one of the block.
        """
        self._check(on, faults)
        if self._driverless:
            raise Misuse("A sweep runs its scenario many times, so it needs a @contract, not a plain test.")
        if self.swept is not None or not faults:
            raise Misuse("A contract has one sweep at most, with one fault at least.")
        sweep = self.swept = Sweep(self, faults, on=on, where=where, times=times, step=self._step)
        if sweep.rule is not None:
            self.rules.append(sweep.rule)
        try:
            yield sweep
        finally:
            sweep.close()

    async def calm(self) -> None:
        """Lift every fault, and let what was held finish."""
        for rule in self.rules:
            rule.lift()
        await self.settle()

    def points(self) -> list[str]:
        return ["driver.return", *(point for fake in self.fakes.values() for point in fake.points())]

    def _check(self, pattern: Pattern, faults: Iterable[object]) -> None:
        for one in [pattern] if isinstance(pattern, str) else pattern:
            if not any(matches(point, one) for point in self.points()):
                raise unknown("point", one, self.points())
        for fault in faults:
            if not isinstance(fault, Fault):
                raise Misuse(f"{fault!r} is no fault. Use fail(), delay(5), answer(value) or the like.")

    # The runtime's lives

    @property
    def incarnation(self) -> int:
        return self.incarnations[-1].number

    @property
    def crashed(self) -> bool:
        return self.incarnations[-1].dead

    def crash(self) -> None:
        """Kill the runtime. The next call on the driver starts its successor."""
        victim = self.incarnations[-1]
        if victim.dead:
            return
        with self.clock.undivided():  # or a slow disk would let the successor start without its folder
            victim.die(self.note("runtime.crash"))
            self._legacy = victim.bequeath()
            self.loopback.hang_up()
            for fake in self.fakes.values():
                fake.crashed(victim.number)

    async def restart(self) -> None:
        """Crash the runtime if it is alive, and set up its successor."""
        self.crash()
        if self._driverless:
            self.contract_strand.owner = self.living()
        else:
            await self.living().boot().wait()

    @property
    def tmp_path(self) -> Path:
        """The runtime's folder; after a crash, the copy that its successor will get."""
        return self.living().folder()

    def living(self) -> Incarnation:
        if self.crashed and not self.is_over and self.finding is None:
            self.incarnations.append(Incarnation(self, self.incarnation + 1, self._legacy))
            self.note("runtime.restart")
        return self.incarnations[-1]

    def spawn(self, incarnation: Incarnation) -> Process:
        child: Callable[[Incarnation], Process] | None = getattr(self.driver, "_spawn", None)
        return child(incarnation) if child else Threads(incarnation, self.driver)

    def child_logs(self) -> str:
        """What the runtime's processes have written to standard error, if it runs in any."""
        return "".join(one.process.logs() for one in self.incarnations if one.has_process)

    def translate(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Ask one of the driver's pure methods."""
        try:
            return self.incarnations[-1].process.translate(method, args, kwargs)
        except Exception as error:
            self.abort(Misuse(f"The driver's {method}() raised {describe_error(error)}"), cause=error)
            raise Fenced from None

    def caller(self) -> Incarnation:
        """The incarnation that the running code belongs to. It may be a dead one, of an earlier scenario."""
        by_task = CALLER.get()
        if by_task is not None and by_task.world is self:
            return by_task
        by_thread = current().owner
        return by_thread if isinstance(by_thread, Incarnation) else self.incarnations[-1]

    def admit(self) -> Incarnation:
        """The caller, whose thread joins the scenario. A dead one gets ``Fenced``."""
        caller = self.caller()
        if not caller.dead:
            if (strand := current()).clock is None:
                self.clock.enlist(strand)
            return caller
        caller.refusals += 1
        if caller.refusals > 1000:  # it swallows every exception, and would spin
            current().freeze()
        raise Fenced

    def new_folder(self) -> Path:
        if self._root is None:
            self._root = Path(tempfile.mkdtemp(prefix="agentcontracts-tmp-"))
        folder = self._root / str(sum(1 for _ in self._root.iterdir()) + 1)
        folder.mkdir()
        return folder

    # The end

    def abort(self, finding: Finding, *, cause: BaseException | None = None) -> None:
        """End the scenario with this verdict, from any thread."""
        if self.finding is None and not self.is_over:
            finding.__cause__ = cause
            self.finding = finding
            self.incarnations[-1].dead = True
            self.on_abort()

    def shut(self) -> None:
        """Fence every incarnation, and journal no more."""
        if self.is_over:
            return
        self.is_over = True
        for incarnation in self.incarnations:
            incarnation.die(self.note("scenario.end"))

    def close(self) -> None:
        for incarnation in self.incarnations:
            if incarnation.has_process:
                incarnation.process.close()
        if self._root is not None:
            shutil.rmtree(self._root, ignore_errors=True)
