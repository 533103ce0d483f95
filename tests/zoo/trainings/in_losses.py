"""Trainings whose loss or metric goes wrong on 16-bit predictions.

Keras 3 converts the arguments of a compiled loss to float32, but not those of `compute_loss` or
of a metric's `update_state`.
"""

from functools import partial

import numpy as np

from tests.support.pairs import BOTH, FLOAT16
from tests.zoo.trainings.feeds import endless, pipeline
from tests.zoo.trainings.parts import (
    KERAS_2,
    PLATFORM,
    as_it_is,
    compiled,
    keras,
    layers,
    normal,
    ops,
    perceptron,
    wide,
)
from tests.zoo.trainings.record import (
    CAST,
    FLOAT32_LAYERS,
    LOSSES_ARE_FLOAT32,
    RAISES,
    WRONG_LOG,
    Fault,
    Training,
    under,
)
from tests.zoo.trainings.scores import accuracy, r_squared, scored, share_explained


def landmarks():
    """Points in a plane. Every fourth is hidden, and labelled (0, 0)."""
    x = normal(1024, 4)
    y = x @ normal(4, 2, seed=1)
    y[::4] = 0
    return x, y


def visible_landmarks():
    return tuple(array[1::4] for array in landmarks())


class MeanDistance(keras.Model):
    """A hidden point is at distance 0, where only the epsilon keeps the gradient finite."""

    cast = staticmethod(as_it_is)

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        y_pred = self.cast(y_pred)
        # XLA turns a product with a boolean mask into a selection, which would drop the NaN.
        visible = ops.cast(ops.sign(ops.abs(y)), y_pred.dtype)
        miss = (ops.cast(y, y_pred.dtype) - y_pred) * visible
        distances = ops.sqrt(ops.sum(ops.square(miss), axis=-1) + 1e-9)  # fault
        return wide(ops.mean(distances))


class WideMeanDistance(MeanDistance):
    cast = staticmethod(wide)


def lost_epsilon(kind=MeanDistance):
    return compiled(perceptron(4, 2, kind), keras.optimizers.Adam(0.01))


def three_classes():
    x = normal(512, 4)
    return x, (x @ normal(4, 3, seed=1)).argmax(axis=1)


def one_hot_classes():
    x, y = three_classes()
    return x, np.eye(3, dtype="float32")[y]


def class_weights(cast=as_it_is):
    def weighted_error(truth, predicted):
        importance = ops.convert_to_tensor([1.0, 2.0, 1.5])
        return ops.sum(importance * ops.square(cast(truth - predicted)), axis=-1)  # fault

    model = perceptron(4, 3, activation="softmax")
    return compiled(model, keras.optimizers.Adam(0.01), weighted_error)


class ExpectedCost(keras.Model):
    cast = staticmethod(as_it_is)

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        costs = ops.convert_to_tensor([[0.0, 1.0, 2.0], [1.0, 0.0, 1.0], [2.0, 1.0, 0.0]])
        return ops.mean(self.cast(y_pred)[:, None, :] @ costs @ y[:, :, None])  # fault


class WideExpectedCost(ExpectedCost):
    cast = staticmethod(wide)


def cost_matrix(kind=ExpectedCost):
    return compiled(perceptron(4, 3, kind, activation="softmax"), keras.optimizers.Adam(0.01))


def hourly_demand():
    x = normal(1024, 4)
    return x, 200 + 10 * x @ normal(4, 24, seed=1)


class TotalForecast(keras.metrics.Mean):
    """The mean, over batches, of all that a batch forecasts."""

    cast = staticmethod(as_it_is)

    def update_state(self, y_true, y_pred, sample_weight=None):
        super().update_state(wide(ops.sum(self.cast(y_pred))))  # fault


class WideTotalForecast(TotalForecast):
    cast = staticmethod(wide)


def overflowing_metric(kind=TotalForecast):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(24), layers.Rescaling(10, 200)])
    return compiled(model, keras.optimizers.Adam(0.03), "mae", metrics=[kind(name="total")])


def failure_rates():
    """The logarithms of chances near 1 in 20,000."""
    x = normal(1024, 4)
    return x, -10 + 0.5 * x[:, :1]


def log_failure_error(truth, survival):
    return ops.square(wide(truth) - ops.log(1 + 1e-7 - wide(survival)))


def saturated_head(dtype=None):
    """Its loss is float32 throughout, but the 16-bit sigmoid has rounded each chance to 1."""
    model = keras.Sequential([keras.Input((4,)), layers.Dense(16, activation="tanh")])
    prior = keras.initializers.Constant(5.0)
    model.add(layers.Dense(1, "sigmoid", bias_initializer=prior, dtype=dtype))  # fault
    return compiled(model, keras.optimizers.Adam(0.03), log_failure_error)


def failures_explained(y, survival):
    return share_explained(y, np.log(1 + 1e-7 - survival))


TRAININGS = [
    Training(
        "lost_epsilon",
        lost_epsilon,
        partial(endless, landmarks),
        r_squared(visible_landmarks),
        epochs=6,
        batch_size=None,
        steps_per_epoch=32,
        fault=Fault(FLOAT16, CAST, (MeanDistance,), partial(lost_epsilon, WideMeanDistance)),
    ),
    Training(
        "class_weights",
        class_weights,
        one_hot_classes,
        accuracy(three_classes),
        epochs=10,
        fault=Fault(
            BOTH if KERAS_2 else (),
            CAST,
            (class_weights,),
            partial(class_weights, wide),
            symptom=RAISES,
            absent=LOSSES_ARE_FLOAT32,
        ),
    ),
    Training(
        "cost_matrix",
        cost_matrix,
        partial(pipeline, one_hot_classes),
        accuracy(three_classes),
        epochs=10,
        batch_size=None,
        fault=Fault(
            () if PLATFORM == "jax" else BOTH,
            CAST,
            (ExpectedCost,),
            partial(cost_matrix, WideExpectedCost),
            symptom=RAISES,
            absent="JAX promotes a 16-bit matrix that is multiplied by a float32 one.",
        ),
    ),
    Training(
        "overflowing_metric",
        overflowing_metric,
        hourly_demand,
        r_squared(hourly_demand),
        epochs=8,
        fault=Fault(
            FLOAT16,
            CAST,
            (TotalForecast,),
            partial(overflowing_metric, WideTotalForecast),
            symptom=WRONG_LOG,
            log="total",
        ),
    ),
    Training(
        "saturated_head",
        saturated_head,
        failure_rates,
        scored(failures_explained, failure_rates),
        epochs=10,
        fault=Fault(
            BOTH,
            FLOAT32_LAYERS,
            (saturated_head,),
            partial(saturated_head, "float32"),
            layers=under(BOTH, -1),
        ),
    ),
]
