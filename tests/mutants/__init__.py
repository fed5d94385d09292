"""Broken runtimes. Each is the reference with one realistic mistake, made as an edit to its source."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import itertools
import pkgutil
import sys
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import agentcontracts_reference

SOURCE = Path(agentcontracts_reference.__file__).parent
_copies = itertools.count()


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    old: str
    new: str
    catches: list = field(default_factory=list)
    wire: str | None = None
    more: tuple = ()
    driver: str | None = None

    def also(self, file, old, new):
        return replace(self, more=(*self.more, (file, old, new)))

    def sources(self):
        edited = {}
        for file, old, new in [(self.file, self.old, self.new), *self.more]:
            text = edited.get(SOURCE / file) or (SOURCE / file).read_text(encoding="utf-8")
            assert text.count(old) == 1, f"{self.name}: {old!r} is in {file} {text.count(old)} times"
            edited[SOURCE / file] = text.replace(old, new)
        return edited

    @contextmanager
    def drivers(self):
        """The drivers of a copy of the reference that has this mistake."""
        finder = _Copy(f"mutant_{next(_copies)}", self.sources())
        sys.meta_path.insert(0, finder)
        try:
            adapter = importlib.import_module(f"{finder.package}.adapter")
            others = {"service": adapter.SERVICES + adapter.PROTOCOLS, "mcp_tools.py": adapter.MCP_CLIENTS}
            others["replicated"] = adapter.REPLICATED
            yield others.get(self.file.partition("/")[0], adapter.DRIVERS) + adapter.MESSAGING
        finally:
            sys.meta_path.remove(finder)
            for name in [name for name in sys.modules if name.partition(".")[0] == finder.package]:
                del sys.modules[name]

    def pick(self, drivers, suite, contract=None, case=None):
        """The first driver that the contract applies to."""
        needs, unless = (contract.needs_of(case), contract.unless) if contract else (set(), set())
        return next(
            driver
            for driver in drivers
            if suite.judges(driver)
            and self.driver in (None, driver.__name__)
            and self.wire in (None, getattr(driver, "wire", None))
            and suite.needs | needs <= set(driver.features)
            and not unless & set(driver.features)
        )


class _Edited(importlib.machinery.SourceFileLoader):
    def __init__(self, name, path, text):
        super().__init__(name, path)
        self.text = text

    def get_code(self, name):  # bypasses the bytecode cache, which is the original's
        return compile(self.text, self.path, "exec", dont_inherit=True)


class _Copy(importlib.abc.MetaPathFinder):
    def __init__(self, package, edited):
        self.package, self.edited = package, edited

    def find_spec(self, name, path=None, target=None):
        package, *parts = name.split(".")
        if package != self.package:
            return None
        base = SOURCE.joinpath(*parts)
        file = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
        loader = _Edited(name, str(file), self.edited[file]) if file in self.edited else None
        return importlib.util.spec_from_file_location(name, file, loader=loader) if file.exists() else None


def everything():
    """Each mutant, by `<module>.<name>`."""
    modules = [
        importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)
    ]
    return {
        f"{module.__name__.rpartition('.')[2]}.{mutant.name}": mutant
        for module in modules
        for mutant in module.MUTANTS
    }
