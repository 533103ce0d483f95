"""The table of docs/cost.md: everyday models, compiled for an H100. It needs the extra `compiler`.

Name some of the models as arguments to compile only those.
"""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, Callable

import keras
import numpy as np
from keras import layers

from conformance.backends import load_backend
from conformance.backends.fitting import Trainee
from conformance.backends.gpu_steps import CompiledStep, step_compiler
from conformance.checks.cost import judge_cost
from conformance.core.gpus import GPUS
from conformance.core.policies import MIXED_FLOAT16
from conformance.core.settings import Settings

_GPU, _BATCH_SIZE = "h100", 64


def transformer(ids: Any) -> Any:
    x = layers.Embedding(8000, 256)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 64)(x, x))
    x = layers.LayerNormalization()(x + layers.Dense(256)(layers.Dense(1024, activation="gelu")(x)))
    return layers.GlobalAveragePooling1D()(x)


def vgg16(images: Any) -> Any:
    options = {"weights": None, "include_top": False, "pooling": "avg"}
    return keras.applications.VGG16(input_tensor=images, **options).output


def lstm(sequences: Any) -> Any:
    return layers.LSTM(256)(sequences)


def embedding(ids: Any) -> Any:
    return layers.Dense(128, activation="relu")(layers.Flatten()(layers.Embedding(10**6, 32)(ids)))


_INPUTS = {
    vgg16: np.zeros((1, 224, 224, 3), "float32"),
    transformer: np.zeros((1, 256), "int32"),
    lstm: np.zeros((1, 200, 64), "float32"),
    embedding: np.zeros((1, 20), "int32"),
}


def compiled_step(body: Callable[[Any], Any], policy: str) -> CompiledStep:
    batch = _INPUTS[body], np.zeros(1, "int32")

    def classifier() -> Any:
        inputs = keras.Input(batch[0].shape[1:], dtype=batch[0].dtype.name)
        model = keras.Model(inputs, layers.Dense(10)(body(inputs)))
        model.compile("adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
        return model

    backend = load_backend(Settings(compile_for=_GPU))
    with backend.isolated():
        trainee = Trainee(backend, classifier, policy, [batch])
        return step_compiler().compile_fit(trainee, batch, _GPU, _BATCH_SIZE)


if __name__ == "__main__":
    for body in _INPUTS:
        if body.__name__ in sys.argv[1:] or not sys.argv[1:]:
            start, step = sum(os.times()[:4]), functools.partial(compiled_step, body)
            outcome = judge_cost(step, MIXED_FLOAT16, GPUS[_GPU], is_whole_model=True)
            seconds = sum(os.times()[:4]) - start
            print(f"{body.__name__}: {outcome.status} in {seconds:.0f} s of CPU.", outcome.message)
