"""A child layer whose policy is not its parent's."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import DTYPE_MISMATCH, IGNORED_POLICY
from conformance.results.cells import WARN
from tests.support.pairs import BOTH, CRASH, OTHER, pair
from tests.zoo.keras2.parts import Layer

Dense = tf.keras.layers.Dense


class Float32Gate(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.gate = tf.keras.layers.Activation("sigmoid", dtype="float32")

    def call(self, x):
        return x * self.gate(x)  # fault


class SoundFloat32Gate(Float32Gate):
    def call(self, x):
        return x * tf.cast(self.gate(x), x.dtype)


class Residual(Layer):
    """Its child follows the global policy, whatever `dtype=` says."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = Dense(8)

    def call(self, x):
        return x + self.dense(x)  # fault


class SoundResidual(Residual):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = Dense(8, dtype=self.dtype_policy)


class Head(Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = Dense(4)  # fault

    def call(self, x):
        return self.dense(x)


class SoundHead(Head):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = Dense(4, dtype=self.dtype_policy)


class Float32Projection(Layer):
    """`self.dtype` is the dtype of the variables, which is float32."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = Dense(4, dtype=self.dtype)

    def call(self, x):
        return self.dense(x)  # fault


entry = partial(pair, "child with another policy", inputs=[floats(8, 8)], policies=BOTH)
crash = partial(entry, cause=DTYPE_MISMATCH, symptom=CRASH)
cost = partial(entry, cause=IGNORED_POLICY, symptom=OTHER, status=WARN)
ENTRIES = [
    crash(Float32Gate, SoundFloat32Gate, check="forward"),
    crash(Residual, SoundResidual, check="override"),
    cost(Head, SoundHead, check="override"),
    cost(Float32Projection, SoundHead, check="dtypes"),
]
