"""SIGTERM keeps what was finished, blames no layer, and leaves no process behind."""

import re
import signal
import subprocess
import sys

import pytest

from conformance.results.storage import read_results
from tests.support.cancelling import (
    DISASTERS,
    cancel,
    to_the_command,
    to_the_group,
    to_the_worker_first,
)

pytestmark = pytest.mark.slow

LIBRARY = """
import keras
from disasters import announce_and_sleep


class Fine(keras.layers.Layer):
    def call(self, x):
        return x * 2


class Slow(keras.layers.Layer):
    def call(self, x):
        if self.compute_dtype == "{dtype}":
            announce_and_sleep()
        return x * 2
"""
TARGETS = """
import conformance
from library import Fine, Slow

X = [conformance.floats(8, 4)]


@conformance.parametrize(conformance.Target("Fine", Fine, X), conformance.Target("Slow", Slow, X))
def test_it(case):
    case.run()
"""
RUN = ("conformance", "run", "test_it.py", "--out=out", "--check=forward", "-n1")
PYTEST = ("pytest", "-pno:randomly", "--conformance-report=out", "--conformance-check=forward")
SCAN = ("conformance", "scan", "library", "--out=out", "--check=forward", "-n1")
slow = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    (tmp_path / "disasters.py").write_text(DISASTERS)
    (tmp_path / "library.py").write_text(LIBRARY.format(dtype="float16"))
    (tmp_path / "test_it.py").write_text(TARGETS)
    return tmp_path


@pytest.mark.parametrize(
    ("command", "how"),
    [
        (RUN, to_the_group),
        pytest.param(PYTEST, to_the_command, marks=slow),
        pytest.param(RUN, to_the_command, marks=slow),
        pytest.param(RUN, to_the_worker_first, marks=slow),
        pytest.param((*PYTEST, "-n1"), to_the_group, marks=slow),
        pytest.param(SCAN, to_the_command, marks=slow),
    ],
)
def test_a_run_keeps_its_finished_cells(project, command, how):
    run = cancel(project, how, *command)
    assert run.status == 2, run.output
    results = read_results(project / "out")
    assert results.interrupted
    assert [(cell.target, cell.status) for cell in results.cells] == [
        *[("Fine", "pass")] * 3,
        ("Slow", "pass"),
    ]


def resumed(project):
    """The library's files stay as they are, since a change to them would start the scan afresh."""
    (project / "disasters.py").write_text("def announce_and_sleep(): pass")
    command = [sys.executable, "-m", *SCAN, "--resume"]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


def test_a_search_keeps_its_finished_classes_under_another_name_and_resumes(project):
    (project / "library.py").write_text(LIBRARY.format(dtype="float32"))
    run = cancel(project, to_the_command, *SCAN)
    assert run.status == 2, run.output
    (suite,) = (project / "out").glob("*.py")
    assert suite.name == "library_scan_partial.py"
    assert suite.name in run.output
    text = suite.read_text()
    assert "1 of 2 layer classes (50%) before the search was interrupted" in text
    assert 'Target("Fine"' in text
    assert "# Not searched: Slow" in text
    run = resumed(project)
    assert run.returncode == 0, run.stdout + run.stderr
    assert re.findall(r"1 target +(\w+)", run.stderr) == ["Slow"]
    assert "covered 2 of 2 layer classes" in run.stdout
    assert [path.name for path in (project / "out").glob("library_*")] == ["library_scan.py"]


@slow
def test_a_resumed_scan_runs_only_the_cases_that_are_left(project):
    assert cancel(project, to_the_command, *SCAN).status == 2
    progress = project / "out" / "library_scan_progress.json"
    progress.write_text(progress.read_text().replace('"message": ""', '"message": "kept"'))
    run = resumed(project)
    assert run.returncode == 0, run.stdout + run.stderr
    results = read_results(project / "out")
    assert not results.interrupted
    assert [cell.message for cell in results.cells] == ["kept"] * 4 + [""] * 2


def test_a_run_without_targets_dies_as_it_always_did(project):
    (project / "test_it.py").write_text("from disasters import announce_and_sleep as test_it")
    assert cancel(project, to_the_command, "pytest").status == -signal.SIGTERM


@slow
def test_the_timeout_ends_a_case_that_holds_the_interpreters_lock(project):
    library = LIBRARY.format(dtype="float16").replace("announce_and_sleep", "deadlock")
    (project / "library.py").write_text(library)
    command = [sys.executable, "-m", *RUN, "--timeout=20"]
    assert subprocess.run(command, cwd=project, capture_output=True, timeout=600).returncode == 1
    cells = read_results(project / "out").cells
    assert [cell.cause for cell in cells] == [*[None] * 4, "timeout", None]
