"""Targets that `conformance scan keras_rs` found.

They cover 7 of 8 layer classes (87%) and 11 of 11 losses, metrics and optimizers (100%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
from keras_rs.layers import (
    DistributedEmbedding,
    DotInteraction,
    EmbedReduce,
    FeatureCross,
    HardNegativeMining,
    RemoveAccidentalHits,
    SamplingProbabilityCorrection,
)
from keras_rs.losses import (
    ListMLELoss,
    PairwiseHingeLoss,
    PairwiseLogisticLoss,
    PairwiseMeanSquaredError,
    PairwiseSoftZeroOneLoss,
)
from keras_rs.metrics import (
    DCG,
    MeanAveragePrecision,
    MeanReciprocalRank,
    NDCG,
    PrecisionAtK,
    RecallAtK,
)
from keras_rs.src.layers.embedding.distributed_embedding_config import FeatureConfig, TableConfig

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints, labels

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)


def build_DistributedEmbedding(**options):
    return DistributedEmbedding(
        feature_configs=FeatureConfig(name="a", table=TableConfig(name="a", vocabulary_size=16, embedding_dim=16, max_ids_per_partition=2, max_unique_ids_per_partition=2), input_shape=(6, 16), output_shape=(6, 16)),
        **options,
    )


TARGETS = [
    Target("DCG[keras_rs]", DCG, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "DCG(sample_weight)[keras_rs]",
        DCG,
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target("DistributedEmbedding[keras_rs]", build_DistributedEmbedding, [ints(4, length_6_to_1024, high=6)]),
    Target(
        "DistributedEmbedding(weights)[keras_rs]",
        build_DistributedEmbedding,
        [ints(4, length_6_to_1024, high=6)],
        kwargs={"weights": floats(4, length_6_to_1024, low=0.05, high=0.95)},
    ),
    # DistributedEmbedding: `update_stats` is not exercised: ValueError: `update_stats` cannot be
    #     True for the TensorFlow backend.
    Target(
        "DotInteraction[keras_rs]",
        DotInteraction,
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "DotInteraction(self_interaction)[keras_rs]",
        partial(DotInteraction, self_interaction=True),
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "DotInteraction(skip_gather)[keras_rs]",
        partial(DotInteraction, skip_gather=True),
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "EmbedReduce[keras_rs]",
        partial(EmbedReduce, input_dim=16, output_dim=16),
        [ints(4, length_6_to_1024, high=6)],
    ),
    Target(
        "EmbedReduce(weights)[keras_rs]",
        partial(EmbedReduce, input_dim=16, output_dim=16),
        [ints(4, length_6_to_1024, high=6)],
        kwargs={"weights": floats(4, length_6_to_1024, low=0.05, high=0.95)},
    ),
    Target("FeatureCross[keras_rs]", FeatureCross, [floats(4, length_6_to_1024, 16)]),
    Target(
        "FeatureCross(x)[keras_rs]",
        FeatureCross,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"x": floats(4, length_6_to_1024, 16)},
    ),
    Target(
        "HardNegativeMining[keras_rs]",
        partial(HardNegativeMining, num_hard_negatives=2),
        [floats(4, 16), np.eye(4, 16)],
    ),
    Target("ListMLELoss[keras_rs]", ListMLELoss, [labels("binary"), floats(64, 16, std=3)]),
    Target("MeanAveragePrecision[keras_rs]", MeanAveragePrecision, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "MeanAveragePrecision(sample_weight)[keras_rs]",
        MeanAveragePrecision,
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target("MeanReciprocalRank[keras_rs]", MeanReciprocalRank, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "MeanReciprocalRank(sample_weight)[keras_rs]",
        MeanReciprocalRank,
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target("NDCG[keras_rs]", NDCG, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "NDCG(sample_weight)[keras_rs]",
        NDCG,
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target("PairwiseHingeLoss[keras_rs]", PairwiseHingeLoss, [labels("binary"), floats(64, 16, std=3)]),
    Target("PairwiseLogisticLoss[keras_rs]", PairwiseLogisticLoss, [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "PairwiseMeanSquaredError[keras_rs]",
        PairwiseMeanSquaredError,
        [labels("binary"), floats(64, 16, std=3)],
    ),
    Target(
        "PairwiseSoftZeroOneLoss[keras_rs]",
        PairwiseSoftZeroOneLoss,
        [labels("binary"), floats(64, 16, std=3)],
    ),
    Target("PrecisionAtK[keras_rs]", partial(PrecisionAtK, k=3), [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "PrecisionAtK(sample_weight)[keras_rs]",
        partial(PrecisionAtK, k=3),
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target("RecallAtK[keras_rs]", partial(RecallAtK, k=3), [labels("binary"), floats(64, 16, std=3)]),
    Target(
        "RecallAtK(sample_weight)[keras_rs]",
        partial(RecallAtK, k=3),
        [labels("binary"), floats(64, 16, std=3), floats(64, low=0.5, high=1.5)],
    ),
    Target(
        "RemoveAccidentalHits[keras_rs]",
        RemoveAccidentalHits,
        [floats(4, 16), np.eye(4, 16), ints(4, 16, high=6)],
    ),
    Target(
        "SamplingProbabilityCorrection[keras_rs]",
        SamplingProbabilityCorrection,
        [floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16, low=0.05, high=0.95)],
    ),
]

# Not covered: BruteForceRetrieval()(floats(4, 6, 16)): ValueError: Attempt to convert a value
#     (None) with an unsupported type (<class 'NoneType'>) to a Tensor. None of 43 guesses ran.
# Complete this target, and remove the comment signs:
# from keras_rs.layers import BruteForceRetrieval
# from keras_conformance import Target, floats
# TARGETS += [Target("BruteForceRetrieval", BruteForceRetrieval, [floats(4, 6, 16)])]

# Abstract: Retrieval: It has abstract methods.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "BruteForceRetrieval": "keras_rs.layers.BruteForceRetrieval",
    "DCG": "keras_rs.metrics.DCG",
    "DistributedEmbedding": "keras_rs.layers.DistributedEmbedding",
    "DotInteraction": "keras_rs.layers.DotInteraction",
    "EmbedReduce": "keras_rs.layers.EmbedReduce",
    "FeatureCross": "keras_rs.layers.FeatureCross",
    "HardNegativeMining": "keras_rs.layers.HardNegativeMining",
    "ListMLELoss": "keras_rs.losses.ListMLELoss",
    "MeanAveragePrecision": "keras_rs.metrics.MeanAveragePrecision",
    "MeanReciprocalRank": "keras_rs.metrics.MeanReciprocalRank",
    "NDCG": "keras_rs.metrics.NDCG",
    "PairwiseHingeLoss": "keras_rs.losses.PairwiseHingeLoss",
    "PairwiseLogisticLoss": "keras_rs.losses.PairwiseLogisticLoss",
    "PairwiseMeanSquaredError": "keras_rs.losses.PairwiseMeanSquaredError",
    "PairwiseSoftZeroOneLoss": "keras_rs.losses.PairwiseSoftZeroOneLoss",
    "PrecisionAtK": "keras_rs.metrics.PrecisionAtK",
    "RecallAtK": "keras_rs.metrics.RecallAtK",
    "RemoveAccidentalHits": "keras_rs.layers.RemoveAccidentalHits",
    "SamplingProbabilityCorrection": "keras_rs.layers.SamplingProbabilityCorrection",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: e743ec6a2fe416fa
