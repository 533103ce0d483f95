"""Targets that `conformance scan keras.layers` found.

They cover 108 of 109 layer classes (99%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from keras.layers import (
    Activation,
    Add,
    AdditiveAttention,
    AlphaDropout,
    Attention,
    Average,
    AveragePooling1D,
    AveragePooling2D,
    AveragePooling3D,
    BatchNormalization,
    Bidirectional,
    CategoryEncoding,
    CenterCrop,
    Concatenate,
    Conv1D,
    Conv1DTranspose,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
    ConvLSTM1D,
    ConvLSTM2D,
    ConvLSTM3D,
    Cropping1D,
    Cropping2D,
    Cropping3D,
    Dense,
    DepthwiseConv1D,
    DepthwiseConv2D,
    Discretization,
    Dot,
    Dropout,
    ELU,
    EinsumDense,
    Embedding,
    Flatten,
    GRU,
    GRUCell,
    GaussianDropout,
    GaussianNoise,
    GlobalAveragePooling1D,
    GlobalAveragePooling2D,
    GlobalAveragePooling3D,
    GlobalMaxPooling1D,
    GlobalMaxPooling2D,
    GlobalMaxPooling3D,
    GroupNormalization,
    HashedCrossing,
    Hashing,
    Identity,
    IntegerLookup,
    LSTM,
    LSTMCell,
    Lambda,
    LayerNormalization,
    LeakyReLU,
    LocallyConnected1D,
    LocallyConnected2D,
    Masking,
    MaxPooling1D,
    MaxPooling2D,
    MaxPooling3D,
    Maximum,
    Minimum,
    MultiHeadAttention,
    Multiply,
    Normalization,
    PReLU,
    Permute,
    RNN,
    RandomBrightness,
    RandomContrast,
    RandomCrop,
    RandomFlip,
    RandomHeight,
    RandomRotation,
    RandomTranslation,
    RandomWidth,
    RandomZoom,
    ReLU,
    RepeatVector,
    Rescaling,
    Reshape,
    Resizing,
    SeparableConv1D,
    SeparableConv2D,
    SimpleRNN,
    SimpleRNNCell,
    Softmax,
    SpatialDropout1D,
    SpatialDropout2D,
    SpatialDropout3D,
    SpectralNormalization,
    StackedRNNCells,
    StringLookup,
    Subtract,
    TextVectorization,
    ThresholdedReLU,
    TimeDistributed,
    UnitNormalization,
    UpSampling1D,
    UpSampling2D,
    UpSampling3D,
    ZeroPadding1D,
    ZeroPadding2D,
    ZeroPadding3D,
)
from keras.layers.experimental import RandomFourierFeatures, SyncBatchNormalization

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
batch_4_to_16 = free("batch", 4, up_to=16, down_to=4)
batch_4_to_64 = free("batch", 4, up_to=64, down_to=4)
batch_4_to_8 = free("batch", 4, up_to=8, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_to_192 = free("length", 6, up_to=192, down_to=2)
length_6_to_384 = free("length", 6, up_to=384, down_to=2)
length_6_to_48 = free("length", 6, up_to=48, down_to=2)
length_6_to_768 = free("length", 6, up_to=768, down_to=2)
length_6_to_96 = free("length", 6, up_to=96, down_to=2)
length_6_up_to_1024 = free("length", 6, up_to=1024, down_to=6)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_24 = free("side", 6, up_to=24, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)
side_6_to_48 = free("side", 6, up_to=48, down_to=4)


def build_Bidirectional(**options):
    return Bidirectional(layer=tf.keras.layers.LSTM(16, **options), **options)


def build_Discretization(**options):
    return Discretization(bin_boundaries=[0.0, 1.0, 2.0], **options)


def build_IntegerLookup_and_adapt(**options):
    layer = IntegerLookup(**options)
    layer.adapt(np.random.RandomState(0).randint(6, size=(64, 6)))
    return layer


def build_IntegerLookup_invert_and_adapt(**options):
    layer = IntegerLookup(invert=True, **options)
    layer.adapt(np.random.RandomState(0).randint(6, size=(64, 6)))
    return layer


def build_Normalization_and_adapt(**options):
    layer = Normalization(**options)
    layer.adapt(np.random.RandomState(0).normal(size=(64, 6, 16)).astype("float32"))
    return layer


def build_RNN(**options):
    return RNN(cell=tf.keras.layers.GRUCell(16, **options), **options)


def build_RNN_go_backwards(**options):
    return RNN(cell=tf.keras.layers.GRUCell(16, **options), go_backwards=True, **options)


def build_RNN_unroll(**options):
    return RNN(cell=tf.keras.layers.GRUCell(16, **options), unroll=True, **options)


def build_RNN_example(**options):
    return RNN(
        cell=tf.keras.layers.GRUCell(16, **options),
        return_sequences=True,
        return_state=True,
        **options,
    )


def build_SpectralNormalization(**options):
    return SpectralNormalization(layer=tf.keras.layers.Dense(16, **options), **options)


def build_StackedRNNCells(**options):
    return StackedRNNCells(
        cells=[tf.keras.layers.GRUCell(16, **options), tf.keras.layers.GRUCell(16, **options)],
        **options,
    )


def sentences(*shape):
    return np.resize(["a small cat", "the dog", "one more word", "cat"], shape)


def build_StringLookup_and_adapt(**options):
    layer = StringLookup(**options)
    layer.adapt(sentences(4))
    return layer


def build_StringLookup_example_and_adapt(**options):
    layer = StringLookup(output_mode="one_hot", **options)
    layer.adapt(sentences(4))
    return layer


def build_TextVectorization_and_adapt(**options):
    layer = TextVectorization(**options)
    layer.adapt(sentences(4))
    return layer


def build_TextVectorization_ragged_and_adapt(**options):
    layer = TextVectorization(ragged=True, **options)
    layer.adapt(sentences(4))
    return layer


def build_TextVectorization_example_and_adapt(**options):
    layer = TextVectorization(output_mode="tf_idf", **options)
    layer.adapt(sentences(4))
    return layer


def build_TimeDistributed(**options):
    return TimeDistributed(layer=tf.keras.layers.Dense(16, **options), **options)


TARGETS = [
    Target("Activation[keras.layers]", partial(Activation, activation="tanh"), [floats(4, length_6_to_1024, 16)]),
    Target("Add[keras.layers]", Add, [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]]),
    Target(
        "AdditiveAttention[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
    ),
    Target(
        "AdditiveAttention(mask)[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
        kwargs={"mask": [mask(4, length_6_to_384), mask(4, length_6_to_384)]},
    ),
    Target(
        "AdditiveAttention(use_causal_mask)[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
        kwargs={"use_causal_mask": True},
    ),
    Target("AlphaDropout[keras.layers]", partial(AlphaDropout, rate=0.2), [floats(4, length_6_to_1024, 16)]),
    Target(
        "Attention[keras.layers]",
        Attention,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Attention(mask)[keras.layers]",
        Attention,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
        kwargs={"mask": [mask(4, length_6_to_1024), mask(4, length_6_to_1024)]},
    ),
    Target(
        "Attention(use_causal_mask)[keras.layers]",
        Attention,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
        kwargs={"use_causal_mask": True},
    ),
    Target(
        "Attention(use_scale)[keras.layers]",
        partial(Attention, use_scale=True),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Average[keras.layers]",
        Average,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("AveragePooling1D[keras.layers]", AveragePooling1D, [floats(4, length_6_to_1024, 16)]),
    Target(
        "AveragePooling1D(example)[keras.layers]",
        partial(AveragePooling1D, padding="same"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("AveragePooling2D[keras.layers]", AveragePooling2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "AveragePooling2D(example)[keras.layers]",
        partial(AveragePooling2D, padding="same"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AveragePooling3D[keras.layers]",
        AveragePooling3D,
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target(
        "AveragePooling3D(example)[keras.layers]",
        partial(AveragePooling3D, data_format="channels_last"),
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target("BatchNormalization[keras.layers]", BatchNormalization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "BatchNormalization(mask)[keras.layers]",
        BatchNormalization,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "BatchNormalization(example)[keras.layers]",
        partial(BatchNormalization, synchronized=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("Bidirectional[keras.layers]", build_Bidirectional, [floats(4, length_6_to_96, 16)]),
    Target(
        "Bidirectional(mask)[keras.layers]",
        build_Bidirectional,
        [floats(4, length_6_to_48, 16)],
        kwargs={"mask": mask(4, length_6_to_48)},
    ),
    Target(
        "Bidirectional(initial_state)[keras.layers]",
        build_Bidirectional,
        [floats(4, length_6_to_96, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5), floats(4, 16, std=0.5), floats(4, 16, std=0.5), floats(4, 16, std=0.5)]},
    ),
    Target(
        "CategoryEncoding[keras.layers]",
        partial(CategoryEncoding, num_tokens=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "CategoryEncoding(sparse)[keras.layers]",
        partial(CategoryEncoding, num_tokens=16, sparse=True),
        [ints(4, length_6_to_1024, high=6)],
    ),
    # CategoryEncoding: `count_weights` is not exercised: ValueError: `count_weights` is not used
    #     when `output_mode` is not `'count'`. Received `count_weights={count_weights}`.
    Target(
        "CenterCrop[keras.layers]",
        partial(CenterCrop, height=8, width=8),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Concatenate[keras.layers]",
        Concatenate,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Conv1D[keras.layers]",
        partial(Conv1D, filters=16, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "Conv1D(example)[keras.layers]",
        partial(Conv1D, filters=16, kernel_size=3, activation="relu"),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "Conv1DTranspose[keras.layers]",
        partial(Conv1DTranspose, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Conv2D[keras.layers]",
        partial(Conv2D, filters=16, kernel_size=3),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "Conv2D(example)[keras.layers]",
        partial(Conv2D, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "Conv2DTranspose[keras.layers]",
        partial(Conv2DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "Conv2DTranspose(example)[keras.layers]",
        partial(Conv2DTranspose, filters=16, kernel_size=3, data_format="channels_last"),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "Conv3D[keras.layers]",
        partial(Conv3D, filters=16, kernel_size=3),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "Conv3D(example)[keras.layers]",
        partial(Conv3D, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "Conv3DTranspose[keras.layers]",
        partial(Conv3DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "Conv3DTranspose(example)[keras.layers]",
        partial(Conv3DTranspose, filters=16, kernel_size=3, data_format="channels_last"),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "ConvLSTM1D[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM1D(mask)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 16)],
        kwargs={"mask": mask(batch_4_to_64, 6)},
    ),
    Target(
        "ConvLSTM1D(initial_state)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_64, 4, 16, std=0.5), floats(batch_4_to_64, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM1D(dropout)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM1D(return_sequences)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3, return_sequences=True),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM1D(return_state)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3, return_state=True),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM1D(go_backwards)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3, go_backwards=True),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    # ConvLSTM1D: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "ConvLSTM2D[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM2D(mask)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
        kwargs={"mask": mask(batch_4_to_64, 6)},
    ),
    Target(
        "ConvLSTM2D(initial_state)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_64, 4, 4, 16, std=0.5), floats(batch_4_to_64, 4, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM2D(dropout)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM2D(return_sequences)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3, return_sequences=True),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM2D(return_state)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3, return_state=True),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM2D(go_backwards)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3, go_backwards=True),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
    ),
    # ConvLSTM2D: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "ConvLSTM3D[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3),
        [floats(batch_4_to_8, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(mask)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3),
        [floats(batch_4_to_8, 6, 6, 6, 6, 16)],
        kwargs={"mask": mask(batch_4_to_8, 6)},
    ),
    Target(
        "ConvLSTM3D(initial_state)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3),
        [floats(batch_4_to_16, 6, 6, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_16, 4, 4, 4, 16, std=0.5), floats(batch_4_to_16, 4, 4, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM3D(dropout)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(return_sequences)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, return_sequences=True),
        [floats(batch_4_to_8, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(return_state)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, return_state=True),
        [floats(batch_4_to_8, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(go_backwards)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, go_backwards=True),
        [floats(batch_4_to_8, 6, 6, 6, 6, 16)],
    ),
    # ConvLSTM3D: `stateful` is not exercised: Its output changes from one call to the next.
    Target("Cropping1D[keras.layers]", Cropping1D, [floats(4, length_6_to_1024, 16)]),
    Target("Cropping2D[keras.layers]", Cropping2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target("Cropping3D[keras.layers]", Cropping3D, [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)]),
    Target("Dense[keras.layers]", partial(Dense, units=16), [floats(batch_4_to_1024, 16)]),
    Target(
        "Dense(example)[keras.layers]",
        partial(Dense, units=16, activation="relu"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "DepthwiseConv1D[keras.layers]",
        partial(DepthwiseConv1D, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "DepthwiseConv2D[keras.layers]",
        partial(DepthwiseConv2D, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "DepthwiseConv2D(example)[keras.layers]",
        partial(DepthwiseConv2D, kernel_size=3, padding="same", use_bias=False),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("Discretization[keras.layers]", build_Discretization, [floats(4, length_6_to_1024, 16)]),
    # Discretization: `sparse` is not exercised: ValueError: `sparse` may only be true if
    #     `output_mode` is `'one_hot'`, `'multi_hot'`, or `'count'`. Received: sparse=True and
    #     output_mode=int.
    Target(
        "Dot[keras.layers]",
        partial(Dot, axes=-1),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Dot(normalize)[keras.layers]",
        partial(Dot, axes=-1, normalize=True),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("Dropout[keras.layers]", partial(Dropout, rate=0.2), [floats(4, length_6_to_1024, 16)]),
    Target("ELU[keras.layers]", ELU, [floats(4, length_6_to_1024, 16)]),
    Target(
        "EinsumDense[keras.layers]",
        partial(EinsumDense, equation="ab,bc->ac", output_shape=(6, 16)),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "EinsumDense(example)[keras.layers]",
        partial(EinsumDense, equation="ab,bc->ac", output_shape=(6, 16), bias_axes="c"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "Embedding[keras.layers]",
        partial(Embedding, input_dim=16, output_dim=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "Embedding(mask_zero)[keras.layers]",
        partial(Embedding, input_dim=16, output_dim=16, mask_zero=True),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "Embedding(sparse)[keras.layers]",
        partial(Embedding, input_dim=16, output_dim=16, sparse=True),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target("Flatten[keras.layers]", Flatten, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "Flatten(example)[keras.layers]",
        partial(Flatten, data_format="channels_last"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("GRU[keras.layers]", partial(GRU, units=16), [floats(4, length_6_to_192, 16)]),
    Target(
        "GRU(mask)[keras.layers]",
        partial(GRU, units=16),
        [floats(4, length_6_to_96, 16)],
        kwargs={"mask": mask(4, length_6_to_96)},
    ),
    Target(
        "GRU(initial_state)[keras.layers]",
        partial(GRU, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "GRU(dropout)[keras.layers]",
        partial(GRU, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, length_6_to_48, 16)],
    ),
    Target(
        "GRU(go_backwards)[keras.layers]",
        partial(GRU, units=16, go_backwards=True),
        [floats(4, length_6_to_192, 16)],
    ),
    Target("GRU(unroll)[keras.layers]", partial(GRU, units=16, unroll=True), [floats(4, length_6_to_96, 16)]),
    Target(
        "GRU(example)[keras.layers]",
        partial(GRU, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_192, 16)],
    ),
    # GRU: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "GRUCell[keras.layers]",
        partial(GRUCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "GRUCell(dropout)[keras.layers]",
        partial(GRUCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5)]],
    ),
    Target(
        "GRUCell(example)[keras.layers]",
        partial(GRUCell, units=16, recurrent_activation="hard_sigmoid", reset_after=False),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "GaussianDropout[keras.layers]",
        partial(GaussianDropout, rate=0.2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("GaussianNoise[keras.layers]", partial(GaussianNoise, stddev=0.2), [floats(4, length_6_to_1024, 16)]),
    Target("GlobalAveragePooling1D[keras.layers]", GlobalAveragePooling1D, [floats(4, length_6_to_1024, 16)]),
    Target(
        "GlobalAveragePooling1D(mask)[keras.layers]",
        GlobalAveragePooling1D,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "GlobalAveragePooling2D[keras.layers]",
        GlobalAveragePooling2D,
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "GlobalAveragePooling2D(example)[keras.layers]",
        partial(GlobalAveragePooling2D, keepdims=True),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "GlobalAveragePooling3D[keras.layers]",
        GlobalAveragePooling3D,
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target("GlobalMaxPooling1D[keras.layers]", GlobalMaxPooling1D, [floats(4, length_6_to_1024, 16)]),
    Target("GlobalMaxPooling2D[keras.layers]", GlobalMaxPooling2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "GlobalMaxPooling3D[keras.layers]",
        GlobalMaxPooling3D,
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target("GroupNormalization[keras.layers]", GroupNormalization, [floats(4, length_6_to_1024, 32)]),
    Target(
        "GroupNormalization(mask)[keras.layers]",
        GroupNormalization,
        [floats(4, length_6_to_1024, 32)],
        kwargs={"mask": mask(4, length_6_to_1024, 32)},
    ),
    Target(
        "HashedCrossing[keras.layers]",
        partial(HashedCrossing, num_bins=16),
        [[ints(batch_4_to_1024, high=6), ints(batch_4_to_1024, high=6)]],
    ),
    Target(
        "HashedCrossing(example)[keras.layers]",
        partial(HashedCrossing, num_bins=16, output_mode="one_hot"),
        [[ints(batch_4_to_1024, high=6), ints(batch_4_to_1024, high=6)]],
    ),
    Target("Hashing[keras.layers]", partial(Hashing, num_bins=16), [ints(4, length_6_to_1024, high=6)]),
    # Hashing: `sparse` is not exercised: ValueError: `sparse` may only be true if `output_mode` is
    #     `"one_hot"`, `"multi_hot"`, or `"count"`. Received: sparse=True and output_mode=int.
    Target("Identity[keras.layers]", Identity, [floats(4, length_6_to_1024, 16)]),
    Target("IntegerLookup[keras.layers]", build_IntegerLookup_and_adapt, [ints(4, length_6_to_1024, high=6)]),
    Target(
        "IntegerLookup(invert)[keras.layers]",
        build_IntegerLookup_invert_and_adapt,
        [ints(4, length_6_to_1024, high=6)],
    ),
    # IntegerLookup: `sparse` is not exercised: ValueError: `sparse` may only be true if
    #     `output_mode` is `'one_hot'`, `'multi_hot'`, `'count'` or `'tf_idf'`. Received:
    #     sparse=True and output_mode=int.
    # IntegerLookup: `pad_to_max_tokens` is not exercised: ValueError: If pad_to_max_tokens is True,
    #     must set `max_tokens`. Received: max_tokens=None.
    Target("LSTM[keras.layers]", partial(LSTM, units=16), [floats(4, length_6_to_192, 16)]),
    Target(
        "LSTM(mask)[keras.layers]",
        partial(LSTM, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"mask": mask(4, length_6_to_192)},
    ),
    Target(
        "LSTM(initial_state)[keras.layers]",
        partial(LSTM, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5), floats(4, 16, std=0.5)]},
    ),
    Target(
        "LSTM(dropout)[keras.layers]",
        partial(LSTM, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, length_6_to_48, 16)],
    ),
    Target(
        "LSTM(go_backwards)[keras.layers]",
        partial(LSTM, units=16, go_backwards=True),
        [floats(4, length_6_to_192, 16)],
    ),
    Target("LSTM(unroll)[keras.layers]", partial(LSTM, units=16, unroll=True), [floats(4, length_6_to_192, 16)]),
    Target(
        "LSTM(example)[keras.layers]",
        partial(LSTM, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_192, 16)],
    ),
    # LSTM: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "LSTMCell[keras.layers]",
        partial(LSTMCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "LSTMCell(dropout)[keras.layers]",
        partial(LSTMCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5), floats(4, 16, std=0.5)]],
    ),
    Target(
        "LSTMCell(example)[keras.layers]",
        partial(LSTMCell, units=16, recurrent_activation="hard_sigmoid"),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "Lambda[keras.layers]",
        partial(Lambda, function=tf.keras.activations.tanh),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Lambda(mask)[keras.layers]",
        partial(Lambda, function=tf.keras.activations.tanh),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    # Lambda: `mask` is not exercised: It makes no difference to the output.
    Target("LayerNormalization[keras.layers]", LayerNormalization, [floats(4, length_6_to_1024, 16)]),
    Target("LeakyReLU[keras.layers]", LeakyReLU, [floats(4, length_6_to_1024, 16)]),
    Target(
        "LocallyConnected1D[keras.layers]",
        partial(LocallyConnected1D, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "LocallyConnected2D[keras.layers]",
        partial(LocallyConnected2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("Masking[keras.layers]", Masking, [floats(4, length_6_to_1024, 16)]),
    Target("MaxPooling1D[keras.layers]", MaxPooling1D, [floats(4, length_6_to_1024, 16)]),
    Target(
        "MaxPooling1D(example)[keras.layers]",
        partial(MaxPooling1D, padding="same"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("MaxPooling2D[keras.layers]", MaxPooling2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "MaxPooling2D(example)[keras.layers]",
        partial(MaxPooling2D, padding="same"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("MaxPooling3D[keras.layers]", MaxPooling3D, [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)]),
    Target(
        "MaxPooling3D(example)[keras.layers]",
        partial(MaxPooling3D, data_format="channels_last"),
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target(
        "Maximum[keras.layers]",
        Maximum,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Minimum[keras.layers]",
        Minimum,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "MultiHeadAttention[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "MultiHeadAttention(key)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"key": floats(4, length_6_to_1024, 16)},
    ),
    Target(
        "MultiHeadAttention(attention_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
        kwargs={"attention_mask": mask(4, length_6_to_768, length_6_to_768)},
    ),
    Target(
        "MultiHeadAttention(use_causal_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"use_causal_mask": True},
    ),
    Target(
        "MultiHeadAttention(dropout)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16, dropout=0.2),
        [floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)],
    ),
    Target(
        "Multiply[keras.layers]",
        Multiply,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("Normalization[keras.layers]", Normalization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "Normalization(example)[keras.layers]",
        partial(Normalization, invert=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Normalization(adapted)[keras.layers]",
        build_Normalization_and_adapt,
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("PReLU[keras.layers]", PReLU, [floats(batch_4_to_1024, 6, 16)]),
    Target("Permute[keras.layers]", partial(Permute, dims=(2, 1)), [floats(4, length_6_to_1024, 16)]),
    Target("RNN[keras.layers]", build_RNN, [floats(4, length_6_to_96, 16)]),
    Target(
        "RNN(mask)[keras.layers]",
        build_RNN,
        [floats(4, length_6_to_96, 16)],
        kwargs={"mask": mask(4, length_6_to_96)},
    ),
    Target(
        "RNN(initial_state)[keras.layers]",
        build_RNN,
        [floats(4, length_6_to_96, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target("RNN(go_backwards)[keras.layers]", build_RNN_go_backwards, [floats(4, length_6_to_96, 16)]),
    Target("RNN(unroll)[keras.layers]", build_RNN_unroll, [floats(4, length_6_to_96, 16)]),
    Target("RNN(example)[keras.layers]", build_RNN_example, [floats(4, length_6_to_96, 16)]),
    # RNN: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "RandomBrightness[keras.layers]",
        partial(RandomBrightness, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomContrast[keras.layers]",
        partial(RandomContrast, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomCrop[keras.layers]",
        partial(RandomCrop, height=8, width=8),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomFlip[keras.layers]",
        RandomFlip,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomFlip(example)[keras.layers]",
        partial(RandomFlip, mode="horizontal"),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomFourierFeatures[keras.layers]",
        partial(RandomFourierFeatures, output_dim=16),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "RandomHeight[keras.layers]",
        partial(RandomHeight, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomRotation[keras.layers]",
        partial(RandomRotation, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomTranslation[keras.layers]",
        partial(RandomTranslation, height_factor=0.2, width_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomWidth[keras.layers]",
        partial(RandomWidth, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomZoom[keras.layers]",
        partial(RandomZoom, height_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomZoom(width_factor)[keras.layers]",
        partial(RandomZoom, height_factor=0.2, width_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("ReLU[keras.layers]", ReLU, [floats(4, length_6_to_1024, 16)]),
    Target("RepeatVector[keras.layers]", partial(RepeatVector, n=2), [floats(batch_4_to_1024, 16)]),
    Target(
        "Rescaling[keras.layers]",
        partial(Rescaling, scale=0.00392156862745098),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("Reshape[keras.layers]", partial(Reshape, target_shape=(-1, 2)), [floats(4, length_6_to_1024, 16)]),
    Target(
        "Resizing[keras.layers]",
        partial(Resizing, height=8, width=8),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Resizing(crop_to_aspect_ratio)[keras.layers]",
        partial(Resizing, height=8, width=8, crop_to_aspect_ratio=True),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "SeparableConv1D[keras.layers]",
        partial(SeparableConv1D, filters=16, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "SeparableConv1D(example)[keras.layers]",
        partial(SeparableConv1D, filters=16, kernel_size=3, data_format="channels_last"),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "SeparableConv2D[keras.layers]",
        partial(SeparableConv2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SeparableConv2D(example)[keras.layers]",
        partial(SeparableConv2D, filters=16, kernel_size=3, padding="same", use_bias=False, kernel_initializer="he_normal"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("SimpleRNN[keras.layers]", partial(SimpleRNN, units=16), [floats(4, length_6_to_384, 16)]),
    Target(
        "SimpleRNN(mask)[keras.layers]",
        partial(SimpleRNN, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"mask": mask(4, length_6_to_192)},
    ),
    Target(
        "SimpleRNN(initial_state)[keras.layers]",
        partial(SimpleRNN, units=16),
        [floats(4, length_6_to_384, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "SimpleRNN(dropout)[keras.layers]",
        partial(SimpleRNN, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, length_6_to_384, 16)],
    ),
    Target(
        "SimpleRNN(go_backwards)[keras.layers]",
        partial(SimpleRNN, units=16, go_backwards=True),
        [floats(4, length_6_to_384, 16)],
    ),
    Target(
        "SimpleRNN(unroll)[keras.layers]",
        partial(SimpleRNN, units=16, unroll=True),
        [floats(4, length_6_to_384, 16)],
    ),
    Target(
        "SimpleRNN(example)[keras.layers]",
        partial(SimpleRNN, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_384, 16)],
    ),
    # SimpleRNN: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "SimpleRNNCell[keras.layers]",
        partial(SimpleRNNCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "SimpleRNNCell(dropout)[keras.layers]",
        partial(SimpleRNNCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5)]],
    ),
    Target("Softmax[keras.layers]", Softmax, [floats(4, length_6_to_1024, 16)]),
    Target(
        "Softmax(mask)[keras.layers]",
        Softmax,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024, 16)},
    ),
    Target(
        "SpatialDropout1D[keras.layers]",
        partial(SpatialDropout1D, rate=0.2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "SpatialDropout2D[keras.layers]",
        partial(SpatialDropout2D, rate=0.2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SpatialDropout3D[keras.layers]",
        partial(SpatialDropout3D, rate=0.2),
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target("SpectralNormalization[keras.layers]", build_SpectralNormalization, [floats(batch_4_to_1024, 6, 16)]),
    Target(
        "StackedRNNCells[keras.layers]",
        build_StackedRNNCells,
        [floats(4, length_6_to_1024, 16), [floats(4, 1, 16, std=0.5), floats(4, 1, 16, std=0.5)]],
    ),
    Target("StringLookup[keras.layers]", build_StringLookup_and_adapt, [sentences(4)]),
    Target("StringLookup(example)[keras.layers]", build_StringLookup_example_and_adapt, [sentences(4)]),
    # StringLookup: `invert` is not exercised: UnimplementedError: Cast string to int64 is not
    #     supported.
    # StringLookup: `sparse` is not exercised: ValueError: `sparse` may only be true if
    #     `output_mode` is `'one_hot'`, `'multi_hot'`, `'count'` or `'tf_idf'`. Received:
    #     sparse=True and output_mode=int.
    # StringLookup: `pad_to_max_tokens` is not exercised: ValueError: If pad_to_max_tokens is True,
    #     must set `max_tokens`. Received: max_tokens=None.
    Target(
        "Subtract[keras.layers]",
        Subtract,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("SyncBatchNormalization[keras.layers]", SyncBatchNormalization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "SyncBatchNormalization(mask)[keras.layers]",
        SyncBatchNormalization,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    Target("TextVectorization[keras.layers]", build_TextVectorization_and_adapt, [sentences(4)]),
    Target("TextVectorization(ragged)[keras.layers]", build_TextVectorization_ragged_and_adapt, [sentences(4)]),
    Target("TextVectorization(example)[keras.layers]", build_TextVectorization_example_and_adapt, [sentences(4)]),
    # TextVectorization: `pad_to_max_tokens` is not exercised: ValueError: If pad_to_max_tokens is
    #     True, must set `max_tokens`. Received: max_tokens=None.
    # TextVectorization: `sparse` is not exercised: ValueError: `sparse` may only be true if
    #     `output_mode` is `'one_hot'`, `'multi_hot'`, `'count'` or `'tf_idf'`. Received:
    #     sparse=True and output_mode=int.
    Target("ThresholdedReLU[keras.layers]", ThresholdedReLU, [floats(4, length_6_to_1024, 16)]),
    Target("TimeDistributed[keras.layers]", build_TimeDistributed, [floats(4, length_6_to_1024, 16)]),
    Target(
        "TimeDistributed(mask)[keras.layers]",
        build_TimeDistributed,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    # TimeDistributed: `mask` is not exercised: It makes no difference to the output.
    Target("UnitNormalization[keras.layers]", UnitNormalization, [floats(4, length_6_to_1024, 16)]),
    Target("UpSampling1D[keras.layers]", UpSampling1D, [floats(4, length_6_to_1024, 16)]),
    Target("UpSampling2D[keras.layers]", UpSampling2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target("UpSampling3D[keras.layers]", UpSampling3D, [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)]),
    Target("ZeroPadding1D[keras.layers]", ZeroPadding1D, [floats(4, length_6_to_1024, 16)]),
    Target("ZeroPadding2D[keras.layers]", ZeroPadding2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "ZeroPadding3D[keras.layers]",
        ZeroPadding3D,
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
]

# Not covered: DenseFeatures(feature_columns=[1, 2]): ValueError: Items of feature_columns must be a
#     FeatureColumn. Given (type <class 'int'>): 1. None of 7 guesses ran.
# Complete this target, and remove the comment signs:
# from keras.layers import DenseFeatures
# from keras_conformance import Target, floats
# def build_DenseFeatures(**options):
#     return DenseFeatures(feature_columns=[1, 2], **options)
# TARGETS += [Target("DenseFeatures", build_DenseFeatures, [floats(4, 6, 16)])]

# Abstract: AbstractRNNCell: Its `call` only raises NotImplementedError.
# Abstract: ActivityRegularization: It defines no `call`.
# Abstract: InputLayer: It defines no `call`.
# Abstract: Layer: It defines no `call`.
# Abstract: PreprocessingLayer: It defines no `call`.
# Abstract: Wrapper: It defines no `call`.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "Activation": "keras.layers.Activation",
    "Add": "keras.layers.Add",
    "AdditiveAttention": "keras.layers.AdditiveAttention",
    "AlphaDropout": "keras.layers.AlphaDropout",
    "Attention": "keras.layers.Attention",
    "Average": "keras.layers.Average",
    "AveragePooling1D": "keras.layers.AveragePooling1D",
    "AveragePooling2D": "keras.layers.AveragePooling2D",
    "AveragePooling3D": "keras.layers.AveragePooling3D",
    "BatchNormalization": "keras.layers.BatchNormalization",
    "Bidirectional": "keras.layers.Bidirectional",
    "CategoryEncoding": "keras.layers.CategoryEncoding",
    "CenterCrop": "keras.layers.CenterCrop",
    "Concatenate": "keras.layers.Concatenate",
    "Conv1D": "keras.layers.Conv1D",
    "Conv1DTranspose": "keras.layers.Conv1DTranspose",
    "Conv2D": "keras.layers.Conv2D",
    "Conv2DTranspose": "keras.layers.Conv2DTranspose",
    "Conv3D": "keras.layers.Conv3D",
    "Conv3DTranspose": "keras.layers.Conv3DTranspose",
    "ConvLSTM1D": "keras.layers.ConvLSTM1D",
    "ConvLSTM2D": "keras.layers.ConvLSTM2D",
    "ConvLSTM3D": "keras.layers.ConvLSTM3D",
    "Cropping1D": "keras.layers.Cropping1D",
    "Cropping2D": "keras.layers.Cropping2D",
    "Cropping3D": "keras.layers.Cropping3D",
    "Dense": "keras.layers.Dense",
    "DenseFeatures": "keras.layers.DenseFeatures",
    "DepthwiseConv1D": "keras.layers.DepthwiseConv1D",
    "DepthwiseConv2D": "keras.layers.DepthwiseConv2D",
    "Discretization": "keras.layers.Discretization",
    "Dot": "keras.layers.Dot",
    "Dropout": "keras.layers.Dropout",
    "ELU": "keras.layers.ELU",
    "EinsumDense": "keras.layers.EinsumDense",
    "Embedding": "keras.layers.Embedding",
    "Flatten": "keras.layers.Flatten",
    "GRU": "keras.layers.GRU",
    "GRUCell": "keras.layers.GRUCell",
    "GaussianDropout": "keras.layers.GaussianDropout",
    "GaussianNoise": "keras.layers.GaussianNoise",
    "GlobalAveragePooling1D": "keras.layers.GlobalAveragePooling1D",
    "GlobalAveragePooling2D": "keras.layers.GlobalAveragePooling2D",
    "GlobalAveragePooling3D": "keras.layers.GlobalAveragePooling3D",
    "GlobalMaxPooling1D": "keras.layers.GlobalMaxPooling1D",
    "GlobalMaxPooling2D": "keras.layers.GlobalMaxPooling2D",
    "GlobalMaxPooling3D": "keras.layers.GlobalMaxPooling3D",
    "GroupNormalization": "keras.layers.GroupNormalization",
    "HashedCrossing": "keras.layers.HashedCrossing",
    "Hashing": "keras.layers.Hashing",
    "Identity": "keras.layers.Identity",
    "IntegerLookup": "keras.layers.IntegerLookup",
    "LSTM": "keras.layers.LSTM",
    "LSTMCell": "keras.layers.LSTMCell",
    "Lambda": "keras.layers.Lambda",
    "LayerNormalization": "keras.layers.LayerNormalization",
    "LeakyReLU": "keras.layers.LeakyReLU",
    "LocallyConnected1D": "keras.layers.LocallyConnected1D",
    "LocallyConnected2D": "keras.layers.LocallyConnected2D",
    "Masking": "keras.layers.Masking",
    "MaxPooling1D": "keras.layers.MaxPooling1D",
    "MaxPooling2D": "keras.layers.MaxPooling2D",
    "MaxPooling3D": "keras.layers.MaxPooling3D",
    "Maximum": "keras.layers.Maximum",
    "Minimum": "keras.layers.Minimum",
    "MultiHeadAttention": "keras.layers.MultiHeadAttention",
    "Multiply": "keras.layers.Multiply",
    "Normalization": "keras.layers.Normalization",
    "PReLU": "keras.layers.PReLU",
    "Permute": "keras.layers.Permute",
    "RNN": "keras.layers.RNN",
    "RandomBrightness": "keras.layers.RandomBrightness",
    "RandomContrast": "keras.layers.RandomContrast",
    "RandomCrop": "keras.layers.RandomCrop",
    "RandomFlip": "keras.layers.RandomFlip",
    "RandomFourierFeatures": "keras.layers.experimental.RandomFourierFeatures",
    "RandomHeight": "keras.layers.RandomHeight",
    "RandomRotation": "keras.layers.RandomRotation",
    "RandomTranslation": "keras.layers.RandomTranslation",
    "RandomWidth": "keras.layers.RandomWidth",
    "RandomZoom": "keras.layers.RandomZoom",
    "ReLU": "keras.layers.ReLU",
    "RepeatVector": "keras.layers.RepeatVector",
    "Rescaling": "keras.layers.Rescaling",
    "Reshape": "keras.layers.Reshape",
    "Resizing": "keras.layers.Resizing",
    "SeparableConv1D": "keras.layers.SeparableConv1D",
    "SeparableConv2D": "keras.layers.SeparableConv2D",
    "SimpleRNN": "keras.layers.SimpleRNN",
    "SimpleRNNCell": "keras.layers.SimpleRNNCell",
    "Softmax": "keras.layers.Softmax",
    "SpatialDropout1D": "keras.layers.SpatialDropout1D",
    "SpatialDropout2D": "keras.layers.SpatialDropout2D",
    "SpatialDropout3D": "keras.layers.SpatialDropout3D",
    "SpectralNormalization": "keras.layers.SpectralNormalization",
    "StackedRNNCells": "keras.layers.StackedRNNCells",
    "StringLookup": "keras.layers.StringLookup",
    "Subtract": "keras.layers.Subtract",
    "SyncBatchNormalization": "keras.layers.experimental.SyncBatchNormalization",
    "TextVectorization": "keras.layers.TextVectorization",
    "ThresholdedReLU": "keras.layers.ThresholdedReLU",
    "TimeDistributed": "keras.layers.TimeDistributed",
    "UnitNormalization": "keras.layers.UnitNormalization",
    "UpSampling1D": "keras.layers.UpSampling1D",
    "UpSampling2D": "keras.layers.UpSampling2D",
    "UpSampling3D": "keras.layers.UpSampling3D",
    "ZeroPadding1D": "keras.layers.ZeroPadding1D",
    "ZeroPadding2D": "keras.layers.ZeroPadding2D",
    "ZeroPadding3D": "keras.layers.ZeroPadding3D",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: b1a9765608069a0b
