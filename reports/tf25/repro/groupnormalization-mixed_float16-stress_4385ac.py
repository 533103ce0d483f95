"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# GroupNormalization breaks under mixed_float16: value-overflow at
# tensorflow_addons/layers/normalizations.py:172
# It breaks with input std 300, outside the declared inputs. The output is off by 100%; the
# budget is 0.39%. float16 is safe for input std from 0.0001 to 100; for input offset up to 300.

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
from tensorflow_addons.layers import GroupNormalization


def rounded(values):
    """To float16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**11) / 2**11, exponent)


x = tf.constant(
    rounded(np.random.RandomState(2687563796).normal(0, 300, (4, 6, 6, 8))), tf.float32
)


weights = []  # those of the first run


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = GroupNormalization(2)
    # The first call makes the variables.
    layer(tf.cast(x, dtype))
    variables = [v for v in layer.variables if v.dtype.is_floating]
    weights[:] = weights or [rounded(v.numpy()) for v in variables]
    for variable, values in zip(variables, weights):
        variable.assign(tf.cast(values, variable.dtype))
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    return layer(tf.cast(x, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16", dtype="float16"), tf.float32).numpy()
print("mixed_float16:", actual)
error = np.linalg.norm(np.float64(actual - expected)) / np.linalg.norm(np.float64(expected))
print(f"error: {error:.2%}; a sound layer stays below 0.781%")
sys.exit(int(not error <= 0.00781))
