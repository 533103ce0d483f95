"""Find the suites that come with the package: `<import name>_suite.py`, one for each library."""

from __future__ import annotations

import importlib.util
from pathlib import Path
from typing import NamedTuple

_SUFFIX = "_suite.py"


class Suite(NamedTuple):
    module: str
    path: Path

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None


def builtin_suites() -> dict[str, Suite]:
    """By distribution name. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parent
    directory = package / "suites" if (package / "suites").is_dir() else package.parent / "suites"
    suites = (Suite(p.name[: -len(_SUFFIX)], p) for p in sorted(directory.glob(f"*{_SUFFIX}")))
    return {suite.module.replace("_", "-"): suite for suite in suites}
