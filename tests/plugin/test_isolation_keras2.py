import os
import signal
import subprocess
import sys

import pytest

from conformance.core.files import write_atomically

DISASTERS = """
import ctypes, os, sys, time

import numpy as np
import pytest

def under(dtype, disaster):
    def call(x):
        if x.dtype == dtype:
            disaster()
        return x * 2
    return lambda: call
"""
CHECKS = ["--check=forward", "--check=gradient", "--check=parity"]


def command(*arguments):
    return [sys.executable, "-m", "conformance", "run", "test_layers.py", "--out=out", *arguments]


def summary(project, target):
    cells = project.results.cells
    return {
        (cell.policy, cell.check): (cell.status, cell.cause)
        for cell in cells
        if cell.target == target and cell.status != "pass"
    }


@pytest.mark.slow
def test_a_disaster_costs_only_its_own_cells(project):
    project.declare(
        'Target("Segfault", under("float16", lambda: ctypes.string_at(0)), X)',
        'Target("Abort", under("float32", os.abort), X)',
        'Target("Hang", under("bfloat16", lambda: time.sleep(3600)), X)',
        'Target("Greedy", under("float16", lambda: np.ones(2**31)), X)',
        'Target("Exit", under("float16", sys.exit), X)',
        'Target("Dense", Dense, X)',
        code=DISASTERS,
    )
    options = ["--workers=1", "--timeout=20", "--memory-limit=4"]
    run = subprocess.run(command(*CHECKS, *options), capture_output=True, text=True)
    assert run.returncode == 1, run.stdout + run.stderr
    assert len(project.cells) == 6 * 3 * 3

    def under(policy, forward, others):
        return {
            (policy, "forward"): forward,
            (policy, "gradient"): others,
            (policy, "parity"): others,
        }

    crash, skip = ("fail", "process-crash"), ("skip", None)
    timeout, memory = ("error", "timeout"), ("error", "out-of-memory")
    assert summary(project, "Segfault") == under("mixed_float16", crash, skip)
    assert "SIGSEGV" in project.cells["Segfault-mixed_float16-forward"].message
    assert list(summary(project, "Abort").values()) == [("error", "process-crash")] * 9
    assert summary(project, "Hang") == under("mixed_bfloat16", timeout, timeout)
    assert summary(project, "Greedy") == under("mixed_float16", memory, memory)
    assert summary(project, "Exit") == under("mixed_float16", crash, skip)
    assert summary(project, "Dense") == {}


@pytest.mark.slow
def test_a_known_segfault_xfails_under_pytest_workers(project):
    project.declare(
        'Target("Segfault", under("float16", lambda: ctypes.string_at(0)), X)', code=DISASTERS
    )
    (project.path / "known.toml").write_text('[known."Segfault-mixed_float16-forward"]\nreason="x"')
    result = project.run("-n1", "--conformance-baseline=known.toml", subprocess=True)
    result.assert_outcomes(passed=2, xfailed=1)
    assert result.ret == 0


@pytest.mark.slow
def test_without_workers_a_timeout_is_told_from_a_failure_that_mentions_one(project):
    project.declare(
        'Target("Hang", under("float32", lambda: time.sleep(3600)), X)',
        'Target("Fails", under("float32", lambda: pytest.fail("Timeout")), X)',
        code=DISASTERS,
    )
    project.run("--conformance-policy=float32", "--timeout=20", subprocess=True)
    assert summary(project, "Hang") == {("float32", "forward"): ("error", "timeout")}
    assert summary(project, "Fails") == {("float32", "forward"): ("error", "bad-declaration")}


def test_ctrl_c_keeps_the_finished_cells(project):
    project.declare(
        'Target("Dense", Dense, X)',
        'Target("Slow", under("float32", lambda: time.sleep(3600)), X)',
        code=DISASTERS,
    )
    with subprocess.Popen(
        command("--check=forward", "--workers=1"),
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as run:
        assert any("Dense" in line for line in run.stderr)
        os.killpg(run.pid, signal.SIGINT)
        assert run.wait(60) == 2
    assert project.results.interrupted
    assert {cell.target for cell in project.results.cells} == {"Dense"}
    assert '"partial": true' in (project.path / "out/results.json").read_text()


def test_a_write_that_is_cut_short_leaves_the_old_file(tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    write_atomically(tmp_path / "results.json", "old")
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_atomically(tmp_path / "results.json", "new")
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"results.json": "old"}


@pytest.mark.slow
def test_a_failure_inside_a_custom_gradient_leaves_the_exit_status_alone(project):
    """Its traceback keeps TensorFlow's tape alive until the interpreter shuts down."""
    code = """
    @tf.custom_gradient
    def forward(x):
        return x * tf.ones(4), lambda upstream: upstream

    @tf.custom_gradient
    def backward(x):
        return x * x, lambda upstream: upstream * x * tf.ones(4)
    """
    project.declare(
        'Target("forward", lambda: forward, X)',
        'Target("backward", lambda: backward, X)',
        code=code,
    )
    result = project.run(
        "--conformance-policy=mixed_float16", checks=("forward", "gradient"), subprocess=True
    )
    result.assert_outcomes(passed=1, failed=2, skipped=1)
    assert result.ret == 1


@pytest.mark.slow
def test_a_worker_that_has_grown_is_replaced_and_no_case_is_lost(project):
    code = """
    import os
    import numpy as np

    HELD = []

    def leaking(index):
        def build():
            if index == 1 and not HELD:
                HELD.append(np.ones(2**30, "uint8"))
            with open("processes", "a") as log:
                print(index, os.getpid(), file=log)
            if index == 4:  # the first worker holds no memory any more
                first = open("processes").read().split()[1]
                assert open(f"/proc/{first}/statm").read().split()[1] == "0"
            return Dense()
        return build
    """
    project.declare(*(f'Target("T{n}", leaking({n}), X)' for n in range(5)), code=code)
    run = subprocess.run(command("--check=forward", "-n1"), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert [cell.status for cell in project.results.cells] == ["pass"] * 15
    built = {tuple(line.split()) for line in (project.path / "processes").read_text().splitlines()}
    processes = dict(built)
    assert len(built) == len(processes) == 5  # no target is split between two workers
    assert processes["0"] == processes["1"] != processes["4"]
