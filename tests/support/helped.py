"""Layers that need the precision helpers, and models that use them, on any Keras."""

import numpy as np
import pytest

from conformance import cast_inputs, in_float32, keep_float32
from conformance.backends import keras_adapter
from conformance.backends.selection import generation

keras, IS_KERAS_3 = keras_adapter().keras, generation() == 3
layers, policies = keras.layers, keras.mixed_precision
if IS_KERAS_3:
    ops = keras.ops
    total = ops.sum
else:
    import tensorflow as ops

    total = ops.reduce_sum

X = np.random.RandomState(0).normal(size=(32, 4)).astype("float32")
Y = X.sum(axis=1, keepdims=True)


def under_mixed_float16():
    """For a fixture. No helper may leave another global policy behind."""
    policies.set_global_policy("mixed_float16")
    keras.utils.set_random_seed(0)
    yield
    left = policies.global_policy().name
    policies.set_global_policy("float32")
    assert left == "mixed_float16"


def dtype(tensor):
    return keras.backend.standardize_dtype(tensor.dtype) if IS_KERAS_3 else tensor.dtype.name


def values(tensor):
    wide = ops.cast(tensor, "float32")
    return ops.convert_to_numpy(wide) if IS_KERAS_3 else wide.numpy()


@keras.utils.register_keras_serializable("helpers")
class Fragile(layers.Layer):
    """Overflows in float16, in a sublayer that it makes in each call."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = layers.Dense(4)

    if IS_KERAS_3:  # which loads a model without calling it

        def build(self, shape):
            self.dense.build(shape)

    def call(self, x):
        return layers.Activation("linear")(self.dense(x) * 1e6) / 1e6


class Add(layers.Layer):
    """Keras 2 casts only its first argument, and Keras 3 none."""

    def __init__(self, **options):
        super().__init__(**{**options, "autocast": not IS_KERAS_3})

    def call(self, x, y, scale=1):
        return (x + y) * scale


class Lazy(layers.Layer):
    def build(self, shape):
        self.blocks = [layers.Dense(4), Fragile()]
        for block in self.blocks if IS_KERAS_3 else ():
            block.build(shape)

    def call(self, x):
        return x + self.blocks[1](self.blocks[0](x))


def functional(make, arity=1):
    x = keras.Input((4,))
    hidden = make()(layers.Dense(4)(x), *[x] * (arity - 1))
    return keras.Model(x, layers.Dense(1, dtype="float32")(hidden))


def sequential():
    return keras.Sequential([layers.Dense(4), layers.Dense(4), Fragile(), layers.Dense(1)])


def kept(paths=("layers.2",)):
    return keep_float32(functional(Fragile), *paths)


MODELS = {
    "in_float32": lambda: functional(lambda: in_float32(Fragile)),
    "cast_inputs": lambda: functional(lambda: cast_inputs(Add()), arity=2),
    "keep_float32": kept,
    "keep_float32 in Sequential": lambda: keep_float32(sequential(), "layers.2"),
    "keep_float32 before build": lambda: functional(lambda: keep_float32(Lazy(), "blocks.1")),
}
HELPED = {
    "in_float32": in_float32,
    "cast_inputs": lambda build: cast_inputs(build()),
    "keep_float32": lambda build: keep_float32(keras.Sequential([build()]), "layers.0"),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))
each_helper = pytest.mark.parametrize("helped", HELPED.values(), ids=list(HELPED))
