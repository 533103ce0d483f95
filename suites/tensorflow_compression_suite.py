"""GDN, signal convolutions, the deep factorized prior and the entropy models."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_compression as tfc

import keras_conformance as conformance
from keras_conformance import Case, Target, Task, floats

KERAS = 2
LIBRARY = "tensorflow-compression"

CHANNELS, SCALES = 4, 8

target = partial(Target, library=LIBRARY)
entropy_model = partial(
    target,
    input_contract=("compute", "an entropy model rejects any dtype but its bottleneck_dtype."),
)
image = floats(2, 8, 8, CHANNELS)
latents = floats(2, 4, 4, CHANNELS, std=3)
large_latents = floats(1, 16, 16, 192, std=3)
# Encoder and decoder must agree on each index, so they stay float32.
scale_indexes = floats(2, 4, 4, CHANNELS, low=0, high=SCALES - 1, dtype="float32")
vector_indexes = floats(2, 4, 4, CHANNELS, 1, low=0, high=SCALES - 1, dtype="float32")
convolution = partial(tfc.SignalConv2D, 8, 3, padding="same_zeros", use_bias=True)


def deep_prior() -> Any:
    return tfc.NoisyDeepFactorized(batch_shape=(CHANNELS,))


def logistic_prior() -> Any:
    return tfc.NoisyLogistic(loc=tf.zeros(CHANNELS), scale=tf.fill([CHANNELS], 2.0))


def log_probability(prior: Any, values: Any) -> Any:
    return prior.log_prob(values)


def scale(index: Any) -> Any:
    return tf.exp(index / 4)


def batched(prior: Any = logistic_prior, **options: Any) -> Any:
    return tfc.ContinuousBatchedEntropyModel(prior(), coding_rank=3, **options)


def universal_batched(**options: Any) -> Any:
    return tfc.UniversalBatchedEntropyModel(logistic_prior(), coding_rank=3, **options)


def indexed(model: str = "ContinuousIndexedEntropyModel", **options: Any) -> Any:
    parameters = {"loc": lambda _: 0.0, "scale": lambda index: scale(index[..., 0])}
    return getattr(tfc, model)(tfc.NoisyNormal, (SCALES,), parameters, coding_rank=3, **options)


def universal_indexed(**options: Any) -> Any:
    return indexed("UniversalIndexedEntropyModel", **options)


def location_scale(**options: Any) -> Any:
    return tfc.LocationScaleIndexedEntropyModel(tfc.NoisyNormal, SCALES, scale, 3, **options)


def power_law() -> Any:
    return tfc.PowerLawEntropyModel(coding_rank=3)


def laplace() -> Any:
    # The package does not export this one.
    from tensorflow_compression.python.entropy_models.laplace import LaplaceEntropyModel

    return LaplaceEntropyModel(coding_rank=3)


def round_trip(model: Any, values: Any, *indexes: Any) -> Any:
    strings = model.compress(values, *indexes)
    if indexes:
        return model.decompress(strings, *indexes)
    has_channel_prior = hasattr(model, "prior_shape")
    return model.decompress(strings, values.shape[1:-1] if has_channel_prior else values.shape[1:])


def in_each_use(name: str, build: Any, inputs: list[Any], requires: str = "") -> list[Target]:
    make = partial(entropy_model, inputs=inputs, requires=f"tensorflow-compression{requires}")
    return [
        make(f"{name}(training)", build, kwargs={"training": True}),
        make(f"{name}(evaluation)", build, kwargs={"training": False}),
        make(f"{name}(round_trip)", partial(build, compression=True), call=round_trip),
    ]


def penalty_model(name: str, build: Any, requires: str) -> list[Target]:
    make = partial(entropy_model, build=build, requires=f"tensorflow-compression{requires}")
    return [
        make(name, inputs=[latents]),
        make(f"{name}(49152_elements)", inputs=[large_latents]),
        make(f"{name}(round_trip)", inputs=[latents], call=round_trip),
    ]


class Codec(tf.keras.Model):  # type: ignore[misc]
    def __init__(self, gdn: Any) -> None:
        super().__init__()
        self.analysis = tfc.SignalConv2D(CHANNELS, 3, corr=True, padding="same_zeros")
        self.gdn = gdn
        self.synthesis = tfc.SignalConv2D(1, 3, corr=True, padding="same_zeros")
        self.log_scale = self.add_weight("log_scale", (CHANNELS,), initializer="zeros")

    def call(self, images: Any) -> Any:
        prior = tfc.NoisyLogistic(loc=0.0, scale=tf.exp(tf.cast(self.log_scale, tf.float32)))
        noisy, bits = tfc.ContinuousBatchedEntropyModel(prior, 3)(
            4 * self.gdn(self.analysis(images))
        )
        error = tf.cast(self.synthesis(noisy / 4) - images, tf.float32)
        cost = tf.reduce_mean(bits) / 64 + 50 * tf.reduce_mean(tf.square(error))
        self.add_loss(cost)
        return cost


def waves(rng: np.random.RandomState, count: int) -> tuple[Any, None]:
    rows, columns, phase = rng.uniform(-1, 1, (3, count, 1, 1))
    grid = np.arange(8)
    angles = rows * grid[:, None] + columns * grid + np.pi * phase
    return np.sin(angles)[..., None].astype("float32"), None


def rate_plus_distortion(model: Any, images: Any, _: None) -> float:
    return float(model(images))


TARGETS = [
    target(
        "GDN",
        tfc.GDN,
        [image],
        task=Task(waves, rate_plus_distortion, 16, Codec, steps=30, learning_rate=0.03),
    ),
    target("GDN(inverse)", partial(tfc.GDN, inverse=True), [image]),
    target("GDN(rectify)", partial(tfc.GDN, rectify=True), [image]),
    target("GDN(rank=2)", tfc.GDN, [floats(16, CHANNELS)]),
    target("GDN(alpha=2)", partial(tfc.GDN, alpha_parameter=2, epsilon_parameter=0.5), [image]),
    target(
        "GDN(alpha=2,std=100)",
        partial(tfc.GDN, alpha_parameter=2, epsilon_parameter=0.5),
        [floats(2, 8, 8, CHANNELS, std=100)],
    ),
    target("SignalConv2D", partial(convolution, corr=True), [image]),
    target("SignalConv2D(strides_down)", partial(convolution, corr=True, strides_down=2), [image]),
    target("SignalConv2D(strides_up)", partial(convolution, strides_up=2), [image]),
    target("SignalConv2D(variable)", partial(convolution, kernel_parameter="variable"), [image]),
    target(
        "NoisyDeepFactorized",
        deep_prior,
        [latents],
        call=log_probability,
        input_contract=("float32", "the prior stays float32, and entropy models cast for it."),
    ),
    entropy_model(
        "ContinuousBatched(deep_factorized)",
        partial(batched, deep_prior),
        [latents],
        kwargs={"training": True},
    ),
    entropy_model(
        "ContinuousBatched(expected_grads)",
        partial(batched, expected_grads=True),
        [latents],
        kwargs={"training": True},
    ),
    *in_each_use("ContinuousBatched", batched, [latents]),
    *in_each_use("ContinuousIndexed", indexed, [latents, vector_indexes]),
    *in_each_use("LocationScaleIndexed", location_scale, [latents, scale_indexes]),
    *in_each_use("UniversalBatched", universal_batched, [latents]),
    *in_each_use("UniversalIndexed", universal_indexed, [latents, vector_indexes]),
    *penalty_model("PowerLaw", power_law, ">=2.9"),
    *penalty_model("Laplace", laplace, ">=2.14"),
]


@conformance.parametrize(TARGETS)
def test_mixed_precision(case: Case) -> None:
    case.run()
