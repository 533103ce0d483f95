import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.backends.selection import generation
from conformance.core.builtin_suites import builtin_suites
from conformance.results.storage import read_results
from tests.support.suite_targets import targets_of

# The rest would double the time. `make matrix` holds it to the baseline.
QUICK = "not 512 and (not stress or GroupNormalization)"


def pytest_addoption(parser):
    parser.addoption("--published", default="reports", help="the results for test_published.py")


def pytest_itemcollected(item):
    # So that one worker runs the matrix, once, and one worker builds each target.
    name = getattr(getattr(item, "callspec", None), "params", {}).get("target")
    if "matrix" in item.fixturenames:
        item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group("matrix"))
    elif name is not None:
        item.add_marker(pytest.mark.xdist_group(name))


@pytest.fixture(scope="session")
def matrix(tmp_path_factory):
    """A real run of the built-in suites. CONFORMANCE_TEST_MATRIX names an earlier one to reuse."""
    if "CONFORMANCE_TEST_MATRIX" in os.environ:
        return read_results(Path(os.environ["CONFORMANCE_TEST_MATRIX"]))
    directory = tmp_path_factory.mktemp("matrix")
    command = [sys.executable, "-m", "conformance", "run", "--out=.", "-k", QUICK]
    run = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert run.returncode == 1, run.stdout + run.stderr  # there is no baseline, and real faults
    return read_results(directory)


@pytest.fixture(scope="session")
def cell(cells):
    """`cell(name, policy, check)` works out one cell of the matrix, without the rest."""
    libraries = [name for name, suite in builtin_suites().items() if suite.keras == generation()]
    targets = {name: t for library in libraries for name, t in targets_of(library).items()}
    return lambda name, policy, check: cells(targets[name], policy, check)
