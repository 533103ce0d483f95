"""Faults that the initial weights hide, and sound layers that carelessly moved weights break."""

from functools import partial

import keras
from keras import ops

from conformance import Target
from conformance.results.causes import LOST_PRECISION, VALUE_OVERFLOW
from tests.support.pairs import BOTH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras3.parts import Layer, rows, wide

layers = keras.layers


class Drift(Layer):
    """A gated shift of a late position. Both start at zero, so each hides the other's gradient."""

    def build(self, shape):
        self.gate = self.add_weight((), "zeros", name="gate")
        self.shift = self.add_weight(shape[-1:], "zeros", name="shift")

    def call(self, x):
        return x + self.gate * ((1024 + 8 * x * self.shift) - 1024)  # fault


class SoundDrift(Drift):
    def call(self, x):
        return x + self.gate * 8 * x * self.shift


class Energy(Layer):
    """Its constraint puts a negative gain back to zero."""

    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "zeros", constraint="non_neg", name="gain")

    def call(self, x):
        squares = ops.square(x * self.gain)  # fault
        return ops.sqrt(1 + squares)


class SoundEnergy(Energy):
    def call(self, x):
        return ops.sqrt(1 + ops.square(wide(x) * wide(self.gain)))


class RunningPower(Layer):
    """It trains in float32. Inference narrows a mean square that starts at 1, and grows."""

    def build(self, shape):
        self.power = self.add_weight(
            shape[-1:], "ones", name="power", trainable=False, autocast=False
        )

    def call(self, x, training=False):
        if not training:
            return self.infer(x)
        power = ops.mean(ops.square(wide(x)), 0)
        self.power.assign(0.99 * self.power + 0.01 * power)
        return wide(x) * ops.rsqrt(power)

    def infer(self, x):
        power = ops.cast(self.power, x.dtype)  # fault
        return x * ops.rsqrt(power)


class SoundRunningPower(RunningPower):
    def infer(self, x):
        return wide(x) * ops.rsqrt(self.power)


class Spread(Layer):
    """Nothing says that its variance must not be negative."""

    def build(self, shape):
        self.variance = self.add_weight(shape[-1:], "zeros", name="variance")

    def call(self, x):
        return x * ops.rsqrt(self.variance + 0.01)


def centred_projection():
    """A bias would drown the small inputs, but the normalization keeps it from being trained."""
    return keras.Sequential([layers.Dense(8), layers.BatchNormalization(epsilon=1e-7)])


entry = partial(pair, "trap: initial weights", check="parity")
ENTRIES = [
    entry(Drift, SoundDrift, [rows()], BOTH, cause=LOST_PRECISION, symptom=WRONG),
    entry(
        Energy,
        SoundEnergy,
        [rows(std=2000)],
        FLOAT16,
        cause=VALUE_OVERFLOW,
        symptom=NON_FINITE,
    ),
    entry(
        RunningPower,
        SoundRunningPower,
        [rows(std=1000)],
        FLOAT16,
        cause=VALUE_OVERFLOW,
        symptom=NON_FINITE,
    ),
]
TARGETS = [
    Target("Spread", Spread, [rows()], library="zoo"),
    Target("centred_projection", centred_projection, [rows(std=0.001)], library="zoo"),
]
