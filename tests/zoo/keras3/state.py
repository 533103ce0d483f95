"""Variables that go through 16 bits, in a call or by way of a saved config."""

from functools import partial

import keras
from keras import ops

from conformance.results.causes import UNSUPPORTED_DTYPE, WEIGHTS_16BIT
from tests.support.pairs import BOTH, CRASH, OTHER, pair
from tests.zoo.keras3.parts import Layer, rows, wide


class Gain(Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "glorot_uniform", name="gain")

    def call(self, x):
        return x * self.gain


class LayerScale(Gain):
    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "ones", self.compute_dtype, name="gain")  # fault


class RunningMean(Layer):
    """`assign_add` reads the variable first, which inside `call` gives its 16-bit copy."""

    is_cast = True

    def build(self, shape):
        self.mean = self.add_weight(
            shape[-1:], "zeros", trainable=False, autocast=self.is_cast, name="mean"
        )

    def call(self, x, training=False):
        if training:
            step = 0.01 * (ops.stop_gradient(ops.mean(x, 0)) - self.mean)
            self.mean.assign_add(step)  # fault
        return x - self.mean


class SoundRunningMean(RunningMean):
    is_cast = False

    def call(self, x, training=False):
        if training:
            self.mean.assign_add(0.01 * (ops.stop_gradient(ops.mean(wide(x), 0)) - self.mean))
        return x - ops.cast(self.mean, x.dtype)


class ComputeDtypeInConfig(Gain):
    """It comes back as a pure 16-bit layer, weights and all."""

    def build(self, shape):
        self.gain = self.add_weight(shape[-1:], "glorot_uniform", name="gain")  # fault

    def get_config(self):
        return {"name": self.name, "dtype": self.compute_dtype}


class PolicyNameAsDtype(Gain):
    def get_config(self):
        dtype = keras.backend.standardize_dtype(self.dtype_policy.name)  # fault
        return {"name": self.name, "dtype": dtype}


entry = partial(pair, inputs=[rows()], policies=BOTH, cause=WEIGHTS_16BIT, symptom=OTHER)
variable = partial(entry, "16-bit variable", check="dtypes")
saving = partial(entry, "saving and loading", check="reload")
ENTRIES = [
    variable(LayerScale, Gain),
    variable(RunningMean, SoundRunningMean),
    saving(ComputeDtypeInConfig, Gain),
    saving(PolicyNameAsDtype, Gain, cause=UNSUPPORTED_DTYPE, symptom=CRASH),
]
