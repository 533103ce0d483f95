"""Sound layers with jumps, where one flipped tie looks like a fault.

Each starts with a matrix product, so that rounding reaches the jump.
"""

import tensorflow as tf

from conformance import Target, floats
from tests.zoo.keras2.parts import Layer


class Projected(Layer):
    def build(self, shape):
        self.kernel = self.add_weight("kernel", (shape[-1], shape[-1]))

    def call(self, x):
        return self.jump(tf.matmul(x, self.kernel))


class ReluStack(Projected):
    def jump(self, x):
        for _ in range(3):
            x = tf.matmul(tf.nn.relu(x), self.kernel)
        return x


class MaxPooling(Projected):
    def jump(self, x):
        return tf.nn.max_pool1d(x[None], 4, 4, "VALID")


class GlobalMaximum(Projected):
    def jump(self, x):
        return tf.reduce_max(x, 0)


class TopK(Projected):
    def jump(self, x):
        return tuple(tf.math.top_k(x, 3))


class Rounding(Projected):
    def jump(self, x):
        return x + tf.stop_gradient(tf.round(x) - x)


class ArgMax(Projected):
    def jump(self, x):
        return tf.argmax(x, -1)


class CodebookLookup(Projected):
    def jump(self, x):
        return tf.gather(self.kernel, tf.argmax(x, -1))


class Threshold(Projected):
    """The output's shape depends on the values."""

    def jump(self, x):
        return tf.boolean_mask(x, x > 0.5)


TARGETS = [
    Target(layer.__name__, layer, [floats(32, 16)], library="zoo")
    for layer in (
        ReluStack,
        MaxPooling,
        GlobalMaximum,
        TopK,
        Rounding,
        ArgMax,
        CodebookLookup,
        Threshold,
    )
]
