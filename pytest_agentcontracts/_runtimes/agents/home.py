"""What an agent finds around it: a fresh HOME, an empty working folder and a clean environment."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ..._http import endpoint
from ..._wires import DEFAULT
from ..._wires.registry import named_wire, sdk_variables
from ..incarnation import Surroundings
from ..view import timeout_values
from .recipe import ADDRESSES, Recipe, fill


class Home:
    """One scenario's. It keeps its path across a crash, since agents file their sessions under that."""

    def __init__(self, recipe: Recipe, around: Surroundings) -> None:
        self._recipe, root = recipe, around.folder().resolve()
        self.path, self.work, self._temporary = root / "home", root / "work", root / "tmp"
        self._server = root / "mcp-server"
        self.session: str | None = None
        """The conversation that a successor takes up."""
        self.has_completed_a_turn = False
        self._values = {
            "origin": endpoint.origin(),
            # A wire that is found out later must not change the address with which it was found.
            "base_url": endpoint.origin() + named_wire(recipe.attributes.get("wire", DEFAULT)).base_path,
            "api_key": around.provider.api_key,
            "model": around.provider.model,
            "max_rounds": str(around.max_rounds()),
            **timeout_values(around.timeout()),
            "home": str(self.path),
            "python": sys.executable,
            "mcp_command": str(self._server),
            "mcp_url": f"{endpoint.origin()}/mcp",
        }
        for folder in (self.path, self.work, self._temporary):
            folder.mkdir()
        files = {self.path / name: fill(text, self._values) for name, text in recipe.files.items()}
        for file, text in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
        around.core.record("runtime.configured", "", {"files": set(map(Path.resolve, files))}, quiet=True)

    def serve_mcp_by(self, command: Sequence[str]) -> None:
        """``${mcp_command}`` is one program with no arguments, so that it fits any agent's configuration."""
        self._server.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n", encoding="utf-8")
        self._server.chmod(0o700)

    def fill(self, text: str, **of_the_turn: str) -> str:
        return fill(text, self._values | of_the_turn)

    def environment(self, **of_the_turn: str) -> dict[str, str | None]:
        """Of the user's variables, it has only PATH. The SDKs' own stand in for what a recipe leaves out."""
        given = self._recipe.placeholders()
        return {
            **({} if given & ADDRESSES and "api_key" in given else sdk_variables()),
            "PATH": os.environ.get("PATH", os.defpath),
            "HOME": str(self.path),
            "TMPDIR": str(self._temporary),
            "LANG": "C.UTF-8",
            "DO_NOT_TRACK": "1",
            **{name: self.fill(text, **of_the_turn) for name, text in self._recipe.env.items()},
        }
