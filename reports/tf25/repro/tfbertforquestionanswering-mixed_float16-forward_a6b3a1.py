"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFBertForQuestionAnswering breaks under mixed_float16: dtype-mismatch at
# transformers/modeling_tf_bert.py:260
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


def bert_config(layers=1):
    return transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * WIDTH,
    )


def question_answering(**options):
    return transformers.TFBertForQuestionAnswering(bert_config(), **options)


x = tf.constant(np.random.RandomState(2687563796).randint(0, 100, (4, 16)), tf.int32)


def run(policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = question_answering()
    return layer(x, training=False)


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
