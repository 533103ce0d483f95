"""A sum or a statistic that passes 65504. bfloat16 has float32's range, and is safe."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import VALUE_OVERFLOW
from conformance.results.cells import WARN
from tests.support.pairs import FLOAT16, NON_FINITE, pair
from tests.zoo.keras2.parts import Layer, wide


class EnergyPenalty(Layer):
    def call(self, x):
        energy = tf.square(x)
        self.add_loss(1e-4 * tf.reduce_sum(energy))  # fault
        return x


class SoundEnergyPenalty(Layer):
    def call(self, x):
        self.add_loss(1e-4 * tf.reduce_sum(tf.square(wide(x))))
        return x


class RootMeanSquare(Layer):
    """Dividing by inf gives zeros, so the output stays finite."""

    def call(self, x):
        squares = tf.square(x)  # fault
        return x * tf.math.rsqrt(tf.reduce_mean(squares, -1, keepdims=True) + 1e-3)


class SoundRootMeanSquare(Layer):
    def call(self, x):
        squares = tf.square(wide(x))
        scale = tf.math.rsqrt(tf.reduce_mean(squares, -1, keepdims=True) + 1e-3)
        return tf.cast(wide(x) * scale, x.dtype)


class PlainSoftmax(Layer):
    def call(self, x):
        weights = tf.exp(x)  # fault
        return weights / tf.reduce_sum(weights, -1, keepdims=True)


class ShiftedSoftmax(Layer):
    def call(self, x):
        weights = tf.exp(x - tf.stop_gradient(tf.reduce_max(x, -1, keepdims=True)))
        return weights / tf.reduce_sum(weights, -1, keepdims=True)


class Exponential(Layer):
    """Each true value is beyond float16, which is the format's limit and no fault of the code."""

    def call(self, x):
        return tf.exp(x)  # fault


class Float32Exponential(Layer):
    def call(self, x):
        return tf.exp(wide(x))


entry = partial(
    pair, "overflowing statistic", policies=FLOAT16, cause=VALUE_OVERFLOW, symptom=NON_FINITE
)
root_mean_square = partial(entry, RootMeanSquare, SoundRootMeanSquare)
ENTRIES = [
    entry(EnergyPenalty, SoundEnergyPenalty, [floats(32, 64, std=10)], check="forward"),
    entry(PlainSoftmax, ShiftedSoftmax, [floats(32, 16, std=8)], check="forward"),
    root_mean_square([floats(32, 16, std=150)], check="parity"),
    root_mean_square(
        [floats(8, 16, std=(0.1, 1000))], check="stress", name="RootMeanSquare(range)"
    ),
    root_mean_square([floats(8, 16)], check="stress", status=WARN, name="RootMeanSquare(unit)"),
    entry(Exponential, Float32Exponential, [floats(8, 16, mean=11)], check="forward", status=WARN),
]
