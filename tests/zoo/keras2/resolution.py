"""Positions and differences that need more digits than 16 bits have.

bfloat16 holds every whole number up to 256, and float16 up to 2048.
"""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import LOST_PRECISION
from tests.support.pairs import BFLOAT16, BOTH, WRONG, pair
from tests.zoo.keras2.parts import Layer, wide


class Sinusoids(Layer):
    def call(self, x):
        positions = tf.cast(tf.range(x.shape[1]), x.dtype)  # fault
        angles = wide(positions)[:, None] * tf.constant([1.0, 0.1])
        return x + tf.cast(tf.sin(angles), x.dtype)


class SoundSinusoids(Layer):
    def call(self, x):
        angles = wide(tf.range(x.shape[1]))[:, None] * tf.constant([1.0, 0.1])
        return x + tf.cast(tf.sin(angles), x.dtype)


class DistanceBias(Layer):
    """Attention scores for a window that starts 5000 tokens into the text."""

    def call(self, scores):
        positions = tf.cast(5000 + tf.range(scores.shape[-1]), scores.dtype)  # fault
        return scores - 0.5 * tf.abs(positions[:, None] - positions)


class SoundDistanceBias(Layer):
    def call(self, scores):
        positions = 5000 + tf.range(scores.shape[-1])
        return scores - 0.5 * tf.cast(tf.abs(positions[:, None] - positions), scores.dtype)


class OnePassVariance(Layer):
    def call(self, x):
        return tf.reduce_mean(x * x, -1) - tf.square(tf.reduce_mean(x, -1))  # fault


class TwoPassVariance(Layer):
    def call(self, x):
        return tf.cast(tf.math.reduce_variance(wide(x), -1), x.dtype)


class Opacity(Layer):
    def call(self, density):
        return 1 - tf.exp(-density)  # fault


class SoundOpacity(Layer):
    def call(self, density):
        return -tf.math.expm1(-density)


entry = partial(pair, check="parity", cause=LOST_PRECISION, symptom=WRONG)
positions, cancellation = partial(entry, "positions"), partial(entry, "cancellation")
ENTRIES = [
    positions(Sinusoids, SoundSinusoids, [floats(1, 1024, 2)], BFLOAT16),
    positions(Sinusoids, SoundSinusoids, [floats(1, 4096, 2)], BOTH, name="Sinusoids(4096)"),
    positions(DistanceBias, SoundDistanceBias, [floats(2, 8, 8)], BOTH),
    cancellation(OnePassVariance, TwoPassVariance, [floats(32, 64, mean=30)], BOTH),
    cancellation(Opacity, SoundOpacity, [floats(8, 16, low=1e-4, high=1e-3)], BOTH),
]
