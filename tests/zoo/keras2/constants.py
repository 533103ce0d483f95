"""A mask value above float16's range, or an epsilon below it."""

from functools import partial

import numpy as np
import tensorflow as tf

from conformance import floats, mask
from conformance.results.causes import CONSTANT_OVERFLOW, EPSILON_UNDERFLOW
from tests.support.pairs import FLOAT16, NON_FINITE, pair
from tests.zoo.keras2.parts import Layer, wide


class MaskedSoftmax(Layer):
    def call(self, scores, keep):
        dropped = 1 - tf.cast(keep, scores.dtype)
        scores += dropped * -1e9  # fault
        return tf.nn.softmax(scores)


class SoundMaskedSoftmax(Layer):
    def call(self, scores, keep):
        return tf.nn.softmax(tf.where(keep, scores, scores.dtype.min))


class MaskedMean(Layer):
    """A row that keeps nothing is 0 / 0 once the epsilon is gone."""

    def call(self, x, keep):
        keep = tf.cast(keep, x.dtype)
        total, count = tf.reduce_sum(x * keep, -1), tf.reduce_sum(keep, -1)
        return total / (count + 1e-9)  # fault


class SoundMaskedMean(Layer):
    def call(self, x, keep):
        keep = tf.cast(keep, x.dtype)
        weights = keep / tf.maximum(tf.reduce_sum(keep, -1, keepdims=True), 1)
        return tf.reduce_sum(x * weights, -1)


class LogEnergy(Layer):
    def call(self, x):
        return tf.math.log(tf.nn.relu(x) + 1e-10)  # fault


class SoundLogEnergy(Layer):
    def call(self, x):
        return tf.cast(tf.math.log(tf.nn.relu(wide(x)) + 1e-10), x.dtype)


class LogisticNoise(Layer):
    """float16 draws an exact zero once in 1024 times, and its epsilon is zero too."""

    def call(self, logits):
        uniform = tf.random.uniform(logits.shape, dtype=logits.dtype)
        low = tf.math.log(uniform + 1e-20)  # fault
        return logits + low - tf.math.log1p(-uniform)


class SoundLogisticNoise(Layer):
    def call(self, logits):
        uniform = tf.random.uniform(logits.shape)
        noise = tf.math.log(uniform + 1e-20) - tf.math.log1p(-uniform)
        return logits + tf.cast(noise, logits.dtype)


entry = partial(
    pair, "constant out of range", policies=FLOAT16, check="forward", symptom=NON_FINITE
)
padded = [floats(8, 16), mask(8, 16, empty_rows=True)]
ENTRIES = [
    entry(MaskedSoftmax, SoundMaskedSoftmax, [floats(8, 16), mask(8, 16)], cause=CONSTANT_OVERFLOW),
    entry(MaskedMean, SoundMaskedMean, padded, cause=EPSILON_UNDERFLOW),
    entry(LogEnergy, SoundLogEnergy, [np.linspace(-2, 2, 32)], cause=EPSILON_UNDERFLOW),
    entry(LogisticNoise, SoundLogisticNoise, [floats(8, 8)], cause=EPSILON_UNDERFLOW),
]
