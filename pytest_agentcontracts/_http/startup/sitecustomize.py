"""Is run by each Python that a scenario with origins starts, before its own. See ``redirection``."""

import importlib.machinery
import importlib.util
import json
import os
import runpy
import sys

_HERE = os.path.dirname(__file__)


def _redirect() -> None:
    redirection = runpy.run_path(os.path.join(_HERE, os.pardir, "redirection.py"))
    if settings := os.environ.get(redirection["SETTINGS"]):
        for target, name, value in redirection["replacements"](**json.loads(settings)):
            setattr(target, name, value)


def _run_the_hidden_one() -> None:
    spec = importlib.machinery.PathFinder.find_spec(__name__, [one for one in sys.path if one != _HERE])
    if spec is not None and spec.loader is not None:
        sys.modules[__name__] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    _redirect()
    _run_the_hidden_one()
