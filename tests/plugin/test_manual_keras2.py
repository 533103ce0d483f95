"""The manual's examples for Keras 2."""

import numpy as np
import pytest
import tensorflow as tf

from conformance import Target, floats
from conformance.checks.registry import CHECKS
from tests.support.manual import block, blocks
from tests.support.verdicts import outcomes


def names_in(page):
    names = {}
    exec(blocks(page, "python")[-1], names)
    return names


def test_the_example_targets_are_sound(project):
    project.pytester.makepyfile(test_layers=block("docs/targets.md", "python"))
    assert project.run(checks=()).ret == 0


def test_the_users_workarounds_run_in_float16():
    pytest.importorskip("tensorflow_recommenders")
    x = tf.constant(np.random.RandomState(0).normal(size=(8, 4)), tf.float32)
    try:
        made = names_in("docs/users.md")
        crossed = made["cross"](x, x)
        loss = made["task"](crossed, x, candidate_ids=tf.range(8) // 2)
        zero_rows = made["tower"](0 * x)
    finally:
        tf.keras.mixed_precision.set_global_policy("float32")
    assert (crossed.dtype, zero_rows.dtype) == (tf.float16, tf.float16)
    assert np.isfinite(loss)
    assert np.isfinite(zero_rows).all()


def test_the_example_check_fails_only_where_an_output_vanishes(monkeypatch):
    monkeypatch.setitem(CHECKS, "nonzero", names_in("docs/architecture.md")["CHECK"])
    target = Target("Faint", lambda: lambda x: x * 1e-5 * 1e-5, [floats(8, 4)])
    assert {key: found.status for key, found in outcomes(target, ["nonzero"]).items()} == {
        ("nonzero", "mixed_float16"): "fail",
        ("nonzero", "mixed_bfloat16"): "pass",
    }
