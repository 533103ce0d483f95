"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# GDN breaks under mixed_float16: dtype-mismatch at
# tensorflow_compression/python/layers/gdn.py:366
# It raises ValueError in inference: Tensor conversion requested dtype float32 for Tensor with
# dtype float16: <tf.Tensor: shape=(2, 8, 8, 4), dtype=float16, numpy= array([[[[-3.8159e-01,
# 1.2900e+00, -1.8223e+00, -1.0410e+00], [ 8.4277e-01, -2.2351e-01, -4.5142e-01, -9.0137e-01],

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
from tensorflow_compression import GDN

x = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (2, 8, 8, 4)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = GDN()
    return layer(tf.cast(x, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32", dtype="float32"))
try:
    result = run("mixed_float16", dtype="float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
