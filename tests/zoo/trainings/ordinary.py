"""Everyday trainings that are sound under both policies."""

from functools import partial
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
from packaging.specifiers import SpecifierSet

from tests.zoo.trainings import generative
from tests.zoo.trainings.feeds import Batches, endless, pipeline
from tests.zoo.trainings.known import glyphs
from tests.zoo.trainings.parts import KERAS_2, compiled, keras, layers, normal
from tests.zoo.trainings.record import Training
from tests.zoo.trainings.scores import accuracy, as_array, r_squared, share_right


def classifier(inputs, features, classes):
    model = keras.Model(inputs, layers.Dense(classes, "softmax", dtype="float32")(features))
    loss = "sparse_categorical_crossentropy"
    return compiled(model, keras.optimizers.Adam(0.01), loss, metrics=["accuracy"])


def few_glyphs():
    return tuple(array[:512] for array in glyphs())


def residual_cnn():
    inputs = keras.Input((8, 8, 1))
    stem = layers.Conv2D(8, 3, strides=2, padding="same", activation="relu")(inputs)
    branch = layers.Conv2D(8, 3, padding="same", use_bias=False)(stem)
    branch = layers.BatchNormalization(momentum=0.8)(branch)
    merged = layers.ReLU()(layers.Add()([stem, branch]))
    return classifier(inputs, layers.Flatten()(merged), 10)


def noisy_blocks():
    mask = (normal(128, 4, 4, 1) > 0.3).repeat(3, axis=1).repeat(3, axis=2).astype("float32")
    return mask + 0.3 * normal(128, 12, 12, 1, seed=1), mask


def segmentation():
    inputs = keras.Input((12, 12, 1))
    fine = layers.Conv2D(4, 3, padding="same", activation="relu")(inputs)
    coarse = layers.Conv2D(8, 3, padding="same", activation="relu")(layers.MaxPooling2D()(fine))
    both = layers.Concatenate()([fine, layers.Conv2DTranspose(4, 2, strides=2)(coarse)])
    model = keras.Model(inputs, layers.Conv2D(1, 1, activation="sigmoid", dtype="float32")(both))
    return compiled(model, keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])


def waves():
    """Eight points of a sine wave, and the ninth."""
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, (512, 1))
    wave = np.sin(phases + 0.5 * np.arange(9)).astype("float32")
    return wave[:, :8, None] + 0.1 * normal(512, 8, 1), wave[:, 8:]


def lstm():
    model = keras.Sequential([keras.Input((8, 1)), layers.LSTM(16)])
    model.add(layers.Dense(1, dtype="float32"))
    return compiled(model, keras.optimizers.Adam(0.01, clipnorm=1.0), "mse", metrics=["mae"])


def sentences():
    """Eight tokens, of which one tells the class."""
    draw = np.random.default_rng(0)
    x, y = draw.integers(4, 30, (512, 8)), draw.integers(0, 3, 512)
    x[np.arange(512), draw.integers(0, 6, 512)] = 1 + y
    x[::2, 6:] = 0  # padding
    return x.astype("int32"), y


def gru():
    inputs = keras.Input((8,), dtype="int32")
    return classifier(inputs, layers.GRU(16)(layers.Embedding(30, 8, mask_zero=True)(inputs)), 3)


def attention():
    inputs = keras.Input((8,), dtype="int32")
    tokens = layers.Embedding(30, 16)(inputs)
    attended = layers.MultiHeadAttention(2, 8)(tokens, tokens)
    tokens = layers.LayerNormalization()(layers.Add()([tokens, attended]))
    widened = layers.Dense(32, activation="gelu")(tokens)
    tokens = layers.LayerNormalization()(layers.Add()([tokens, layers.Dense(16)(widened)]))
    return classifier(inputs, layers.GlobalAveragePooling1D()(tokens), 3)


def customers():
    """Raw columns that 16 bits hold well enough, and weights that favour the rarer class."""
    factors, plan = normal(1024, 3), np.arange(1024) % 4
    numbers = (factors * [12, 90, 0.1] + [45, 300, 0.5]).astype("float32")
    y = (factors.sum(axis=1) + (plan == 2) > 1).astype("int32")
    return {"numbers": numbers, "plan": plan.astype("int32")}, y, 1 + y.astype("float32")


