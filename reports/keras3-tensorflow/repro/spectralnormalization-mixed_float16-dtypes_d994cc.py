"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# SpectralNormalization breaks under mixed_float16: 16-bit-weights at
# keras/src/layers/normalization/spectral_normalization.py:85
# A training call rounds kernel to float16, so small updates are lost.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import numpy as np
import tensorflow as tf
from keras import layers

WIDTH = 16


def spectral_dense(**options):
    return layers.SpectralNormalization(layers.Dense(WIDTH, **options), **options)


x = tf.constant(np.random.RandomState(2687563796).normal(0, 1, (32, 16)), tf.float32)


def run(policy, dtype):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    layer = spectral_dense()
    # The first call makes the variables.
    layer(keras.ops.cast(x, dtype), training=True)
    variable = layer.kernel
    shift = np.random.RandomState(0).uniform(1e-3, 2e-3, tuple(variable.shape))
    variable.assign_add(keras.ops.cast(shift, variable.dtype))  # these need float32
    layer(keras.ops.cast(x, dtype), training=True)
    return keras.ops.convert_to_tensor(variable)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = keras.ops.convert_to_numpy(run("float32", dtype="float32")).astype("float32")
print("float32:", expected)
actual = keras.ops.convert_to_numpy(run("mixed_float16", dtype="float16")).astype("float32")
print("mixed_float16:", actual)
kept = keras.ops.convert_to_numpy(keras.ops.cast(actual, "float16")).astype("float32")
print("rounded to float16:", np.array_equal(kept, actual))
sys.exit(int(np.array_equal(kept, actual)))
