"""A capture hears losses and metrics through `tf.function` and AutoGraph, and disturbs neither."""

import re

import pytest

from conformance.results.storage import read_results

pytestmark = pytest.mark.slow

LIBRARY = """
import tensorflow as tf


@tf.function
def compiled_loss(y_true, y_pred, power=2.0):
    return tf.abs(y_true - y_pred) ** power * tf.constant(2.0)


def plain_loss(y_true, y_pred):
    return tf.reduce_mean(tf.abs(y_true - y_pred), -1)


class Largest(tf.keras.metrics.Metric):
    def __init__(self):
        super().__init__()
        self.error = self.add_weight("error", initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        error = tf.cast(tf.reduce_max(tf.abs(y_true - y_pred)), tf.float32)
        if error > self.error:
            self.error.assign(error)

    def result(self):
        return self.error


class Slow(tf.keras.optimizers.SGD):
    pass
"""

TESTS = """
import numpy as np
import tensorflow as tf
from scoring import Largest, Slow, compiled_loss, plain_loss


def test_directly():
    compiled_loss(tf.constant([[0.0, 1.0]]), tf.constant([[0.2, 0.7]]), power=3.0)


def test_in_fit():
    model = tf.keras.Sequential([tf.keras.layers.Dense(3, kernel_initializer="zeros")])
    model.compile(Slow(0.001), plain_loss, metrics=[Largest()])
    assert model.train_on_batch(np.ones((2, 2)), np.ones((2, 3))) == [1, 1]
"""


def test_a_capture_finds_each_kind(pytester):
    pytester.makepyfile(scoring=LIBRARY, test_scoring=TESTS)
    options = ["capture", "no-isolation", "policy=mixed_float16", "check=forward", "report=out"]
    run = pytester.runpytest_subprocess(*(f"--conformance-{option}" for option in options))
    cells = read_results(pytester.path / "out").cells
    assert {re.sub(r"\[.*|\.\w{8}$", "", cell.target): cell.status for cell in cells} == {
        "compiled_loss(power=3)": "fail",
        "plain_loss": "pass",
        "Largest": "pass",
        "Slow(learning_rate=0.001)": "pass",
    }
    run.assert_outcomes(passed=5, failed=1)
