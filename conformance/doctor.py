"""Look the environment over for what would make verdicts wrong or impossible."""

from __future__ import annotations

import contextlib
import importlib
import io
import platform
import warnings

from conformance.backends import load_backend
from conformance.builtin_suites import builtin_suites
from conformance.errors import ConformanceError
from conformance.packages import version_of
from conformance.settings import Settings


def examine() -> tuple[dict[str, str], list[ConformanceError]]:
    facts = {
        "python": platform.python_version(),
        "keras-conformance": version_of("keras-conformance") or "not installed",
    }
    problems: list[ConformanceError] = []
    try:
        backend = load_backend(Settings())
    except ConformanceError as error:
        facts.update(
            {name: version_of(name) or "not installed" for name in ("tensorflow", "keras")}
        )
        return facts, [error]
    environment = backend.environment()
    facts.update(
        keras=environment.keras,
        backend=environment.backend,
        devices=", ".join(backend.devices()),
        arithmetic=f"{environment.kernels} kernels on the {environment.device}",
        **{
            name: v
            for name, v in environment.packages.items()
            if name not in facts and name != "keras"
        },
    )
    facts.update((f"note {i}", note) for i, note in enumerate(environment.notes, 1))
    problems += backend.installation_problems()
    for name, suite in builtin_suites().items():
        facts[name] = (suite.is_installed and version_of(name)) or "not installed"
        problem = _import_problem(name, suite.module) if suite.is_installed else None
        problems += [problem] if problem else []
    return facts, problems


def _import_problem(name: str, module: str) -> ConformanceError | None:
    try:
        with warnings.catch_warnings(), contextlib.redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            importlib.import_module(module)
    except Exception as error:
        return ConformanceError(
            "broken-library",
            f"{name} does not import: {type(error).__name__}: {error}",
            f"Install a release of {name} that is made for this TensorFlow.",
        )
    return None
