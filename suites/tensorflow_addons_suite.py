"""The conditional random field in tensorflow-addons."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, free, ints, mask

KERAS = 2
LIBRARY = "tensorflow-addons"

TAGS, WORDS = 9, 30
SHORT = free("length", 4, up_to=64)

target = partial(Target, library=LIBRARY)
layer_target = partial(target, requires="tensorflow-addons>=0.14")


def decode(potentials: Any, transitions: Any) -> Any:
    batch, length = potentials.shape[:2]
    return tfa.text.crf_decode(potentials, transitions, tf.fill([batch], length))


def log_likelihood(potentials: Any, tags: Any, transitions: Any) -> Any:
    batch, length = potentials.shape[:2]
    return tfa.text.crf_log_likelihood(potentials, tags, tf.fill([batch], length), transitions)[0]


def decode_inputs(length: Any) -> list[Any]:
    return [floats(8, length, TAGS, std=2), floats(TAGS, TAGS)]


def likelihood_inputs(length: Any) -> list[Any]:
    return [floats(8, length, TAGS, std=2), ints(8, length, high=TAGS), floats(TAGS, TAGS)]


class Float32Decoder(tf.keras.layers.Layer):  # type: ignore[misc]
    """What the mixed precision guide advises for a fragile last layer."""

    def __init__(self, dtype: Any = "float32", **options: Any) -> None:
        super().__init__(dtype=dtype, **options)

    def build(self, shape: Any) -> None:
        self.transitions = self.add_weight("transitions", (TAGS, TAGS), initializer="orthogonal")

    def call(self, potentials: Any) -> Any:
        return decode(potentials, self.transitions)


def crf(**options: Any) -> Any:
    return tfa.layers.CRF(TAGS, **options)


class Tagger(tf.keras.Model):  # type: ignore[misc]
    def __init__(self, crf_layer: Any) -> None:
        super().__init__()
        self.embedding = tf.keras.layers.Embedding(WORDS, 16)
        self.crf = crf_layer

    def call(self, inputs: Any) -> Any:
        words, tags = inputs
        decoded, potentials, lengths, transitions = self.crf(self.embedding(words))
        likelihood = tfa.text.crf_log_likelihood(potentials, tags, lengths, transitions)[0]
        self.add_loss(-tf.reduce_mean(tf.cast(likelihood, tf.float32)))
        return decoded


def tagged_sentences(rng: np.random.RandomState, count: int) -> tuple[Any, None]:
    """Each word has its tag, and one label in twenty is wrong."""
    words = rng.randint(WORDS, size=(count, 6))
    tags = np.where(rng.rand(count, 6) < 0.05, rng.randint(TAGS, size=(count, 6)), words % TAGS)
    return (words.astype("int32"), tags.astype("int32")), None


def tag_accuracy(model: Any, sentences: Any, _: None) -> float:
    return float(np.mean(model(sentences).numpy() == sentences[1]))


TARGETS = [
    target("crf_decode(short)", lambda: decode, decode_inputs(SHORT)),
    target("crf_decode(length=1)", lambda: decode, decode_inputs(1)),
    target("crf_decode(length=128)", lambda: decode, decode_inputs(128)),
    target("crf_log_likelihood(short)", lambda: log_likelihood, likelihood_inputs(SHORT)),
    target("crf_log_likelihood(length=1)", lambda: log_likelihood, likelihood_inputs(1)),
    target("crf_log_likelihood(length=512)", lambda: log_likelihood, likelihood_inputs(512)),
    target("Float32Decoder(short)", Float32Decoder, [floats(8, 12, TAGS, std=2)]),
    target("Float32Decoder(length=128)", Float32Decoder, [floats(8, 128, TAGS, std=2)]),
    layer_target(
        "CRF",
        crf,
        [floats(8, 6, 16)],
        task=Task(tagged_sentences, tag_accuracy, 0.85, Tagger, steps=25, learning_rate=0.05),
    ),
    layer_target("CRF(mask)", crf, [floats(8, 12, 16)], kwargs={"mask": mask(8, 12)}),
    layer_target("CRF(use_kernel=False)", partial(crf, use_kernel=False), [floats(8, 12, TAGS)]),
    layer_target("CRF(use_boundary=False)", partial(crf, use_boundary=False), [floats(8, 12, 16)]),
    layer_target("CRF(length=128)", crf, [floats(8, 128, 16)]),
    target(
        "MultiHeadAttention",
        partial(tfa.layers.MultiHeadAttention, 4, 2),
        [[floats(2, 6, 8), floats(2, 6, 8)]],
    ),
    target(
        "MultiHeadAttention(mask)",
        partial(tfa.layers.MultiHeadAttention, 4, 2),
        [[floats(2, 6, 8), floats(2, 6, 8)]],
        kwargs={"mask": mask(2, 6, 6, dtype="float32")},
    ),
    target("GroupNormalization", partial(tfa.layers.GroupNormalization, 2), [floats(4, 6, 6, 8)]),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
