"""BERT, DistilBERT, T5, GPT-2, ViT and Segformer in transformers."""

from __future__ import annotations

import inspect
from functools import lru_cache, partial
from typing import Any

import numpy as np
import tensorflow as tf
import transformers

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, free, ints, mask

KERAS = 2
LIBRARY = "transformers<5"  # 5 has no TensorFlow models

VOCABULARY, WIDTH = 100, 32
PRETRAINED = "google-bert/bert-base-uncased"
LENGTH = free("length", 32, up_to=128)

target = partial(Target, library="transformers")
recent_target = partial(target, requires="transformers>=4.21")
tokens = ints(4, LENGTH, high=VOCABULARY)
fixed_tokens = ints(4, 16, high=VOCABULARY)
padding = {"attention_mask": mask(4, LENGTH, dtype="int32")}
pixels = floats(4, 3, 16, 16)
embedded = {"inputs_embeds": np.random.RandomState(0).normal(size=(4, 16, WIDTH))}


def bert_config(layers: int = 1) -> Any:
    return transformers.BertConfig(
        vocab_size=VOCABULARY,
        hidden_size=WIDTH,
        num_hidden_layers=layers,
        num_attention_heads=2,
        intermediate_size=2 * WIDTH,
    )


def bert(layers: int = 1, **options: Any) -> Any:
    return transformers.TFBertModel(bert_config(layers), **options)


def bert_embeddings(**options: Any) -> Any:
    module: Any = inspect.getmodule(transformers.TFBertModel)
    return module.TFBertEmbeddings(bert_config(), **options)


def embed(layer: Any, input_ids: Any, training: bool) -> Any:
    if "input_ids" in inspect.signature(layer.call).parameters:
        return layer(input_ids, training=training)
    return layer([input_ids, None, None, None], training=training)  # transformers 3


def question_answering(**options: Any) -> Any:
    return transformers.TFBertForQuestionAnswering(bert_config(), **options)


def sequence_classification(**options: Any) -> Any:
    return transformers.TFBertForSequenceClassification(bert_config(), **options)


def distilbert(**options: Any) -> Any:
    config = transformers.DistilBertConfig(
        vocab_size=VOCABULARY, dim=WIDTH, n_layers=1, n_heads=2, hidden_dim=2 * WIDTH
    )
    return transformers.TFDistilBertModel(config, **options)


def t5_encoder(**options: Any) -> Any:
    config = transformers.T5Config(
        vocab_size=VOCABULARY, d_model=WIDTH, d_kv=16, d_ff=2 * WIDTH, num_layers=1, num_heads=2
    )
    return transformers.TFT5EncoderModel(config, **options)


def gpt2(**options: Any) -> Any:
    config = transformers.GPT2Config(
        vocab_size=VOCABULARY, n_embd=WIDTH, n_layer=1, n_head=2, n_positions=16, n_ctx=16
    )
    return transformers.TFGPT2Model(config, **options)


def vit(**options: Any) -> Any:
    config = transformers.ViTConfig(
        image_size=16,
        patch_size=4,
        hidden_size=WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=2 * WIDTH,
    )
    return transformers.TFViTModel(config, **options)


def segformer(drop_path_rate: float = 0.0, **options: Any) -> Any:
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


def pretrained_bert() -> Any:
    return transformers.TFBertModel.from_pretrained(PRETRAINED)


@lru_cache(maxsize=None)
def tokenizer() -> Any:
    return transformers.AutoTokenizer.from_pretrained(PRETRAINED)


def encode_sentences(model: Any, sentences: list[str], training: bool) -> Any:
    return model(dict(tokenizer()(sentences, padding=True, return_tensors="tf")), training=training)


def topics(rng: np.random.RandomState, count: int) -> tuple[Any, Any]:
    """Half of a text's words come from its topic's own ten."""
    topic = rng.randint(2, size=count)
    topical = 10 + 10 * topic[:, None] + rng.randint(10, size=(count, 12))
    common = rng.randint(30, VOCABULARY, size=(count, 12))
    return np.where(rng.rand(count, 12) < 0.5, topical, common).astype("int32"), topic


def accuracy(model: Any, texts: Any, topic: Any) -> float:
    logits = tf.cast(model(texts)[0], tf.float32)
    return float(np.mean(np.argmax(logits, axis=-1) == topic))


TARGETS = [
    target("TFBertModel", partial(bert, layers=2), [fixed_tokens]),
    target("TFBertModel(attention_mask)", bert, [tokens], kwargs=padding),
    target(
        "TFBertModel(token_type_ids)",
        bert,
        [fixed_tokens],
        kwargs={"token_type_ids": ints(4, 16, high=2)},
    ),
    target("TFBertModel(inputs_embeds)", bert, [None], kwargs=embedded),
    target("TFBertEmbeddings", bert_embeddings, [tokens], call=embed),
    target("TFBertForQuestionAnswering", question_answering, [fixed_tokens]),
    target(
        "TFBertForQuestionAnswering(positions)",
        question_answering,
        [fixed_tokens],
        kwargs={"start_positions": ints(4, high=8), "end_positions": ints(4, low=8, high=16)},
    ),
    target(
        "TFBertForSequenceClassification",
        sequence_classification,
        [ints(4, 12, high=VOCABULARY)],
        task=Task(
            topics,
            accuracy,
            goal=0.9,
            loss=tf.keras.losses.SparseCategoricalCrossentropy(from_logits=True),
            steps=16,
            learning_rate=0.01,
        ),
    ),
    target(
        "TFBertForSequenceClassification(labels)",
        sequence_classification,
        [fixed_tokens],
        kwargs={"labels": ints(4, high=2)},
    ),
    target("TFDistilBertModel", distilbert, [fixed_tokens]),
    target("TFDistilBertModel(attention_mask)", distilbert, [tokens], kwargs=padding),
    target("TFDistilBertModel(inputs_embeds)", distilbert, [None], kwargs=embedded),
    recent_target("TFT5EncoderModel", t5_encoder, [fixed_tokens]),
    target("TFGPT2Model", gpt2, [fixed_tokens]),
    target(
        "TFGPT2Model(attention_mask)",
        gpt2,
        [fixed_tokens],
        kwargs={"attention_mask": mask(4, 16, dtype="int32")},
    ),
    recent_target("TFViTModel", vit, [pixels]),
    recent_target("TFSegformerModel", segformer, [pixels]),
    recent_target("TFSegformerModel(drop_path_rate)", partial(segformer, 0.2), [pixels]),
    target(
        "bert-base-uncased",
        pretrained_bert,
        [
            [
                "The ferry left the harbour an hour before the storm.",
                "Nobody had told her that the library closed at noon on Saturdays.",
                "Prices rose again in March.",
            ]
        ],
        call=encode_sentences,
        # Later releases cannot load these weights into TensorFlow, even in float32.
        requires="transformers>=4.20,<4.53",
        marks="pretrained",
    ),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
