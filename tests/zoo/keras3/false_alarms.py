"""Sound layers that a careless test fails."""

from functools import partial

import keras
from keras import layers, ops

from conformance import Target, floats
from tests.zoo.keras3.parts import Layer, Projection, padding, rows, wide


class Sampling(Layer):
    """One seed gives different noise in each dtype."""

    def __init__(self, **options):
        super().__init__(**options)
        self.seeds = keras.random.SeedGenerator()

    def call(self, x):
        draw = {"shape": ops.shape(x), "dtype": self.compute_dtype, "seed": self.seeds}
        sample = keras.random.dropout(x + keras.random.normal(**draw), 0.3, seed=self.seeds)
        return sample + keras.random.uniform(**draw)


class SteepLoss(Layer):
    """Its first steps overflow, and are skipped while the loss scale settles."""

    def call(self, x):
        return 200 * ops.sum(wide(ops.tanh(x)))


class ShiftInvariant(Projection):
    """A softmax ignores the shift, so its gradient is rounding noise. One weight has none."""

    def build(self, shape):
        super().build(shape)
        self.shift = self.add_weight((), "zeros", name="shift")
        self.unused = self.add_weight((), "zeros", name="unused")

    def call(self, x):
        return ops.softmax(super().call(x) + self.shift)


class InfiniteMask(Layer):
    def call(self, scores, keep):
        return ops.where(keep, scores, ops.cast(float("-inf"), scores.dtype))


class MaxPooling(Projection):
    """Rounding in the product flips a maximum now and then."""

    def call(self, x):
        return ops.max_pool(super().call(x)[None], 4, 4)


class ArgMax(Projection):
    def call(self, x):
        return ops.argmax(super().call(x), -1)


target = partial(Target, library="zoo")
TARGETS = [
    target("Sampling", Sampling, [rows()]),
    target("Dropout", partial(layers.Dropout, 0.3), [rows()]),
    target("GaussianNoise", partial(layers.GaussianNoise, 0.5), [rows()]),
    target("SteepLoss", SteepLoss, [rows()]),
    target("ShiftInvariant", ShiftInvariant, [rows()]),
    target("InfiniteMask", InfiniteMask, [rows(), padding()]),
    target("MaxPooling", MaxPooling, [rows()]),
    target("ArgMax", ArgMax, [rows()]),
    target("BatchNormalization", layers.BatchNormalization, [rows(mean=3)]),
    # A CPU kernel may add up its bias gradient in 16 bits, and no accelerator does.
    target("Dense(batch=4096)", partial(layers.Dense, 16), [floats(4096, 16)]),
    target("LSTM", partial(layers.LSTM, 4), [floats(4, 6, 4)]),
]
