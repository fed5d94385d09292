"""Tells isolation what pytest has loaded, and lends it the terminal."""

from __future__ import annotations

import sys
from pathlib import Path
from types import ModuleType

import pytest

from .._engine.isolation.plan import File, Plan
from .._engine.isolation.template import Isolation, Template
from .._kernel.text import printable
from .._kernel.timeouts import Timeouts


class Workers:
    """A run's templates: one for each adapter, each test file with drivers, and each pair of the two."""

    def __init__(self, config: pytest.Config, timeouts: Timeouts) -> None:
        self._config = config
        self._isolation = Isolation(timeouts, self._ask)
        self._templates: dict[object, Template] = {}
        config.add_cleanup(self._isolation.close)

    def template(
        self, adapter: tuple[str, Path] | None = None, test_file: ModuleType | None = None
    ) -> Template:
        """It will have the environment and the search path as they are now."""
        if (key := (adapter, test_file)) not in self._templates:
            file = File.of(test_file) if test_file else None
            self._templates[key] = Template(self._isolation, Plan(self._plugins(file), adapter, file))
        return self._templates[key]

    def _plugins(self, test_file: File | None) -> list[File]:
        """The modules with a hook of ours, and the ``conftest.py`` files that apply."""
        plugins = [plugin for _, plugin in self._config.pluginmanager.list_name_plugin()]
        modules = [one for one in plugins if isinstance(one, ModuleType) and getattr(one, "__file__", None)]

        def applies(module: ModuleType) -> bool:
            path = File.of(module).path
            is_above = test_file is None or path.parent in test_file.path.parents
            has_hook = any(name.startswith("pytest_agent_") for name in vars(module))
            return has_hook or (path.name == "conftest.py" and is_above)

        return [File.of(module) for module in modules if applies(module)]

    def _ask(self, text: str) -> str:
        """Show what a debugger has printed, and read its next command."""
        if hasattr(self._config, "workerinput"):  # xdist's workers have no terminal
            return "continue\n"
        if (capture := self._config.pluginmanager.getplugin("capturemanager")) is not None:
            capture.suspend_global_capture(in_=True)
        try:
            print(printable(text), end="", flush=True)
            command = sys.stdin.readline()
        finally:
            if capture is not None:
                capture.resume_global_capture()
        if command.strip() in ("q", "quit", "exit"):
            pytest.exit("Quitting debugger")
        return command
