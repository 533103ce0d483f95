"""Targets that `conformance scan keras.layers` found.

They cover 132 of 143 layer classes (92%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import keras
import numpy as np
from keras.layers import (
    Activation,
    ActivityRegularization,
    AdaptiveAveragePooling1D,
    AdaptiveAveragePooling2D,
    AdaptiveAveragePooling3D,
    AdaptiveMaxPooling1D,
    AdaptiveMaxPooling2D,
    AdaptiveMaxPooling3D,
    Add,
    AdditiveAttention,
    AlphaDropout,
    Attention,
    AugMix,
    AutoContrast,
    Average,
    AveragePooling1D,
    AveragePooling2D,
    AveragePooling3D,
    BatchNormalization,
    Bidirectional,
    CategoryEncoding,
    CenterCrop,
    Concatenate,
    ContrastLimitedAdaptiveHistogramEqualization,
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
    CutMix,
    Dense,
    DepthwiseConv1D,
    DepthwiseConv2D,
    Dot,
    Dropout,
    ELU,
    EinsumDense,
    Embedding,
    Equalization,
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
    GroupedQueryAttention,
    Identity,
    LSTM,
    LSTMCell,
    Lambda,
    LayerNormalization,
    LeakyReLU,
    Masking,
    MaxNumBoundingBoxes,
    MaxPooling1D,
    MaxPooling2D,
    MaxPooling3D,
    Maximum,
    MelSpectrogram,
    Minimum,
    MixUp,
    Mosaic,
    MultiHeadAttention,
    Multiply,
    Normalization,
    PReLU,
    Permute,
    Pipeline,
    RMSNormalization,
    RNN,
    RandAugment,
    RandomBrightness,
    RandomColorDegeneration,
    RandomColorJitter,
    RandomContrast,
    RandomCrop,
    RandomElasticTransform,
    RandomErasing,
    RandomFlip,
    RandomGaussianBlur,
    RandomGrayscale,
    RandomHue,
    RandomInvert,
    RandomPerspective,
    RandomPosterization,
    RandomRotation,
    RandomSaturation,
    RandomSharpness,
    RandomShear,
    RandomTranslation,
    RandomZoom,
    ReLU,
    RepeatVector,
    Rescaling,
    Reshape,
    Resizing,
    ReversibleEmbedding,
    STFTSpectrogram,
    SeparableConv1D,
    SeparableConv2D,
    SimpleRNN,
    SimpleRNNCell,
    Softmax,
    Solarization,
    SpatialDropout1D,
    SpatialDropout2D,
    SpatialDropout3D,
    SpectralNormalization,
    StackedRNNCells,
    Subtract,
    TernaryDense,
    TimeDistributed,
    UnitNormalization,
    UpSampling1D,
    UpSampling2D,
    UpSampling3D,
    ZeroPadding1D,
    ZeroPadding2D,
    ZeroPadding3D,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
batch_4_to_64 = free("batch", 4, up_to=64, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_to_12 = free("length", 6, up_to=12, down_to=2)
length_6_to_24 = free("length", 6, up_to=24, down_to=2)
length_6_to_384 = free("length", 6, up_to=384, down_to=2)
length_6_to_48 = free("length", 6, up_to=48, down_to=2)
length_6_to_768 = free("length", 6, up_to=768, down_to=2)
length_6_to_96 = free("length", 6, up_to=96, down_to=2)
length_6_up_to_1024 = free("length", 6, up_to=1024, down_to=6)
samples_4096_to_32768 = free("samples", 4096, up_to=32768, down_to=4096)
samples_4096_to_65536 = free("samples", 4096, up_to=65536, down_to=4096)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_6_to_12 = free("side", 6, up_to=12, down_to=4)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_24 = free("side", 6, up_to=24, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)
side_6_to_48 = free("side", 6, up_to=48, down_to=4)
side_6_to_64 = free("side", 6, up_to=64, down_to=4)
side_6_to_96 = free("side", 6, up_to=96, down_to=4)


def build_Bidirectional(**options):
    return Bidirectional(layer=keras.layers.LSTM(16, **options), **options)


def build_Normalization_and_adapt(**options):
    layer = Normalization(**options)
    layer.adapt(np.random.RandomState(0).normal(size=(64, 6, 16)).astype("float32"))
    return layer


def build_Pipeline(**options):
    return Pipeline(
        layers=[keras.layers.Dense(16, **options), keras.layers.Dense(16, **options)],
        **options,
    )


def build_RNN(**options):
    return RNN(cell=keras.layers.GRUCell(16, **options), **options)


def build_RNN_go_backwards(**options):
    return RNN(cell=keras.layers.GRUCell(16, **options), go_backwards=True, **options)


def build_RNN_unroll(**options):
    return RNN(cell=keras.layers.GRUCell(16, **options), unroll=True, **options)


def build_RNN_example(**options):
    return RNN(
        cell=keras.layers.GRUCell(16, **options),
        return_sequences=True,
        return_state=True,
        **options,
    )


def build_SpectralNormalization(**options):
    return SpectralNormalization(layer=keras.layers.Dense(16, **options), **options)


def build_StackedRNNCells(**options):
    return StackedRNNCells(
        cells=[keras.layers.GRUCell(16, **options), keras.layers.GRUCell(16, **options)],
        **options,
    )


def build_TimeDistributed(**options):
    return TimeDistributed(layer=keras.layers.Dense(16, **options), **options)


TARGETS = [
    Target("Activation[keras.layers]", partial(Activation, activation="tanh"), [floats(4, length_6_to_1024, 16)]),
    Target("ActivityRegularization[keras.layers]", ActivityRegularization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "AdaptiveAveragePooling1D[keras.layers]",
        partial(AdaptiveAveragePooling1D, output_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AdaptiveAveragePooling2D[keras.layers]",
        partial(AdaptiveAveragePooling2D, output_size=2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AdaptiveAveragePooling3D[keras.layers]",
        partial(AdaptiveAveragePooling3D, output_size=2),
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
    Target(
        "AdaptiveMaxPooling1D[keras.layers]",
        partial(AdaptiveMaxPooling1D, output_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AdaptiveMaxPooling2D[keras.layers]",
        partial(AdaptiveMaxPooling2D, output_size=2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AdaptiveMaxPooling3D[keras.layers]",
        partial(AdaptiveMaxPooling3D, output_size=2),
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
    Target("Add[keras.layers]", Add, [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]]),
    Target(
        "AdditiveAttention[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
    ),
    Target(
        "AdditiveAttention(mask)[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
        kwargs={"mask": [mask(4, length_6_to_1024), mask(4, length_6_to_1024)]},
    ),
    Target(
        "AdditiveAttention(use_causal_mask)[keras.layers]",
        AdditiveAttention,
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
        kwargs={"use_causal_mask": True},
    ),
    Target(
        "AdditiveAttention(dropout)[keras.layers]",
        partial(AdditiveAttention, dropout=0.2),
        [[floats(4, length_6_to_384, 16), floats(4, length_6_to_384, 16)]],
    ),
    Target("AlphaDropout[keras.layers]", partial(AlphaDropout, rate=0.2), [floats(4, length_6_to_1024, 16)]),
    Target(
        "Attention[keras.layers]",
        Attention,
        [[floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)]],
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
        [[floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)]],
        kwargs={"use_causal_mask": True},
    ),
    Target(
        "Attention(dropout)[keras.layers]",
        partial(Attention, dropout=0.2),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "Attention(example)[keras.layers]",
        partial(Attention, use_scale=True),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("AugMix[keras.layers]", AugMix, [floats(4, 16, 16, 3, low=0, high=255)]),
    Target(
        "AugMix(example)[keras.layers]",
        partial(AugMix, bounding_box_format="xyxy"),
        [floats(4, 16, 16, 3, low=0, high=255)],
    ),
    Target(
        "AutoContrast[keras.layers]",
        AutoContrast,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Average[keras.layers]",
        Average,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "AveragePooling1D[keras.layers]",
        partial(AveragePooling1D, pool_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AveragePooling1D(example)[keras.layers]",
        partial(AveragePooling1D, pool_size=2, padding="same"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AveragePooling2D[keras.layers]",
        partial(AveragePooling2D, pool_size=2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AveragePooling2D(example)[keras.layers]",
        partial(AveragePooling2D, pool_size=2, padding="same"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AveragePooling3D[keras.layers]",
        partial(AveragePooling3D, pool_size=2),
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
        "BatchNormalization(renorm)[keras.layers]",
        partial(BatchNormalization, renorm=True),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "BatchNormalization(example)[keras.layers]",
        partial(BatchNormalization, scale=False),
        [floats(4, length_6_to_1024, 16)],
    ),
    # BatchNormalization: `synchronized` is not exercised: ValueError: Argument synchronized=True is
    #     only supported with the TensorFlow backend.
    Target("Bidirectional[keras.layers]", build_Bidirectional, [floats(4, length_6_to_12, 16)]),
    Target(
        "Bidirectional(initial_state)[keras.layers]",
        build_Bidirectional,
        [floats(4, length_6_to_12, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5), floats(4, 16, std=0.5), floats(4, 16, std=0.5), floats(4, 16, std=0.5)]},
    ),
    Target(
        "Bidirectional(mask)[keras.layers]",
        build_Bidirectional,
        [floats(batch_4_to_1024, 6, 16)],
        kwargs={"mask": mask(batch_4_to_1024, 6)},
    ),
    Target(
        "CategoryEncoding[keras.layers]",
        partial(CategoryEncoding, num_tokens=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "CategoryEncoding(example)[keras.layers]",
        partial(CategoryEncoding, num_tokens=16, output_mode="one_hot"),
        [ints(4, length_6_to_1024, high=6)],
    ),
    # CategoryEncoding: `count_weights` is not exercised: ValueError: `count_weights` is not used
    #     when `output_mode` is not `'count'`. Received `count_weights=[[0.25425202 0.88661075
    #     0.78205794 0.13519359 0.27650848 0.34614733] [0.33766234 0.7835347 0.43344018 0.78128946
    #     0.20411138 0.50819874] ...
    # CategoryEncoding: `sparse` is not exercised: It returns no numbers.
    Target(
        "CenterCrop[keras.layers]",
        partial(CenterCrop, height=8, width=8),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "Concatenate[keras.layers]",
        Concatenate,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "ContrastLimitedAdaptiveHistogramEqualization[keras.layers]",
        ContrastLimitedAdaptiveHistogramEqualization,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("Conv1D[keras.layers]", partial(Conv1D, filters=16, kernel_size=3), [floats(4, length_6_to_1024, 16)]),
    Target(
        "Conv1D(example)[keras.layers]",
        partial(Conv1D, filters=16, kernel_size=3, activation="relu"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Conv1DTranspose[keras.layers]",
        partial(Conv1DTranspose, filters=16, kernel_size=3),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Conv1DTranspose(example)[keras.layers]",
        partial(Conv1DTranspose, filters=16, kernel_size=3, activation="relu"),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Conv2D[keras.layers]",
        partial(Conv2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "Conv2D(example)[keras.layers]",
        partial(Conv2D, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_96, side_6_to_96, 16)],
    ),
    Target(
        "Conv2DTranspose[keras.layers]",
        partial(Conv2DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "Conv2DTranspose(example)[keras.layers]",
        partial(Conv2DTranspose, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_96, side_6_to_96, 16)],
    ),
    Target(
        "Conv3D[keras.layers]",
        partial(Conv3D, filters=16, kernel_size=3),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "Conv3D(example)[keras.layers]",
        partial(Conv3D, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
    Target(
        "Conv3DTranspose[keras.layers]",
        partial(Conv3DTranspose, filters=16, kernel_size=3),
        [floats(2, side_6_to_12, side_6_to_12, side_6_to_12, 16)],
    ),
    Target(
        "Conv3DTranspose(example)[keras.layers]",
        partial(Conv3DTranspose, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_24, side_6_to_24, side_6_to_24, 16)],
    ),
    Target(
        "ConvLSTM1D[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM1D(initial_state)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_64, 4, 16, std=0.5), floats(batch_4_to_64, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM1D(mask)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3),
        [floats(4, 6, 6, 16)],
        kwargs={"mask": mask(4, 6)},
    ),
    Target(
        "ConvLSTM1D(dropout)[keras.layers]",
        partial(ConvLSTM1D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(batch_4_to_64, 6, 6, 16)],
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
        "ConvLSTM2D(initial_state)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_64, 4, 4, 16, std=0.5), floats(batch_4_to_64, 4, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM2D(mask)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3),
        [floats(4, 6, 6, 6, 16)],
        kwargs={"mask": mask(4, 6)},
    ),
    Target(
        "ConvLSTM2D(dropout)[keras.layers]",
        partial(ConvLSTM2D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(batch_4_to_64, 6, 6, 6, 16)],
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
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(initial_state)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3),
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
        kwargs={"initial_state": [floats(batch_4_to_64, 4, 4, 4, 16, std=0.5), floats(batch_4_to_64, 4, 4, 4, 16, std=0.5)]},
    ),
    Target(
        "ConvLSTM3D(mask)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3),
        [floats(4, 6, 6, 6, 6, 16)],
        kwargs={"mask": mask(4, 6)},
    ),
    Target(
        "ConvLSTM3D(dropout)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, dropout=0.2, recurrent_dropout=0.2),
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(return_sequences)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, return_sequences=True),
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(return_state)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, return_state=True),
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
    ),
    Target(
        "ConvLSTM3D(go_backwards)[keras.layers]",
        partial(ConvLSTM3D, filters=16, kernel_size=3, go_backwards=True),
        [floats(batch_4_to_64, 6, 6, 6, 6, 16)],
    ),
    # ConvLSTM3D: `stateful` is not exercised: Its output changes from one call to the next.
    Target("Cropping1D[keras.layers]", Cropping1D, [floats(4, length_6_to_1024, 16)]),
    Target("Cropping2D[keras.layers]", Cropping2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target("Cropping3D[keras.layers]", Cropping3D, [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)]),
    Target("CutMix[keras.layers]", CutMix, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target("Dense[keras.layers]", partial(Dense, units=16), [floats(batch_4_to_1024, 16)]),
    Target(
        "Dense(example)[keras.layers]",
        partial(Dense, units=16, activation="softmax"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "DepthwiseConv1D[keras.layers]",
        partial(DepthwiseConv1D, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "DepthwiseConv1D(example)[keras.layers]",
        partial(DepthwiseConv1D, kernel_size=3, activation="relu"),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "DepthwiseConv2D[keras.layers]",
        partial(DepthwiseConv2D, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "DepthwiseConv2D(example)[keras.layers]",
        partial(DepthwiseConv2D, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "Dot[keras.layers]",
        partial(Dot, axes=-1),
        [[floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)]],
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
    Target("Equalization[keras.layers]", Equalization, [floats(4, 16, 16, 3, low=0, high=255)]),
    Target("Flatten[keras.layers]", Flatten, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target("GRU[keras.layers]", partial(GRU, units=16), [floats(4, length_6_to_24, 16)]),
    Target(
        "GRU(initial_state)[keras.layers]",
        partial(GRU, units=16),
        [floats(4, length_6_to_24, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "GRU(mask)[keras.layers]",
        partial(GRU, units=16),
        [floats(4, length_6_to_12, 16)],
        kwargs={"mask": mask(4, length_6_to_12)},
    ),
    Target(
        "GRU(dropout)[keras.layers]",
        partial(GRU, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(batch_4_to_1024, 6, 16)],
    ),
    Target(
        "GRU(go_backwards)[keras.layers]",
        partial(GRU, units=16, go_backwards=True),
        [floats(4, length_6_to_24, 16)],
    ),
    Target("GRU(unroll)[keras.layers]", partial(GRU, units=16, unroll=True), [floats(4, length_6_to_12, 16)]),
    Target(
        "GRU(example)[keras.layers]",
        partial(GRU, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_24, 16)],
    ),
    # GRU: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "GRUCell[keras.layers]",
        partial(GRUCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    # GRUCell: `dropout` is not exercised: It keeps its noise from one call to the next.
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
        "GroupedQueryAttention[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "GroupedQueryAttention(key)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"key": floats(4, length_6_to_1024, 16)},
    ),
    Target(
        "GroupedQueryAttention(query_mask)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"query_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "GroupedQueryAttention(value_mask)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"value_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "GroupedQueryAttention(key_mask)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"key_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "GroupedQueryAttention(attention_mask)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"attention_mask": mask(4, length_6_to_1024, length_6_to_1024)},
    ),
    Target(
        "GroupedQueryAttention(use_causal_mask)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"use_causal_mask": True},
    ),
    Target(
        "GroupedQueryAttention(dropout)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2, dropout=0.2),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "GroupedQueryAttention(use_gate)[keras.layers]",
        partial(GroupedQueryAttention, head_dim=16, num_query_heads=2, num_key_value_heads=2, use_gate=True),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target("Identity[keras.layers]", Identity, [floats(4, length_6_to_1024, 16)]),
    Target("LSTM[keras.layers]", partial(LSTM, units=16), [floats(4, length_6_to_24, 16)]),
    Target(
        "LSTM(initial_state)[keras.layers]",
        partial(LSTM, units=16),
        [floats(4, length_6_to_24, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5), floats(4, 16, std=0.5)]},
    ),
    Target(
        "LSTM(mask)[keras.layers]",
        partial(LSTM, units=16),
        [floats(4, length_6_to_12, 16)],
        kwargs={"mask": mask(4, length_6_to_12)},
    ),
    Target(
        "LSTM(dropout)[keras.layers]",
        partial(LSTM, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(batch_4_to_1024, 6, 16)],
    ),
    Target(
        "LSTM(go_backwards)[keras.layers]",
        partial(LSTM, units=16, go_backwards=True),
        [floats(4, length_6_to_24, 16)],
    ),
    Target("LSTM(unroll)[keras.layers]", partial(LSTM, units=16, unroll=True), [floats(4, length_6_to_24, 16)]),
    Target(
        "LSTM(example)[keras.layers]",
        partial(LSTM, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_24, 16)],
    ),
    # LSTM: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "LSTMCell[keras.layers]",
        partial(LSTMCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    # LSTMCell: `dropout` is not exercised: It keeps its noise from one call to the next.
    Target(
        "Lambda[keras.layers]",
        partial(Lambda, function=keras.activations.tanh),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "Lambda(mask)[keras.layers]",
        partial(Lambda, function=keras.activations.tanh),
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    # Lambda: `mask` is not exercised: It makes no difference to the output.
    Target("LayerNormalization[keras.layers]", LayerNormalization, [floats(4, length_6_to_1024, 16)]),
    Target("LeakyReLU[keras.layers]", LeakyReLU, [floats(4, length_6_to_1024, 16)]),
    Target("Masking[keras.layers]", Masking, [floats(4, length_6_to_1024, 16)]),
    Target(
        "MaxNumBoundingBoxes[keras.layers]",
        partial(MaxNumBoundingBoxes, max_number=2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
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
        "Maximum[keras.layers]",
        Maximum,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("MelSpectrogram[keras.layers]", MelSpectrogram, [floats(4, samples_4096_to_65536)]),
    Target(
        "Minimum[keras.layers]",
        Minimum,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("MixUp[keras.layers]", MixUp, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target("Mosaic[keras.layers]", Mosaic, [{"images": floats(2, side_16_to_256, side_16_to_256, 3)}]),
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
        "MultiHeadAttention(query_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"query_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "MultiHeadAttention(value_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"value_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "MultiHeadAttention(key_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"key_mask": mask(4, length_6_to_1024)},
    ),
    Target(
        "MultiHeadAttention(attention_mask)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
        kwargs={"attention_mask": mask(4, length_6_to_1024, length_6_to_1024)},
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
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "MultiHeadAttention(use_gate)[keras.layers]",
        partial(MultiHeadAttention, num_heads=2, key_dim=16, use_gate=True),
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)],
    ),
    # MultiHeadAttention: `query_mask` is not exercised: It makes no difference to the output.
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
    Target("Pipeline[keras.layers]", build_Pipeline, [floats(4, length_6_to_1024, 16)]),
    Target(
        "Pipeline(mask)[keras.layers]",
        build_Pipeline,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024)},
    ),
    # Pipeline: `mask` is not exercised: It makes no difference to the output.
    Target("RMSNormalization[keras.layers]", RMSNormalization, [floats(batch_4_to_1024, 16)]),
    Target("RNN[keras.layers]", build_RNN, [floats(4, length_6_to_12, 16)]),
    Target(
        "RNN(initial_state)[keras.layers]",
        build_RNN,
        [floats(4, length_6_to_12, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "RNN(mask)[keras.layers]",
        build_RNN,
        [floats(4, length_6_to_12, 16)],
        kwargs={"mask": mask(4, length_6_to_12)},
    ),
    Target("RNN(go_backwards)[keras.layers]", build_RNN_go_backwards, [floats(4, length_6_to_12, 16)]),
    Target("RNN(unroll)[keras.layers]", build_RNN_unroll, [floats(4, length_6_to_12, 16)]),
    Target("RNN(example)[keras.layers]", build_RNN_example, [floats(4, length_6_to_12, 16)]),
    # RNN: `stateful` is not exercised: Its output changes from one call to the next.
    Target("RandAugment[keras.layers]", RandAugment, [floats(4, 16, 16, 3, low=0, high=255)]),
    Target(
        "RandAugment(example)[keras.layers]",
        partial(RandAugment, bounding_box_format="xyxy"),
        [floats(4, 16, 16, 3, low=0, high=255)],
    ),
    Target(
        "RandomBrightness[keras.layers]",
        partial(RandomBrightness, factor=0.2),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "RandomColorDegeneration[keras.layers]",
        partial(RandomColorDegeneration, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomColorJitter[keras.layers]",
        RandomColorJitter,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomColorJitter(brightness_factor)[keras.layers]",
        partial(RandomColorJitter, brightness_factor=0.2, contrast_factor=0.2, saturation_factor=0.2, hue_factor=0.2),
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
        "RandomCrop(example)[keras.layers]",
        partial(RandomCrop, height=8, width=8, bounding_box_format="xyxy"),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomElasticTransform[keras.layers]",
        RandomElasticTransform,
        [floats(4, 16, 16, 3, low=0, high=255)],
    ),
    Target(
        "RandomElasticTransform(example)[keras.layers]",
        partial(RandomElasticTransform, bounding_box_format="xyxy"),
        [floats(4, 16, 16, 3, low=0, high=255)],
    ),
    Target(
        "RandomErasing[keras.layers]",
        RandomErasing,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomFlip[keras.layers]",
        RandomFlip,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomFlip(example)[keras.layers]",
        partial(RandomFlip, bounding_box_format="xyxy"),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomGaussianBlur[keras.layers]",
        RandomGaussianBlur,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("RandomGrayscale[keras.layers]", RandomGrayscale, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "RandomHue[keras.layers]",
        partial(RandomHue, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomInvert[keras.layers]",
        RandomInvert,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("RandomPerspective[keras.layers]", RandomPerspective, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "RandomPerspective(example)[keras.layers]",
        partial(RandomPerspective, bounding_box_format="xyxy"),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomPosterization[keras.layers]",
        partial(RandomPosterization, factor=2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomRotation[keras.layers]",
        partial(RandomRotation, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomRotation(example)[keras.layers]",
        partial(RandomRotation, factor=0.2, bounding_box_format="xyxy"),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomSaturation[keras.layers]",
        partial(RandomSaturation, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "RandomSharpness[keras.layers]",
        partial(RandomSharpness, factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target("RandomShear[keras.layers]", RandomShear, [floats(2, side_16_to_256, side_16_to_256, 3)]),
    Target(
        "RandomShear(x_factor)[keras.layers]",
        partial(RandomShear, x_factor=0.2, y_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomShear(example)[keras.layers]",
        partial(RandomShear, bounding_box_format="xyxy"),
        [floats(2, side_16_to_256, side_16_to_256, 3)],
    ),
    Target(
        "RandomTranslation[keras.layers]",
        partial(RandomTranslation, height_factor=0.2, width_factor=0.2),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "RandomTranslation(example)[keras.layers]",
        partial(RandomTranslation, height_factor=0.2, width_factor=0.2, bounding_box_format="xyxy"),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "RandomZoom[keras.layers]",
        partial(RandomZoom, height_factor=0.2),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "RandomZoom(width_factor)[keras.layers]",
        partial(RandomZoom, height_factor=0.2, width_factor=0.2),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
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
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "Resizing(crop_to_aspect_ratio)[keras.layers]",
        partial(Resizing, height=8, width=8, crop_to_aspect_ratio=True),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "Resizing(pad_to_aspect_ratio)[keras.layers]",
        partial(Resizing, height=8, width=8, pad_to_aspect_ratio=True),
        [{"images": floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)}],
    ),
    Target(
        "ReversibleEmbedding[keras.layers]",
        partial(ReversibleEmbedding, input_dim=16, output_dim=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "ReversibleEmbedding(mask_zero)[keras.layers]",
        partial(ReversibleEmbedding, input_dim=16, output_dim=16, mask_zero=True),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target("STFTSpectrogram[keras.layers]", STFTSpectrogram, [floats(4, samples_4096_to_65536, 1)]),
    Target(
        "STFTSpectrogram(expand_dims)[keras.layers]",
        partial(STFTSpectrogram, expand_dims=True),
        [floats(4, samples_4096_to_32768, 1)],
    ),
    Target(
        "STFTSpectrogram(example)[keras.layers]",
        partial(STFTSpectrogram, window="hamming", padding="same"),
        [floats(4, samples_4096_to_65536, 1)],
    ),
    Target(
        "SeparableConv1D[keras.layers]",
        partial(SeparableConv1D, filters=16, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "SeparableConv1D(example)[keras.layers]",
        partial(SeparableConv1D, filters=16, kernel_size=3, activation="relu"),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "SeparableConv2D[keras.layers]",
        partial(SeparableConv2D, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "SeparableConv2D(example)[keras.layers]",
        partial(SeparableConv2D, filters=16, kernel_size=3, activation="relu"),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target("SimpleRNN[keras.layers]", partial(SimpleRNN, units=16), [floats(4, length_6_to_48, 16)]),
    Target(
        "SimpleRNN(initial_state)[keras.layers]",
        partial(SimpleRNN, units=16),
        [floats(4, length_6_to_48, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "SimpleRNN(mask)[keras.layers]",
        partial(SimpleRNN, units=16),
        [floats(4, length_6_to_24, 16)],
        kwargs={"mask": mask(4, length_6_to_24)},
    ),
    Target(
        "SimpleRNN(dropout)[keras.layers]",
        partial(SimpleRNN, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, length_6_to_48, 16)],
    ),
    Target(
        "SimpleRNN(go_backwards)[keras.layers]",
        partial(SimpleRNN, units=16, go_backwards=True),
        [floats(4, length_6_to_48, 16)],
    ),
    Target(
        "SimpleRNN(unroll)[keras.layers]",
        partial(SimpleRNN, units=16, unroll=True),
        [floats(4, length_6_to_96, 16)],
    ),
    Target(
        "SimpleRNN(example)[keras.layers]",
        partial(SimpleRNN, units=16, return_sequences=True, return_state=True),
        [floats(4, length_6_to_48, 16)],
    ),
    # SimpleRNN: `stateful` is not exercised: Its output changes from one call to the next.
    Target(
        "SimpleRNNCell[keras.layers]",
        partial(SimpleRNNCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    # SimpleRNNCell: `dropout` is not exercised: It keeps its noise from one call to the next.
    Target("Softmax[keras.layers]", Softmax, [floats(4, length_6_to_1024, 16)]),
    Target(
        "Softmax(mask)[keras.layers]",
        Softmax,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"mask": mask(4, length_6_to_1024, 16)},
    ),
    Target(
        "Solarization[keras.layers]",
        Solarization,
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
    ),
    Target(
        "Solarization(addition_factor)[keras.layers]",
        partial(Solarization, addition_factor=0.2, threshold_factor=0.2),
        [floats(2, side_16_to_256, side_16_to_256, 3, low=0, high=255)],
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
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
    Target("SpectralNormalization[keras.layers]", build_SpectralNormalization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "StackedRNNCells[keras.layers]",
        build_StackedRNNCells,
        [floats(4, length_6_to_1024, 16), floats(4, 1, 16, std=0.5)],
    ),
    Target(
        "Subtract[keras.layers]",
        Subtract,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("TernaryDense[keras.layers]", partial(TernaryDense, units=16), [floats(4, length_6_to_1024, 16)]),
    Target("TimeDistributed[keras.layers]", build_TimeDistributed, [floats(4, length_6_to_96, 16)]),
    Target(
        "TimeDistributed(mask)[keras.layers]",
        build_TimeDistributed,
        [floats(4, length_6_to_96, 16)],
        kwargs={"mask": mask(4, length_6_to_96)},
    ),
    # TimeDistributed: `mask` is not exercised: It makes no difference to the output.
    Target("UnitNormalization[keras.layers]", UnitNormalization, [floats(4, length_6_to_1024, 16)]),
    Target("UpSampling1D[keras.layers]", UpSampling1D, [floats(4, length_6_to_1024, 16)]),
    Target("UpSampling2D[keras.layers]", UpSampling2D, [floats(2, side_6_to_192, side_6_to_192, 16)]),
    Target("UpSampling3D[keras.layers]", UpSampling3D, [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)]),
    Target("ZeroPadding1D[keras.layers]", ZeroPadding1D, [floats(4, length_6_to_1024, 16)]),
    Target("ZeroPadding2D[keras.layers]", ZeroPadding2D, [floats(2, side_6_to_256, side_6_to_256, 16)]),
    Target(
        "ZeroPadding3D[keras.layers]",
        ZeroPadding3D,
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
]

# Not covered: Discretization(num_bins=16)(floats(4, 6, 16)): ValueError: You need to either pass
#     the `bin_boundaries` argument at construction time or call `adapt(dataset)` before you can
#     start using the `Discretization` layer. None of 269 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras.layers import Discretization
# from keras_conformance import Target, floats
# TARGETS += [Target("Discretization", partial(Discretization, num_bins=16), [floats(4, 6, 16)])]

# Not covered: FlaxLayer(module=keras.layers.Dense(16)): ModuleNotFoundError: No module named
#     'flax'. None of 3 guesses ran.
# Complete this target, and remove the comment signs:
# import keras
# from keras.layers import FlaxLayer
# from keras_conformance import Target, floats
# def build_FlaxLayer(**options):
#     return FlaxLayer(module=keras.layers.Dense(16, **options), **options)
# TARGETS += [Target("FlaxLayer", build_FlaxLayer, [floats(4, 6, 16)])]

# Not covered: HashedCrossing(num_bins=16): ImportError: Layer HashedCrossing requires TensorFlow.
#     Install it via `pip install tensorflow`. None of 3 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras.layers import HashedCrossing
# from keras_conformance import Target, floats
# TARGETS += [Target("HashedCrossing", partial(HashedCrossing, num_bins=16), [floats(4, 6, 16)])]

# Not covered: Hashing(num_bins=16): ImportError: Layer Hashing requires TensorFlow. Install it via
#     `pip install tensorflow`. None of 5 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras.layers import Hashing
# from keras_conformance import Target, floats
# TARGETS += [Target("Hashing", partial(Hashing, num_bins=16), [floats(4, 6, 16)])]

# Not covered: InputLayer: Its call takes no input.
# Complete this target, and remove the comment signs:
# from keras.layers import InputLayer
# from keras_conformance import Target
# TARGETS += [Target("InputLayer", InputLayer, [])]

# Not covered: IntegerLookup(): ImportError: Layer IntegerLookup requires TensorFlow. Install it via
#     `pip install tensorflow`. None of 5 guesses ran.
# Complete this target, and remove the comment signs:
# from keras.layers import IntegerLookup
# from keras_conformance import Target, floats
# TARGETS += [Target("IntegerLookup", IntegerLookup, [floats(4, 6, 16)])]

# Not covered: JaxLayer(call_fn=keras.activations.tanh): ValueError: Missing required argument in
#     `call_fn`: `inputs`. None of 3 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# import keras
# from keras.layers import JaxLayer
# from keras_conformance import Target, floats
# TARGETS += [Target("JaxLayer", partial(JaxLayer, call_fn=keras.activations.tanh), [floats(4, 6, 16)])]

# Not covered: StringLookup(): ImportError: Layer StringLookup requires TensorFlow. Install it via
#     `pip install tensorflow`. None of 5 guesses ran.
# Complete this target, and remove the comment signs:
# from keras.layers import StringLookup
# from keras_conformance import Target, floats
# TARGETS += [Target("StringLookup", StringLookup, [floats(4, 6, 16)])]

# Not covered: TFSMLayer: It needs `filepath`, and no location is ever guessed.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras.layers import TFSMLayer
# from keras_conformance import Target, floats
# TARGETS += [Target("TFSMLayer", partial(TFSMLayer, filepath=...), [floats(4, 6, 16)])]

# Not covered: TextVectorization(): ImportError: Layer TextVectorization requires TensorFlow.
#     Install it via `pip install tensorflow`. None of 4 guesses ran.
# Complete this target, and remove the comment signs:
# from keras.layers import TextVectorization
# from keras_conformance import Target, floats
# TARGETS += [Target("TextVectorization", TextVectorization, [floats(4, 6, 16)])]

# Not covered: TorchModuleWrapper(module=keras.layers.Dense(16)): ModuleNotFoundError: No module
#     named 'torch'. None of 3 guesses ran.
# Complete this target, and remove the comment signs:
# import keras
# from keras.layers import TorchModuleWrapper
# from keras_conformance import Target, floats
# def build_TorchModuleWrapper(**options):
#     return TorchModuleWrapper(module=keras.layers.Dense(16, **options), **options)
# TARGETS += [Target("TorchModuleWrapper", build_TorchModuleWrapper, [floats(4, 6, 16)])]

# Abstract: Layer: It defines no `call`.
# Abstract: Wrapper: It defines no `call`.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "Activation": "keras.layers.Activation",
    "ActivityRegularization": "keras.layers.ActivityRegularization",
    "AdaptiveAveragePooling1D": "keras.layers.AdaptiveAveragePooling1D",
    "AdaptiveAveragePooling2D": "keras.layers.AdaptiveAveragePooling2D",
    "AdaptiveAveragePooling3D": "keras.layers.AdaptiveAveragePooling3D",
    "AdaptiveMaxPooling1D": "keras.layers.AdaptiveMaxPooling1D",
    "AdaptiveMaxPooling2D": "keras.layers.AdaptiveMaxPooling2D",
    "AdaptiveMaxPooling3D": "keras.layers.AdaptiveMaxPooling3D",
    "Add": "keras.layers.Add",
    "AdditiveAttention": "keras.layers.AdditiveAttention",
    "AlphaDropout": "keras.layers.AlphaDropout",
    "Attention": "keras.layers.Attention",
    "AugMix": "keras.layers.AugMix",
    "AutoContrast": "keras.layers.AutoContrast",
    "Average": "keras.layers.Average",
    "AveragePooling1D": "keras.layers.AveragePooling1D",
    "AveragePooling2D": "keras.layers.AveragePooling2D",
    "AveragePooling3D": "keras.layers.AveragePooling3D",
    "BatchNormalization": "keras.layers.BatchNormalization",
    "Bidirectional": "keras.layers.Bidirectional",
    "CategoryEncoding": "keras.layers.CategoryEncoding",
    "CenterCrop": "keras.layers.CenterCrop",
    "Concatenate": "keras.layers.Concatenate",
    "ContrastLimitedAdaptiveHistogramEqualization": "keras.layers.ContrastLimitedAdaptiveHistogramEqualization",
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
    "CutMix": "keras.layers.CutMix",
    "Dense": "keras.layers.Dense",
    "DepthwiseConv1D": "keras.layers.DepthwiseConv1D",
    "DepthwiseConv2D": "keras.layers.DepthwiseConv2D",
    "Discretization": "keras.layers.Discretization",
    "Dot": "keras.layers.Dot",
    "Dropout": "keras.layers.Dropout",
    "ELU": "keras.layers.ELU",
    "EinsumDense": "keras.layers.EinsumDense",
    "Embedding": "keras.layers.Embedding",
    "Equalization": "keras.layers.Equalization",
    "Flatten": "keras.layers.Flatten",
    "FlaxLayer": "keras.layers.FlaxLayer",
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
    "GroupedQueryAttention": "keras.layers.GroupedQueryAttention",
    "HashedCrossing": "keras.layers.HashedCrossing",
    "Hashing": "keras.layers.Hashing",
    "Identity": "keras.layers.Identity",
    "InputLayer": "keras.layers.InputLayer",
    "IntegerLookup": "keras.layers.IntegerLookup",
    "JaxLayer": "keras.layers.JaxLayer",
    "LSTM": "keras.layers.LSTM",
    "LSTMCell": "keras.layers.LSTMCell",
    "Lambda": "keras.layers.Lambda",
    "LayerNormalization": "keras.layers.LayerNormalization",
    "LeakyReLU": "keras.layers.LeakyReLU",
    "Masking": "keras.layers.Masking",
    "MaxNumBoundingBoxes": "keras.layers.MaxNumBoundingBoxes",
    "MaxPooling1D": "keras.layers.MaxPooling1D",
    "MaxPooling2D": "keras.layers.MaxPooling2D",
    "MaxPooling3D": "keras.layers.MaxPooling3D",
    "Maximum": "keras.layers.Maximum",
    "MelSpectrogram": "keras.layers.MelSpectrogram",
    "Minimum": "keras.layers.Minimum",
    "MixUp": "keras.layers.MixUp",
    "Mosaic": "keras.layers.Mosaic",
    "MultiHeadAttention": "keras.layers.MultiHeadAttention",
    "Multiply": "keras.layers.Multiply",
    "Normalization": "keras.layers.Normalization",
    "PReLU": "keras.layers.PReLU",
    "Permute": "keras.layers.Permute",
    "Pipeline": "keras.layers.Pipeline",
    "RMSNormalization": "keras.layers.RMSNormalization",
    "RNN": "keras.layers.RNN",
    "RandAugment": "keras.layers.RandAugment",
    "RandomBrightness": "keras.layers.RandomBrightness",
    "RandomColorDegeneration": "keras.layers.RandomColorDegeneration",
    "RandomColorJitter": "keras.layers.RandomColorJitter",
    "RandomContrast": "keras.layers.RandomContrast",
    "RandomCrop": "keras.layers.RandomCrop",
    "RandomElasticTransform": "keras.layers.RandomElasticTransform",
    "RandomErasing": "keras.layers.RandomErasing",
    "RandomFlip": "keras.layers.RandomFlip",
    "RandomGaussianBlur": "keras.layers.RandomGaussianBlur",
    "RandomGrayscale": "keras.layers.RandomGrayscale",
    "RandomHue": "keras.layers.RandomHue",
    "RandomInvert": "keras.layers.RandomInvert",
    "RandomPerspective": "keras.layers.RandomPerspective",
    "RandomPosterization": "keras.layers.RandomPosterization",
    "RandomRotation": "keras.layers.RandomRotation",
    "RandomSaturation": "keras.layers.RandomSaturation",
    "RandomSharpness": "keras.layers.RandomSharpness",
    "RandomShear": "keras.layers.RandomShear",
    "RandomTranslation": "keras.layers.RandomTranslation",
    "RandomZoom": "keras.layers.RandomZoom",
    "ReLU": "keras.layers.ReLU",
    "RepeatVector": "keras.layers.RepeatVector",
    "Rescaling": "keras.layers.Rescaling",
    "Reshape": "keras.layers.Reshape",
    "Resizing": "keras.layers.Resizing",
    "ReversibleEmbedding": "keras.layers.ReversibleEmbedding",
    "STFTSpectrogram": "keras.layers.STFTSpectrogram",
    "SeparableConv1D": "keras.layers.SeparableConv1D",
    "SeparableConv2D": "keras.layers.SeparableConv2D",
    "SimpleRNN": "keras.layers.SimpleRNN",
    "SimpleRNNCell": "keras.layers.SimpleRNNCell",
    "Softmax": "keras.layers.Softmax",
    "Solarization": "keras.layers.Solarization",
    "SpatialDropout1D": "keras.layers.SpatialDropout1D",
    "SpatialDropout2D": "keras.layers.SpatialDropout2D",
    "SpatialDropout3D": "keras.layers.SpatialDropout3D",
    "SpectralNormalization": "keras.layers.SpectralNormalization",
    "StackedRNNCells": "keras.layers.StackedRNNCells",
    "StringLookup": "keras.layers.StringLookup",
    "Subtract": "keras.layers.Subtract",
    "TFSMLayer": "keras.layers.TFSMLayer",
    "TernaryDense": "keras.layers.TernaryDense",
    "TextVectorization": "keras.layers.TextVectorization",
    "TimeDistributed": "keras.layers.TimeDistributed",
    "TorchModuleWrapper": "keras.layers.TorchModuleWrapper",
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


# `conformance scan` replaces this file only while it matches this digest: 0020d8b0b3576249
