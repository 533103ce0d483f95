"""Trainings with the stock `train_step`, whose optimizer or its loss scaling is at fault."""

from functools import partial

from tests.support.pairs import FLOAT16
from tests.zoo.trainings.feeds import Batches
from tests.zoo.trainings.known import plane
from tests.zoo.trainings.parts import (
    KERAS_2,
    compiled,
    keras,
    layers,
    ops,
    perceptron,
    wide,
    with_loss_scaling,
)
from tests.zoo.trainings.record import CAST, OPTIMIZER, Fault, Training
from tests.zoo.trainings.scores import r_squared


def fixed_loss_scale(scale=2.0**22):
    """The scaled gradients overflow, and a fixed scale neither skips the step nor falls."""
    model = perceptron(8, 1)
    if KERAS_2:
        wrap = partial(keras.mixed_precision.LossScaleOptimizer, dynamic=False)
        optimizer = wrap(keras.optimizers.Adam(0.01), initial_scale=scale)  # fault
        return compiled(model, optimizer, "mse")
    optimizer = keras.optimizers.Adam(0.01, loss_scale_factor=scale)  # fault
    return compiled(model, optimizer, "mse", auto_scale_loss=False)


class Float32Shell(keras.Model):
    """Its layers follow the global policy, but `compile()` looks only at the model's own."""

    def __init__(self):
        super().__init__(dtype="float32")  # fault
        self.hidden = layers.Dense(16, activation="relu")
        self.head = layers.Dense(1)

    def call(self, x):
        return 1e-4 * wide(self.head(self.hidden(x)))


def displacements():
    """The labels are in metres, so the gradients of their squared error are near 1e-9."""
    x, y = plane()
    return x, 1e-4 * y


def no_loss_scaling(wrap=lambda optimizer: optimizer):
    optimizer = wrap(keras.optimizers.Adam(0.01, epsilon=1e-12))  # fault
    return compiled(Float32Shell(), optimizer, "mse")


def heights():
    """The gradients start in the thousands. They fit in float16, and their squares do not."""
    x, y = plane()
    return 30 * x, 30 * y


class NormalizedDescent(keras.optimizers.SGD):
    """Each step has the same length, and none if the gradient's squared norm overflows."""

    def __init__(self, learning_rate, norm_dtype, **options):
        super().__init__(learning_rate, **options)
        self.norm_dtype = norm_dtype

    def update_step(self, gradient, *rest):
        norm = ops.sqrt(ops.sum(ops.square(ops.cast(gradient, self.norm_dtype))))  # fault
        super().update_step(gradient / (wide(norm) + 1e-7), *rest)

    def get_config(self):
        return {**super().get_config(), "norm_dtype": self.norm_dtype}


def overflowing_norm(dtype=None):
    dtype = dtype or keras.mixed_precision.global_policy().compute_dtype
    model = keras.Sequential([keras.Input((8,)), layers.Dense(1, use_bias=False)])
    model.add(layers.Activation("linear", dtype="float32"))
    return compiled(model, NormalizedDescent(0.03, dtype), "mse")


TRAININGS = [
    Training(
        "fixed_loss_scale",
        fixed_loss_scale,
        plane,
        r_squared(plane),
        epochs=4,
        fault=Fault(FLOAT16, OPTIMIZER, (fixed_loss_scale,), partial(fixed_loss_scale, 128.0)),
    ),
    Training(
        "no_loss_scaling",
        no_loss_scaling,
        displacements,
        r_squared(displacements),
        epochs=5,
        fault=Fault(
            FLOAT16,
            OPTIMIZER,
            (no_loss_scaling, Float32Shell),
            partial(no_loss_scaling, with_loss_scaling),
        ),
    ),
    Training(
        "overflowing_norm",
        overflowing_norm,
        partial(Batches, heights),
        r_squared(heights),
        epochs=6,
        batch_size=None,
        fault=Fault(FLOAT16, CAST, (NormalizedDescent,), partial(overflowing_norm, "float32")),
    ),
]
