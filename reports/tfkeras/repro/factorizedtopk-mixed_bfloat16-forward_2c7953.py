"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# FactorizedTopK breaks under mixed_bfloat16: dtype-mismatch at
# tensorflow_recommenders/metrics/factorized_top_k.py:183
# It raises InvalidArgumentError in inference: cannot compute ConcatV2 as input #1(zero-based)
# was expected to be a bfloat16 tensor but is a float tensor [Op:ConcatV2] name: concat

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs


def top_k_accuracies(metric, queries, candidates):
    metric.update_state(queries, candidates)
    return metric.result()


WIDTH = 16


def corpus():
    candidates = np.random.RandomState(0).normal(size=(128, WIDTH)).astype("float32")
    return tf.data.Dataset.from_tensor_slices(candidates).batch(64)


def top_k():
    return tfrs.metrics.FactorizedTopK(corpus())


queries = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (64, 16)), tf.float32
)
candidates = tf.constant(
    np.random.RandomState(3106654549).normal(0, 1, (64, 16)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = top_k()
    return top_k_accuracies(layer, tf.cast(queries, dtype), tf.cast(candidates, dtype))


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32", dtype="float32"))
try:
    result = run("mixed_bfloat16", dtype="bfloat16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_bfloat16:", traceback.format_exc())
    sys.exit(1)
print("mixed_bfloat16:", result)
