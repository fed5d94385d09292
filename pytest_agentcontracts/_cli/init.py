"""``agentcontracts init``: an adapter that runs as it is, and a CI workflow for it."""

from __future__ import annotations

import re
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from .._files import write_atomically
from .._kernel.verdicts import Misuse
from .._runtimes.agents.recipe import EXTRA
from .._wires import DEFAULT
from .finding import find_application, find_wire
from .workflow import BASELINE, WORKFLOW, git_requirement, missing_requirements, workflow

ADAPTER = "agent_adapter.py"
NODE_ADAPTER = "agent_adapter.mjs"
NODE_SHIM = "agentcontracts-shim"
RECIPE = "my-agent.toml"

_HERE = Path(__file__).parent
_SERVERS = "# For a throwaway Redis, add: sudo apt-get install -y redis-server. The runner has Postgres."
_BY_URL = "\nFor CI, name pytest-agentcontracts in your requirements by its git URL or a wheel's path."


@dataclass(frozen=True)
class Starter:
    file: str
    packages: tuple[str, ...] = ()

    def source(self) -> str:
        """A wheel holds the examples in this package. An editable install finds them in the checkout."""
        for folder in (_HERE / "starter", _HERE / "examples", _HERE.parents[1] / "examples"):
            if (folder / self.file).is_file():
                return (folder / self.file).read_text(encoding="utf-8").replace(self.file, ADAPTER)
        raise Misuse(f"This installation lacks {self.file}: reinstall pytest-agentcontracts.")


STARTERS = {
    "plain": Starter("plain.py"),
    "openai": Starter("openai_loop.py", ("openai",)),
    "anthropic": Starter("anthropic_runner.py", ("anthropic",)),
    "openai-agents": Starter("openai_agents.py", ("openai-agents",)),
    "pydantic-ai": Starter("pydantic_ai_agent.py", ("pydantic-ai-slim", "openai")),
    "langchain": Starter(
        "langchain_agent.py", ("langchain", "langchain-openai", "langgraph-checkpoint-sqlite")
    ),
}


def add_to(add_parser: Callable[..., ArgumentParser]) -> None:
    parser = add_parser("init", help="write an adapter and a CI workflow")
    parser.add_argument(
        "starter",
        nargs="?",
        default="plain",
        choices=[*STARTERS, "fastapi", "node", "acp", "cli"],
        help="default: plain",
    )
    parser.add_argument("--force", action="store_true", help="replace the files if they exist")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.starter == "node":
        _for_node(force=options.force)
        return
    if options.starter in ("acp", "cli"):
        _for_an_agent(options.starter, force=options.force)
        return
    if options.starter == "fastapi":
        _for_a_service(force=options.force)
        return
    starter = STARTERS[options.starter]
    source = starter.source()
    first, *others = _drivers(source)
    runtime = f"--agent-runtime {ADAPTER}" + (f":{first}" if others else "")
    _write({ADAPTER: source, WORKFLOW: workflow(runtime, starter.packages, Path())}, force=options.force)
    if missing := [name for name in starter.packages if not _is_installed(name)]:
        print(f"\nThe adapter needs: pip install {' '.join(missing)}")
    if others:
        print(f"\nThe commands below judge {first}. The file also has {', '.join(others)}.")
    if git_requirement() is None:
        print(_BY_URL)
    print(_next_steps(runtime))


def _for_a_service(*, force: bool) -> None:
    application, runtime = find_application(Path()), f"--agent-runtime {ADAPTER}"
    source = Starter("service.py").source().replace("main:app", application or "main:app")
    source = source.replace(DEFAULT, find_wire(Path()) or DEFAULT)
    _write(
        {ADAPTER: source, WORKFLOW: workflow(runtime, (), Path(), also=[_SERVERS], is_whole=True)},
        force=force,
    )
    print(f"\nIt serves {application}." if application else "\nFound no application here: set `app`.")
    if git_requirement() is None:
        print(_BY_URL)
    print(
        'For a database, put "postgres" or "redis" into `upstreams`: each scenario gets a throwaway server.'
    )
    print(
        _next_steps(
            runtime,
            "make `ask` call your endpoint, add what each failure asks for",
            " --agent-contract turn.answers",
        )
    )


def _for_node(*, force: bool) -> None:
    shim = sorted(file for file in (_HERE.parent / "node").iterdir() if file.is_file())
    runtime = f"--agent-command 'node {NODE_ADAPTER}'"
    files = {
        NODE_ADAPTER: Starter("node.mjs").source(),
        **{f"{NODE_SHIM}/{file.name}": file.read_text(encoding="utf-8") for file in shim},
        WORKFLOW: workflow(runtime, (), Path(), also=["npm install --install-links"]),
    }
    _write(files, force=force)
    print(f"\nThe adapter needs: npm install --save-dev --install-links ./{NODE_SHIM}")
    if git_requirement() is None:
        print(_BY_URL)
    print(_next_steps(runtime))


def _for_an_agent(kind: str, *, force: bool) -> None:
    extra = EXTRA if kind == "acp" else ()
    runtime, packages = f"--agent-{kind} {RECIPE}", [shlex.quote(one) for one in extra]
    also = ["# Install your agent here, if the lines above do not."]
    source = (_HERE / "starter" / f"{kind}.toml").read_text(encoding="utf-8")
    _write(
        {RECIPE: source, WORKFLOW: workflow(runtime, packages, Path(), also=also, is_whole=True)}, force=force
    )
    if not all(_is_installed(one.partition(">")[0]) for one in extra):
        print(f"\nThe recipe needs: pip install {' '.join(packages)}")
    if git_requirement() is None:
        print(_BY_URL)
    print(_next_steps(runtime, "make the recipe start your own agent"))


def _drivers(source: str) -> list[str]:
    found = ["TurnDriver"]
    for name, base in re.findall(r"^class (\w+)\((\w+)\):", source, re.MULTILINE):
        if base in found:
            found.append(name)
    return found[1:]


def _write(files: dict[str, str], *, force: bool) -> None:
    if not force and (taken := [name for name in files if Path(name).exists()]):
        raise Misuse(
            f"Nothing was written, because of what is here: {', '.join(taken)}. --force replaces it."
        )
    for name, text in (files | missing_requirements(Path())).items():
        write_atomically(Path(name), text)
        print(f"Wrote {name}")


def _is_installed(package: str) -> bool:
    try:
        distribution(package)
    except PackageNotFoundError:
        return False
    return True


def _next_steps(
    runtime: str, task: str = "make the adapter call your own runtime", selection: str = ""
) -> str:
    return f"""
1. Run the contracts. Then {task}, and run them again.
     pytest {runtime}{selection}
2. Record the violations that you will not fix today, and commit {BASELINE}.
     pytest {runtime} -n auto --agent-baseline {BASELINE} --agent-baseline-update
3. From then on this fails only on what is new. The workflow runs it.
     pytest {runtime} -n auto --agent-baseline {BASELINE} --agent-level should"""
