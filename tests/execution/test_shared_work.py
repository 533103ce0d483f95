"""What is done once and shared, and that sharing it changes no value."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from conformance import Target, Task, floats, ints
from conformance.backends import keras_adapter
from conformance.checks.verdicts import Judge
from conformance.core.policies import (
    FLOAT32,
    MIXED_BFLOAT16,
    MIXED_FLOAT16,
    MIXED_POLICIES,
    POLICIES,
)
from conformance.core.settings import Settings
from conformance.execution.builds import Builds
from conformance.execution.invocations import Setup
from conformance.execution.session import TargetSession
from conformance.runner import Runner
from conformance.runner.steps import explain
from conformance.workarounds.trying import Attempts
from tests.support.verdicts import backend, outcomes

keras = keras_adapter().keras
X = [floats(8, 4)]


@pytest.fixture
def session_of():
    with backend().isolated():
        yield lambda target: TargetSession(Builds(target, backend(), Settings()))


def counting(seen):
    """A layer that notes, by compute dtype, each time that it is made or called."""

    class Counting(keras.layers.Dense):
        def __init__(self, units=4, **options):
            super().__init__(units, **options)
            seen["made", self.compute_dtype] += 1

        def call(self, x):
            seen["called", self.compute_dtype] += 1
            return super().call(x)

    return Target("Counting", Counting, X)


def test_a_target_is_built_once_for_each_policy():
    seen = Counter()
    found = outcomes(counting(seen), ["forward", "inputs", "gradient", "parity"], POLICIES)
    assert {outcome.status for outcome in found.values()} == {"pass"}
    # float32's second build shows that two builds agree.
    assert [seen["made", dtype] for dtype in ("float32", "float16", "bfloat16")] == [2, 1, 1]


@pytest.mark.parametrize(
    ("done", "step", "calls"),
    [
        ([("forward", FLOAT32)], ("gradient", FLOAT32), {"float32": 1}),
        (
            [("parity", FLOAT32), ("gradient", MIXED_FLOAT16)],
            ("parity", MIXED_FLOAT16),
            {"float32": 1, "float16": 1},  # with moved weights, since the step had the initial ones
        ),
        (
            [("parity", MIXED_FLOAT16), ("gradient", MIXED_BFLOAT16)],
            ("parity", MIXED_BFLOAT16),
            {"bfloat16": 1},
        ),
        (
            [("parity", MIXED_FLOAT16)],
            ("stress", MIXED_FLOAT16),
            {"float32": 7, "float16": 7},  # four magnitudes, an offset, a zero row and a new draw
        ),
        (
            [("stress", MIXED_FLOAT16), ("parity", MIXED_BFLOAT16)],
            ("stress", MIXED_BFLOAT16),
            {"float32": 2, "bfloat16": 7},
        ),
    ],
)
def test_a_check_makes_no_call_that_it_does_not_need(session_of, done, step, calls):
    seen = Counter()
    judge = Judge(session_of(counting(seen)))
    for earlier in done:
        judge.outcome(*earlier)
    seen.clear()
    assert judge.outcome(*step).status == "pass"
    assert seen == {("called", dtype): count for dtype, count in calls.items()}


def test_an_error_far_beyond_its_budget_gets_only_the_large_perturbations(session_of):
    seen = Counter()

    def shifted(x):
        seen["float32" in str(x.dtype)] += 1
        return (x + 512) - 512

    judge = Judge(session_of(Target("shifted", lambda: shifted, X)))
    judge.outcome("parity", FLOAT32)
    judge.outcome("gradient", MIXED_FLOAT16)
    seen.clear()
    assert judge.outcome("parity", MIXED_FLOAT16).status == "fail"
    assert seen == {False: 3, True: 3 + 4}  # three draws, and four perturbed runs


def test_a_fault_between_the_declared_and_the_far_magnitudes_is_found():
    def saturating(x):
        ops = keras.ops if hasattr(keras, "ops") else keras.backend
        return x + ops.cast(ops.abs(x) < 400, x.dtype) * ops.clip(x, -400, 400) * 1024 * 0

    target = Target("saturating", lambda: saturating, [floats(2, 2)])
    found = outcomes(target, ["stress"], [MIXED_FLOAT16])["stress", MIXED_FLOAT16]
    assert (found.status, found.measurements["failing_input"]) == ("warn", "input std 100")


@pytest.mark.parametrize(("std", "gaps"), [(1, " (4 of 16 steps tried);"), ((1e-4, 1e4), ";")])
def test_a_safe_range_says_if_some_of_its_steps_were_not_tried(std, gaps):
    target = Target("halved", lambda: lambda x: x / 2, [floats(2, 2, std=std)])
    found = outcomes(target, ["stress"], [MIXED_BFLOAT16])["stress", MIXED_BFLOAT16]
    assert f"safe for input std from 0.0001 to 10000{gaps}" in found.message


def test_a_workaround_is_compared_with_the_runs_that_float32_has_made(session_of):
    seen = Counter()
    judge = Judge(session_of(counting(seen)))
    wanted = judge.outcome("parity", MIXED_FLOAT16)
    seen.clear()
    found = Attempts().judge(judge, "none", lambda build: build()).outcome("parity", MIXED_FLOAT16)
    assert found.measurements == wanted.measurements
    assert seen["called", "float16"] > 0
    assert seen["called", "float32"] == 0


def test_a_step_leaves_the_starting_weights_as_they_were(session_of):
    session = session_of(
        Target("Embedding", partial(keras.layers.Embedding, 8, 4), [ints(6, high=8)])
    )
    start = session.state.variables[0].values.copy()
    judge = Judge(session)
    for policy in POLICIES:
        assert judge.outcome("gradient", policy).status == "pass"
        instance = session.instance(Setup(policy))
        assert not np.array_equal(instance.state().variables[0].values, start)
        instance.run(session.call(policy))
        np.testing.assert_array_equal(instance.state().variables[0].values, start)
    np.testing.assert_array_equal(session.state.variables[0].values, start)


def test_a_compiled_fit_leaves_the_starting_weights_to_later_runs(session_of):
    if backend().lacks(FLOAT32, "xla"):
        pytest.skip(backend().lacks(FLOAT32, "xla"))
    data = (np.ones((32, 4), "float32"),) * 2
    task = Task(lambda *_: data, lambda *_: 0.0, 1, lambda layer: keras.Sequential([layer]), "mse")
    session = session_of(Target("Dense", partial(keras.layers.Dense, 4), X))
    call, instance = session.call(FLOAT32), session.instance(Setup(FLOAT32))
    before = instance.run(call).outputs["output"]
    session.instance(Setup(FLOAT32, fresh=True)).fit(task, data, data, replace(call, mode="xla"))
    np.testing.assert_array_equal(instance.run(call).outputs["output"], before)


def test_a_layer_with_running_statistics_is_reloaded_from_a_file_too():
    target = Target("target", partial(keras.layers.BatchNormalization, momentum=0.5), X)
    for outcome in outcomes(target, ["reload"], MIXED_POLICIES).values():
        assert (outcome.status, outcome.measurements["routes"]) == (
            "pass",
            ["config", ".keras file"],
        )


class Overflows(keras.layers.Layer):
    def call(self, x):
        return x * 1000 * 1000 / 1000 / 1000


@pytest.mark.parametrize(
    ("keeps_report", "is_known", "has_script", "has_workarounds"),
    [(True, True, True, True), (False, False, False, True), (False, True, False, False)],
)
def test_a_diagnosis_leaves_out_what_nobody_would_see(
    keeps_report, is_known, has_script, has_workarounds
):
    runner = Runner(Settings(), Path.cwd())
    verdict = runner.verdict(Target("Overflows", Overflows, X), MIXED_FLOAT16, "forward")
    cell = explain(verdict, for_a_report=keeps_report, is_known=lambda cell: is_known)
    assert (cell.cause, cell.location.function.rpartition(".")[2]) == ("value-overflow", "call")
    assert bool(cell.reproducer.script) == has_script
    assert bool(cell.workarounds) == has_workarounds


def test_a_fault_in_a_hook_is_a_harness_error_with_its_whole_traceback(cells, monkeypatch):
    monkeypatch.setattr("conformance.backends.observer.Observer.count_product", lambda *_: 1 / 0)
    cell = cells(counting(Counter()), MIXED_FLOAT16, "forward")
    assert (cell.status, cell.cause, cell.location) == ("error", "harness-error", None)
    assert "ZeroDivisionError" in cell.message
    for frame in ("test_shared_work.py", "conformance/checks/forward.py", "conformance/backends/"):
        assert frame in cell.evidence
    assert 'File "/' not in cell.evidence
