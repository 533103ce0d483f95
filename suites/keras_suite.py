"""Keras 3's own layers, on any backend."""

from __future__ import annotations

from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers, ops

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats, ints, mask

KERAS = 3
LIBRARY = "keras"

# Each new shape is compiled anew, so the targets share a few.
WIDTH = 16
features, sequences, images = floats(32, WIDTH), floats(4, 8, WIDTH), floats(2, 8, 8, 4)
padding = mask(4, 8)
# An embedding of padding, or what a ReLU leaves of a row.
with_zero_row = np.random.RandomState(0).normal(size=(32, WIDTH)) * (np.arange(32) > 0)[:, None]

target = partial(Target, library=LIBRARY)
attention = partial(layers.MultiHeadAttention, 2, 8)


def spectral_dense(**options: Any) -> Any:
    return layers.SpectralNormalization(layers.Dense(WIDTH, **options), **options)


def upsampled_convolution() -> Any:
    return keras.Sequential(
        [
            layers.Conv2D(4, 3, padding="same", activation="relu"),
            layers.UpSampling2D(interpolation="bilinear"),
        ]
    )


def classifier(layer: Any) -> Any:
    return keras.Sequential([layer, layers.Dense(2)])


def halves(rng: np.random.RandomState, count: int) -> tuple[Any, Any]:
    """The class moves the mean of every feature."""
    label = rng.randint(2, size=count)
    return (rng.normal(size=(count, WIDTH)) + label[:, None] - 0.5).astype("float32"), label


def accuracy(model: Any, x: Any, label: Any) -> float:
    return float(np.mean(ops.convert_to_numpy(ops.argmax(model(x), -1)) == label))


classification = Task(
    halves,
    accuracy,
    goal=0.9,
    model=classifier,
    loss=keras.losses.SparseCategoricalCrossentropy(from_logits=True),
    steps=24,
    learning_rate=0.03,
)

TARGETS = [
    target(
        "Dense", partial(layers.Dense, WIDTH, activation="gelu"), [features], task=classification
    ),
    target("Embedding", partial(layers.Embedding, 100, WIDTH), [ints(4, 8, high=100)]),
    target("Dropout", partial(layers.Dropout, 0.2), [features]),
    target("Softmax(mask)", layers.Softmax, [features], kwargs={"mask": mask(32, WIDTH)}),
    target("Dot(cosine)", partial(layers.Dot, 1, normalize=True), [[features, features]]),
    target("Conv2D", partial(layers.Conv2D, 4, 3, padding="same"), [images]),
    target("DepthwiseConv2D", partial(layers.DepthwiseConv2D, 3, padding="same"), [images]),
    target("Conv2DTranspose", partial(layers.Conv2DTranspose, 4, 2, strides=2), [images]),
    target("UpSampling2D(bilinear)", upsampled_convolution, [images]),
    target("MaxPooling2D", layers.MaxPooling2D, [images]),
    target(
        "GlobalAveragePooling1D(mask)",
        layers.GlobalAveragePooling1D,
        [sequences],
        kwargs={"mask": padding},
    ),
    target("BatchNormalization", layers.BatchNormalization, [features], task=classification),
    target("LayerNormalization", layers.LayerNormalization, [features]),
    target("GroupNormalization(groups=2)", partial(layers.GroupNormalization, 2), [images]),
    target(
        "RMSNormalization",
        lambda **options: layers.RMSNormalization(**options),
        [features],
        requires="keras>=3.9",
    ),
    target("UnitNormalization", layers.UnitNormalization, [features]),
    target("UnitNormalization(zero_row)", layers.UnitNormalization, [with_zero_row]),
    # Embeddings as they are initialized, and activations that no layer has normalized.
    target(
        "UnitNormalization(std=0.005)", layers.UnitNormalization, [floats(32, WIDTH, std=0.005)]
    ),
    target("UnitNormalization(std=50)", layers.UnitNormalization, [floats(32, 32, std=50)]),
    target("SpectralNormalization", spectral_dense, [features]),
    target("Attention", layers.Attention, [[sequences, sequences]]),
    target(
        "MultiHeadAttention(causal)",
        attention,
        [sequences, sequences],
        kwargs={"use_causal_mask": True},
    ),
    target(
        "MultiHeadAttention(attention_mask,dropout)",
        partial(attention, dropout=0.1),
        [sequences, sequences],
        kwargs={"attention_mask": mask(4, 8, 8)},
    ),
    target("LSTM", partial(layers.LSTM, 8), [sequences]),
    target("GRU(mask)", partial(layers.GRU, 8), [sequences], kwargs={"mask": padding}),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
