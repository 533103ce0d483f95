"""Exits 1 while the bug is there, 0 once it is fixed, and 2 if it cannot tell.

Written by keras-conformance, which it does not need.
"""

# TFBertEmbeddings breaks under mixed_float16: dtype-mismatch at
# transformers/modeling_tf_bert.py:192
# With dtype="float32" under the global policy mixed_float16: It raises InvalidArgumentError in
# inference: cannot compute AddV2 as input #1(zero-based) was expected to be a float tensor but
# is a half tensor [Op:AddV2]

import sys
import traceback

sys.excepthook = lambda *error: (traceback.print_exception(*error), sys.exit(2))

import inspect
import random
from typing import Any

import numpy as np
import tensorflow as tf
import transformers


def embed(layer, input_ids, training):
    if "input_ids" in inspect.signature(layer.call).parameters:
        return layer(input_ids, training=training)
    return layer([input_ids, None, None, None], training=training)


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


def bert_embeddings(**options):
    module: Any = inspect.getmodule(transformers.TFBertModel)
    return module.TFBertEmbeddings(bert_config(), **options)


input_ids = tf.constant(
    np.random.RandomState(2687563796).randint(0, 100, (4, 32)), tf.int32
)


def run(policy, layer_policy):
    tf.keras.mixed_precision.set_global_policy(policy)
    random.seed(0)
    np.random.seed(0)
    tf.random.set_seed(0)
    layer = bert_embeddings(dtype=layer_policy)
    return embed(layer, input_ids, training=False)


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
