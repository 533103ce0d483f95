"""Show which Keras, backend, devices and libraries are here, and what is wrong with them."""

from __future__ import annotations

import argparse
import contextlib
import importlib
import io
import platform
import warnings

from conformance.core.errors import ConformanceError
from conformance.core.settings import Settings


def configure(parser: argparse.ArgumentParser) -> None:
    """The command has no options."""


def execute(options: argparse.Namespace) -> int:

    facts, problems = _examine()
    width = max(len(name) for name in facts)
    for name, value in facts.items():
        print(f"{name:<{width}}  {value}")
    print()
    for problem in problems:
        print(f"Problem: {problem.message}\n    Fix: {problem.hint}")
    if not problems:
        print("No problems found.")
    return 2 if problems else 0


def _examine() -> tuple[dict[str, str], list[ConformanceError]]:
    """Facts about the environment, and what would make verdicts wrong or impossible."""
    from conformance.backends import load_backend
    from conformance.backends.selection import generation
    from conformance.backends.self_test import require_working_hooks
    from conformance.core.builtin_suites import builtin_suites
    from conformance.core.packages import version_of

    facts = {
        "python": platform.python_version(),
        "keras-conformance": version_of("keras-conformance") or "not installed",
    }
    problems: list[ConformanceError] = []
    try:
        backend = load_backend(Settings())
        require_working_hooks(backend)
    except ConformanceError as error:
        facts.update(
            {name: version_of(name) or "not installed" for name in ("tensorflow", "keras")}
        )
        return facts, [error]
    environment = backend.environment()
    facts.update(
        keras=environment.keras,
        backend=environment.backend,
        devices=", ".join(backend.framework.devices()),
        arithmetic=f"{environment.kernels} kernels on the {environment.device}",
        **{
            name: v
            for name, v in environment.packages.items()
            if name not in facts and name != "keras"
        },
    )
    facts.update((f"note {i}", note) for i, note in enumerate(environment.notes, 1))
    problems += backend.adapter.installation_problems()
    suites = {
        name: suite for name, suite in builtin_suites().items() if suite.keras == generation()
    }
    for name, suite in suites.items():
        facts[name] = (suite.is_installed and version_of(name)) or "not installed"
    runnable = [name for name, suite in suites.items() if suite.obstacle(generation()) is None]
    facts["suites"] = ", ".join(runnable) or "none can run here"
    problems += filter(None, (_import_problem(name, suites[name].module) for name in runnable))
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
            f"Install a release of {name} that is made for this Keras and its framework.",
        )
    return None
