"""The edits that mutmut makes to the reference. An id outlives changes elsewhere in its file."""

from __future__ import annotations

import ast
import contextlib
import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import libcst
from mutmut.mutation.file_mutation import Mutation, create_mutations, deep_replace

import agentcontracts_reference

SOURCE = Path(agentcontracts_reference.__file__).parent

NOT_UNDER_CONTRACT = ("adapter/", "__main__.py", "sqlite.py", "board.py", "host/turn_engine.py")
"""The drivers, and what no driver runs because a fake takes its place."""

SERVED = ("acp_server.py", "mcp_tools.py", "service/", "replicated/", "gateway.py")
"""What runs only behind a server or in another process, and is left to the mutants in the tests."""


@dataclass(frozen=True)
class Edit:
    id: str
    file: str
    lines: range
    """A case can notice the edit only if it executes one of these."""
    module: libcst.Module
    mutation: Mutation

    @property
    def function(self) -> str:
        return self.id.rpartition(":")[0]

    def source(self) -> str:
        edited = deep_replace(self.module, self.mutation.original_node, self.mutation.mutated_node)
        assert isinstance(edited, libcst.Module)
        return edited.code

    def diff(self) -> str:
        lines = difflib.unified_diff(self.module.code.splitlines(), self.source().splitlines(), n=0)
        return "\n".join(f"  {line[0]} {line[1:].strip()}" for line in list(lines)[3:] if line[0] in "+-")


def edits() -> Iterator[Edit]:
    for path in sorted(SOURCE.rglob("*.py")):
        file = path.relative_to(SOURCE).as_posix()
        if not file.startswith(NOT_UNDER_CONTRACT + SERVED) and path.name != "__init__.py":
            yield from _edits_of(file, path.read_text(encoding="utf-8"))


def _edits_of(file: str, text: str) -> Iterator[Edit]:
    with contextlib.chdir(Path(__file__).parents[1]):  # where mutmut finds its settings
        module, mutations, _, _ = create_mutations(file, text)
    tree, seen = ast.parse(text), Counter[str]()
    for mutation in mutations:
        old, new = map(module.code_for_node, (mutation.original_node, mutation.mutated_node))
        if mutation.source_span is None or _is_prose(mutation.original_node, old):
            continue
        name, lines = _place(tree, mutation.source_span.start_line, len(text.splitlines()))
        seen[change := "".join(f"{name}{old}{new}".split())] += 1
        digest = hashlib.sha256(f"{change}{seen[change]}".encode()).hexdigest()[:6]
        yield Edit(f"{file}:{name}:{digest}", file, lines, module, mutation)


def _is_prose(node: libcst.CSTNode, code: str) -> bool:
    """No contract may read a runtime's wording, so to reword a sentence tests nothing."""
    return isinstance(node, libcst.BaseString) and bool(re.search(r"\w \w+ \w", code))


def _place(tree: ast.Module, line: int, length: int) -> tuple[str, range]:
    """The name of what a line is in, and its statement; outside a function, the whole file."""
    around = [
        node
        for node in ast.walk(tree)  # outermost first
        if isinstance(node, ast.stmt) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    functions = (ast.FunctionDef, ast.AsyncFunctionDef)
    name = ".".join(node.name for node in around if isinstance(node, (*functions, ast.ClassDef))) or "module"
    if not any(isinstance(node, functions) for node in around):
        return name, range(1, length + 1)
    return name, range(around[-1].lineno, (around[-1].end_lineno or 0) + 1)
