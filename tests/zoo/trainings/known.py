"""Eight trainings that a check of `call` alone mostly gets wrong."""

from functools import partial

import numpy as np

from tests.support.pairs import BOTH, FLOAT16
from tests.zoo.trainings.parts import (
    KERAS_2,
    as_it_is,
    compiled,
    keras,
    layers,
    normal,
    ops,
    wide,
    with_loss_scaling,
)
from tests.zoo.trainings.record import (
    CAST,
    FLOAT32_LAYERS,
    LOSSES_ARE_FLOAT32,
    NAN_REFUSED,
    RAISES,
    TRAIN_STEP,
    Fault,
    Training,
    under,
)
from tests.zoo.trainings.scores import accuracy, r_squared
from tests.zoo.trainings.steps import steps

OPS_PROMOTE = "keras.ops promotes a 16-bit tensor that meets a float32 one."


def houses():
    draw = np.random.default_rng(1)
    columns = {
        "price": 300_000 + 90_000 * draw.normal(size=2048),
        "year": draw.integers(2005, 2025, 2048),
        "latitude": 47.6 + 0.04 * draw.normal(size=2048),
    }
    x = {name: values.astype("float32")[:, None] for name, values in columns.items()}
    appeal = np.sum([(values - values.mean()) / values.std() for values in x.values()], axis=0)
    return x, (appeal > 0).astype("float32")


def listings(dtype=None):
    inputs, features = {}, []
    for name, values in houses()[0].items():
        inputs[name] = keras.Input((1,), name=name)
        moments = {"mean": values.mean(), "variance": values.var()}
        scale = layers.Normalization(**moments, name=f"scale_{name}", dtype=dtype)  # fault
        features.append(scale(inputs[name]))  # fault
    hidden = layers.Dense(32, activation="relu")(layers.Concatenate()(features))
    sold = layers.Dense(1, activation="sigmoid", dtype="float32")(hidden)
    return compiled(keras.Model(inputs, sold), "adam", "binary_crossentropy", metrics=["accuracy"])


def plane():
    x = normal(1024, 8)
    return x, x @ normal(8, 1, seed=1)


def regressor(step):
    inputs = keras.Input((8,))
    hidden = layers.Dense(32, activation="relu")(inputs)
    model = step(inputs, layers.Dense(1, dtype="float32")(hidden))
    return compiled(model, keras.optimizers.SGD(0.01), "mse")


def sales():
    x = normal(1024, 8)
    return x, 200_000 + 20_000 * x[:, :1]


def prices(dtype=None):
    model = keras.Sequential([keras.Input((8,))])
    model.add(layers.Dense(64, activation="relu"))
    model.add(layers.Dense(64, activation="relu"))
    model.add(layers.Dense(1, dtype=dtype))  # fault
    return compiled(model, keras.optimizers.Adam(0.05), "mae")


def glyphs():
    """Noisy copies of ten patterns of 8 by 8 pixels."""
    y = np.arange(1797) % 10
    patterns = normal(10, 8, 8, 1, seed=1) > 0.5
    return np.clip(patterns[y] + 0.4 * normal(1797, 8, 8, 1), 0, 1).astype("float32"), y


def digits():
    model = keras.Sequential([keras.Input((8, 8, 1)), layers.Conv2D(16, 3, padding="same")])
    model.add(layers.BatchNormalization(momentum=0.9))
    model.add(layers.ReLU())
    model.add(layers.Conv2D(16, 3, activation="relu"))
    model.add(layers.MaxPooling2D())
    model.add(layers.Flatten())
    model.add(layers.Dense(10, activation="softmax", dtype="float32"))
    return compiled(model, "adam", "sparse_categorical_crossentropy", metrics=["accuracy"])


def dark_pixels():
    x = normal(16, 128, 128, 1)
    return x, (x < 0).astype("float32")


def dice_loss(truth, predicted):
    shared = ops.sum(truth * predicted)  # fault
    total = ops.sum(truth) + ops.sum(predicted)  # fault
    return 1 - (2 * shared + 1) / (total + 1)


def masks(dtype=None):
    head = layers.Dense(1, activation="sigmoid", dtype=dtype)
    model = keras.Sequential([keras.Input((128, 128, 1)), head])
    return compiled(model, keras.optimizers.Adam(0.2), dice_loss, metrics=["binary_accuracy"])


def large_class_ids():
    x = np.arange(512) % 32
    return x, x.astype("float32") + 4100


