"""Trainings whose inputs or sample weights hold values that 16 bits cannot."""

from functools import partial

import numpy as np

from tests.support.pairs import BOTH, FLOAT16
from tests.zoo.trainings.feeds import Batches, pipeline
from tests.zoo.trainings.parts import (
    KERAS_2,
    as_it_is,
    compiled,
    keras,
    layers,
    normal,
    ops,
    perceptron,
    wide,
)
from tests.zoo.trainings.record import CAST, FLOAT32_LAYERS, NAN_REFUSED, Fault, Training, under
from tests.zoo.trainings.scores import accuracy, r_squared


def with_column(index, centre, spread):
    """Four features. The label depends most on one, which is far from zero."""
    x = normal(1024, 4)
    y = (x[:, index] + 0.3 * x[:, 0] > 0).astype("float32")[:, None]
    x[:, index] = centre + spread * x[:, index].astype("float64")
    return x, y


# Unix seconds within a few days, and the longitudes of one town.
clicks = partial(with_column, 2, 1_700_000_000, 86_400)
pickups = partial(with_column, 3, -73.98, 0.01)
# Each rent fits in float16, but their variance does not.
rents = partial(with_column, 1, 3000, 900)


def standardized(arrays, dtype=None):
    x = arrays()[0].astype("float64")
    inputs = keras.Input((4,))
    moments = {"mean": x.mean(axis=0), "variance": x.var(axis=0)}
    features = layers.Normalization(**moments, name="scale", dtype=dtype)(inputs)  # fault
    hidden = layers.Dense(16, activation="relu")(features)
    model = keras.Model(inputs, layers.Dense(1, activation="sigmoid", dtype="float32")(hidden))
    return compiled(model, keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])


def raw_column(name, arrays, index, policies=BOTH, raises_under=(), **options):
    mended = partial(standardized, arrays, "float32")
    named = {"layers": under(policies, "scale"), "features": under(policies, index)}
    fault = Fault(
        policies, FLOAT32_LAYERS, (standardized,), mended, raises_under=raises_under, **named
    )
    model = partial(standardized, arrays)
    return Training(name, model, score=accuracy(arrays), epochs=6, fault=fault, **options)


def purchases():
    """Product ids as floats, which is how a table of mixed columns delivers them."""
    product = np.arange(512) % 64
    x = {"product": (4200 + product[:, None]).astype("float32"), "basket": normal(512, 3)}
    return x, (product % 2).astype("float32")[:, None]


def float_ids(dtype=None):
    """`Embedding` leaves its input alone, but the layer before it has rounded the ids."""
    inputs = {"product": keras.Input((1,), name="product")}
    inputs["basket"] = keras.Input((3,), name="basket")
    ids = layers.Reshape((), name="squeeze", dtype=dtype)(inputs["product"])  # fault
    features = layers.Concatenate()([layers.Embedding(4400, 4)(ids), inputs["basket"]])
    model = keras.Model(inputs, layers.Dense(1, activation="sigmoid", dtype="float32")(features))
    return compiled(model, keras.optimizers.Adam(0.05), "binary_crossentropy", metrics=["accuracy"])


def survey(people):
    """Each row stands for about this many people."""
    x = normal(1024, 4)
    weights = people * np.random.default_rng(2).uniform(0.5, 1.5, 1024)
    return x, x @ normal(4, 1, seed=1), weights.astype("float32")


def large_weights(dtype=None):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(16, activation="relu")])
    model.add(layers.Dense(1, dtype=dtype))  # fault
    return compiled(model, keras.optimizers.Adam(0.01), "mse")


class WeightedMean(keras.Model):
    cast = staticmethod(as_it_is)

    def compute_loss(self, x=None, y=None, y_pred=None, sample_weight=None, training=True):
        errors = self.cast(ops.square(ops.cast(y, y_pred.dtype) - y_pred)[:, 0])
        weights = ops.cast(sample_weight, errors.dtype)
        return wide(ops.sum(weights / ops.sum(weights) * errors))  # fault


class WideWeightedMean(WeightedMean):
    cast = staticmethod(wide)


def summed_weights(kind=WeightedMean):
    """Each weight fits in float16. Their sum does not, so each row's share is zero."""
    return compiled(perceptron(4, 1, kind), keras.optimizers.Adam(0.01))


TRAININGS = [
    raw_column("timestamps", clicks, 2, raises_under=NAN_REFUSED, data=clicks),
    raw_column("coordinates", pickups, 3, data=partial(Batches, pickups), batch_size=None),
    raw_column("large_variance", rents, 1, FLOAT16, data=rents),
    Training(
        "float_ids",
        float_ids,
        purchases,
        accuracy(purchases),
        epochs=6,
        fault=Fault(
            BOTH,
            FLOAT32_LAYERS,
            (float_ids,),
            partial(float_ids, "float32"),
            layers=under(BOTH, "squeeze"),
            features=under(BOTH, "product"),
        ),
    ),
    Training(
        "large_weights",
        large_weights,
        partial(survey, 60_000),
        r_squared(partial(survey, 60_000)),
        epochs=8,
        fault=Fault(
            FLOAT16 if KERAS_2 else (),
            FLOAT32_LAYERS,
            (large_weights,),
            partial(large_weights, "float32"),
            layers=under(FLOAT16, -1),
            absent="Keras 3 weights a loss in float32, and its loss scale can fall below 1.",
        ),
    ),
    Training(
        "summed_weights",
        summed_weights,
        partial(pipeline, partial(survey, 5000)),
        r_squared(partial(survey, 5000)),
        epochs=6,
        batch_size=None,
        fault=Fault(FLOAT16, CAST, (WeightedMean,), partial(summed_weights, WideWeightedMean)),
    ),
]
