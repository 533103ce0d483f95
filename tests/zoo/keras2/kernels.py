"""An op that no device runs in 16 bits."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import MISSING_KERNEL, UNSUPPORTED_DTYPE
from tests.support.pairs import BOTH, CRASH, pair
from tests.zoo.keras2.parts import Layer, wide


class Ramp(Layer):
    def call(self, x):
        steps = tf.range(tf.cast(x.shape[-1], x.dtype), dtype=x.dtype)  # fault
        return x * steps


class SoundRamp(Layer):
    def call(self, x):
        return x * tf.cast(tf.range(x.shape[-1]), x.dtype)


class Resolvent(Layer):
    def call(self, x):
        shifted = tf.tanh(x) + 8 * tf.eye(x.shape[-1], dtype=x.dtype)
        return tf.linalg.solve(shifted, x)  # fault


class SoundResolvent(Layer):
    def call(self, x):
        shifted = tf.tanh(x) + 8 * tf.eye(x.shape[-1], dtype=x.dtype)
        return tf.cast(tf.linalg.solve(wide(shifted), wide(x)), x.dtype)


class FourierMixing(Layer):
    def call(self, x):
        spectrum = tf.signal.rfft(x)  # fault
        return tf.math.real(spectrum)


class SoundFourierMixing(Layer):
    def call(self, x):
        return tf.cast(tf.math.real(tf.signal.rfft(wide(x))), x.dtype)


entry = partial(pair, "no kernel", policies=BOTH, check="forward", symptom=CRASH)
ENTRIES = [
    entry(Ramp, SoundRamp, [floats(8, 8)], cause=MISSING_KERNEL),
    entry(Resolvent, SoundResolvent, [floats(2, 4, 4)], cause=MISSING_KERNEL),
    entry(FourierMixing, SoundFourierMixing, [floats(4, 16)], cause=UNSUPPORTED_DTYPE),
]
