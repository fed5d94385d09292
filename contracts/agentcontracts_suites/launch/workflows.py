"""A catalogue of workflows, their runner, and the record of their runs."""

from dataclasses import dataclass, replace
from typing import Literal

from pytest_agentcontracts import Context, Fake, operation

Status = Literal["running", "completed", "failed", "awaiting"]

RUN_TIME = 2
"""A workflow takes a while, so that other things can happen meanwhile."""


class WorkflowError(OSError):
    """The catalogue, the runner or the record failed."""


@dataclass(frozen=True)
class Workflow:
    """An entry of the catalogue. A user may launch it only if it is `invocable`."""

    name: str
    invocable: bool = True


@dataclass(frozen=True)
class Run:
    """One run of a workflow. `text` is its result, its error message, or the question that it has asked."""

    id: str
    session: str
    workflow: str
    status: Status
    text: str = ""


class Workflows(Fake):
    """The workflow service: `self.world.workflows` in an adapter, and `world[Workflows]` in a contract.

    It starts whatever it is asked to, and records nothing by itself. Enforcing the gates and recording each
    run are the runtime's jobs.
    """

    name = "workflows"
    errors = (WorkflowError,)

    def __init__(self, world: Context) -> None:
        super().__init__(world)
        self.switched_on = True
        self.recorded: dict[str, Run] = {}
        self._catalogue: dict[str, Workflow] = {}
        self._endings: dict[str, tuple[Status, str]] = {}
        self._started: dict[str, tuple[Run, float]] = {}

    # For the runtime

    @operation
    async def enabled(self) -> bool:
        """The master switch."""
        return self.switched_on

    @operation
    async def catalogue(self) -> list[Workflow]:
        return list(self._catalogue.values())

    @operation
    async def lookup(self, name: str) -> Workflow | None:
        return self._catalogue.get(name)

    @operation
    async def start(self, session: str, name: str, trigger: Literal["manual", "model"]) -> str:
        """Start a run, and give its id."""
        if name not in self._catalogue:
            raise WorkflowError(f"there is no workflow {name!r}")
        run = Run(f"run-{len(self._started) + 1}", session, name, *self._endings[name])
        self._started[run.id] = run, self.world.now + RUN_TIME
        return run.id

    @operation
    async def result(self, run_id: str) -> Run:
        """Wait until the run completes, fails, or stops to ask the user something."""
        if run_id not in self._started:
            raise WorkflowError(f"there is no run {run_id!r}")
        run, ends = self._started[run_id]
        await self.world.sleep(max(0, ends - self.world.now))
        return run

    @operation
    async def record(self, run: Run) -> None:
        """Store a run durably, in place of any with its id."""
        self.recorded[run.id] = run

    @operation
    async def runs(self, session: str | None = None) -> list[Run]:
        """The recorded runs of one session, or of all, oldest first."""
        return [run for run in self.recorded.values() if session in (None, run.session)]

    # For contracts

    def define(self, name: str, text: str, *, ends: Status = "completed", invocable: bool = True) -> None:
        self._catalogue[name], self._endings[name] = Workflow(name, invocable), (ends, text)

    def remove(self, name: str) -> None:
        del self._catalogue[name]

    def leave_awaiting(self, session: str) -> Run:
        """Put on record an earlier run that still waits for the user's answer.

        A runtime with a record of its own never hears of it.
        """
        self.define("survey", "Which region?", ends="awaiting")
        run = Run(f"earlier-{len(self.recorded) + 1}", session, "survey", "awaiting", "Which region?")
        self.recorded[run.id] = run
        return run

    def answer_all(self) -> None:
        """The user answers every waiting run."""
        for run in list(self.recorded.values()):
            if run.status == "awaiting":
                self.recorded[run.id] = replace(run, status="completed")

    def failure(self, point: str) -> Exception:
        return WorkflowError(f"{point} failed")
