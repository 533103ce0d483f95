"""Losses, metrics and optimizers that break in a mixed `fit()`."""

from functools import partial

import tensorflow as tf

from conformance import floats, labels
from conformance.results import causes
from tests.support.pairs import BFLOAT16, BOTH, CRASH, FLOAT16, NON_FINITE, OTHER, WRONG, pair

keras = tf.keras
# Those that came before TensorFlow 2.11, on which most libraries have built theirs.
legacy = getattr(keras.optimizers, "legacy", keras.optimizers)


def wide(x):
    return tf.cast(x, tf.float32)


def dice(y_true, y_pred):
    total = tf.reduce_sum(y_true + y_pred)  # fault
    return 1 - 2 * tf.reduce_sum(y_true * y_pred) / total


def sound_dice(y_true, y_pred):
    return dice(wide(y_true), wide(y_pred))


def clipped_log_loss(y_true, y_pred):
    """16 bits round the upper bound to 1, and a confident prediction reaches it."""
    p = tf.clip_by_value(y_pred, 1e-7, 1 - 1e-7)
    misses = (1 - y_true) * tf.math.log(1 - p)  # fault
    return -tf.reduce_mean(y_true * tf.math.log(p) + misses)


def sound_log_loss(y_true, y_pred):
    return tf.keras.losses.binary_crossentropy(y_true, y_pred)


class ClassWeighted(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.square(y_true - y_pred) * tf.constant([1.0, 2.0, 4.0])  # fault


class SoundClassWeighted(keras.losses.Loss):
    def call(self, y_true, y_pred):
        return tf.square(y_true - y_pred) * tf.constant([1.0, 2.0, 4.0], y_pred.dtype)


class RootError(keras.losses.Loss):
    """Its epsilon is 0 in float16, where the root of an exact prediction has no slope."""

    def call(self, y_true, y_pred):
        return tf.sqrt(tf.square(tf.nn.relu(y_true - y_pred)) * y_true**2 + 1e-9)  # fault


class SoundRootError(RootError):
    def call(self, y_true, y_pred):
        return super().call(wide(y_true), wide(y_pred))


class MeanError(keras.metrics.Metric):
    def __init__(self, **options):
        super().__init__(**options)
        self.sums = self.new_sums()

    def new_sums(self):
        return self.add_weight("sums", (2,), initializer="zeros")

    def update_state(self, y_true, y_pred, sample_weight=None):
        error = tf.reduce_mean(tf.abs(wide(y_true) - wide(y_pred)))
        self.sums.assign_add(tf.cast(tf.stack([error, 1]), self.sums.dtype))

    def result(self):
        return self.sums[0] / self.sums[1]

    def reset_state(self):
        self.sums.assign(tf.zeros_like(self.sums))


class NarrowMeanError(MeanError):
    def new_sums(self):
        return tf.Variable(tf.zeros(2, self.compute_dtype), trainable=False)  # fault


class Hits(keras.metrics.Mean):
    """Class numbers above 2,048 and 256 do not survive float16 and bfloat16."""

    def update_state(self, y_true, y_pred, sample_weight=None):
        best = tf.cast(tf.argmax(y_pred, -1), y_pred.dtype)  # fault
        return super().update_state(tf.cast(best, tf.int32) == y_true[:, 0])


class SoundHits(keras.metrics.Mean):
    def update_state(self, y_true, y_pred, sample_weight=None):
        return super().update_state(tf.argmax(y_pred, -1, tf.int32) == y_true[:, 0])


class Anchored(legacy.Optimizer):
    """Steps that are pulled back toward where the weights began."""

    def __init__(self):
        super().__init__("anchored")

    def _create_slots(self, variables):
        for variable in variables:
            self.add_slot(variable, "start")
            self.add_slot(variable, "steps")

    def is_first(self, variable):
        return self.get_slot(variable, "steps") == 0

    def _resource_apply_dense(self, gradient, variable):
        start = self.get_slot(variable, "start")
        start.assign(tf.where(self.is_first(variable), variable, start))
        self.get_slot(variable, "steps").assign_add(tf.ones_like(variable))
        return variable.assign_sub(0.01 * gradient + 0.1 * (variable - start))


class AnchoredByIterations(Anchored):
    def is_first(self, variable):
        return tf.equal(self.iterations, 0)  # fault


class Halving(legacy.SGD):
    def apply_gradients(self, pairs, *args, **kwargs):
        pairs = [(tf.multiply(g, 0.5), variable) for g, variable in pairs]
        return super().apply_gradients(pairs, *args, **kwargs)


class HalvingInMinimize(legacy.SGD):
    """The wrapper has a `minimize` of its own."""

    def minimize(self, loss, var_list, tape=None):
        gradients = [tf.multiply(g, 0.5) for g in tape.gradient(loss, var_list)]  # fault
        return self.apply_gradients(zip(gradients, var_list))


class Strict(legacy.SGD):
    """`fit()` passes only the pairs, and the wrapper passes more."""

    def apply_gradients(self, pairs, name=None):  # fault
        return super().apply_gradients(pairs, name)


class Watchful(legacy.SGD):
    """It notes the largest gradient before the wrapper has looked for an overflow."""

    def __init__(self):
        super().__init__()
        self.largest = tf.Variable(0.0, trainable=False, name="largest")
        self._weights.append(self.largest)

    def _aggregate_gradients(self, pairs):
        pairs = list(pairs)
        self.largest.assign(tf.linalg.global_norm([g for g, _ in pairs]))  # fault
        return super()._aggregate_gradients(pairs)


loss, metric, optimizer = (partial(pair, kind) for kind in ("loss", "metric", "optimizer"))
maps = [labels("binary"), floats(1, 400, 400, 1, std=4)]
answers = [labels("binary"), floats(64, 16, std=4)]
values = [labels("values"), floats(64, 3)]
classes = [labels("index"), floats(32, 8000, std=8)]
on_sigmoid = {"kind": "loss", "activation": "sigmoid"}
ENTRIES = [
    loss(
        dice, sound_dice, maps, FLOAT16, "forward", causes.VALUE_OVERFLOW, NON_FINITE, **on_sigmoid
    ),
    loss(
        clipped_log_loss,
        sound_log_loss,
        answers,
        BOTH,
        "forward",
        causes.EPSILON_UNDERFLOW,
        NON_FINITE,
        **on_sigmoid,
    ),
    loss(ClassWeighted, SoundClassWeighted, values, BOTH, "forward", causes.DTYPE_MISMATCH, CRASH),
    loss(
        RootError, SoundRootError, values, FLOAT16, "gradient", causes.EPSILON_UNDERFLOW, NON_FINITE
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
        Hits, SoundHits, classes, BOTH, "parity", causes.LOST_PRECISION, WRONG, activation="softmax"
    ),
    optimizer(AnchoredByIterations, Anchored, None, FLOAT16, "parity", causes.SKIPPED_STEP, WRONG),
    optimizer(HalvingInMinimize, Halving, None, FLOAT16, "parity", causes.OTHER_PATH, WRONG),
    optimizer(Strict, Halving, None, FLOAT16, "forward", causes.OTHER_PATH, CRASH),
    optimizer(Watchful, Halving, None, FLOAT16, "gradient", causes.SKIPPED_STEP, OTHER),
]
