"""A captured layer that kills or hangs its process costs neither the tests nor other layers."""

import re
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from conformance.results.storage import read_results
from tests.support.cancelling import DISASTERS, cancel, to_the_command

pytestmark = pytest.mark.slow

LIBRARY = """
import os

import keras
from disasters import announce_and_sleep, deadlock


class Fine(keras.layers.Layer):
    def __init__(self, then=None, **options):
        super().__init__(**options)
        self.then = then or (lambda x: x)

    def call(self, x):
        return self.then(x * 2)


def disastrous(name, disaster):
    def call(self, x):
        if self.compute_dtype == "float16":
            disaster()
        return x * 2

    return type(name, (keras.layers.Layer,), {"call": call, "__module__": __name__})


Aborts, Hangs = disastrous("Aborts", os.abort), disastrous("Hangs", deadlock)
Sleeps, Once = disastrous("Sleeps", announce_and_sleep), disastrous("Once", lambda: None)
"""
TESTS = """
import os, pathlib

import keras
import library


def rows():
    # The shape differs each time that a test runs.
    with open("runs", "a") as runs:
        print(file=runs)
    return keras.ops.ones((os.path.getsize("runs") + 1, 4))


def test_fine(tmp_path):
    (tmp_path / "kept").write_text(str(os.getpid()))
    library.Fine(lambda x: x + 1)(rows())


def test_aborts():
    library.Aborts()(rows())


def test_hangs():
    library.Hangs()(rows())


def test_sleeps():
    library.Sleeps()(rows())


def test_once():
    pathlib.Path("once").touch(exist_ok=False)
    library.Once()(rows())


def test_fails():
    assert not rows().shape
"""
PYTEST = ("pytest", "-pno:randomly", "--conformance-capture", "--conformance-report=out")
CASES = [f"--conformance-{o}" for o in ("policy=mixed_float16", "check=forward", "check=dtypes")]
SOUND = [("pass", None)] * 2
slow = pytest.mark.slow


@pytest.fixture
def project(tmp_path):
    for name, text in (("disasters", DISASTERS), ("library", LIBRARY), ("test_it", TESTS)):
        (tmp_path / f"{name}.py").write_text(text)
    return tmp_path


def capture(project, *options):
    command = [sys.executable, "-m", *PYTEST, *CASES, *options]
    return subprocess.run(command, cwd=project, capture_output=True, text=True)


def outcomes(project):
    found = {}
    for cell in read_results(project / "out").cells:
        found.setdefault(re.match(r"\w+", cell.target)[0], []).append((cell.status, cell.cause))
    return found


@pytest.mark.parametrize("workers", ["-n0", pytest.param("-n1", marks=slow)])
def test_a_crash_costs_only_its_own_cells(project, workers):
    options = ("-k=not hangs and not sleeps", "--junitxml=junit.xml", "--basetemp=temporary")
    run = capture(project, workers, *options)
    assert run.returncode == 1, run.stdout + run.stderr
    crash = [("fail", "process-crash"), ("skip", None)]
    assert outcomes(project) == {"Aborts": crash, "Fine": SOUND, "Once": SOUND}
    assert "The process died of SIGABRT in forward under mixed_float16." in run.stdout
    assert "--conformance-no-isolation" in run.stdout
    assert "Checked without a timeout or protection from crashes: 1." in run.stdout
    cases = ElementTree.parse(project / "junit.xml").iter("testcase")
    own = {c.get("name"): len(c) for c in cases if c.get("classname") == "test_it"}
    assert own == {"test_fine": 0, "test_aborts": 0, "test_once": 0, "test_fails": 1}
    assert list((project / "temporary").rglob("kept"))
    assert "deselected" in read_results(project / "out").uncollected[0]


@slow
def test_a_capture_that_loses_a_worker_is_partial(project):
    (project / "test_dying.py").write_text("import os\ndef test_dies(): os.abort()")
    run = capture(project, "-n1", "test_dying.py", "test_it.py::test_fine")
    assert run.returncode == 1, run.stdout + run.stderr
    assert "dead worker" in read_results(project / "out").uncollected[0]


@slow
@pytest.mark.parametrize("workers", ["-pno:xdist", "-n1"])
def test_a_hang_in_native_code_ends_at_the_timeout(project, workers):
    run = capture(project, workers, "-k=fine or hangs", "--timeout=30")
    assert run.returncode == 1, run.stdout + run.stderr
    assert outcomes(project) == {"Fine": SOUND, "Hangs": [("error", "timeout")] * 2}
    assert "2 failed, 4 passed" in run.stdout


@slow
def test_a_cancelled_capture_is_partial_though_each_checked_call_is_whole(project):
    options = ("-k=fine or sleeps", "-Werror::pytest.PytestWarning")
    run = cancel(project, to_the_command, *PYTEST, *options)
    assert run.status == 2, run.output
    assert "Warning" not in run.output
    assert set(outcomes(project)) == {"Fine"}
    results = read_results(project / "out")
    assert results.interrupted
    assert not results.gaps