def many_classes(dtype=None):
    """Its loss and its metric get the same rounded labels, so the logs show nothing wrong."""
    head = layers.Dense(4200, dtype=dtype)  # fault
    model = keras.Sequential([keras.Input(()), layers.Embedding(32, 8), head])
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return compiled(model, keras.optimizers.Adam(0.05), loss, metrics=["accuracy"])


def first_column(rows):
    x = normal(rows, 4)
    return x, x[:, :1]


def centred(cast=as_it_is):
    inputs = keras.Input((4,))
    centre = ops.convert_to_tensor([0.5, 0.4, 0.3, 0.2])
    hidden = ops.subtract(cast(layers.Dense(4)(inputs)), centre)  # fault
    model = keras.Model(inputs, layers.Dense(1)(hidden))
    return compiled(model, keras.optimizers.Adam(0.05), "mse")


class FaintLosses:
    """Two networks whose losses are so small that their float16 gradients vanish."""

    def __init__(self):
        super().__init__()
        self.nets = [
            keras.Sequential([keras.Input((4,)), layers.Dense(16, "relu"), layers.Dense(1)])
            for _ in range(2)
        ]
        self.built = True

    def loss_of(self, index, data):
        x, y = data
        return 1e-7 * ops.mean(ops.square(wide(self.nets[index](x)) - y))


class UnscaledPair(FaintLosses, steps.UnscaledPlayers):
    pass


class ScaledPair(FaintLosses, steps.Players):
    pass


def two_optimizers():
    return compiled(UnscaledPair(), [keras.optimizers.Adam(0.01) for _ in range(2)])


def two_scaled_optimizers():
    optimizers = [with_loss_scaling(keras.optimizers.Adam(0.01)) for _ in range(2)]
    return compiled(ScaledPair(), optimizers)


def worse_of_the_pair(model):
    return float(np.min([r_squared(partial(first_column, 512))(net) for net in model.nets]))


TRAININGS = [
    Training(
        "listings",
        listings,
        houses,
        accuracy(houses),
        epochs=15,
        tolerance=0.02,
        fault=Fault(
            BOTH,
            FLOAT32_LAYERS,
            (listings,),
            partial(listings, "float32"),
            layers={
                "mixed_float16": ("scale_price", "scale_latitude"),
                "mixed_bfloat16": ("scale_year", "scale_latitude"),
            },
            features={
                "mixed_float16": ("price", "latitude"),
                "mixed_bfloat16": ("year", "latitude"),
            },
            raises_under=NAN_REFUSED,
        ),
    ),
    Training(
        "own_step",
        partial(regressor, steps.OnlyUnscaled),
        plane,
        r_squared(plane),
        epochs=10,
        fault=Fault(FLOAT16, TRAIN_STEP, (steps.OnlyUnscaled,), partial(regressor, steps.Scaled)),
    ),
    Training(
        "prices",
        prices,
        sales,
        r_squared(sales),
        epochs=12,
        fault=Fault(
            FLOAT16,
            FLOAT32_LAYERS,
            (prices,),
            partial(prices, "float32"),
            layers=under(FLOAT16, -1),
        ),
    ),
    Training("digits", digits, glyphs, accuracy(glyphs), epochs=5),
    Training(
        "masks",
        masks,
        dark_pixels,
        accuracy(dark_pixels),
        epochs=60,
        batch_size=16,
        fault=Fault(
            FLOAT16 if KERAS_2 else (),
            FLOAT32_LAYERS,
            (dice_loss,),
            partial(masks, "float32"),
            layers=under(FLOAT16, -1),
            absent=LOSSES_ARE_FLOAT32,
        ),
    ),
    Training(
        "many_classes",
        many_classes,
        large_class_ids,
        accuracy(large_class_ids),
        epochs=8,
        batch_size=64,
        fault=Fault(
            BOTH if KERAS_2 else (),
            FLOAT32_LAYERS,
            (many_classes,),
            partial(many_classes, "float32"),
            layers=under(BOTH, -1),
            absent=LOSSES_ARE_FLOAT32,
        ),
    ),
    Training(
        "centred",
        centred,
        partial(first_column, 128),
        r_squared(partial(first_column, 128)),
        epochs=20,
        fault=Fault(
            BOTH if KERAS_2 else (),
            CAST,
            (centred,),
            partial(centred, wide),
            symptom=RAISES,
            absent=OPS_PROMOTE,
        ),
    ),
    Training(
        "two_optimizers",
        two_optimizers,
        partial(first_column, 512),
        worse_of_the_pair,
        epochs=30,
        fault=Fault(FLOAT16, TRAIN_STEP, (steps.UnscaledPlayers,), two_scaled_optimizers),
    ),
]
