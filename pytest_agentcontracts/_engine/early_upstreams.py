"""Reads an adapter's ``upstreams`` before its file is run.

An adapter imports the application at its top, and the application reads its variables as it is imported. The
declaration comes later in the file. So its expression is evaluated first, with just those of the file's
statements that it needs.
"""

from __future__ import annotations

import ast
import contextlib
import copy
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from .._clock import internals
from .._clock.patching import set_environment
from .._clock.selecting import real_select
from .._http import endpoint
from .._kernel.variables import VARIABLES
from .._kernel.verdicts import Misuse
from .._services.upstreams.bypasses import PINNED
from .._services.upstreams.declaration import dead_end, declared

TOO_EARLY = (
    "It has asked one of its `upstreams` during the import, and those answer only in a scenario. Import the "
    'application in setup(), or name it as app = "module:name".'
)


def set_upstream_variables(file: Path, seen: frozenset[Path] = frozenset()) -> bool:
    """Whether it has set any.

    Of several drivers that name one variable, the first counts. Each scenario then sets its own driver's.
    """
    try:
        tree = ast.parse(file.read_bytes(), str(file))
    except (OSError, SyntaxError, ValueError):
        return False
    inherited = [set_upstream_variables(one, seen | {file}) for one in _files_of_bases(tree, file) - seen]
    sound: dict[str, str] = {}
    refused: dict[str, str] = {}
    for upstreams in _declarations(tree, file):
        for name, service in upstreams.items() if isinstance(upstreams, Mapping) else ():
            try:
                sound = declared({name: service}).variables() | sound
            except Misuse:  # the driver's validation reports it, with the driver's name
                if isinstance(service, str) and str(name).isidentifier():
                    refused[name] = dead_end(service)
    set_environment(refused | sound)
    PINNED.update(refused | sound)
    return bool(refused or sound or any(inherited))


@contextlib.contextmanager
def upstreams_of(*files: Path) -> Iterator[None]:
    """Inside this block, import whatever may read the variables that these files declare."""
    for file in files:
        VARIABLES.read_files(file.parent)
    callers: list[object] = []
    are_set = [set_upstream_variables(file) for file in files]
    try:
        with _turning_callers_away(callers) if any(are_set) else contextlib.nullcontext():
            yield
    except Misuse as problem:
        raise (Misuse(f"{problem}\n{TOO_EARLY}") if callers else problem) from None


@contextlib.contextmanager
def _turning_callers_away(callers: list[object]) -> Iterator[None]:
    """Nothing serves the harness's port during an import, so a client would wait there for ever."""
    listener, going_on, running = endpoint.own_listener(), [True], internals.raw_lock()

    def turn_away() -> None:
        while listener is not None and going_on:
            if real_select([listener], [], [], 0.02)[0]:
                with contextlib.suppress(OSError):
                    client, address = listener.accept()
                    callers.append(address)
                    client.close()
        running.release()

    running.acquire()
    internals.start_raw_thread(turn_away)
    try:
        yield
    finally:
        going_on.clear()
        running.acquire()


def _classes(tree: ast.Module) -> list[ast.ClassDef]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]


def _files_of_bases(tree: ast.Module, file: Path) -> set[Path]:
    """A base class from a file nearby may have the declaration."""
    bases = {name for owner in _classes(tree) for base in owner.bases for name in _used_by(base)}
    return {
        folder.joinpath(*statement.module.split(".")).with_suffix(".py")
        for statement in tree.body
        if isinstance(statement, ast.ImportFrom) and statement.module and bases & _bound_by(statement)
        for folder in (file.parent, Path.cwd())
    }


def _declarations(tree: ast.Module, file: Path) -> Iterator[object]:
    local = {one.name for one in _classes(tree)}
    outline = [_outline(one, local) if isinstance(one, ast.ClassDef) else one for one in tree.body]
    for owner in _classes(tree):
        for index, statement in enumerate(owner.body):
            if _declares(statement):
                yield from _evaluated(statement, [*outline, *owner.body[:index]], file)


def _declares(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Assign | ast.AnnAssign) and "upstreams" in _bound_by(statement)


def _outline(owner: ast.ClassDef, local: set[str]) -> ast.ClassDef:
    """A class with nothing but its declaration, which another may build on."""
    outline = copy.copy(owner)
    outline.bases = [base for base in owner.bases if _used_by(base) <= local]
    outline.body = [one for one in owner.body if _declares(one)] or [ast.copy_location(ast.Pass(), owner)]
    outline.keywords, outline.decorator_list = [], []
    return outline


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
