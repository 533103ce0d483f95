"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFDistilBertModel breaks under mixed_float16: dtype-mismatch at
# transformers/modeling_tf_distilbert.py:70
# It raises TypeError in inference: x and y must have the same dtype, got tf.float16 !=
# tf.float32

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import random

import numpy as np
import tensorflow as tf
import transformers

VOCABULARY = 100
WIDTH = 32


def distilbert(**options):
    config = transformers.DistilBertConfig(
        vocab_size=VOCABULARY, dim=WIDTH, n_layers=1, n_heads=2, hidden_dim=2 * WIDTH
    )
    return transformers.TFDistilBertModel(config, **options)


x = tf.constant(np.random.RandomState(2687563796).randint(0, 100, (4, 16)), tf.int32)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = distilbert()
    return layer(x)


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
