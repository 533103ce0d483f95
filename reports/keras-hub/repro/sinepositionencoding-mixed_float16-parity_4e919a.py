"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# SinePositionEncoding breaks under mixed_float16: lost-precision at
# keras_hub/src/layers/modeling/sine_position_encoding.py:93
# The output is off by 1.1%; the budget is 0.39%.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["KERAS_BACKEND"] = "jax"

import jax
import keras
import numpy as np
from keras_hub.src.layers.modeling.sine_position_encoding import SinePositionEncoding


def rounded(values):
    """To float16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**11) / 2**11, exponent)


x = keras.ops.convert_to_tensor(
    rounded(np.random.RandomState(2687563796).normal(0, 1, (1, 512, 16))), "float32"
)


def run(policy, dtype):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    layer = SinePositionEncoding()
    return layer(keras.ops.cast(x, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
jax.config.update("jax_disable_jit", True)  # op by op, since fused ops round less often

expected = keras.ops.convert_to_numpy(run("float32", dtype="float32")).astype("float32")
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = keras.ops.convert_to_numpy(run("mixed_float16", dtype="float16")).astype("float32")
print("mixed_float16:", actual)
error = np.linalg.norm(np.float64(actual - expected)) / np.linalg.norm(np.float64(expected))
print(f"error: {error:.2%}; a sound layer stays below 0.648%")
sys.exit(int(not error <= 0.00648))
