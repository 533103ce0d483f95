"""Values that 16 bits cannot hold: too large, too small, or too close together.

bfloat16 has float32's range. It holds every whole number up to 256, and float16 up to 2048.
"""

from functools import partial

from keras import ops

from conformance.results.causes import (
    CONSTANT_OVERFLOW,
    EPSILON_UNDERFLOW,
    LOST_PRECISION,
    VALUE_OVERFLOW,
)
from tests.support.pairs import BOTH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras3.parts import Layer, padding, rows, wide


class EnergyPenalty(Layer):
    def call(self, x):
        energy = ops.square(x)
        self.add_loss(1e-4 * ops.sum(energy))  # fault
        return x


class SoundEnergyPenalty(Layer):
    def call(self, x):
        self.add_loss(1e-4 * ops.sum(ops.square(wide(x))))
        return x


class RootMeanSquare(Layer):
    """Dividing by inf gives zeros, so the output stays finite."""

    def call(self, x):
        squares = ops.square(x)  # fault
        return x * ops.rsqrt(ops.mean(squares, -1, keepdims=True) + 1e-3)


class SoundRootMeanSquare(Layer):
    def call(self, x):
        squares = ops.square(wide(x))
        return ops.cast(wide(x) * ops.rsqrt(ops.mean(squares, -1, keepdims=True) + 1e-3), x.dtype)


class MaskedSoftmax(Layer):
    """torch would multiply by a Python number in float32, so the constant is made a tensor."""

    def call(self, scores, keep):
        dropped = 1 - ops.cast(keep, scores.dtype)
        scores = scores + dropped * ops.cast(-1e9, scores.dtype)  # fault
        return ops.softmax(scores)


class SoundMaskedSoftmax(Layer):
    def call(self, scores, keep):
        return ops.softmax(ops.where(keep, scores, ops.cast(-3e4, scores.dtype)))


class MaskedMean(Layer):
    """A row that keeps nothing is 0 / 0 once the epsilon is gone."""

    def call(self, x, keep):
        keep = ops.cast(keep, x.dtype)
        total, count = ops.sum(x * keep, -1, keepdims=True), ops.sum(keep, -1, keepdims=True)
        return total / (count + 1e-9)  # fault


class SoundMaskedMean(Layer):
    def call(self, x, keep):
        keep = ops.cast(keep, x.dtype)
        weights = keep / ops.maximum(ops.sum(keep, -1, keepdims=True), 1)
        return ops.sum(x * weights, -1, keepdims=True)


class Sinusoids(Layer):
    """For a window that starts 5000 tokens into the text."""

    def call(self, x):
        positions = ops.cast(5000 + ops.arange(x.shape[-1]), x.dtype)  # fault
        return x + ops.cast(ops.sin(wide(positions)), x.dtype)


class SoundSinusoids(Layer):
    def call(self, x):
        return x + ops.cast(ops.sin(wide(5000 + ops.arange(x.shape[-1]))), x.dtype)


class Opacity(Layer):
    def call(self, density):
        return 1 - ops.exp(-density)  # fault


class SoundOpacity(Layer):
    def call(self, density):
        return -ops.expm1(-density)


non_finite = partial(pair, policies=FLOAT16, symptom=NON_FINITE)
overflow = partial(non_finite, "overflowing statistic", cause=VALUE_OVERFLOW)
constant = partial(non_finite, "constant out of range", check="forward")
wrong = partial(pair, policies=BOTH, check="parity", cause=LOST_PRECISION, symptom=WRONG)
ENTRIES = [
    overflow(EnergyPenalty, SoundEnergyPenalty, [rows(std=20)], check="forward"),
    overflow(RootMeanSquare, SoundRootMeanSquare, [rows(std=150)], check="parity"),
    constant(MaskedSoftmax, SoundMaskedSoftmax, [rows(), padding()], cause=CONSTANT_OVERFLOW),
    constant(
        MaskedMean, SoundMaskedMean, [rows(), padding(empty_rows=True)], cause=EPSILON_UNDERFLOW
    ),
    wrong("positions", Sinusoids, SoundSinusoids, [rows()]),
    wrong("cancellation", Opacity, SoundOpacity, [rows(low=1e-4, high=1e-3)]),
]
