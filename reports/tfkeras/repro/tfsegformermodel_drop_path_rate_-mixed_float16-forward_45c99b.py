"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFSegformerModel(drop_path_rate) breaks under mixed_float16: dtype-mismatch at
# transformers/models/segformer/modeling_tf_segformer.py:74
# It raises InvalidArgumentError in training: cannot compute Mul as input #1(zero-based) was
# expected to be a half tensor but is a float tensor [Op:Mul]

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import transformers


def segformer(drop_path_rate=0.0, **options):
    """The rate rises from 0 in the first layer, so it takes two to drop a path."""
    config = transformers.SegformerConfig(
        num_encoder_blocks=1,
        depths=[2],
        sr_ratios=[2],
        hidden_sizes=[16],
        patch_sizes=[7],
        strides=[4],
        num_attention_heads=[2],
        mlp_ratios=[2],
        drop_path_rate=drop_path_rate,
    )
    return transformers.TFSegformerModel(config, **options)


pixel_values = tf.constant(
    np.random.RandomState(2687563796).normal(0, 1, (4, 3, 16, 16)), tf.float32
)


def run(policy, dtype):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = segformer(0.2)
    return layer(tf.cast(pixel_values, dtype), training=True)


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
