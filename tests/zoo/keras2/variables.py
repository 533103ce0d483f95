"""A variable that is kept in 16 bits, or written from a 16-bit value."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import WEIGHTS_16BIT
from tests.support.pairs import BOTH, OTHER, pair
from tests.zoo.keras2.parts import Layer, wide


class LayerScale(Layer):
    def build(self, shape):
        self.scale = self.add_weight("scale", shape[-1:], self.compute_dtype, "ones")  # fault

    def call(self, x):
        return x * self.scale


class SoundLayerScale(LayerScale):
    def build(self, shape):
        self.scale = self.add_weight("scale", shape[-1:], initializer="ones")


class RunningMean(Layer):
    """Reading the variable inside `call` gives its 16-bit copy."""

    autocast = True

    def build(self, shape):
        self.mean = self.add_weight(
            "mean", shape[-1:], None, "zeros", trainable=False, experimental_autocast=self.autocast
        )

    def call(self, x, training=False):
        if training:
            self.mean.assign(wide(0.99 * self.mean + 0.01 * tf.reduce_mean(x, 0)))  # fault
        return x - self.mean


class SoundRunningMean(RunningMean):
    autocast = False

    def call(self, x, training=False):
        if training:
            self.mean.assign(0.99 * self.mean + 0.01 * tf.reduce_mean(wide(x), 0))
        return x - tf.cast(self.mean, x.dtype)


class ClippedKernel(Layer):
    autocast = True

    def build(self, shape):
        self.kernel = self.add_weight("kernel", (shape[-1], 4), experimental_autocast=self.autocast)

    def call(self, x, training=False):
        if training:
            self.kernel.assign(wide(tf.clip_by_value(self.kernel, -0.5, 0.5)))  # fault
        return tf.matmul(x, tf.cast(self.kernel, x.dtype))


class SoundClippedKernel(ClippedKernel):
    autocast = False


class SampleCounter(Layer):
    """bfloat16 stops counting by 8 at 2048, and float16 at 16384."""

    def build(self, shape):
        dtype = self.compute_dtype
        self.seen = self.add_weight("seen", (), dtype, "zeros", trainable=False)  # fault

    def call(self, x, training=False):
        if training:
            self.seen.assign_add(x.shape[0])
        return tf.tanh(x)


class SoundSampleCounter(SampleCounter):
    def build(self, shape):
        self.seen = self.add_weight("seen", (), initializer="zeros", trainable=False)


entry = partial(
    pair,
    "16-bit variable",
    inputs=[floats(8, 8)],
    policies=BOTH,
    check="dtypes",
    cause=WEIGHTS_16BIT,
    symptom=OTHER,
)
ENTRIES = [
    entry(LayerScale, SoundLayerScale),
    entry(RunningMean, SoundRunningMean),
    entry(ClippedKernel, SoundClippedKernel),
    entry(SampleCounter, SoundSampleCounter),
]
