"""The targets of the built-in suites."""

from importlib import import_module

import pytest

from conformance.backends.selection import generation
from conformance.core.builtin_suites import builtin_suites
from conformance.core.packages import unmet
from conformance.results.cells import ERROR
from tests.support.verdicts import outcomes


def targets_of(library):
    """By name. The test skips where the suite cannot run."""
    suite = builtin_suites()[library]
    obstacle = suite.obstacle(generation())
    if obstacle:
        pytest.skip(obstacle.message)
    return {target.name: target for target in import_module(f"suites.{suite.path.stem}").TARGETS}


def each_target():
    """Those of every suite that runs here, as test parameters."""
    return [
        pytest.param(target, id=f"{suite.module}-{name}")
        for library, suite in builtin_suites().items()
        if suite.obstacle(generation()) is None
        for name, target in targets_of(library).items()
        if "pretrained" not in target.marks and unmet(target.requires) is None
    ]


def errors_of(target):
    found = outcomes(target, profile="quick")
    return [(*key, outcome.message) for key, outcome in found.items() if outcome.status == ERROR]
