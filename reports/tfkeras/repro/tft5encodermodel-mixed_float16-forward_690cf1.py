"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFT5EncoderModel breaks under mixed_float16: constant-overflow at
# transformers/models/t5/modeling_tf_t5.py:811
# The value of output['last_hidden_state'] is NaN in 2,048 of 2,048 entries, where float32 gives
# up to 3.15 in magnitude.

import os
import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))
os.environ["TF_USE_LEGACY_KERAS"] = "1"

import numpy as np
import tensorflow as tf
import transformers

VOCABULARY = 100
WIDTH = 32


def t5_encoder(**options):
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=WIDTH, d_kv=16, d_ff=2 * WIDTH, num_layers=1, num_heads=2
    )
    return transformers.TFT5EncoderModel(config, **options)


input_ids = tf.constant(
    np.random.RandomState(2687563796).randint(0, 100, (4, 16)), tf.int32
)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    tf.keras.utils.set_random_seed(0)
    layer = t5_encoder()
    output = layer(input_ids, training=False)
    return output['last_hidden_state']


np.set_printoptions(precision=4, threshold=8, edgeitems=2)
tf.config.run_functions_eagerly(True)  # so that no trace is shared between policies

expected = tf.cast(run("float32"), tf.float32).numpy()
print("float32:", expected)
assert np.isfinite(expected).any(), "float32 is broken too"
actual = tf.cast(run("mixed_float16"), tf.float32).numpy()
print("mixed_float16:", actual)
sys.exit(int(np.any(np.isfinite(expected) & ~np.isfinite(actual))))
