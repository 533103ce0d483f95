"""Targets that `conformance scan tensorflow_addons` found.

They cover 34 of 43 layer classes (79%) and 44 of 49 losses, metrics and optimizers (89%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow_addons.layers import (
    AdaptiveAveragePooling1D,
    AdaptiveAveragePooling2D,
    AdaptiveAveragePooling3D,
    AdaptiveMaxPooling1D,
    AdaptiveMaxPooling2D,
    AdaptiveMaxPooling3D,
    CRF,
    CorrelationCost,
    ESN,
    EmbeddingBag,
    FilterResponseNormalization,
    GELU,
    GroupNormalization,
    InstanceNormalization,
    MaxUnpooling2D,
    MaxUnpooling2DV2,
    Maxout,
    MultiHeadAttention,
    NoisyDense,
    PoincareNormalize,
    PolynomialCrossing,
    Snake,
    Sparsemax,
    SpatialPyramidPooling2D,
    SpectralNormalization,
    StochasticDepth,
    TLU,
    WeightNormalization,
)
from tensorflow_addons.losses import (
    ContrastiveLoss,
    GIoULoss,
    LiftedStructLoss,
    NpairsMultilabelLoss,
    PinballLoss,
    SigmoidFocalCrossEntropy,
    SparsemaxLoss,
    TripletHardLoss,
    TripletSemiHardLoss,
    WeightedKappaLoss,
    contrastive_loss,
    giou_loss,
    npairs_multilabel_loss,
    pinball_loss,
    sigmoid_focal_crossentropy,
    triplet_hard_loss,
    triplet_semihard_loss,
)
from tensorflow_addons.metrics import (
    CohenKappa,
    F1Score,
    FBetaScore,
    HammingLoss,
    KendallsTauB,
    KendallsTauC,
    MatthewsCorrelationCoefficient,
    MeanMetricWrapper,
    PearsonsCorrelation,
    RSquare,
    SpearmansRank,
    hamming_loss_fn,
)
from tensorflow_addons.optimizers import (
    AdaBelief,
    AdamW,
    COCOB,
    ConditionalGradient,
    LAMB,
    LazyAdam,
    Lookahead,
    MovingAverage,
    NovoGrad,
    ProximalAdagrad,
    RectifiedAdam,
    SGDW,
    SWA,
    Yogi,
)
from tensorflow_addons.rnn import (
    ESNCell,
    LayerNormLSTMCell,
    LayerNormSimpleRNNCell,
    NASCell,
    PeepholeLSTMCell,
)
from tensorflow_addons.text import CRFModelWrapper
from tensorflow_addons.utils.keras_utils import LossFunctionWrapper

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints, labels, mask

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
batch_4_to_64 = free("batch", 4, up_to=64, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_to_192 = free("length", 6, up_to=192, down_to=2)
length_6_to_768 = free("length", 6, up_to=768, down_to=2)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)


def build_CRFModelWrapper(**options):
    return CRFModelWrapper(
        base_model=tf.keras.Sequential([tf.keras.layers.Dense(16, **options)]),
        units=16,
        **options,
    )


def boxes(seed):
    """Corners as shares of the image, near to those of any other seed."""
    corners = np.random.RandomState(0).uniform(0.1, 0.3, (64, 4)) + [0, 0, 0.5, 0.5]
    return np.float32(corners + np.random.RandomState(seed).normal(0, 0.03, (64, 4)))


def build_SpatialPyramidPooling2D(**options):
    return SpatialPyramidPooling2D(bins=[1, 2], **options)


def build_SpectralNormalization(**options):
    return SpectralNormalization(layer=tf.keras.layers.Dense(16, **options), **options)


def build_WeightNormalization(**options):
    return WeightNormalization(layer=tf.keras.layers.Dense(16, **options), **options)


def build_WeightNormalization_example(**options):
    return WeightNormalization(layer=tf.keras.layers.Dense(16, **options), data_init=False, **options)


TARGETS = [
    Target("AdaBelief[tensorflow_addons]", AdaBelief),
    Target("AdaBelief(amsgrad)[tensorflow_addons]", partial(AdaBelief, amsgrad=True)),
    Target("AdamW[tensorflow_addons]", partial(AdamW, weight_decay=0.001)),
    Target("AdamW(amsgrad)[tensorflow_addons]", partial(AdamW, weight_decay=0.001, amsgrad=True)),
    Target(
        "AdaptiveAveragePooling1D[tensorflow_addons]",
        partial(AdaptiveAveragePooling1D, output_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AdaptiveAveragePooling2D[tensorflow_addons]",
        partial(AdaptiveAveragePooling2D, output_size=2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AdaptiveAveragePooling3D[tensorflow_addons]",
        partial(AdaptiveAveragePooling3D, output_size=16),
        [floats(2, side_16_to_256, side_16_to_256, 16)],
    ),
    Target(
        "AdaptiveMaxPooling1D[tensorflow_addons]",
        partial(AdaptiveMaxPooling1D, output_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "AdaptiveMaxPooling2D[tensorflow_addons]",
        partial(AdaptiveMaxPooling2D, output_size=2),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "AdaptiveMaxPooling3D[tensorflow_addons]",
        partial(AdaptiveMaxPooling3D, output_size=16),
        [floats(2, side_16_to_256, side_16_to_256, 16)],
    ),
    Target("COCOB[tensorflow_addons]", COCOB),
    Target("COCOB(use_locking)[tensorflow_addons]", partial(COCOB, use_locking=True)),
    Target("CRF[tensorflow_addons]", partial(CRF, units=16), [floats(4, length_6_to_192, 16)]),
    Target(
        "CRF(mask)[tensorflow_addons]",
        partial(CRF, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"mask": mask(4, length_6_to_192)},
    ),
    Target("CRFModelWrapper[tensorflow_addons]", build_CRFModelWrapper, [floats(4, length_6_to_192, 16)]),
    Target(
        "CRFModelWrapper(mask)[tensorflow_addons]",
        build_CRFModelWrapper,
        [floats(4, length_6_to_192, 16)],
        kwargs={"mask": mask(4, length_6_to_192)},
    ),
    Target(
        "CohenKappa[tensorflow_addons]",
        partial(CohenKappa, num_classes=5),
        [labels("one_hot"), floats(256, 5, std=6)],
        activation="softmax",
    ),
    Target(
        "CohenKappa(many_classes)[tensorflow_addons]",
        partial(CohenKappa, num_classes=1000),
        [labels("one_hot"), floats(32, 1000, std=6)],
        activation="softmax",
    ),
    Target("ConditionalGradient[tensorflow_addons]", partial(ConditionalGradient, learning_rate=0.01)),
    Target("ContrastiveLoss[tensorflow_addons]", ContrastiveLoss, [ints(64, high=2), floats(64, low=0, high=2)]),
    Target(
        "CorrelationCost[tensorflow_addons]",
        partial(CorrelationCost, kernel_size=3, max_displacement=2, stride_1=1, stride_2=1, pad=1, data_format="channels_last"),
        [[floats(2, side_6_to_256, side_6_to_256, 16), floats(2, side_6_to_256, side_6_to_256, 16)]],
    ),
    Target("ESN[tensorflow_addons]", partial(ESN, units=16), [floats(4, length_6_to_192, 16)]),
    Target(
        "ESN(mask)[tensorflow_addons]",
        partial(ESN, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"mask": mask(4, length_6_to_192)},
    ),
    Target(
        "ESN(initial_state)[tensorflow_addons]",
        partial(ESN, units=16),
        [floats(4, length_6_to_192, 16)],
        kwargs={"initial_state": [floats(4, 16, std=0.5)]},
    ),
    Target(
        "ESNCell[tensorflow_addons]",
        partial(ESNCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "EmbeddingBag[tensorflow_addons]",
        partial(EmbeddingBag, input_dim=16, output_dim=16),
        [[ints(batch_4_to_1024, high=6), ints(batch_4_to_1024, high=6)]],
    ),
    # EmbeddingBag: `weights` is not exercised: InvalidArgumentError: Shape of indices and weights
    #     should be equal. [Op:Addons>EmbeddingBag].
    Target(
        "F1Score[tensorflow_addons]",
        partial(F1Score, num_classes=5),
        [labels("one_hot"), floats(256, 5, std=6)],
        activation="softmax",
    ),
    Target(
        "F1Score(many_classes)[tensorflow_addons]",
        partial(F1Score, num_classes=1000),
        [labels("one_hot"), floats(32, 1000, std=6)],
        activation="softmax",
    ),
    Target(
        "FBetaScore[tensorflow_addons]",
        partial(FBetaScore, num_classes=5),
        [labels("one_hot"), floats(256, 5, std=6)],
        activation="softmax",
    ),
    Target(
        "FBetaScore(many_classes)[tensorflow_addons]",
        partial(FBetaScore, num_classes=1000),
        [labels("one_hot"), floats(32, 1000, std=6)],
        activation="softmax",
    ),
    Target(
        "FilterResponseNormalization[tensorflow_addons]",
        FilterResponseNormalization,
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target(
        "FilterResponseNormalization(learned_epsilon)[tensorflow_addons]",
        partial(FilterResponseNormalization, learned_epsilon=True),
        [floats(batch_4_to_64, 6, 6, 16)],
    ),
    Target("GELU[tensorflow_addons]", GELU, [floats(4, length_6_to_1024, 16)]),
    Target("GIoULoss[tensorflow_addons]", GIoULoss, [boxes(1), boxes(2)]),
    Target("GroupNormalization[tensorflow_addons]", GroupNormalization, [floats(4, length_6_to_1024, 32)]),
    Target(
        "HammingLoss[tensorflow_addons]",
        partial(HammingLoss, mode="multiclass"),
        [labels("one_hot"), floats(32, 3000, std=6)],
        activation="softmax",
    ),
    Target(
        "HammingLoss(sample_weight)[tensorflow_addons]",
        partial(HammingLoss, mode="multiclass"),
        [labels("one_hot"), floats(32, 3000, std=6), floats(32, low=0.5, high=1.5)],
        activation="softmax",
    ),
    Target("InstanceNormalization[tensorflow_addons]", InstanceNormalization, [floats(4, length_6_to_1024, 16)]),
    Target(
        "KendallsTauB[tensorflow_addons]",
        KendallsTauB,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "KendallsTauB(sample_weight)[tensorflow_addons]",
        KendallsTauB,
        [labels("binary"), floats(4, 256, 256, 1, std=3), floats(4, low=0.5, high=1.5)],
        activation="sigmoid",
    ),
    Target(
        "KendallsTauC[tensorflow_addons]",
        KendallsTauC,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "KendallsTauC(sample_weight)[tensorflow_addons]",
        KendallsTauC,
        [labels("binary"), floats(4, 256, 256, 1, std=3), floats(4, low=0.5, high=1.5)],
        activation="sigmoid",
    ),
    Target("LAMB[tensorflow_addons]", LAMB),
    Target(
        "LayerNormLSTMCell[tensorflow_addons]",
        partial(LayerNormLSTMCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "LayerNormLSTMCell(dropout)[tensorflow_addons]",
        partial(LayerNormLSTMCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5), floats(4, 16, std=0.5)]],
    ),
    Target(
        "LayerNormSimpleRNNCell[tensorflow_addons]",
        partial(LayerNormSimpleRNNCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "LayerNormSimpleRNNCell(dropout)[tensorflow_addons]",
        partial(LayerNormSimpleRNNCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5)]],
    ),
    Target("LazyAdam[tensorflow_addons]", LazyAdam),
    Target("LazyAdam(amsgrad)[tensorflow_addons]", partial(LazyAdam, amsgrad=True)),
    Target("LiftedStructLoss[tensorflow_addons]", LiftedStructLoss, [ints(32, high=6), floats(32, 16, std=0.25)]),
    Target("Lookahead[tensorflow_addons]", lambda: Lookahead(optimizer=tf.keras.optimizers.legacy.SGD())),
    Target(
        "LossFunctionWrapper[tensorflow_addons]",
        partial(LossFunctionWrapper, fn=tf.keras.losses.mean_squared_error),
        [labels("values"), floats(256, 8)],
    ),
    Target(
        "MatthewsCorrelationCoefficient[tensorflow_addons]",
        partial(MatthewsCorrelationCoefficient, num_classes=5),
        [labels("one_hot"), floats(256, 5, std=6)],
        activation="softmax",
    ),
    Target(
        "MatthewsCorrelationCoefficient(many_classes)[tensorflow_addons]",
        partial(MatthewsCorrelationCoefficient, num_classes=1000),
        [labels("one_hot"), floats(32, 1000, std=6)],
        activation="softmax",
    ),
    Target(
        "MaxUnpooling2D[tensorflow_addons]",
        MaxUnpooling2D,
        [floats(2, side_6_to_192, side_6_to_192, 16), ints(2, side_6_to_192, side_6_to_192, 16, high=6)],
    ),
    Target(
        "MaxUnpooling2DV2[tensorflow_addons]",
        partial(MaxUnpooling2DV2, output_size=(4, 12, 12, 16)),
        [floats(4, 6, 6, 16), ints(4, 6, 6, 16, high=6)],
    ),
    Target("Maxout[tensorflow_addons]", partial(Maxout, num_units=4), [floats(4, length_6_to_1024, 16)]),
    Target(
        "MeanMetricWrapper[tensorflow_addons]",
        partial(MeanMetricWrapper, fn=tf.keras.losses.mean_squared_error),
        [labels("values"), floats(256, 8)],
    ),
    Target(
        "MeanMetricWrapper(sample_weight)[tensorflow_addons]",
        partial(MeanMetricWrapper, fn=tf.keras.losses.mean_squared_error),
        [labels("values"), floats(256, 8), floats(256, low=0.5, high=1.5)],
    ),
    Target("MovingAverage[tensorflow_addons]", lambda: MovingAverage(optimizer=tf.keras.optimizers.legacy.SGD())),
    Target(
        "MovingAverage(dynamic_decay)[tensorflow_addons]",
        lambda: MovingAverage(optimizer=tf.keras.optimizers.legacy.SGD(), dynamic_decay=True),
    ),
    Target(
        "MultiHeadAttention[tensorflow_addons]",
        partial(MultiHeadAttention, head_size=16, num_heads=2),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "MultiHeadAttention(mask)[tensorflow_addons]",
        partial(MultiHeadAttention, head_size=16, num_heads=2),
        [[floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)]],
        kwargs={"mask": mask(4, 2, length_6_to_768, length_6_to_768)},
    ),
    Target(
        "MultiHeadAttention(dropout)[tensorflow_addons]",
        partial(MultiHeadAttention, head_size=16, num_heads=2, dropout=0.2),
        [[floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16), floats(4, length_6_to_768, 16)]],
    ),
    Target(
        "MultiHeadAttention(return_attn_coef)[tensorflow_addons]",
        partial(MultiHeadAttention, head_size=16, num_heads=2, return_attn_coef=True),
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target(
        "NASCell[tensorflow_addons]",
        partial(NASCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "NASCell(use_bias)[tensorflow_addons]",
        partial(NASCell, units=16, use_bias=True),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target("NoisyDense[tensorflow_addons]", partial(NoisyDense, units=16), [floats(batch_4_to_1024, 16)]),
    Target(
        "NoisyDense(example)[tensorflow_addons]",
        partial(NoisyDense, units=16, activation="relu"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target("NovoGrad[tensorflow_addons]", NovoGrad),
    Target("NovoGrad(grad_averaging)[tensorflow_addons]", partial(NovoGrad, grad_averaging=True)),
    Target("NovoGrad(amsgrad)[tensorflow_addons]", partial(NovoGrad, amsgrad=True)),
    Target(
        "NpairsMultilabelLoss[tensorflow_addons]",
        NpairsMultilabelLoss,
        [ints(32, 6, high=2), floats(32, 32, std=3)],
    ),
    Target(
        "PearsonsCorrelation[tensorflow_addons]",
        PearsonsCorrelation,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "PearsonsCorrelation(sample_weight)[tensorflow_addons]",
        PearsonsCorrelation,
        [labels("binary"), floats(4, 256, 256, 1, std=3), floats(4, low=0.5, high=1.5)],
        activation="sigmoid",
    ),
    Target(
        "PeepholeLSTMCell[tensorflow_addons]",
        partial(PeepholeLSTMCell, units=16),
        [floats(batch_4_to_1024, 16), [floats(batch_4_to_1024, 16, std=0.5), floats(batch_4_to_1024, 16, std=0.5)]],
    ),
    Target(
        "PeepholeLSTMCell(dropout)[tensorflow_addons]",
        partial(PeepholeLSTMCell, units=16, dropout=0.2, recurrent_dropout=0.2),
        [floats(4, 16), [floats(4, 16, std=0.5), floats(4, 16, std=0.5)]],
    ),
    Target("PinballLoss[tensorflow_addons]", PinballLoss, [labels("values"), floats(256, 8)]),
    Target("PoincareNormalize[tensorflow_addons]", PoincareNormalize, [floats(4, length_6_to_1024, 16)]),
    Target(
        "PolynomialCrossing[tensorflow_addons]",
        PolynomialCrossing,
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target("ProximalAdagrad[tensorflow_addons]", ProximalAdagrad),
    Target("RSquare[tensorflow_addons]", RSquare, [labels("values"), floats(256, 8)]),
    Target(
        "RSquare(sample_weight)[tensorflow_addons]",
        RSquare,
        [labels("values"), floats(256, 8), floats(256, low=0.5, high=1.5)],
    ),
    Target("RectifiedAdam[tensorflow_addons]", RectifiedAdam),
    Target("RectifiedAdam(amsgrad)[tensorflow_addons]", partial(RectifiedAdam, amsgrad=True)),
    Target("SGDW[tensorflow_addons]", partial(SGDW, weight_decay=0.001)),
    Target("SGDW(nesterov)[tensorflow_addons]", partial(SGDW, weight_decay=0.001, nesterov=True)),
    Target("SWA[tensorflow_addons]", lambda: SWA(optimizer=tf.keras.optimizers.legacy.SGD())),
    Target(
        "SigmoidFocalCrossEntropy[tensorflow_addons]",
        SigmoidFocalCrossEntropy,
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "SigmoidFocalCrossEntropy(large_map)[tensorflow_addons]",
        SigmoidFocalCrossEntropy,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "SigmoidFocalCrossEntropy(from_logits)[tensorflow_addons]",
        partial(SigmoidFocalCrossEntropy, from_logits=True),
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
    ),
    Target("Snake[tensorflow_addons]", Snake, [floats(4, length_6_to_1024, 16)]),
    Target("Sparsemax[tensorflow_addons]", Sparsemax, [floats(4, length_6_to_1024, 16)]),
    Target("SparsemaxLoss[tensorflow_addons]", SparsemaxLoss, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "SpatialPyramidPooling2D[tensorflow_addons]",
        build_SpatialPyramidPooling2D,
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "SpearmansRank[tensorflow_addons]",
        SpearmansRank,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        activation="sigmoid",
    ),
    Target(
        "SpearmansRank(sample_weight)[tensorflow_addons]",
        SpearmansRank,
        [labels("binary"), floats(4, 256, 256, 1, std=3), floats(4, low=0.5, high=1.5)],
        activation="sigmoid",
    ),
    Target("SpectralNormalization[tensorflow_addons]", build_SpectralNormalization, [floats(batch_4_to_1024, 6, 16)]),
    Target(
        "StochasticDepth[tensorflow_addons]",
        StochasticDepth,
        [[floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16)]],
    ),
    Target("TLU[tensorflow_addons]", TLU, [floats(batch_4_to_1024, 6, 16)]),
    Target("TripletHardLoss[tensorflow_addons]", TripletHardLoss, [ints(32, high=6), floats(32, 16, std=0.25)]),
    Target(
        "TripletHardLoss(soft)[tensorflow_addons]",
        partial(TripletHardLoss, soft=True),
        [ints(32, high=6), floats(32, 16, std=0.25)],
    ),
    Target(
        "TripletSemiHardLoss[tensorflow_addons]",
        TripletSemiHardLoss,
        [ints(32, high=6), floats(32, 16, std=0.25)],
    ),
    Target("WeightNormalization[tensorflow_addons]", build_WeightNormalization, [floats(batch_4_to_1024, 6, 16)]),
    Target(
        "WeightNormalization(example)[tensorflow_addons]",
        build_WeightNormalization_example,
        [floats(batch_4_to_1024, 6, 16)],
    ),
    Target(
        "WeightedKappaLoss[tensorflow_addons]",
        partial(WeightedKappaLoss, num_classes=5),
        [labels("one_hot"), floats(256, 5, std=6)],
        activation="softmax",
    ),
    Target("Yogi[tensorflow_addons]", Yogi),
    Target(
        "contrastive_loss[tensorflow_addons]",
        contrastive_loss,
        [ints(64, high=2), floats(64, low=0, high=2)],
        kind="loss",
    ),
    Target("giou_loss[tensorflow_addons]", giou_loss, [boxes(1), boxes(2)], kind="loss"),
    Target(
        "hamming_loss_fn[tensorflow_addons]",
        partial(hamming_loss_fn, threshold=0.5, mode="multiclass"),
        [labels("one_hot"), floats(32, 3000, std=6)],
        kind="metric",
        activation="softmax",
    ),
    Target(
        "npairs_multilabel_loss[tensorflow_addons]",
        npairs_multilabel_loss,
        [ints(32, 6, high=2), floats(32, 32, std=3)],
        kind="loss",
    ),
    Target("pinball_loss[tensorflow_addons]", pinball_loss, [labels("values"), floats(256, 8)], kind="loss"),
    Target(
        "sigmoid_focal_crossentropy[tensorflow_addons]",
        sigmoid_focal_crossentropy,
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        kind="loss",
        activation="sigmoid",
    ),
    Target(
        "sigmoid_focal_crossentropy(large_map)[tensorflow_addons]",
        sigmoid_focal_crossentropy,
        [labels("binary"), floats(4, 256, 256, 1, std=3)],
        kind="loss",
        activation="sigmoid",
    ),
    Target(
        "sigmoid_focal_crossentropy(from_logits)[tensorflow_addons]",
        partial(sigmoid_focal_crossentropy, from_logits=True),
        [labels("binary"), floats(2, 64, 64, 1, std=3)],
        kind="loss",
    ),
    Target(
        "triplet_hard_loss[tensorflow_addons]",
        triplet_hard_loss,
        [ints(32, high=6), floats(32, 16, std=0.25)],
        kind="loss",
    ),
    Target(
        "triplet_hard_loss(soft)[tensorflow_addons]",
        partial(triplet_hard_loss, soft=True),
        [ints(32, high=6), floats(32, 16, std=0.25)],
        kind="loss",
    ),
    Target(
        "triplet_semihard_loss[tensorflow_addons]",
        triplet_semihard_loss,
        [ints(32, high=6), floats(32, 16, std=0.25)],
        kind="loss",
    ),
]

# Not covered: AttentionMechanism(memory=None, probability_fn=keras.activations.tanh)([floats(4,
#     16), floats(4, 16), floats(4, 16)]): ValueError: Cannot query the attention before the setup
#     of memory. None of 562 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# import tensorflow as tf
# from tensorflow_addons.seq2seq import AttentionMechanism
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "AttentionMechanism",
#     partial(AttentionMechanism, memory=None, probability_fn=tf.keras.activations.tanh),
#     [[floats(4, 16), floats(4, 16), floats(4, 16)]],
# )]

# Not covered: AttentionWrapper(cell=keras.layers.GRUCell(16),
#     attention_mechanism=[AttentionMechanism(memory=None, probability_fn=keras.activations.tanh)]):
#     ValueError: The AttentionMechanism instances passed to this AttentionWrapper should be
#     initialized with a memory first, either by passing it to the AttentionMechanism constructor or
#     calling attention_mechanism.setup_memory(). None of 40 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_addons.seq2seq import AttentionWrapper
# from tensorflow_addons.seq2seq.attention_wrapper import AttentionMechanism
# from keras_conformance import Target, floats
# def build_AttentionWrapper(**options):
#     return AttentionWrapper(
#         cell=tf.keras.layers.GRUCell(16, **options),
#         attention_mechanism=[AttentionMechanism(memory=None, probability_fn=tf.keras.activations.tanh, **options)],
#         **options,
#     )
# TARGETS += [Target("AttentionWrapper", build_AttentionWrapper, [floats(4, 6, 16), floats(4, 6, 16)])]

# Not covered: BahdanauAttention(units=16)([floats(4, 16), floats(4, 16), floats(4, 16)]):
#     ValueError: Cannot query the attention before the setup of memory. None of 315 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_addons.seq2seq import BahdanauAttention
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "BahdanauAttention",
#     partial(BahdanauAttention, units=16),
#     [[floats(4, 16), floats(4, 16), floats(4, 16)]],
# )]

# Not covered: BahdanauMonotonicAttention(units=16)([floats(4, 16), floats(4, 16), floats(4, 16)]):
#     ValueError: Cannot query the attention before the setup of memory. None of 215 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_addons.seq2seq import BahdanauMonotonicAttention
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "BahdanauMonotonicAttention",
#     partial(BahdanauMonotonicAttention, units=16),
#     [[floats(4, 16), floats(4, 16), floats(4, 16)]],
# )]

# Not covered: BasicDecoder(cell=keras.layers.GRUCell(16), sampler=2): TypeError: type of argument
#     "sampler" must be tensorflow_addons.seq2seq.sampler.Sampler; got int instead. None of 40
#     guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_addons.seq2seq import BasicDecoder
# from keras_conformance import Target, floats
# def build_BasicDecoder(**options):
#     return BasicDecoder(cell=tf.keras.layers.GRUCell(16, **options), sampler=2, **options)
# TARGETS += [Target("BasicDecoder", build_BasicDecoder, [floats(4, 6, 16)])]

# Not covered: BeamSearchDecoder(cell=keras.layers.GRUCell(16), beam_width=16)(floats(4, 6, 16),
#     ints(4, 6, high=6), floats(4, 6, 16), [floats(4, 16, std=0.5)]): ValueError: start_tokens must
#     be a vector. None of 327 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_addons.seq2seq import BeamSearchDecoder
# from keras_conformance import Target, floats, ints
# def build_BeamSearchDecoder(**options):
#     return BeamSearchDecoder(cell=tf.keras.layers.GRUCell(16, **options), beam_width=16, **options)
# TARGETS += [Target(
#     "BeamSearchDecoder",
#     build_BeamSearchDecoder,
#     [floats(4, 6, 16), ints(4, 6, high=6), floats(4, 6, 16), [floats(4, 16, std=0.5)]],
# )]

# Not covered: CrfDecodeForwardRnnCell(transition_params={}): ValueError: Attempt to convert a value
#     ({}) with an unsupported type (<class 'dict'>) to a Tensor. None of 4 guesses ran.
# Complete this target, and remove the comment signs:
# from tensorflow_addons.text import CrfDecodeForwardRnnCell
# from keras_conformance import Target, floats
# def build_CrfDecodeForwardRnnCell(**options):
#     return CrfDecodeForwardRnnCell(transition_params={}, **options)
# TARGETS += [Target(
#     "CrfDecodeForwardRnnCell",
#     build_CrfDecodeForwardRnnCell,
#     [floats(4, 6, 16), floats(4, 6, 16)],
# )]

# Not covered: LuongAttention(units=16)([floats(4, 16), floats(4, 16), floats(4, 16)]): ValueError:
#     Cannot query the attention before the setup of memory. None of 515 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_addons.seq2seq import LuongAttention
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "LuongAttention",
#     partial(LuongAttention, units=16),
#     [[floats(4, 16), floats(4, 16), floats(4, 16)]],
# )]

# Not covered: LuongMonotonicAttention(units=16)([floats(4, 16), floats(4, 16), floats(4, 16)]):
#     ValueError: Cannot query the attention before the setup of memory. None of 215 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_addons.seq2seq import LuongMonotonicAttention
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "LuongMonotonicAttention",
#     partial(LuongMonotonicAttention, units=16),
#     [[floats(4, 16), floats(4, 16), floats(4, 16)]],
# )]

# Not covered: MultiLabelConfusionMatrix(num_classes=5)(labels("binary"), floats(64, 5, std=3)):
#     Right predictions score no better than wrong ones. None of 14 guesses suited it.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_addons.metrics import MultiLabelConfusionMatrix
# from keras_conformance import Target, floats, labels
# TARGETS += [Target(
#     "MultiLabelConfusionMatrix",
#     partial(MultiLabelConfusionMatrix, num_classes=5),
#     [labels("binary"), floats(64, 5, std=3)],
#     activation="sigmoid",
# )]

# Not covered: MultiOptimizer(): It raises RuntimeError while building: Must specify one of
#     `optimizers_and_layers` or `optimizer_specs`. None of 3 guesses suited it.
# Complete this target, and remove the comment signs:
# from tensorflow_addons.optimizers import MultiOptimizer
# from keras_conformance import Target
# TARGETS += [Target("MultiOptimizer", MultiOptimizer)]

# Not covered: NpairsLoss()(ints(32, high=6), floats(32, 32, std=3)): Its result is not finite in
#     float32. None of 16 guesses suited it.
# Complete this target, and remove the comment signs:
# from tensorflow_addons.losses import NpairsLoss
# from keras_conformance import Target, floats, ints
# TARGETS += [Target("NpairsLoss", NpairsLoss, [ints(32, high=6), floats(32, 32, std=3)])]

# Not covered: SequenceLoss()(labels("values"), floats(256, 8)): It raises ValueError in inference:
#     Logits must be a [batch_size x sequence_length x logits] tensor. None of 14 guesses suited it.
# Complete this target, and remove the comment signs:
# from tensorflow_addons.seq2seq import SequenceLoss
# from keras_conformance import Target, floats, labels
# TARGETS += [Target("SequenceLoss", SequenceLoss, [labels("values"), floats(256, 8)])]

# Not covered: npairs_loss()(ints(32, high=6), floats(32, 32, std=3)): Its result is not finite in
#     float32. None of 16 guesses suited it.
# Complete this target, and remove the comment signs:
# from tensorflow_addons.losses import npairs_loss
# from keras_conformance import Target, floats, ints
# TARGETS += [Target("npairs_loss", npairs_loss, [ints(32, high=6), floats(32, 32, std=3)], kind="loss")]

# Abstract: AveragedOptimizerWrapper: It has abstract methods.
# Abstract: BaseDecoder: It leaves `initialize` to its subclasses.
# Abstract: GeometricMean: It takes no labels, so `compile()` cannot use it.
# Abstract: HarmonicMean: It takes no labels, so `compile()` cannot use it.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AdaBelief": "tensorflow_addons.optimizers.AdaBelief",
    "AdamW": "tensorflow_addons.optimizers.AdamW",
    "AdaptiveAveragePooling1D": "tensorflow_addons.layers.AdaptiveAveragePooling1D",
    "AdaptiveAveragePooling2D": "tensorflow_addons.layers.AdaptiveAveragePooling2D",
    "AdaptiveAveragePooling3D": "tensorflow_addons.layers.AdaptiveAveragePooling3D",
    "AdaptiveMaxPooling1D": "tensorflow_addons.layers.AdaptiveMaxPooling1D",
    "AdaptiveMaxPooling2D": "tensorflow_addons.layers.AdaptiveMaxPooling2D",
    "AdaptiveMaxPooling3D": "tensorflow_addons.layers.AdaptiveMaxPooling3D",
    "AttentionMechanism": "tensorflow_addons.seq2seq.AttentionMechanism",
    "AttentionWrapper": "tensorflow_addons.seq2seq.AttentionWrapper",
    "BahdanauAttention": "tensorflow_addons.seq2seq.BahdanauAttention",
    "BahdanauMonotonicAttention": "tensorflow_addons.seq2seq.BahdanauMonotonicAttention",
    "BasicDecoder": "tensorflow_addons.seq2seq.BasicDecoder",
    "BeamSearchDecoder": "tensorflow_addons.seq2seq.BeamSearchDecoder",
    "COCOB": "tensorflow_addons.optimizers.COCOB",
    "CRF": "tensorflow_addons.layers.CRF",
    "CRFModelWrapper": "tensorflow_addons.text.CRFModelWrapper",
    "CohenKappa": "tensorflow_addons.metrics.CohenKappa",
    "ConditionalGradient": "tensorflow_addons.optimizers.ConditionalGradient",
    "ContrastiveLoss": "tensorflow_addons.losses.ContrastiveLoss",
    "CorrelationCost": "tensorflow_addons.layers.CorrelationCost",
    "CrfDecodeForwardRnnCell": "tensorflow_addons.text.CrfDecodeForwardRnnCell",
    "ESN": "tensorflow_addons.layers.ESN",
    "ESNCell": "tensorflow_addons.rnn.ESNCell",
    "EmbeddingBag": "tensorflow_addons.layers.EmbeddingBag",
    "F1Score": "tensorflow_addons.metrics.F1Score",
    "FBetaScore": "tensorflow_addons.metrics.FBetaScore",
    "FilterResponseNormalization": "tensorflow_addons.layers.FilterResponseNormalization",
    "GELU": "tensorflow_addons.layers.GELU",
    "GIoULoss": "tensorflow_addons.losses.GIoULoss",
    "GroupNormalization": "tensorflow_addons.layers.GroupNormalization",
    "HammingLoss": "tensorflow_addons.metrics.HammingLoss",
    "InstanceNormalization": "tensorflow_addons.layers.InstanceNormalization",
    "KendallsTauB": "tensorflow_addons.metrics.KendallsTauB",
    "KendallsTauC": "tensorflow_addons.metrics.KendallsTauC",
    "LAMB": "tensorflow_addons.optimizers.LAMB",
    "LayerNormLSTMCell": "tensorflow_addons.rnn.LayerNormLSTMCell",
    "LayerNormSimpleRNNCell": "tensorflow_addons.rnn.LayerNormSimpleRNNCell",
    "LazyAdam": "tensorflow_addons.optimizers.LazyAdam",
    "LiftedStructLoss": "tensorflow_addons.losses.LiftedStructLoss",
    "Lookahead": "tensorflow_addons.optimizers.Lookahead",
    "LossFunctionWrapper": "tensorflow_addons.utils.keras_utils.LossFunctionWrapper",
    "LuongAttention": "tensorflow_addons.seq2seq.LuongAttention",
    "LuongMonotonicAttention": "tensorflow_addons.seq2seq.LuongMonotonicAttention",
    "MatthewsCorrelationCoefficient": "tensorflow_addons.metrics.MatthewsCorrelationCoefficient",
    "MaxUnpooling2D": "tensorflow_addons.layers.MaxUnpooling2D",
    "MaxUnpooling2DV2": "tensorflow_addons.layers.MaxUnpooling2DV2",
    "Maxout": "tensorflow_addons.layers.Maxout",
    "MeanMetricWrapper": "tensorflow_addons.metrics.MeanMetricWrapper",
    "MovingAverage": "tensorflow_addons.optimizers.MovingAverage",
    "MultiHeadAttention": "tensorflow_addons.layers.MultiHeadAttention",
    "MultiLabelConfusionMatrix": "tensorflow_addons.metrics.MultiLabelConfusionMatrix",
    "MultiOptimizer": "tensorflow_addons.optimizers.MultiOptimizer",
    "NASCell": "tensorflow_addons.rnn.NASCell",
    "NoisyDense": "tensorflow_addons.layers.NoisyDense",
    "NovoGrad": "tensorflow_addons.optimizers.NovoGrad",
    "NpairsLoss": "tensorflow_addons.losses.NpairsLoss",
    "NpairsMultilabelLoss": "tensorflow_addons.losses.NpairsMultilabelLoss",
    "PearsonsCorrelation": "tensorflow_addons.metrics.PearsonsCorrelation",
    "PeepholeLSTMCell": "tensorflow_addons.rnn.PeepholeLSTMCell",
    "PinballLoss": "tensorflow_addons.losses.PinballLoss",
    "PoincareNormalize": "tensorflow_addons.layers.PoincareNormalize",
    "PolynomialCrossing": "tensorflow_addons.layers.PolynomialCrossing",
    "ProximalAdagrad": "tensorflow_addons.optimizers.ProximalAdagrad",
    "RSquare": "tensorflow_addons.metrics.RSquare",
    "RectifiedAdam": "tensorflow_addons.optimizers.RectifiedAdam",
    "SGDW": "tensorflow_addons.optimizers.SGDW",
    "SWA": "tensorflow_addons.optimizers.SWA",
    "SequenceLoss": "tensorflow_addons.seq2seq.SequenceLoss",
    "SigmoidFocalCrossEntropy": "tensorflow_addons.losses.SigmoidFocalCrossEntropy",
    "Snake": "tensorflow_addons.layers.Snake",
    "Sparsemax": "tensorflow_addons.layers.Sparsemax",
    "SparsemaxLoss": "tensorflow_addons.losses.SparsemaxLoss",
    "SpatialPyramidPooling2D": "tensorflow_addons.layers.SpatialPyramidPooling2D",
    "SpearmansRank": "tensorflow_addons.metrics.SpearmansRank",
    "SpectralNormalization": "tensorflow_addons.layers.SpectralNormalization",
    "StochasticDepth": "tensorflow_addons.layers.StochasticDepth",
    "TLU": "tensorflow_addons.layers.TLU",
    "TripletHardLoss": "tensorflow_addons.losses.TripletHardLoss",
    "TripletSemiHardLoss": "tensorflow_addons.losses.TripletSemiHardLoss",
    "WeightNormalization": "tensorflow_addons.layers.WeightNormalization",
    "WeightedKappaLoss": "tensorflow_addons.losses.WeightedKappaLoss",
    "Yogi": "tensorflow_addons.optimizers.Yogi",
    "contrastive_loss": "tensorflow_addons.losses.contrastive_loss",
    "giou_loss": "tensorflow_addons.losses.giou_loss",
    "hamming_loss_fn": "tensorflow_addons.metrics.hamming_loss_fn",
    "npairs_loss": "tensorflow_addons.losses.npairs_loss",
    "npairs_multilabel_loss": "tensorflow_addons.losses.npairs_multilabel_loss",
    "pinball_loss": "tensorflow_addons.losses.pinball_loss",
    "sigmoid_focal_crossentropy": "tensorflow_addons.losses.sigmoid_focal_crossentropy",
    "triplet_hard_loss": "tensorflow_addons.losses.triplet_hard_loss",
    "triplet_semihard_loss": "tensorflow_addons.losses.triplet_semihard_loss",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: f3a135ae7503ebb4
