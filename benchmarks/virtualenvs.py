"""A virtualenv and a clean environment for each example whose framework cannot share ours."""

from __future__ import annotations

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

ROOT = Path(__file__).resolve().parent.parent

NO_TELEMETRY = {"DO_NOT_TRACK": "1", "OTEL_SDK_DISABLED": "true"}


def pins_in(folder: str) -> dict[str, str]:
    lines = (ROOT / folder / "requirements.txt").read_text(encoding="utf-8-sig").splitlines()
    requirements = [Requirement(line) for line in lines if line.strip() and not line.startswith("#")]
    return {one.name: str(one.specifier).removeprefix("==") for one in requirements}


def python_of(folder: str) -> Path:
    return ROOT / f".venv-{Path(folder).name}" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def install(folder: str) -> Path:
    """The interpreter of a virtualenv that has the folder's requirements.txt and this project."""
    python, uv = python_of(folder), find_uv_bin()
    if not python.exists():
        subprocess.run([uv, "venv", "--quiet", "--python", sys.executable, python.parents[1]], check=True)
    requirements = ROOT / folder / "requirements.txt"
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--python", python, "-r", requirements, "-e", ROOT], check=True
    )
    return python


def site_packages(folder: str) -> Path:
    return next(python_of(folder).parents[1].glob("**/site-packages"))


def clean_environment(home: Path, variables: Mapping[str, str]) -> dict[str, str]:
    """None of the user's keys, profiles or settings reach a third party's code."""
    needed = {name: os.environ[name] for name in ("PATH", "TMPDIR", "SYSTEMROOT") if name in os.environ}
    return {
        **needed,
        "HOME": str(home),
        "USERPROFILE": str(home),
        "LANG": "C.UTF-8",
        **NO_TELEMETRY,
        **variables,
    }
