"""Layers and models for the tests of `conformance check`, on either generation of Keras."""

import numpy as np
import pytest

from conformance.backends import keras_adapter
from conformance.backends.selection import generation

keras = keras_adapter().keras
layers = keras.layers
if generation() == 3:
    ops = keras.ops
    mean, name_scope = ops.mean, keras.name_scope
else:
    import tensorflow as ops

    mean, name_scope = ops.reduce_mean, ops.name_scope

# JAX compiles each op on first use, which makes a whole check several times dearer.
slow_on_keras_3 = [pytest.mark.slow] if generation() == 3 else []
heavy = pytest.mark.slow if slow_on_keras_3 else lambda test: test
BATCH = np.random.RandomState(0).normal(size=(4, 8)).astype("float32")


class RootMeanSquare(layers.Layer):
    """Its square overflows float16 above 256, and the output is then a finite zero."""

    def __init__(self, gain=1.0, **options):
        super().__init__(**options)
        self.gain = gain

    def call(self, x):
        x = x * self.gain
        return x / ops.sqrt(mean(x * x, axis=-1, keepdims=True))

    def get_config(self):
        return {**super().get_config(), "gain": self.gain}


class Block(layers.Layer):
    def __init__(self, gain=1.0, **options):
        super().__init__(**options)
        self.gain = gain
        self.dense = layers.Dense(8)
        self.norm = RootMeanSquare(gain)

    def build(self, shape):
        with name_scope("dense"):
            self.dense.build(shape)

    def call(self, x):
        return x + self.norm(self.dense(x))

    def compute_output_shape(self, shape):
        return shape

    def get_config(self):
        return {**super().get_config(), "gain": self.gain}


class Subclassed(keras.Model):
    """With no config, and an argument that it does not keep."""

    def __init__(self, units, gain=1.0):
        super().__init__()
        self.block = Block(gain)
        self.head = layers.Dense(units)

    def call(self, x):
        return self.head(self.block(x))


def seeded():
    keras.utils.set_random_seed(0)


def stack(*parts, shape=(8,), dtype="float32"):
    x = inputs = keras.Input(shape, dtype=dtype, name="features")
    for part in parts:
        x = part(x)
    return keras.Model(inputs, x, name="net")


def one_fault_among_30():
    seeded()
    parts = [layers.Dense(8) if index % 2 else RootMeanSquare() for index in range(30)]
    parts[16] = RootMeanSquare(1000.0)
    return stack(*parts)


def subclassed():
    seeded()
    model = Subclassed(3, gain=1000.0)
    model(BATCH)
    return model


def to_array(tensor):
    if generation() == 3:
        return ops.convert_to_numpy(ops.cast(tensor, "float32"))
    return ops.cast(tensor, "float32").numpy()


def error_between(model, other, batch=BATCH):
    wanted, found = to_array(model(batch)), to_array(other(batch))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted)
