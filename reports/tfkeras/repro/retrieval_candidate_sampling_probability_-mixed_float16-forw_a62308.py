"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# Retrieval(candidate_sampling_probability) breaks under mixed_float16: dtype-mismatch at
# tensorflow_recommenders/layers/loss.py:157
# It raises InvalidArgumentError in inference: cannot compute Sub as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:Sub]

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
candidate_sampling_probability = tf.constant(
    np.random.RandomState(1372467710).uniform(0.001, 0.1, (64,)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = Retrieval()
    return layer(
        tf.cast(query_embeddings, dtype),
        tf.cast(candidate_embeddings, dtype),
        candidate_sampling_probability=candidate_sampling_probability,
    )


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
