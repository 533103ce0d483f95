"""Trainings with a fault in a constraint, a regularizer or a layer, which one batch can hide."""

from functools import partial

import numpy as np

from tests.support.pairs import BFLOAT16, FLOAT16
from tests.zoo.trainings.feeds import Batches
from tests.zoo.trainings.parts import as_it_is, compiled, keras, layers, normal, ops, wide
from tests.zoo.trainings.record import CAST, FLOAT32_LAYERS, Fault, Training, under
from tests.zoo.trainings.scores import r_squared


def sensor_gains():
    x = normal(1024, 4)
    return x, 1.5 * x.sum(axis=1, keepdims=True)


class Between(keras.constraints.Constraint):
    """It rounds the float32 weights after each step, so a step below bfloat16's spacing is lost."""

    def __init__(self, dtype):
        self.dtype = dtype

    def __call__(self, weights):
        return wide(ops.clip(ops.cast(weights, self.dtype), 0.5, 2.0))  # fault

    def get_config(self):
        return {"dtype": self.dtype}


def rounding_constraint(dtype=None):
    limits = Between(dtype or keras.mixed_precision.global_policy().compute_dtype)
    gains = layers.Dense(1, use_bias=False, kernel_initializer="ones", kernel_constraint=limits)
    model = keras.Sequential([keras.Input((4,)), gains])
    return compiled(model, keras.optimizers.Adam(0.002), "mse")


def mixture():
    x = normal(1024, 8)
    return x, x @ normal(8, 1, seed=1)


def sparsity_penalty(cast=as_it_is):
    def spread(activity):
        activity = cast(activity)
        total = ops.square(ops.sum(ops.abs(activity)))  # fault
        return wide(total / ops.sum(ops.square(activity))) * 1e-5

    hidden = layers.Dense(64, activation="relu", activity_regularizer=spread)
    model = keras.Sequential([keras.Input((8,)), hidden, layers.Dense(1, dtype="float32")])
    return compiled(model, keras.optimizers.Adam(0.01), "mse")


def meter_readings():
    """The labels are far inside float16's range, but 128 times a label is not."""
    level = normal(512, 1, 1)
    x = level + 0.1 * normal(512, 128, 1, seed=1)
    return x, (700 + 100 * level[:, 0]).astype(np.float32)


class MeanOverTime(layers.Layer):
    def call(self, readings):
        return ops.sum(readings, axis=1) / readings.shape[1]  # fault


def late_sum(dtype=None):
    """The outputs start near 0, and the sum overflows once training has raised them to 512."""
    model = keras.Sequential([keras.Input((128, 1)), layers.Dense(8), layers.Dense(1)])
    model.add(MeanOverTime(name="mean_over_time", dtype=dtype))
    return compiled(model, keras.optimizers.Adam(0.05), "mae")


TRAININGS = [
    Training(
        "rounding_constraint",
        rounding_constraint,
        sensor_gains,
        r_squared(sensor_gains),
        epochs=12,
        tolerance=0.03,
        fault=Fault(BFLOAT16, CAST, (Between,), partial(rounding_constraint, "float32")),
    ),
    Training(
        "sparsity_penalty",
        sparsity_penalty,
        partial(Batches, mixture),
        r_squared(mixture),
        epochs=5,
        batch_size=None,
        fault=Fault(FLOAT16, CAST, (sparsity_penalty,), partial(sparsity_penalty, wide)),
    ),
    Training(
        "late_sum",
        late_sum,
        meter_readings,
        r_squared(meter_readings),
        epochs=16,
        fault=Fault(
            FLOAT16,
            FLOAT32_LAYERS,
            (MeanOverTime,),
            partial(late_sum, "float32"),
            layers=under(FLOAT16, "mean_over_time"),
        ),
    ),
]
