"""Losses, metrics and optimizers that break in a mixed `fit()`."""

from functools import partial

import keras
from keras import ops

from conformance import floats, labels
from conformance.results import causes
from tests.support.pairs import BFLOAT16, BOTH, FLOAT16, NON_FINITE, WRONG, pair
from tests.zoo.keras3.parts import wide


def unclipped_log_loss(y_true, y_pred):
    """It is given float32, but a 16-bit sigmoid has already rounded confident answers to 1."""
    misses = (1 - y_true) * ops.log(1 - y_pred)  # fault
    return -ops.mean(y_true * ops.log(y_pred) + misses)


def brier_loss(y_true, y_pred):
    return ops.mean(ops.square(y_true - y_pred))


class ScaledError(keras.losses.Loss):
    """It follows the global policy, as a layer would."""

    def __init__(self):
        super().__init__(dtype=keras.config.dtype_policy())

    def call(self, y_true, y_pred):
        return ops.square(1000 * (y_true - y_pred)) / 1e4  # fault


class SoundScaledError(ScaledError):
    def __init__(self):
        keras.losses.Loss.__init__(self)


class MeanError(keras.metrics.Metric):
    def __init__(self):
        super().__init__()
        self.sums = self.new_sums()

    def new_sums(self):
        return self.add_variable((2,), "zeros", name="sums")

    def update_state(self, y_true, y_pred, sample_weight=None):
        error = ops.mean(ops.abs(y_true - wide(y_pred)))
        self.sums.assign_add(ops.cast(ops.stack([error, ops.ones(())]), self.sums.dtype))

    def result(self):
        return self.sums[0] / self.sums[1]


class NarrowMeanError(MeanError):
    def new_sums(self):
        dtype = keras.config.dtype_policy().compute_dtype
        return self.add_variable((2,), "zeros", dtype, name="sums")  # fault


class Coverage(keras.metrics.Mean):
    """Unlike a loss, a metric of one's own is given the model's 16-bit output."""

    def update_state(self, y_true, y_pred, sample_weight=None):
        area = ops.sum(y_pred)  # fault
        return super().update_state(ops.divide(area, ops.sum(y_true)))


class SoundCoverage(Coverage):
    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(y_true, wide(y_pred))


class Halving(keras.optimizers.SGD):
    def update_step(self, gradient, variable, learning_rate):
        super().update_step(gradient, variable, learning_rate / 2)


class Signs(keras.optimizers.Optimizer):
    def __init__(self):
        super().__init__(learning_rate=1e-4)

    def update_step(self, gradient, variable, learning_rate):
        self.assign_sub(variable, learning_rate * ops.sign(ops.convert_to_tensor(gradient)))


class NarrowSigns(Signs):
    def update_step(self, gradient, variable, learning_rate):
        moved = variable - learning_rate * ops.sign(ops.convert_to_tensor(gradient))
        dtype = keras.config.dtype_policy().compute_dtype
        self.assign(variable, wide(ops.cast(moved, dtype)) * 1)  # fault


class HalvingInScaleLoss(keras.optimizers.SGD):
    """The wrapper has a `scale_loss` of its own."""

    def scale_loss(self, loss):
        return ops.multiply(loss, 0.5)  # fault


loss, metric, optimizer = (partial(pair, kind) for kind in ("loss", "metric", "optimizer"))
maps = [labels("binary"), floats(1, 400, 400, 1, std=4)]
answers = [labels("binary"), floats(64, 16, std=3)]
values = [labels("values"), floats(64, 3)]
on_sigmoid = {"activation": "sigmoid"}
ENTRIES = [
    loss(
        unclipped_log_loss,
        brier_loss,
        answers,
        BOTH,
        "forward",
        causes.VALUE_UNDERFLOW,
        NON_FINITE,
        kind="loss",
        **on_sigmoid,
    ),
    loss(
        ScaledError, SoundScaledError, values, FLOAT16, "forward", causes.VALUE_OVERFLOW, NON_FINITE
    ),
    metric(
        NarrowMeanError,
        MeanError,
        values,
        (*BFLOAT16, *FLOAT16),
        "training",
        causes.WEIGHTS_16BIT,
        WRONG,
    ),
    metric(
        Coverage,
        SoundCoverage,
        maps,
        FLOAT16,
        "forward",
        causes.VALUE_OVERFLOW,
        NON_FINITE,
        **on_sigmoid,
    ),
    optimizer(NarrowSigns, Signs, None, BOTH, "parity", causes.OTHER_PATH, WRONG),
    optimizer(HalvingInScaleLoss, Halving, None, FLOAT16, "parity", causes.OTHER_PATH, WRONG),
]
