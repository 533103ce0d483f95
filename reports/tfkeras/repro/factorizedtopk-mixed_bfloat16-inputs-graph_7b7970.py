"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# FactorizedTopK breaks under mixed_bfloat16: missing-kernel at
# tensorflow_recommenders/layers/factorized_top_k.py:333
# Its float inputs are all float32. It runs SparseMatMul on bfloat16 and float32, which only a
# CPU has a kernel for.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import tensorflow_recommenders as tfrs
from tensorflow.python.framework import op_def_library


def top_k_accuracies(metric, queries, candidates):
    metric.update_state(queries, candidates)
    return metric.result()


WIDTH = 16


def corpus():
    candidates = np.random.RandomState(0).normal(size=(128, WIDTH)).astype("float32")
    return tf.data.Dataset.from_tensor_slices(candidates).batch(64)


def top_k():
    return tfrs.metrics.FactorizedTopK(corpus())


def note_op(op, make=op_def_library._apply_op_helper, **args):
    """The CPU runs SparseMatMul on bfloat16, but no accelerator has that kernel."""
    made = make(op, **args)
    dtypes = [x.dtype for x in (*made[2].inputs, *made[2].outputs)]
    if op == "SparseMatMul" and tf.bfloat16 in dtypes:
        seen.append([op, *(x.name for x in dtypes)])
    return made


seen = []
op_def_library._apply_op_helper = note_op


queries = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (64, 16)), tf.float32
)
candidates = tf.constant(
    np.random.RandomState(3106654549).normal(0, 1, (64, 16)), tf.float32
)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = top_k()
    # The first call makes the variables.
    top_k_accuracies(layer, queries, candidates)

    @tf.function
    def step(queries, candidates):
        return top_k_accuracies(layer, queries, candidates)

    return step(queries, candidates)


np.set_printoptions(precision=4, threshold=8, edgeitems=2)

expected = run("float32")
print("float32:", expected)
actual = run("mixed_bfloat16")
print("mixed_bfloat16:", actual)
print("ops with no accelerator kernel:", seen)
sys.exit(int(bool(seen)))
