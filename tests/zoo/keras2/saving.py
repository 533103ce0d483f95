"""A layer that works until it is saved and loaded."""

from functools import partial

import tensorflow as tf

from conformance import floats
from conformance.results.causes import DTYPE_MISMATCH, UNSUPPORTED_DTYPE, WEIGHTS_16BIT
from tests.support.pairs import BOTH, CRASH, OTHER, pair
from tests.zoo.keras2.parts import Layer


class Gain(Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="glorot_uniform")

    def call(self, x):
        return x * self.gain


class StoredTableDtype(Layer):
    """Its config keeps the table's dtype, but not the policy that this came from."""

    def __init__(self, table_dtype=None, **options):
        super().__init__(**options)
        self.table_dtype = table_dtype or self.compute_dtype

    def call(self, x):
        table = tf.cast(tf.linspace(0.0, 1.0, x.shape[-1]), self.table_dtype)
        return x + table  # fault

    def get_config(self):
        return {"name": self.name, "table_dtype": self.table_dtype}


class StoredTableDtypeAndPolicy(StoredTableDtype):
    def get_config(self):
        return {**Layer.get_config(self), "table_dtype": self.table_dtype}


class PolicyNameAsDtype(Gain):
    def get_config(self):
        dtype = tf.as_dtype(self.dtype_policy.name)  # fault
        return {"name": self.name, "dtype": dtype.name}


class ComputeDtypeInConfig(Layer):
    """It comes back as a pure 16-bit layer, weights and all."""

    def build(self, shape):
        self.gain = self.add_weight("gain", shape[-1:], initializer="glorot_uniform")  # fault

    def call(self, x):
        return x * self.gain

    def get_config(self):
        return {"name": self.name, "dtype": self.compute_dtype}


entry = partial(pair, "saving and loading", inputs=[floats(8, 8)], policies=BOTH, check="reload")
ENTRIES = [
    entry(StoredTableDtype, StoredTableDtypeAndPolicy, cause=DTYPE_MISMATCH, symptom=CRASH),
    entry(PolicyNameAsDtype, Gain, cause=UNSUPPORTED_DTYPE, symptom=CRASH),
    entry(ComputeDtypeInConfig, Gain, cause=WEIGHTS_16BIT, symptom=OTHER),
]
