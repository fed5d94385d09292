"""Reads an adapter's ``upstreams`` before its file is run.

An adapter imports the application at its top, and the application reads its variables as it is imported. The
declaration comes later in the file. So its expression is evaluated first, with just those of the file's
statements that it needs.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._clock.patching import set_environment
from .._kernel.verdicts import Misuse
from .._services.upstreams.declaration import dead_end, declared


def set_upstream_variables(file: Path) -> None:
    """Of several drivers that name one variable, the first counts. Each scenario sets its own driver's."""
    sound: dict[str, str] = {}
    refused: dict[str, str] = {}
    for upstreams in _declarations(file, set()):
        for name, service in upstreams.items() if isinstance(upstreams, Mapping) else ():
            try:
                sound = declared({name: service}).variables() | sound
            except Misuse:  # the driver's validation reports it, with the driver's name
                if isinstance(service, str) and str(name).isidentifier():
                    refused[name] = dead_end(service)
    set_environment(refused | sound)


def _declarations(file: Path, seen: set[Path]) -> Iterator[object]:
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except (OSError, SyntaxError, ValueError):
        return
    seen.add(file)
    classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
    for owner in classes:
        for statement in owner.body:
            is_assignment = isinstance(statement, ast.Assign | ast.AnnAssign)
            if is_assignment and "upstreams" in _bound_by(statement):
                earlier = [*tree.body, *owner.body[: owner.body.index(statement)]]
                yield from _evaluated(statement, earlier, file)
    bases = {name for owner in classes for base in owner.bases for name in _used_by(base)}
    for statement in tree.body:  # a base class from a file nearby may have the declaration
        if isinstance(statement, ast.ImportFrom) and statement.module and bases & _bound_by(statement):
            for folder in (file.parent, Path.cwd()):
                if (other := folder.joinpath(*statement.module.split(".")).with_suffix(".py")) not in seen:
                    yield from _declarations(other, seen)


def _evaluated(assignment: ast.stmt, earlier: list[ast.stmt], file: Path) -> Iterator[object]:
    wanted, needed = _used_by(assignment), [assignment]
    for statement in reversed(earlier):
        is_before = (statement.end_lineno or 0) < assignment.lineno
        if is_before and (_bound_by(statement) & wanted or _loads_variables(statement)):
            wanted |= _used_by(statement)
            needed.insert(0, statement)
    names: dict[str, Any] = {"__file__": str(file), "__name__": "__upstreams__"}
    try:
        exec(compile(ast.Module(needed, []), str(file), "exec"), names)
    except Exception:  # the import will meet the same error, or has what this lacks
        return
    yield names.get("upstreams")


def _loads_variables(statement: ast.stmt) -> bool:
    calls = ("load_dotenv(", "dotenv.load_dotenv(", "os.environ.setdefault(", "os.environ[")
    return ast.unparse(statement).startswith(calls)


def _used_by(node: ast.AST) -> set[str]:
    return {one.id for one in ast.walk(node) if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Load)}


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    nodes = list(ast.walk(statement))
    stored = {one.id for one in nodes if isinstance(one, ast.Name) and isinstance(one.ctx, ast.Store)}
    return stored | {
        (one.asname or one.name).partition(".")[0] for one in nodes if isinstance(one, ast.alias)
    }
