"""A forward pass that is right, with a backward pass that is not."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import (
    DTYPE_MISMATCH,
    EPSILON_UNDERFLOW,
    LOST_GRADIENT,
    LOST_PRECISION,
)
from tests.support.pairs import BOTH, CRASH, FLOAT16, NON_FINITE, OTHER, WRONG, pair
from tests.zoo.keras2.parts import Layer, wide


class GradientReversal(Layer):
    def call(self, x):
        @tf.custom_gradient
        def reverse(x):
            def gradient(upstream):
                return upstream * tf.constant(-0.5)  # fault

            return tf.identity(x), gradient

        return reverse(x)


class SoundGradientReversal(Layer):
    def call(self, x):
        return tf.custom_gradient(lambda x: (tf.identity(x), lambda upstream: upstream * -0.5))(x)


class PairwiseDistance(Layer):
    """Each point's distance to itself is sqrt(0), whose slope is infinite."""

    def call(self, x):
        squared = tf.reduce_sum(tf.square(x[:, None] - x[None]), -1)
        return tf.sqrt(squared + 1e-12)  # fault


class SoundPairwiseDistance(Layer):
    def call(self, x):
        squared = tf.reduce_sum(tf.square(wide(x[:, None] - x[None])), -1)
        return tf.cast(tf.sqrt(squared + 1e-12), x.dtype)


class HostFallback(Layer):
    """Its 16-bit path leaves the tape."""

    def call(self, x):
        if x.dtype == tf.float32:
            return tf.math.erf(x)
        detached = tf.constant(wide(x).numpy())  # fault
        return tf.cast(tf.math.erf(detached), x.dtype)


class SoundFallback(Layer):
    def call(self, x):
        return tf.cast(tf.math.erf(wide(x)), x.dtype)


class LeanSoftplus(Layer):
    """It saves memory by taking the slope from the output, which cancels for negative inputs."""

    def call(self, x):
        @tf.custom_gradient
        def softplus(x):
            y = tf.cast(tf.nn.softplus(wide(x)), x.dtype)
            return y, lambda upstream: upstream * self.slope(y)

        return softplus(x)

    def slope(self, y):
        return 1 - tf.exp(-y)  # fault


class SoundLeanSoftplus(LeanSoftplus):
    def slope(self, y):
        return -tf.math.expm1(-y)


class FaintBranch(Layer):
    """The branch's gradient is tiny beside the gain's, and float16 loses it, with the constant."""

    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="ones")
        self.branch = self.add_weight("branch", shape[-1:], initializer="ones")

    def call(self, x):
        return x * self.gain + 1e4 * self.damp(x * self.branch)

    def damp(self, x):
        return x * 2e-8  # fault


class SoundFaintBranch(FaintBranch):
    def call(self, x):
        return x * self.gain + 2e-4 * (x * self.branch)


entry = partial(pair, "backward pass alone")
x = [floats(8, 8)]
ENTRIES = [
    entry(GradientReversal, SoundGradientReversal, x, BOTH, "gradient", DTYPE_MISMATCH, CRASH),
    entry(
        PairwiseDistance,
        SoundPairwiseDistance,
        x,
        FLOAT16,
        "gradient",
        EPSILON_UNDERFLOW,
        NON_FINITE,
    ),
    entry(HostFallback, SoundFallback, x, BOTH, "gradient", LOST_GRADIENT, OTHER),
    entry(
        LeanSoftplus,
        SoundLeanSoftplus,
        [floats(8, 8, low=-9, high=-5.5)],
        BOTH,
        "parity",
        LOST_PRECISION,
        WRONG,
    ),
    entry(FaintBranch, SoundFaintBranch, x, FLOAT16, "parity", EPSILON_UNDERFLOW, WRONG),
]
