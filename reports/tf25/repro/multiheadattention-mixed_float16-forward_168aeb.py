"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# MultiHeadAttention breaks under mixed_float16: dtype-mismatch at
# tensorflow_addons/layers/multihead_attention.py:217
# It raises TypeError in inference: x and y must have the same dtype, got tf.float16 !=
# tf.float32

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
from tensorflow_addons.layers import MultiHeadAttention

x_0 = tf.constant(np.random.RandomState(3030864876).normal(0, 1, (2, 6, 8)), tf.float32)
x_1 = tf.constant(np.random.RandomState(2914804397).normal(0, 1, (2, 6, 8)), tf.float32)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = MultiHeadAttention(4, 2)
    return layer([tf.cast(x_0, dtype), tf.cast(x_1, dtype)], training=False)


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
