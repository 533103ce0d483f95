"""Faults that the initial weights hide, and sound layers that carelessly moved weights break."""

from functools import partial

import tensorflow as tf

from conformance import Target, floats
from conformance.results.causes import LOST_PRECISION, VALUE_OVERFLOW
from tests.support.pairs import BOTH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras2.parts import Layer, wide

layers = tf.keras.layers


class Drift(Layer):
    """A gated shift of a late position. Both start at zero, so each hides the other's gradient."""

    def build(self, shape):
        self.gate = self.add_weight("gate", (), initializer="zeros")
        self.shift = self.add_weight("shift", shape[-1:], initializer="zeros")

    def call(self, x):
        return x + self.gate * ((1024 + 8 * x * self.shift) - 1024)  # fault


class SoundDrift(Drift):
    def call(self, x):
        return x + self.gate * 8 * x * self.shift


class Energy(Layer):
    """Its constraint puts a negative gain back to zero."""

    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="zeros", constraint="non_neg")

    def call(self, x):
        squares = tf.square(x * self.gain)  # fault
        return tf.sqrt(1 + squares)


class SoundEnergy(Energy):
    def call(self, x):
        return tf.sqrt(1 + tf.square(wide(x) * wide(self.gain)))


class RunningPower(Layer):
    """It trains in float32. Inference narrows a mean square that starts at 1, and grows."""

    def build(self, shape):
        self.power = self.add_weight(
            "power", shape[-1:], initializer="ones", trainable=False, experimental_autocast=False
        )

    def call(self, x, training=False):
        if not training:
            return self.infer(x)
        power = tf.reduce_mean(tf.square(wide(x)), 0)
        self.power.assign(0.99 * self.power + 0.01 * power)
        return wide(x) * tf.math.rsqrt(power)

    def infer(self, x):
        power = tf.cast(self.power, x.dtype)  # fault
        return x * tf.math.rsqrt(power)


class SoundRunningPower(RunningPower):
    def infer(self, x):
        return wide(x) * tf.math.rsqrt(self.power)


class Spread(Layer):
    """Nothing says that its variance must not be negative."""

    def build(self, shape):
        self.variance = self.add_weight("variance", shape[-1:], initializer="zeros")

    def call(self, x):
        return x * tf.math.rsqrt(self.variance + 0.01)


def centred_projection():
    """A bias would drown the small inputs, but the normalization keeps it from being trained."""
    return tf.keras.Sequential([layers.Dense(8), layers.BatchNormalization(epsilon=1e-7)])


entry = partial(pair, "trap: initial weights", check="parity")
ENTRIES = [
    entry(Drift, SoundDrift, [floats(16, 8)], BOTH, cause=LOST_PRECISION, symptom=WRONG),
    entry(
        Energy,
        SoundEnergy,
        [floats(16, 8, std=2000)],
        FLOAT16,
        cause=VALUE_OVERFLOW,
        symptom=NON_FINITE,
    ),
    entry(
        RunningPower,
        SoundRunningPower,
        [floats(16, 8, std=1000)],
        FLOAT16,
        cause=VALUE_OVERFLOW,
        symptom=NON_FINITE,
    ),
]
TARGETS = [
    Target("Spread", Spread, [floats(16, 8)], library="zoo"),
    Target("centred_projection", centred_projection, [floats(32, 8, std=0.001)], library="zoo"),
]
