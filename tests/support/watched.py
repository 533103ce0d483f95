"""Small trainings for the tests of `Watch`."""

import warnings

import numpy as np

from conformance import Watch
from conformance.models.layers import global_policy
from tests.support.pairs import FLOAT16
from tests.zoo.trainings.parts import keras, layers, normal

[HALF] = FLOAT16


def regressor(policy=HALF, optimizer=None, noisy=False, kind=None, **options):
    """With the same weights and seeds each time."""
    keras.utils.set_random_seed(1)
    with global_policy(policy):
        inputs = keras.Input((4,))
        hidden = layers.Dense(8, activation="relu", name="hidden")(inputs)
        if noisy:
            hidden = layers.Dropout(0.3)(layers.BatchNormalization()(hidden))
        model = (kind or keras.Model)(inputs, layers.Dense(1, name="head")(hidden), name="net")
        model.compile(optimizer or keras.optimizers.Adam(0.003), "mse", **options)
    return model


def rows(steps, poisoned_step=None, poison=np.nan):
    """For batches of 4. The poison is in row 2 and column 1 of that step's batch."""
    x = normal(4 * steps, 4)
    y = x[:, :1].copy()
    if poisoned_step is not None:
        x[4 * (poisoned_step - 1) + 2, 1] = poison
    return x, y


def fit(model, data, *callbacks, **options):
    options = {"batch_size": 4, "shuffle": False, "verbose": 0, **options}
    return model.fit(*data, callbacks=list(callbacks), **options).history


def watched(train, watch=None):
    """Calls `train(watch)`. Gives the watch, its cells by check, and the texts of its warnings."""
    watch = watch or Watch()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        train(watch)
    told = [str(w.message) for w in caught if "watching" in w.filename]
    return watch, {cell.check: cell for cell in watch.cells}, told


def same_bits(model, other):
    pairs = zip(model.get_weights(), other.get_weights())
    return all(ours.tobytes() == theirs.tobytes() for ours, theirs in pairs)
