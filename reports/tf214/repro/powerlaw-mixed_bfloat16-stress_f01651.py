"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# PowerLaw breaks under mixed_bfloat16: lost-precision at
# tensorflow_compression/python/entropy_models/power_law.py:129
# It breaks with input std 0.0001, outside the declared inputs. The value of output[1] is off by
# 12%; the budget is 3.1%. bfloat16 is safe for input std from 0.0003 to 10000; for input offset
# up to 100.

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import numpy as np
import tensorflow as tf
import tensorflow_compression as tfc


def power_law():
    return tfc.PowerLawEntropyModel(coding_rank=3)


def rounded(values):
    """To bfloat16's precision, so that the two runs differ only in their arithmetic."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2**8) / 2**8, exponent)


bottleneck = tf.constant(
    rounded(np.random.RandomState(2687563796).normal(0, 0.0001, (2, 4, 4, 4))), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = power_law()
    output = layer(tf.cast(bottleneck, dtype))
    return output[1]


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32", dtype="float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_bfloat16", dtype="bfloat16"), tf.float32).numpy()
print("mixed_bfloat16:", actual)
error = np.linalg.norm(np.float64(actual - expected)) / np.linalg.norm(np.float64(expected))
print(f"error: {error:.2%}; a sound layer stays below 6.03%")
sys.exit(int(not error <= 0.0603))
