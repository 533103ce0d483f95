"""Sound layers that a careless test fails."""

from functools import partial

import tensorflow as tf

from conformance import Target, floats, mask
from tests.zoo.keras2.parts import Layer, wide


class Sampling(Layer):
    """One seed gives different noise in each dtype."""

    def call(self, x):
        sample = x + tf.random.normal(x.shape, dtype=x.dtype)
        return tf.nn.dropout(sample, 0.3) + tf.random.uniform(x.shape, -0.5, 0.5, x.dtype)


class GumbelSoftmax(Layer):
    def call(self, logits):
        uniform = tf.random.uniform(logits.shape, 1e-6, 1)
        return tf.nn.softmax(logits + tf.cast(-tf.math.log(-tf.math.log(uniform)), logits.dtype))


class SteepLoss(Layer):
    """Its first steps overflow, and are skipped while the loss scale settles."""

    def call(self, x):
        return 200 * tf.reduce_sum(wide(tf.tanh(x)))


class UnusedWeight(Layer):
    """One gradient is None in float32 too."""

    def build(self, shape):
        self.used = self.add_weight("used", shape[-1:])
        self.unused = self.add_weight("unused", shape[-1:])

    def call(self, x):
        return x * self.used


class ShiftInvariant(Layer):
    """A softmax ignores the shift, so its gradient is rounding noise, like BERT's key bias."""

    def build(self, shape):
        self.kernel = self.add_weight("kernel", (shape[-1], 8))
        self.shift = self.add_weight("shift", (), initializer="zeros")

    def call(self, x):
        return tf.nn.softmax(tf.matmul(x, self.kernel) + self.shift)


class NormalizedGain(Layer):
    """Only the epsilon keeps the gain's gradient from cancelling to nothing."""

    def build(self, shape):
        self.gain = self.add_weight("gain", (), initializer="ones")

    def call(self, x):
        scaled = wide(x * self.gain)
        variance = tf.reduce_mean(tf.square(scaled), -1, keepdims=True)
        return tf.cast(scaled * tf.math.rsqrt(variance + 1e-3), x.dtype)


class CenteredWithMean(Layer):
    """Its second output is zero but for rounding, in float32 too."""

    def call(self, x):
        centered = x - tf.reduce_mean(x, -1, keepdims=True)
        return centered, tf.reduce_mean(centered * 3, -1)


class Entropy(Layer):
    """Near the uniform distribution, any softmax's gradient is a difference of close terms."""

    def call(self, logits):
        return -tf.reduce_sum(tf.nn.softmax(logits) * tf.nn.log_softmax(logits), -1)


class LowestMask(Layer):
    """Its mask value differs with the dtype, as it should."""

    def call(self, scores, keep):
        return tf.where(keep, scores, scores.dtype.min)


class InfiniteMask(Layer):
    def call(self, scores, keep):
        return tf.where(keep, scores, float("-inf"))


class LongSum(Layer):
    """A CPU kernel adds these up in 16 bits, and no accelerator does."""

    def call(self, x):
        return tf.reduce_mean(tf.sigmoid(x), 0)


class VolumePooling(Layer):
    """Accelerators have a float16 kernel for it, and the CPU has none."""

    def call(self, x):
        return tf.nn.avg_pool3d(x, 2, 2, "VALID")


target = partial(Target, library="zoo")
x, padded = [floats(16, 8)], [floats(8, 16), mask(8, 16)]
TARGETS = [
    target("Sampling", Sampling, x),
    target("GumbelSoftmax", GumbelSoftmax, x),
    target("SteepLoss", SteepLoss, x),
    target("UnusedWeight", UnusedWeight, x),
    target("ShiftInvariant", ShiftInvariant, x),
    target("NormalizedGain", NormalizedGain, x),
    target("CenteredWithMean", CenteredWithMean, [floats(16, 12)]),
    target("Entropy", Entropy, [floats(16, 16, std=0.1)]),
    target("LowestMask", LowestMask, padded),
    target("InfiniteMask", InfiniteMask, padded),
    target("LongSum", LongSum, [floats(4096, 2)]),
    target("VolumePooling", VolumePooling, [floats(2, 4, 4, 4, 2)]),
]