def tabular():
    inputs = {"numbers": keras.Input((3,), name="numbers")}
    inputs["plan"] = keras.Input((), dtype="int32", name="plan")
    numbers = customers()[0]["numbers"]
    scale = layers.Normalization(mean=numbers.mean(axis=0), variance=numbers.var(axis=0))
    columns = [scale(inputs["numbers"]), layers.Embedding(4, 2)(inputs["plan"])]
    return classifier(inputs, layers.Dense(32, "relu")(layers.Concatenate()(columns)), 2)


def noisy_and_clean():
    clean = (normal(1024, 3) @ normal(3, 20, seed=1)) / 2
    return clean + 0.1 * normal(1024, 20, seed=2), clean


def autoencoder():
    model = keras.Sequential([keras.Input((20,)), layers.Dense(16, "elu"), layers.Dense(4)])
    model.add(layers.Dense(16, "elu"))
    model.add(layers.Dense(20))
    return compiled(model, keras.optimizers.Adam(0.01), "mse")


def bag_of_words():
    inputs = keras.Input((8,), dtype="int32")
    tokens = layers.SpatialDropout1D(0.2)(layers.Embedding(30, 16)(inputs))
    return classifier(inputs, layers.Dropout(0.3)(layers.GlobalAveragePooling1D()(tokens)), 3)


DISTILBERT = "distilbert/distilbert-base-uncased"


def reviews():
    from transformers import AutoTokenizer

    things = ["film", "book", "meal", "hotel"]
    opinions = ["awful", "great", "dull", "lovely", "bad", "good", "terrible", "wonderful"]
    texts = [f"{opinion} {thing}" for thing in things for opinion in opinions]
    tokens = AutoTokenizer.from_pretrained(DISTILBERT)(texts, padding=True, return_tensors="np")
    return dict(tokens), np.arange(len(texts)) % 2


def distilbert():
    from transformers import TFAutoModelForSequenceClassification

    model = TFAutoModelForSequenceClassification.from_pretrained(DISTILBERT, num_labels=2)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    return compiled(model, keras.optimizers.Adam(5e-5), loss, metrics=["accuracy"])


def reviews_right(model):
    x, y = reviews()
    return share_right(y, as_array(model(x).logits))


TRAININGS = [
    Training(
        "residual_cnn",
        residual_cnn,
        partial(pipeline, few_glyphs),
        accuracy(few_glyphs),
        epochs=4,
        batch_size=None,
    ),
    Training(
        "segmentation", segmentation, noisy_blocks, accuracy(noisy_blocks), epochs=8, batch_size=16
    ),
    Training(
        "lstm",
        lstm,
        partial(endless, waves),
        r_squared(waves),
        epochs=4,
        batch_size=None,
        steps_per_epoch=16,
    ),
    Training("gru", gru, sentences, accuracy(sentences), epochs=5),
    Training("attention", attention, sentences, accuracy(sentences), epochs=4),
    Training("tabular", tabular, customers, accuracy(customers), epochs=6),
    Training("autoencoder", autoencoder, noisy_and_clean, r_squared(noisy_and_clean), epochs=5),
    Training(
        "bag_of_words",
        bag_of_words,
        partial(Batches, sentences),
        accuracy(sentences),
        epochs=8,
        batch_size=None,
    ),
    Training("vae", generative.vae, generative.spectra, generative.spectra_rebuilt, epochs=15),
    Training(
        "gan",
        generative.gan,
        generative.noise_and_samples,
        generative.centre_found,
        epochs=12,
        tolerance=0.1,
    ),
]
# transformers has no models for Keras 3, and 4.57 cannot load these weights into TensorFlow.
LOADS_DISTILBERT = SpecifierSet(">=4.49,<4.53")
if KERAS_2 and find_spec("transformers") and version("transformers") in LOADS_DISTILBERT:
    TRAININGS.append(
        Training(
            "distilbert", distilbert, reviews, reviews_right, epochs=4, batch_size=8, downloads=True
        )
    )
