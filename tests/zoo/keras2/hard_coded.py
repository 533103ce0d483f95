"""A float32 tensor that is written into the layer."""

from functools import partial

import tensorflow as tf

from conformance import floats, ints
from conformance.results.causes import DTYPE_MISMATCH
from tests.support.pairs import BOTH, CRASH, pair
from tests.zoo.keras2.parts import Layer


class ScaledScores(Layer):
    def call(self, x):
        width = tf.cast(tf.shape(x)[-1], tf.float32)
        scores = tf.matmul(x, x, transpose_b=True)
        return scores / tf.sqrt(width)  # fault


class SoundScaledScores(Layer):
    def call(self, x):
        width = tf.cast(tf.shape(x)[-1], x.dtype)
        return tf.matmul(x, x, transpose_b=True) / tf.sqrt(width)


class DropPath(Layer):
    def call(self, x, training=False):
        if not training:
            return x
        kept = tf.floor(0.75 + tf.random.uniform((x.shape[0], 1)))
        return x / 0.75 * kept  # fault


class SoundDropPath(Layer):
    def call(self, x, training=False):
        if not training:
            return x
        kept = tf.floor(0.75 + tf.random.uniform((x.shape[0], 1)))
        return x / 0.75 * tf.cast(kept, x.dtype)


class LabelMargin(Layer):
    def call(self, logits, labels):
        return logits - 0.5 * tf.one_hot(labels, logits.shape[-1])  # fault


class SoundLabelMargin(Layer):
    def call(self, logits, labels):
        return logits - 0.5 * tf.one_hot(labels, logits.shape[-1], dtype=logits.dtype)


entry = partial(
    pair, "hard-coded float32", policies=BOTH, check="forward", cause=DTYPE_MISMATCH, symptom=CRASH
)
ENTRIES = [
    entry(ScaledScores, SoundScaledScores, [floats(2, 6, 8)]),
    entry(DropPath, SoundDropPath, [floats(16, 8)]),
    entry(LabelMargin, SoundLabelMargin, [floats(8, 10), ints(8, high=10)]),
]
