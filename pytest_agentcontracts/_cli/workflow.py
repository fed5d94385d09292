"""The GitHub Actions workflow that ``init`` writes.

It never installs this project by its bare name: the project is not on PyPI, so whoever took the name there
would run code in the user's CI.
"""

from __future__ import annotations

import json
import shlex
import sys
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from importlib.metadata import distribution
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlsplit

from .._engine.contract import EDITION
from .._files import read_text
from .._kernel.verdicts import Misuse

BASELINE = "agent-baseline.toml"
WORKFLOW = ".github/workflows/agent-contracts.yml"

_FROM_GIT = "# pytest-agentcontracts is not on PyPI. This is the commit that wrote this workflow."
_FROM_REQUIREMENTS = """\
# pytest-agentcontracts is not on PyPI, so do not install it by its bare name. It must come from the
# project's requirements: name it there by its git URL or by a wheel's path."""
_NO_SOURCE = """\
# For CI. pytest-agentcontracts is not on PyPI, so complete one of these lines:
# pytest-agentcontracts @ git+https://HOST/PATH@COMMIT
# ./vendor/pytest_agentcontracts-VERSION-py3-none-any.whl
"""
_CHECK = """\
python -c 'import pytest_agentcontracts' || {
  echo '::error::Add pytest-agentcontracts to the requirements, by its git URL or the path of a wheel.'
  exit 1
}"""


_NODE = """
      - uses: actions/setup-node@v6
        with:
          node-version: lts/*"""


def workflow(
    runtime: str, packages: Sequence[str], project: Path, *, also: Sequence[str] = (), is_whole: bool = False
) -> str:
    """``is_whole`` says that each scenario starts a whole service or agent, which takes seconds."""
    node = any(line.startswith("npm ") for line in also)
    template = Path(__file__).with_name("starter").joinpath("workflow.yml").read_text(encoding="utf-8")
    return Template(template).safe_substitute(
        python=f"{sys.version_info.major}.{sys.version_info.minor}",
        install=textwrap.indent("\n".join([*_install(packages, project), *also]), " " * 10).lstrip(),
        node=_NODE if node else "",
        runtime=runtime,
        baseline=BASELINE,
        edition=EDITION,
        scenarios=50 if is_whole else 500,
        minutes=120 if is_whole else 20,
    )


def git_requirement() -> str | None:
    """Where this installation came from, if that is a git repository that CI could reach (PEP 610)."""
    origin = json.loads(distribution("pytest-agentcontracts").read_text("direct_url.json") or "{}")
    url, vcs = urlsplit(origin.get("url", "")), origin.get("vcs_info", {})
    if vcs.get("vcs") != "git" or url.scheme not in ("https", "ssh"):
        return None
    if url.username != "git" or url.password:  # a token must not be committed
        url = url._replace(netloc=url.netloc.rpartition("@")[2])
    folder = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
    return f"pytest-agentcontracts @ git+{url.geturl()}@{vcs['commit_id']}{folder}"


def missing_requirements(project: Path) -> dict[str, str]:
    """The file that the workflow installs from, by its name, for a project that has no requirements yet."""
    if git_requirement() or any(_own_requirements(project)):
        return {}
    return {"requirements.txt": _NO_SOURCE}


def _install(packages: Sequence[str], project: Path) -> Iterator[str]:
    own = list(_own_requirements(project))
    if requirement := git_requirement():
        yield from [_FROM_GIT, f"pip install {shlex.quote(requirement)}", *own]
    else:
        yield from [_FROM_REQUIREMENTS, *(own or ["pip install -r requirements.txt"]), _CHECK]
    if packages:
        yield f"pip install {' '.join(packages)}"


def _own_requirements(project: Path) -> Iterator[str]:
    for name in ("requirements.txt", "requirements-dev.txt", "requirements-test.txt"):
        if (project / name).is_file():
            yield f"pip install -r {name}"
    if (file := project / "pyproject.toml").is_file():
        yield from _from_pyproject(file)


def _from_pyproject(file: Path) -> Iterator[str]:
    try:
        document = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise Misuse(f"{file} is not valid TOML: {error}.") from None
    if "project" in document or "build-system" in document:
        extras = _for_tests(_table(file, document, "project", "optional-dependencies"))
        yield f"pip install -e '.[{','.join(extras)}]'" if extras else "pip install -e ."
    if groups := _for_tests(_table(file, document, "dependency-groups")):
        yield "python -m pip install --upgrade 'pip>=25.1'"  # the first with --group
        yield from (f"pip install --group {name}" for name in groups)


def _table(file: Path, document: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        document = document.get(key, {})
        if not isinstance(document, dict):
            raise Misuse(f"In {file}, `{key}` has to be a table.")
    return document


def _for_tests(groups: dict[str, object]) -> list[str]:
    return [name for name in ("dev", "test", "tests") if name in groups]
