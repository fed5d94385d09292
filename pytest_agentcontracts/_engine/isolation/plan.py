"""What a new interpreter has to load in order to stand in for pytest's process, and how it does that."""

from __future__ import annotations

import ast
import contextlib
import importlib
import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import pluggy
from _pytest.assertion.rewrite import rewrite_asserts

from ..._clock.patching import patched, set_environment
from ..._http import endpoint
from ..._kernel.verdicts import Misuse
from ..._runtimes.child.importing import libraries_loaded
from ..._runtimes.driver import Driver
from ..._wires import registry as wires
from .. import hookspecs, registry
from ..configurations import configurations
from ..early_upstreams import upstreams_of
from ..loading import Adapter, file_of, import_failure, load_adapter
from ..local import local_suite
from ..suite import LOCAL, Suite


@dataclass(frozen=True)
class File:
    """A module that pytest has imported: a ``conftest.py``, a plugin or a test file."""

    name: str
    path: Path

    @classmethod
    def of(cls, module: ModuleType) -> File:
        return cls(module.__name__, Path(str(module.__file__)))


@dataclass(frozen=True)
class Plan:
    """The drivers come from the ``adapter``, which is a spec with its folder, or else from the test file."""

    plugins: Sequence[File] = ()
    adapter: tuple[str, Path] | None = None
    test_file: File | None = None
    folder: Path = field(default_factory=Path.cwd)
    search_path: Sequence[str] = field(default_factory=lambda: list(sys.path))
    environment: Mapping[str, str] = field(default_factory=lambda: dict(os.environ))


class Loaded:
    """A plan's modules. ``after_plugins`` is called before the adapter and the test file are imported."""

    def __init__(self, plan: Plan, after_plugins: Callable[[], None] = lambda: None) -> None:
        before = set(sys.modules)
        plugins = _Plugins("pytest")
        plugins.add_hookspecs(hookspecs)
        test_files = [plan.test_file.path] if plan.test_file else []
        adapters = [file_of(*plan.adapter)] if plan.adapter else []
        if plan.plugins:
            with upstreams_of(*adapters, *test_files):  # a conftest.py may import the application
                for file in plan.plugins:
                    plugins.register(module := _load(file), str(file.path))
                    wires.register(module)
        self.plugins_import_user_code = _has_user_code(before, plan.plugins)
        after_plugins()
        self.suites = registry.suites(plugins.hook)
        set_environment(wires.sdk_variables())
        self.adapter: Adapter | None = None
        if plan.adapter is not None:
            self.adapter = load_adapter(plan.adapter[0], registry.runtimes(plugins.hook), plan.adapter[1])
        with upstreams_of(*test_files):
            self._test_file = _load(plan.test_file) if plan.test_file else None

    def driver(self, key: Sequence[str]) -> type[Driver]:
        """``key`` is the driver's name in the adapter, or the names that lead to it in the test file."""
        found: Any = self._test_file
        try:
            for name in key:
                plain, bracket, rest = name.partition("[")
                found = self.adapter.drivers[name] if self.adapter else getattr(found, plain)
                found = configurations(found)[bracket + rest] if bracket and not self.adapter else found
        except (KeyError, AttributeError):
            raise Misuse(f"The driver {key[-1]} was not there when its file was imported again.") from None
        driver: type[Driver] = found
        return driver

    def suite(self, name: str, driver: type[Driver]) -> Suite:
        if name != LOCAL and name not in self.suites:
            raise Misuse(f"The suite {name!r} has to come from a hook in a module, such as conftest.py.")
        own = [self.adapter.module, sys.modules.get(driver.__module__)] if self.adapter else []
        # A test file's contracts are judged on the adapter's invariants too.
        files = [[one for one in own if one], *([[self._test_file]] if self._test_file else [])]
        local = [local_suite(driver, modules, self.suites.values()) for modules in files]
        return self.suites.get(name, local[-1]).among([*self.suites.values(), *local], driver)


def _has_user_code(before: set[str], plugins: Sequence[File]) -> bool:
    """Whether a module that has been imported since is neither installed, nor ours, nor a plugin's."""
    own = (sys.modules.keys() - before).difference(libraries_loaded(since=before))
    return any(
        getattr(sys.modules[name], "__file__", None)
        and not name.startswith(("pytest_agentcontracts", "agentcontracts_"))
        and not any(f"{plugin.name}.".startswith(f"{name}.") for plugin in plugins)
        for name in own
    )


class _Plugins(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        """As in pytest, a hook needs no decorator. Only our own hooks are called here."""
        if not name.startswith("pytest_agent_"):
            return None
        return super().parse_hookimpl_opts(plugin, name) or {}


class _Rewriting(importlib.machinery.SourceFileLoader):
    def get_code(self, fullname: str) -> CodeType:
        """A failed ``assert`` shows its values, as in pytest's process."""
        source = self.get_data(self.path)
        tree = ast.parse(source, self.path)
        rewrite_asserts(tree, source, self.path)
        return compile(tree, self.path, "exec", dont_inherit=True)


def _load(file: File) -> ModuleType:
    try:
        with _keeping_the_environment():
            return _execute(file.name, file.path)
    except BaseException as error:
        problem = import_failure(f"{file.path.name} failed to import in a scenario's process", error)
        raise Misuse(f"{problem}\npytest's hooks and fixtures do not run there.") from None


def _execute(name: str, path: Path) -> ModuleType:
    if (known := sys.modules.get(name)) is not None and getattr(known, "__file__", None) == str(path):
        return known
    folder = path.parent.parent if path.name == "__init__.py" else path.parent
    if (package := name.rpartition(".")[0]) and package not in sys.modules:
        _execute(package, folder / "__init__.py")
    spec = importlib.util.spec_from_file_location(name, path, loader=_Rewriting(name, str(path)))
    assert spec is not None and spec.loader is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if path.exists():  # a package needs no __init__.py
        spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def _keeping_the_environment() -> Iterator[None]:
    """This file has run in pytest's process already, and the variables that it set there are the true ones.

    One of them may name a service that lives in that process. And a key that the file loads from ``.env``
    must not replace the fake's.
    """
    inherited, assign = set(os.environ), type(os.environ).__setitem__

    def assign_if_new(variables: Any, name: str, value: str) -> None:
        names_the_fake = isinstance(value, str) and value.startswith(endpoint.origin())
        if name not in inherited or names_the_fake:
            assign(variables, name, value)

    with patched([(type(os.environ), "__setitem__", assign_if_new)]):
        yield
