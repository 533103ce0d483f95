import os
import subprocess
import sys
from pathlib import Path

import pytest

from conformance.results.storage import read_results

# The rest would double the time. `make matrix` holds it to the baseline.
QUICK = "not 512 and (not stress or GroupNormalization)"


def pytest_itemcollected(item):
    # So that one worker runs the matrix, once.
    if "matrix" in item.fixturenames:
        item.add_marker(pytest.mark.xdist_group("matrix"))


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
