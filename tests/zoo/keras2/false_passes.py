"""Faults that a careless test passes."""

from functools import partial

import tensorflow as tf

from conformance import floats, free, ints, mask
from conformance.results.causes import DTYPE_MISMATCH, LOST_PRECISION, VALUE_OVERFLOW
from conformance.results.cells import WARN
from tests.support.pairs import BOTH, CRASH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras2.parts import Layer, wide


class Affinity(Layer):
    """Passes if all inputs are cast first."""

    def call(self, queries, candidates):
        return tf.reduce_sum(queries * candidates, -1)  # fault


class SoundAffinity(Layer):
    def call(self, queries, candidates):
        return tf.reduce_sum(queries * tf.cast(candidates, queries.dtype), -1)


class StartToken(Layer):
    """Passes on a float32 `tf.Variable`, which Keras 2 does not cast."""

    def call(self, x):
        return tf.concat([tf.zeros((x.shape[0], 1)), x], 1)  # fault


class SoundStartToken(Layer):
    def call(self, x):
        return tf.concat([tf.zeros((x.shape[0], 1), x.dtype), x], 1)


class LogCompression(Layer):
    """Passes in graph mode, where Grappler turns it into its twin."""

    def call(self, x):
        return tf.math.log(1 + x)  # fault


class SoundLogCompression(Layer):
    def call(self, x):
        return tf.math.log1p(x)


class ElapsedTime(Layer):
    """A chain of additions, each of which is rounded at the size of the running total."""

    def call(self, durations):
        start = clock = tf.fill(durations.shape[:1], tf.cast(1000, durations.dtype))
        for duration in tf.unstack(durations, axis=1):
            clock = clock + duration  # fault
        return clock - start


class SoundElapsedTime(Layer):
    def call(self, durations):
        return tf.reduce_sum(durations, 1)


class SummedLoss(Layer):
    """Passes at toy sizes."""

    def call(self, logits):
        losses = -tf.nn.log_softmax(logits)[:, 0]
        return tf.reduce_sum(losses)  # fault


class SoundSummedLoss(Layer):
    def call(self, logits):
        return tf.reduce_sum(-tf.nn.log_softmax(wide(logits))[:, 0])


@tf.function
def timestep_signal(steps):
    """Its argument is int32 under every policy, so the float32 trace would be reused."""
    dtype = tf.keras.mixed_precision.global_policy().compute_dtype
    return tf.sin(tf.cast(steps, dtype))  # fault


@tf.function
def sound_timestep_signal(steps):
    return tf.sin(wide(steps))


class MaskedLogRatio(Layer):
    """In one norm over the whole output, the mask value swamps the error in the other entries."""

    def call(self, x, keep):
        scores = tf.math.log(1 + x)  # fault
        return tf.where(keep, wide(scores), -3e36)


class SoundMaskedLogRatio(Layer):
    def call(self, x, keep):
        return tf.where(keep, wide(tf.math.log1p(x)), -3e36)


class ClampedTotal(Layer):
    """It hides its overflow, and a comparison that skips values beyond 65504 would not look."""

    def call(self, x):
        total = tf.reduce_sum(tf.abs(x))  # fault
        return x, wide(tf.minimum(total, total.dtype.max))


class Float32Total(Layer):
    def call(self, x):
        return x, tf.reduce_sum(tf.abs(wide(x)))


crash = partial(pair, policies=BOTH, cause=DTYPE_MISMATCH, symptom=CRASH)
wrong = partial(pair, policies=BOTH, check="parity", cause=LOST_PRECISION, symptom=WRONG)
toy_sizes = partial(
    pair,
    "trap: toy sizes",
    SummedLoss,
    SoundSummedLoss,
    policies=FLOAT16,
    cause=VALUE_OVERFLOW,
    symptom=NON_FINITE,
)
small = floats(8, 16, low=1e-4, high=1e-3)
ENTRIES = [
    crash("trap: inputs cast first", Affinity, SoundAffinity, [floats(16, 8)] * 2, check="inputs"),
    crash("trap: variable inputs", StartToken, SoundStartToken, [floats(8, 8)], check="forward"),
    wrong("trap: graph mode", LogCompression, SoundLogCompression, [small]),
    wrong("trap: graph mode", ElapsedTime, SoundElapsedTime, [floats(16, 8, low=0, high=0.4)]),
    toy_sizes([floats(8192, 4, std=12)], check="forward"),
    toy_sizes(
        [floats(free("batch", 64, up_to=16384), 4, std=6)],
        check="stress",
        status=WARN,
        name="SummedLoss(toy)",
    ),
    wrong(
        "trap: reused trace",
        lambda: timestep_signal,
        lambda: sound_timestep_signal,
        [ints(64, high=10_000)],
        name="timestep_signal",
        marked=timestep_signal,
    ),
    wrong("trap: mask values", MaskedLogRatio, SoundMaskedLogRatio, [small, mask(8, 16)]),
    pair(
        "trap: values beyond the range",
        ClampedTotal,
        Float32Total,
        [floats(8, 8, std=3000)],
        FLOAT16,
        "parity",
        VALUE_OVERFLOW,
        NON_FINITE,
    ),
]
