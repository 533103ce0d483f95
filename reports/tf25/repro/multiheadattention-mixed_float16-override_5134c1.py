"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# MultiHeadAttention breaks under mixed_float16: dtype-mismatch at
# tensorflow_addons/layers/multihead_attention.py:238
# With dtype="float32" under the global policy mixed_float16: It raises InvalidArgumentError in
# inference: cannot compute Einsum as input #1(zero-based) was expected to be a half tensor but
# is a float tensor [Op:Einsum]

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
from tensorflow_addons.layers import MultiHeadAttention

x_0 = tf.constant(np.random.RandomState(3030864876).normal(0, 1, (2, 6, 8)), tf.float32)
x_1 = tf.constant(np.random.RandomState(2914804397).normal(0, 1, (2, 6, 8)), tf.float32)


def run(policy, layer_policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = MultiHeadAttention(4, 2, dtype=layer_policy)
    return layer([x_0, x_1], training=False)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32", layer_policy="float32"))
try:
    result = run("mixed_float16", layer_policy="float32")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("dtype=float32 under mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("dtype=float32 under mixed_float16:", result)
