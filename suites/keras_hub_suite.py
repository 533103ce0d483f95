"""Attention, position encodings, transformer blocks and small backbones in keras-hub."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import ops
from keras_hub import layers, models

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, ints, mask

KERAS = 3
LIBRARY = "keras-hub"

BATCH, LENGTH, WIDTH, VOCABULARY = 4, 8, 16, 100
# Positions are whole numbers, and 16 bits hold all of those in a short text.
LONG = 512

target = partial(Target, library=LIBRARY)
hidden, long_text = floats(BATCH, LENGTH, WIDTH), floats(1, LONG, WIDTH)
tokens, padding = ints(BATCH, LENGTH, high=VOCABULARY), mask(BATCH, LENGTH, dtype="int32")
text = {"token_ids": tokens, "padding_mask": padding}
block = {"num_heads": 2, "intermediate_dim": 2 * WIDTH}
stack = {
    "vocabulary_size": VOCABULARY,
    "num_layers": 1,
    "hidden_dim": WIDTH,
    "intermediate_dim": 2 * WIDTH,
}
learned_positions = {**stack, "num_heads": 2, "max_sequence_length": LENGTH}
grouped_queries = {**stack, "num_query_heads": 2, "num_key_value_heads": 1}
attention = partial(layers.CachedMultiHeadAttention, 2, 8)


def classifier(encoder: Any) -> Any:
    return keras.Sequential(
        [
            keras.layers.Embedding(VOCABULARY, WIDTH),
            encoder,
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(2),
        ]
    )


def topics(rng: np.random.RandomState, count: int) -> tuple[Any, Any]:
    """Half of a text's words come from its topic's own ten."""
    topic = rng.randint(2, size=count)
    topical = 10 * topic[:, None] + rng.randint(10, size=(count, LENGTH))
    common = rng.randint(20, VOCABULARY, size=(count, LENGTH))
    return np.where(rng.rand(count, LENGTH) < 0.5, topical, common).astype("int32"), topic


def accuracy(model: Any, texts: Any, topic: Any) -> float:
    return float(np.mean(ops.convert_to_numpy(ops.argmax(model(texts), -1)) == topic))


TARGETS = [
    target(
        "CachedMultiHeadAttention",
        attention,
        [hidden, hidden],
        kwargs={"attention_mask": mask(BATCH, LENGTH, LENGTH)},
    ),
    target(
        "CachedMultiHeadAttention(cache)",
        attention,
        [hidden, hidden],
        kwargs={"cache": floats(BATCH, 2, 2 * LENGTH, 2, 8), "cache_update_index": LENGTH},
    ),
    target("SinePositionEncoding", layers.SinePositionEncoding, [long_text]),
    target("RotaryEmbedding", layers.RotaryEmbedding, [long_text]),
    target("AlibiBias", layers.AlibiBias, [floats(1, 2, 4, LONG)]),
    target(
        "TokenAndPositionEmbedding",
        partial(layers.TokenAndPositionEmbedding, VOCABULARY, LENGTH, WIDTH),
        [tokens],
    ),
    target(
        "TransformerEncoder",
        partial(layers.TransformerEncoder, **block, dropout=0.1),
        [hidden],
        kwargs={"padding_mask": padding},
        task=Task(
            topics,
            accuracy,
            goal=0.9,
            model=classifier,
            loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            steps=32,
        ),
    ),
    target(
        "TransformerDecoder(cross_attention)",
        partial(layers.TransformerDecoder, **block, normalize_first=True),
        [hidden, hidden],
        kwargs={"encoder_padding_mask": padding},
    ),
    target("FNetEncoder", partial(layers.FNetEncoder, 2 * WIDTH), [hidden]),
    target(
        "MaskedLMHead",
        partial(layers.MaskedLMHead, VOCABULARY),
        [hidden, ints(BATCH, 2, high=LENGTH)],
    ),
    target(
        "BertBackbone",
        partial(models.BertBackbone, **learned_positions),
        [{**text, "segment_ids": ints(BATCH, LENGTH, high=2)}],
    ),
    target("GPT2Backbone", partial(models.GPT2Backbone, **learned_positions), [text]),
    target("LlamaBackbone", partial(models.LlamaBackbone, **grouped_queries), [text]),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
