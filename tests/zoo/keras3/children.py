"""A child layer or a model whose policy is not the one that it should have."""

from functools import partial

import keras
import numpy as np
from keras import ops

from conformance import Task
from conformance.results.causes import IGNORED_POLICY, MISSING_LOSS_SCALING
from conformance.results.cells import WARN
from tests.support.pairs import BOTH, FLOAT16, OTHER, pair
from tests.zoo.keras3.parts import Layer, rows, wide

Dense = partial(keras.layers.Dense, 16)


class SoundHead(Layer):
    def build(self, shape):
        self.dense = Dense(dtype=self.dtype_policy)
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x)


class Head(SoundHead):
    """Its child follows the global policy, whatever `dtype=` or a saved config says."""

    def build(self, shape):
        self.dense = Dense()  # fault
        self.dense.build(shape)


class Float32Head(Layer):
    """`self.dtype` is the dtype of the variables, which is float32."""

    def build(self, shape):
        self.dense = Dense(dtype=self.dtype)
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x)  # fault


class Regression(keras.Model):
    def build(self, shape):
        self.dense = Dense(kernel_initializer="zeros", dtype=self.dtype_policy)
        self.dense.build(shape)

    def call(self, x):
        return self.dense(x)


class NeverScales(Regression):
    """A `train_step` is written for one backend, but this loses the scale on all of them."""

    def compile(self, *arguments, **options):
        super().compile(*arguments, **{**options, "auto_scale_loss": False})  # fault


def quarters(rng, count):
    x = rng.normal(size=(count, 16)).astype("float32")
    return x, x / 4


def squared_error(model, x, y):
    return float(np.mean(np.square(ops.convert_to_numpy(wide(model(x))) - y)))


TASK = Task(quarters, squared_error, goal=0.03, loss="mse", steps=12, learning_rate=0.025)
cost = partial(
    pair, inputs=[rows()], policies=BOTH, cause=IGNORED_POLICY, symptom=OTHER, status=WARN
)
ENTRIES = [
    cost("child with another policy", Head, SoundHead, check="override"),
    cost("child with another policy", Float32Head, SoundHead, check="dtypes"),
    cost("saving and loading", Head, SoundHead, check="reload", name="Head(reloaded)"),
    pair(
        "loss scaling",
        NeverScales,
        Regression,
        [rows()],
        FLOAT16,
        "training",
        MISSING_LOSS_SCALING,
        OTHER,
        task=TASK,
    ),
]
