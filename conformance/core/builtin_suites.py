"""Find the suites that come with the package: `<import name>_suite.py`, one for each library.

Each says where it runs in constants, which are read without importing it: `KERAS` (2 or 3), and
`LIBRARY`, a requirement as for pip.
"""

from __future__ import annotations

import ast
import functools
import importlib.util
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

from conformance.core.errors import ConformanceError
from conformance.core.packages import version_of

_SUFFIX = "_suite.py"
_WAY_TO_KERAS = {
    2: "Use TensorFlow 2.15 or older, or install tf-keras and set TF_USE_LEGACY_KERAS=1.",
    3: "Use an environment with Keras 3, and leave TF_USE_LEGACY_KERAS unset.",
}


class Suite(NamedTuple):
    module: str
    path: Path
    library: Requirement
    keras: int

    @property
    def is_installed(self) -> bool:
        return importlib.util.find_spec(self.module) is not None

    def obstacle(self, generation: int) -> ConformanceError | None:
        """Why it cannot run here, where Keras is of this generation."""
        name = self.library.name
        if self.keras != generation:
            return ConformanceError(
                "wrong-keras",
                f"The {name} suite is for Keras {self.keras}, and this is Keras {generation}.",
                _WAY_TO_KERAS[self.keras],
            )
        wanted = f"'{self.library}'" if self.library.specifier else name
        install = f"Run `pip install {wanted}`."
        if not self.is_installed:
            return ConformanceError("missing-library", f"{name} is not installed.", install)
        version = version_of(name)
        if version and not self.library.specifier.contains(version, prereleases=True):
            message = f"The {name} suite needs {self.library}, and {version} is installed."
            return ConformanceError("missing-library", message, install)
        return None


def builtin_suites() -> dict[str, Suite]:
    """By distribution name. A wheel has them inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    directory = package / "suites" if (package / "suites").is_dir() else package.parent / "suites"
    suites = map(_read, sorted(directory.glob(f"*{_SUFFIX}")))
    return {suite.library.name: suite for suite in suites}


def suite_named(name: str) -> Suite | None:
    """The suite with this distribution name, import name or path."""
    for known, suite in builtin_suites().items():
        if name.replace("_", "-") == known or name == suite.module:
            return suite
    path = Path(name).resolve()
    return next((s for s in builtin_suites().values() if s.path.resolve() == path), None)


@functools.lru_cache(maxsize=None)
def _read(path: Path) -> Suite:
    constants = {
        node.targets[0].id: node.value
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    }
    library, keras = (ast.literal_eval(constants[name]) for name in ("LIBRARY", "KERAS"))
    return Suite(path.name[: -len(_SUFFIX)], path, Requirement(library), keras)
