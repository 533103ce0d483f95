"""Faults of the zoo's kinds in other syntax, and the edit that a maintainer would expect."""

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.keras import backend as K

from conformance import Target, floats, labels, mask
from conformance.core.settings import Settings
from conformance.fixing.changes import Changes
from conformance.fixing.trials import Trials
from conformance.runner.supervision import Journal
from tests.support.mending import judged, mend, new_lines
from tests.support.pairs import ROOT

Layer = tf.keras.layers.Layer


class InBackendIdiom(Layer):
    def call(self, x):
        return K.tanh(x) * K.cast(K.greater(x, 0), K.floatx())


class StoredTable(Layer):
    def build(self, shape):
        self.table = tf.constant(np.linspace(0, 1, shape[-1]), tf.float32)

    def call(self, x):
        x += self.table
        return x


class Unrolled(Layer):
    def call(self, x):
        steps = tf.TensorArray(tf.float32, size=3)
        for index in range(3):
            steps = steps.write(index, tf.tanh(x) * index)
        return steps.stack()


class Scanned(Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="ones")

    def call(self, x):
        def step(total, row):
            return total + row * self.gain

        return tf.scan(step, x, initializer=x[0] * 500)[-1]


class ScannedFromZeros(Layer):
    def call(self, x):
        return tf.scan(lambda state, row: tf.tanh(state + row), x, tf.zeros(x.shape[-1]))


class OwnVariable(Layer):
    def build(self, shape):
        self.gain = tf.Variable(tf.ones(shape[-1], dtype=self.compute_dtype))

    def call(self, x):
        return x * self.gain


class StockInside(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.norm = tf.keras.layers.UnitNormalization(dtype=self.dtype_policy)

    def call(self, x):
        return self.norm(x) + 1


class Attention(Layer):
    """Three faults, each behind the last."""

    def call(self, x, keep):
        scale = tf.math.rsqrt(tf.cast(tf.shape(x)[-1], tf.float32))
        scores = tf.matmul(x, x, transpose_b=True) * scale
        scores = scores - 1e9 * (1.0 - tf.cast(keep, tf.float32))
        return tf.matmul(tf.nn.softmax(scores), x)


class Standardize(Layer):
    def call(self, x):
        mean, variance = tf.nn.moments(x, [-1], keepdims=True)
        if x.shape[-1] > 1:
            x = (x - mean) / tf.sqrt(variance + 1e-5)
        return x


@pytest.mark.parametrize(
    ("layer", "inputs", "expected"),
    [
        (InBackendIdiom, [floats(8, 8)], "K.cast(K.greater(x, 0), x.dtype)"),
        (StoredTable, [floats(8, 8)], "x += tf.cast(self.table, x.dtype)"),
        (Unrolled, [floats(8, 8)], "tf.TensorArray(self.compute_dtype, size=3)"),
        (Scanned, [floats(60, 4, low=0.9, high=1)], "tf.cast(self.gain, t"),
        (ScannedFromZeros, [floats(4, 8)], "+ row), x, tf.zeros(x.shape[-1], dtype=x.dtype)"),
        (OwnVariable, [floats(8, 8)], "return x * tf.cast(self.gain, x.dtype)"),
        (StockInside, [floats(8, 8, std=300)], 'UnitNormalization(dtype="float32")'),
        (Attention, [floats(8, 8), mask(8, 8)], "min(1e9, float(scores.dtype.max) / 2) * (1.0 -"),
        (Standardize, [floats(8, 16, std=400)], "tf.cast(x, tf.float32)"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_edit_suits_the_code(layer, inputs, expected):
    changes, problems = mend(Target(layer.__name__, layer, inputs))
    assert problems == []
    assert expected in new_lines(changes)


def dice(y_true, y_pred):
    y_true = tf.cast(y_true, y_pred.dtype)
    overlap = tf.reduce_sum(y_true * y_pred)
    return 1 - 2 * overlap / (tf.reduce_sum(y_true) + tf.reduce_sum(y_pred))


def test_a_loss_is_mended():
    masks = [labels("binary"), floats(2, 300, 300, 1, std=3)]
    changes, problems = mend(Target("dice", dice, masks, kind="loss", activation="sigmoid"))
    assert problems == []
    assert "tf.cast(y_pred, tf.float32)" in new_lines(changes)


def test_an_optimizer_in_the_same_run_does_not_upset_the_proof():
    trials = Trials(Settings(), ROOT, Journal())
    subject = judged(trials, Target("SGD", tf.keras.optimizers.SGD), ["forward"])
    assert trials.keeps_float32(Changes(), subject)
