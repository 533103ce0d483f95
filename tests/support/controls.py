"""Stock Keras layers, as controls: a `fail` here is a false alarm until a plain script shows it."""

from functools import partial

import tensorflow as tf

from conformance import Target, floats, free, ints, mask

layers = tf.keras.layers
rows = floats(8, 16)
sequence = floats(4, 6, 8)
image = floats(2, 8, 8, 4)
volume = floats(2, 4, 4, 4, 2)
picture = floats(2, 8, 8, 3, low=0, high=1)
steps = floats(4, 3, 8)


def control(layer, inputs, *args, label="", kwargs=None, **options):
    name = f"{layer}({label})" if label else layer
    build = partial(getattr(layers, layer), *args, **options)
    return Target(name, build, [inputs], kwargs=kwargs)


def bidirectional(**options):
    return layers.Bidirectional(layers.SimpleRNN(4, **options), **options)


def time_distributed(**options):
    return layers.TimeDistributed(layers.Dense(4, **options), **options)


def deep_stack():
    return tf.keras.Sequential([layers.Dense(16, "relu", True, "he_normal") for _ in range(8)])


def convolutional_network():
    return tf.keras.Sequential(
        [
            layers.Conv2D(8, 3, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(),
            layers.MaxPooling2D(),
            layers.Conv2D(8, 3, activation="relu"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(4, "softmax"),
        ]
    )


CONTROLS = [
    control("Dense", floats(free("batch", 8), 16), 8),
    control("Dense", rows, 8, "relu", label="relu"),
    control("Dense", rows, 8, "softmax", label="softmax"),
    control("Dense", rows, 8, label="regularized", activity_regularizer="l2"),
    control("EinsumDense", sequence, "abc,cd->abd", (6, 4), bias_axes="d"),
    control("Embedding", ints(4, 6, high=20), 20, 8),
    control("Conv2D", image, 4, 3),
    control("Conv3D", volume, 2, 2),
    control("Conv2DTranspose", image, 4, 3, 2),
    control("DepthwiseConv2D", image, 3),
    control("SeparableConv2D", image, 4, 3),
    control("LocallyConnected1D", sequence, 4, 3),
    control("MaxPooling2D", image),
    control("AveragePooling2D", image),
    control("AveragePooling3D", volume),
    control("GlobalAveragePooling2D", image),
    control("GlobalAveragePooling1D", sequence, label="mask", kwargs={"mask": mask(4, 6)}),
    control("UpSampling2D", image, label="bilinear", interpolation="bilinear"),
    control("BatchNormalization", image, label="image"),
    control("LayerNormalization", rows),
    control("GroupNormalization", image, 2),
    control("UnitNormalization", rows),
    control("Normalization", rows, mean=0.5, variance=2.0),
    control("SimpleRNN", steps, 4),
    control("GRU", steps, 4),
    control("LSTM", steps, 4),
    control("LSTM", floats(4, 1, 8), 4, label="stateful", stateful=True),
    Target("Bidirectional", bidirectional, [floats(4, 2, 8)]),
    Target("TimeDistributed", time_distributed, [sequence]),
    control("Attention", [sequence, sequence]),
    control("AdditiveAttention", [sequence, sequence]),
    control(
        "MultiHeadAttention",
        sequence,
        2,
        4,
        kwargs={"value": sequence, "attention_mask": mask(4, 6, 6)},
    ),
    control("Softmax", rows, kwargs={"mask": mask(8, 16)}),
    control("ReLU", rows, 6.0),
    control("PReLU", rows),
    control("ELU", rows),
    *(
        control("Activation", rows, name, label=name)
        for name in ("gelu", "swish", "softplus", "selu")
    ),
    control("Dropout", rows, 0.3),
    control("GaussianNoise", rows, 0.5),
    control("AlphaDropout", rows, 0.3),
    control("Add", [rows, rows]),
    control("Multiply", [rows, rows]),
    control("Maximum", [rows, rows]),
    control("Dot", [rows, rows], 1),
    control("Dot", [rows, rows], 1, label="cosine", normalize=True),
    control("Masking", sequence),
    control("Rescaling", picture, 2.0, -1.0),
    control("Resizing", picture, 5, 5),
    control("RandomRotation", picture, 0.2),
    control("RandomZoom", picture, 0.2),
    control("RandomContrast", picture, 0.2),
    control("RandomBrightness", picture, 0.2, (0, 1)),
    control("Discretization", rows, [-0.7, 0.1, 0.9]),
    control("CategoryEncoding", ints(8, 3), 10),
    Target("deep_stack", deep_stack, [rows]),
    Target("convolutional_network", convolutional_network, [image]),
]
