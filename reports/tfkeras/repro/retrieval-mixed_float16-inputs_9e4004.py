"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Retrieval breaks under mixed_float16: dtype-mismatch at
# tensorflow_recommenders/tasks/retrieval.py:178
# Its float inputs are all float32. It raises InvalidArgumentError in training: cannot compute
# MatMul as input #1(zero-based) was expected to be a half tensor but is a float tensor
# [Op:MatMul]

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
from tensorflow_recommenders.tasks import Retrieval

query_embeddings = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (64, 16)), tf.float32
)
candidate_embeddings = tf.constant(
    np.random.RandomState(3106654549).normal(0, 1, (64, 16)), tf.float32
)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = Retrieval()
    return layer(query_embeddings, candidate_embeddings)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

print("float32:", run("float32"))
try:
    result = run("mixed_float16")
except tf.errors.NotFoundError:
    raise  # this device lacks a kernel
except Exception:
    print("mixed_float16:", traceback.format_exc())
    sys.exit(1)
print("mixed_float16:", result)
