"""Finds a project's ASGI application and its model client by reading its files. It imports none of them."""

from __future__ import annotations

import ast
import os
from collections.abc import Iterator
from pathlib import Path

from .._wires import pytest_agent_wires

_MAKERS = ("FastAPI", "Starlette", "Litestar", "Quart", "create_app", "get_asgi_application")
_LEFT_OUT = ("tests", "test", "node_modules", "site-packages", "build", "dist", "examples", "docs")


def find_application(project: Path) -> str | None:
    """The ``module:name`` of the application that lies nearest to the top."""
    found = (f"{_module(project, file)}:{name}" for file in _files(project) for name in _applications(file))
    return min(found, key=lambda name: (name.count("."), "main" not in name, name), default=None)


def find_wire(project: Path) -> str | None:
    """The API of the provider's SDK, if the project imports just one."""
    modules = set()
    for node in (node for file in _files(project) for one in _statements(file) for node in ast.walk(one)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            modules |= {f"{getattr(node, 'module', '')}.{one.name}.".lstrip(".") for one in node.names}
    with_an_sdk = [wire for wire in pytest_agent_wires() if wire.sdk]
    wires = {wire.name for wire in with_an_sdk if any(one.startswith(f"{wire.sdk}.") for one in modules)}
    return wires.pop() if len(wires) == 1 else None


def _files(project: Path) -> Iterator[Path]:
    for folder, inner, names in os.walk(project):
        inner[:] = [
            one
            for one in inner
            if one.isidentifier() and one not in _LEFT_OUT and not Path(folder, one, "pyvenv.cfg").exists()
        ]
        yield from (Path(folder, one) for one in names if one.endswith(".py") and one[:-3].isidentifier())


def _module(project: Path, file: Path) -> str:
    parts = file.relative_to(project).with_suffix("").parts
    is_in_src = parts[0] == "src" and len(parts) > 1 and not (project / "src/__init__.py").exists()
    return ".".join(parts[is_in_src:]).removesuffix(".__init__")


def _statements(file: Path) -> list[ast.stmt]:
    try:
        return ast.parse(file.read_bytes()).body
    except (OSError, SyntaxError, ValueError):
        return []


def _applications(file: Path) -> Iterator[str]:
    for statement in _statements(file):
        if isinstance(statement, ast.Assign | ast.AnnAssign) and isinstance(statement.value, ast.Call):
            target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
            if isinstance(target, ast.Name) and ast.unparse(statement.value.func).endswith(_MAKERS):
                yield target.id
