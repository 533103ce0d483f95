"""A layer that kills or hangs its process costs `conformance check` only its own cells."""

import subprocess
import sys

import pytest

from conformance.results.storage import read_results
from tests.support.cancelling import (
    DISASTERS,
    cancel,
    ctrl_c,
    to_the_command,
    to_the_group,
    to_the_worker_first,
)

pytestmark = pytest.mark.slow

MODELS = """
import os, signal

import keras
from disasters import announce_and_sleep, deadlock, segfault

DISASTERS = {
    "abort": os.abort,
    "segfault": segfault,
    "exit": lambda: os._exit(0),
    "killed": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "greedy": lambda: bytearray(2**35),
    "deadlock": deadlock,
    "sleep": announce_and_sleep,
}


class Risky(keras.layers.Layer):
    def compute_output_shape(self, shape):
        return shape

    def call(self, x):
        dtype, _, disaster = os.environ["DISASTER"].partition(":")
        if self.compute_dtype == dtype:
            DISASTERS[disaster]()
        return x * 2


def make():
    return keras.Sequential([keras.Input((4,)), keras.layers.Dense(4), Risky()])
"""
CHECK = ("conformance", "check", "models:make", "--out=out", "--policy=mixed_float16")
ROWS = ("(whole model)", "layers.1 (Risky)")
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "disasters.py").write_text(DISASTERS)
    (tmp_path / "models.py").write_text(MODELS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def check(monkeypatch, disaster, *options):
    monkeypatch.setenv("DISASTER", disaster)
    return subprocess.run([sys.executable, "-m", *CHECK, *options], capture_output=True, text=True)


def unsound(project):
    cells = read_results(project / "out").cells
    assert len(cells) == 3 * 2 * 4
    return {(c.target, c.check): c for c in cells if c.status != "pass"}


@pytest.mark.parametrize(
    ("disaster", "how"),
    [("abort", "of SIGABRT"), pytest.param("exit", "with status 0", marks=slow)],
)
def test_a_crash_is_a_failure_of_its_layer_with_a_recipe(project, monkeypatch, disaster, how):
    run = check(monkeypatch, f"float16:{disaster}")
    assert run.returncode == 1, run.stderr
    assert "safe with these layers in float32: layers.1\n" in run.stdout
    assert run.stderr.count("Checking the whole model under float32") == 1
    cells = unsound(project)
    assert {row for row, _ in cells} == set(ROWS)
    for row in ROWS:
        crash = cells[row, "forward"]
        assert (crash.status, crash.cause) == ("fail", "process-crash")
        assert crash.message == f"The process died {how} in forward under mixed_float16."
        assert crash.reproducer.command.endswith(" --no-isolation")
        assert 'keep_float32=["layers.1"]' in crash.workarounds[0].snippet
        assert cells[row, "parity"].message == "Rests on forward, which fails under mixed_float16."


@slow
def test_a_hang_in_native_code_is_a_timeout_with_a_recipe(project, monkeypatch):
    run = check(monkeypatch, "float16:deadlock", "--timeout=20")
    assert run.returncode == 1, run.stderr
    assert "safe with these layers in float32: layers.1\n" in run.stdout
    cells = unsound(project)
    assert [(cell.status, cell.cause) for cell in cells.values()] == [("error", "timeout")] * 8


@slow
@pytest.mark.parametrize("disaster", ["killed", "greedy"])
def test_a_lack_of_memory_gives_no_verdict(project, monkeypatch, disaster):
    run = check(monkeypatch, f"float16:{disaster}", "--memory-limit=16")
    assert run.returncode == 1, run.stderr
    assert "mixed_float16: no verdict" in run.stdout
    assert {cell.cause for cell in unsound(project).values()} == {"out-of-memory"}


@slow
def test_a_crash_while_loading_is_one_line(project, monkeypatch):
    (project / "models.py").write_text("from disasters import segfault as make")
    run = check(monkeypatch, "")
    assert run.returncode == 2
    assert "Traceback" not in run.stderr
    assert "died of SIGSEGV in loading the model" in run.stderr.splitlines()[-1]
    assert not (project / "out").exists()


@pytest.mark.parametrize("option", ["--timeout=-1", "--timeout=nan", "--memory-limit=0"])
def test_a_limit_must_be_usable(monkeypatch, option):
    run = check(monkeypatch, "", option)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)


@pytest.mark.parametrize(
    ("how", "options"),
    [
        (to_the_command, ()),
        *(pytest.param(how, (), marks=slow) for how in (to_the_group, to_the_worker_first, ctrl_c)),
        pytest.param(to_the_command, ("--no-isolation",), marks=slow),
    ],
)
def test_cancelling_keeps_the_finished_cells_and_gives_no_verdict(
    project, monkeypatch, how, options
):
    monkeypatch.setenv("DISASTER", "float16:sleep")
    run = cancel(project, how, *CHECK, *options)
    assert run.status == 2, run.output
    results = read_results(project / "out")
    assert results.interrupted
    assert [(cell.policy, cell.status) for cell in results.cells] == [("float32", "pass")] * 4
    assert "no verdict" in (project / "out/answer.md").read_text()
