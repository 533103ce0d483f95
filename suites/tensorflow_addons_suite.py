"""The conditional random field, losses, metrics and optimizers in tensorflow-addons."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_addons as tfa

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, free, ints, labels, mask

KERAS = 2
LIBRARY = "tensorflow-addons"

TAGS, WORDS = 9, 30
SHORT = free("length", 4, up_to=64)

target = partial(Target, library=LIBRARY)
layer_target = partial(target, requires="tensorflow-addons>=0.14")
recent_target = partial(target, requires="tensorflow-addons>=0.19")
losses, metrics, optimizers = tfa.losses, tfa.metrics, tfa.optimizers

CLASSES = 1000
one_hot = [labels("one_hot"), floats(32, CLASSES, std=6)]
grades = [labels("one_hot"), floats(256, 5, std=3)]
attributes = [labels("binary"), floats(64, 16, std=3)]
maps = [labels("binary"), floats(2, 256, 256, 1, std=3)]
values = [labels("values"), floats(64, 4)]
embeddings = [ints(32, high=6), floats(32, 16, std=0.25)]


def boxes(seed: int) -> Any:
    """Corners as shares of the image, near to those of any other seed."""
    corners = np.random.RandomState(0).uniform(0.1, 0.3, (64, 4)) + np.array([0, 0, 0.5, 0.5])
    return np.float32(corners + np.random.RandomState(seed).normal(0, 0.03, corners.shape))


def sgd(rate: float = 0.01) -> Any:
    """From TensorFlow 2.11 on, the wrappers take only the older family of optimizers."""
    return getattr(tf.keras.optimizers, "legacy", tf.keras.optimizers).SGD(rate)


def rate_for_each_layer(model: Any) -> Any:
    layers = [layer for layer in model.layers if layer.weights]
    return optimizers.MultiOptimizer([(sgd(0.1**i), x) for i, x in enumerate(layers, 1)])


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
    target(
        "ContrastiveLoss", losses.ContrastiveLoss, [ints(64, high=2), floats(64, low=0, high=2)]
    ),
    target("GIoULoss", losses.GIoULoss, [boxes(1), boxes(2)]),
    target("LiftedStructLoss", losses.LiftedStructLoss, embeddings),
    target("PinballLoss", partial(losses.PinballLoss, 0.9), values),
    target("SigmoidFocalCrossEntropy", losses.SigmoidFocalCrossEntropy, maps, activation="sigmoid"),
    target("SparsemaxLoss", losses.SparsemaxLoss, one_hot),
    target("TripletHardLoss", losses.TripletHardLoss, embeddings),
    target("TripletSemiHardLoss", losses.TripletSemiHardLoss, embeddings),
    target("WeightedKappaLoss", partial(losses.WeightedKappaLoss, 5), grades, activation="softmax"),
    recent_target("CohenKappa", partial(metrics.CohenKappa, 5), grades, activation="softmax"),
    target("F1Score", partial(metrics.F1Score, CLASSES, "micro"), one_hot, activation="softmax"),
    target(
        "HammingLoss",
        partial(metrics.HammingLoss, "multilabel", threshold=0.5),
        attributes,
        activation="sigmoid",
    ),
    recent_target(
        "MatthewsCorrelationCoefficient",
        partial(metrics.MatthewsCorrelationCoefficient, 5),
        grades,
        activation="softmax",
    ),
    recent_target("RSquare", metrics.RSquare, values),
    recent_target("AdaBelief", lambda: optimizers.AdaBelief()),
    target("AdamW", partial(optimizers.AdamW, 1e-4)),
    recent_target("COCOB", lambda: optimizers.COCOB()),
    target("ConditionalGradient", partial(optimizers.ConditionalGradient, 0.99, 0.1)),
    target("LAMB", optimizers.LAMB),
    target("LazyAdam", optimizers.LazyAdam),
    target("Lookahead", lambda: optimizers.Lookahead(sgd(1e-4))),
    target("MovingAverage", lambda: optimizers.MovingAverage(sgd())),
    recent_target("MultiOptimizer", rate_for_each_layer),
    target("NovoGrad", optimizers.NovoGrad),
    target("ProximalAdagrad", optimizers.ProximalAdagrad),
    target("RectifiedAdam", optimizers.RectifiedAdam),
    target("SGDW", partial(optimizers.SGDW, 1e-4, 0.01, 0.9)),
    target("SWA", lambda: optimizers.SWA(sgd())),
    target("Yogi", optimizers.Yogi),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
