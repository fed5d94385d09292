"""Finds the drivers that ``--agent-runtime SPEC`` names."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import re
import sys
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from .._clock.patching import environment
from .._kernel.text import describe_error
from .._kernel.verdicts import Misuse, unknown
from .._runtimes.driver import Driver, is_driver, kind_of, validate
from .._wires.registry import sdk_variables
from .configurations import configurations
from .early_upstreams import upstreams_of

Drivers = Sequence[type[Driver]]


@dataclass(frozen=True)
class Adapter:
    """``drivers`` go by the names that select them in ``source``. A named runtime has no ``module``."""

    source: str
    module: ModuleType | None
    drivers: Mapping[str, type[Driver]]


def load_drivers(spec: str, named: Mapping[str, Drivers], folder: Path) -> Drivers:
    return list(dict.fromkeys(load_adapter(spec, named, folder).drivers.values()))


def load_adapter(spec: str, named: Mapping[str, Drivers], folder: Path) -> Adapter:
    """A relative file, or a dotted module, is looked for from ``folder``."""
    source, name = split_spec(spec)
    module = None
    if source in named and not (folder / source).is_file():
        drivers = {driver.__name__: driver for driver in named[source]}
        # `reference:Name` also finds a driver of `reference-wires`. Without a name, those need not be loaded.
        family = [one for one in named if name and one.startswith(f"{source}-")]
        found = {driver.__name__: driver for one in family for driver in named[one]} | drivers
    else:
        with upstreams_of(file_of(spec, folder)):
            module = _import(source, folder, named)
        found = {key: one for key, one in vars(module).items() if is_driver(one) and kind_of(one) is not one}
        drivers = _defined_in(module, found)
    if name and (plain := name.partition("[")[0]) not in found:
        raise unknown(f"driver in {source}:", name, found)
    drivers = {
        key + ending: configured
        for key, driver in ({plain: found[plain]} if name else drivers).items()
        for ending, configured in configurations(driver).items()
    }
    if "[" in name and name not in drivers:
        raise unknown(f"configuration in {source}:", name, drivers)
    drivers = {name: drivers[name]} if "[" in name else drivers
    if not drivers:
        raise Misuse(
            f"{source} defines no driver. Add a subclass of TurnDriver with a run(self, prompt) method."
        )
    for driver in drivers.values():
        validate(driver)
    return Adapter(source, module, drivers)


def split_spec(spec: str) -> tuple[str, str]:
    """The file or module of an ``--agent-runtime``, and the driver that it selects, if any."""
    found = re.fullmatch(r"(.*?):([^\W\d]\w*(?:\[.*\])?)", spec.strip())
    return (found[1], found[2]) if found else (spec.strip(), "")


def _names_a_file(source: str, path: Path) -> bool:
    return path.is_file() or source.endswith(".py") or not all(map(str.isidentifier, source.split(".")))


def file_of(spec: str, folder: Path) -> Path:
    """Where the adapter is, if it is in this folder at all."""
    path = folder / os.path.expanduser(source := split_spec(spec)[0])
    return path if _names_a_file(source, path) else folder.joinpath(*source.split(".")).with_suffix(".py")


def _defined_in(module: ModuleType, found: Mapping[str, type[Driver]]) -> dict[str, type[Driver]]:
    """Leaves out shared base classes: those that are private, or abstract and built upon."""
    own = {key: one for key, one in found.items() if one.__module__ == module.__name__ and key[0] != "_"}
    return {key: one for key, one in own.items() if not (inspect.isabstract(one) and one.__subclasses__())}


def _import(source: str, folder: Path, named: Mapping[str, Drivers]) -> ModuleType:
    path = folder / os.path.expanduser(source)
    is_file = _names_a_file(source, path)
    if is_file and not path.is_file():
        problem = "is a folder: name the adapter's file in it" if path.is_dir() else "does not exist"
        raise Misuse(f"The adapter {source} {problem} (looked for {path.absolute()}).")
    try:
        with environment(sdk_variables()):
            if is_file:
                return _import_file(path.resolve(), folder)
            _add_to_path(folder)
            return importlib.import_module(source)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # sys.exit() and pytest.importorskip() raise no Exception
        if (
            isinstance(error, ModuleNotFoundError)
            and f"{source}.".startswith(f"{error.name}.")
            and not is_file
        ):
            options = ", ".join(map(repr, named))
            raise Misuse(
                f"No module named {source!r}. Name a .py file, a dotted module, or {options}."
            ) from None
        raise import_failure(f"The adapter {source} failed to import", error) from None


def _import_root(path: Path) -> Path:
    """The folder from which a file has its dotted name."""
    root = path.parent
    while (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root


def _import_file(path: Path, folder: Path) -> ModuleType:
    root = _import_root(path)
    _add_to_path(folder)
    _add_to_path(root)
    _add_to_path(path.parent, first=root == path.parent)
    name = ".".join(path.relative_to(root).with_suffix("").parts)
    while (loaded := sys.modules.get(name)) is not None:
        if getattr(loaded, "__file__", None) == str(path):
            return loaded
        name += "_adapter"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.machinery.ModuleSpec(name, loader, origin=str(path)))
    module.__file__ = str(path)
    sys.modules[name] = module
    try:
        loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return module


def _add_to_path(folder: Path, *, first: bool = True) -> None:
    if str(folder) not in sys.path:
        sys.path.insert(0 if first else len(sys.path), str(folder))


def import_failure(what: str, error: BaseException) -> Misuse:
    return Misuse(f"{what}: {describe_error(error)}{_place(error)}")


def _place(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [
        frame
        for frame in frames
        if not frame.filename.startswith(str(Path(__file__).parent)) and "importlib" not in frame.filename
    ]
    shown = own if len(own) < 3 else [own[0], own[-1]]
    return "".join(f"\n  {frame.filename}:{frame.lineno}: {frame.line}" for frame in shown)
