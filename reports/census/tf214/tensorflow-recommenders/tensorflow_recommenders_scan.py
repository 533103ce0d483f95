"""Targets that `conformance scan tensorflow_recommenders` found.

They cover 10 of 14 layer classes (71%) and 1 of 2 losses, metrics and optimizers (50%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow_recommenders.experimental.models import Ranking as experimental_models_Ranking
from tensorflow_recommenders.experimental.optimizers import ClippyAdagrad
from tensorflow_recommenders.layers.blocks import MLP
from tensorflow_recommenders.layers.factorized_top_k import BruteForce
from tensorflow_recommenders.layers.feature_interaction import Cross, DotInteraction
from tensorflow_recommenders.layers.loss import (
    HardNegativeMining,
    RemoveAccidentalHits,
    SamplingProbablityCorrection,
)
from tensorflow_recommenders.tasks import Retrieval, Ranking as tasks_Ranking

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)


def build_BruteForce_and_index(**options):
    layer = BruteForce(**options)
    layer.index(np.random.RandomState(0).normal(size=(64, 16)).astype("float32"))
    return layer


def build_MLP(**options):
    return MLP(units=[16, 16], **options)


def build_MLP_example(**options):
    return MLP(units=[16, 16], final_activation="relu", **options)


def build_experimental_models_Ranking(**options):
    return experimental_models_Ranking(embedding_layer=tf.keras.layers.Dense(16, **options), **options)


TARGETS = [
    Target("BruteForce[tensorflow_recommenders]", build_BruteForce_and_index, [floats(batch_4_to_1024, 16)]),
    Target("ClippyAdagrad[tensorflow_recommenders]", ClippyAdagrad),
    Target(
        "ClippyAdagrad(export_clipping_factors)[tensorflow_recommenders]",
        partial(ClippyAdagrad, export_clipping_factors=True),
    ),
    Target(
        "ClippyAdagrad(clip_accumulator_update)[tensorflow_recommenders]",
        partial(ClippyAdagrad, clip_accumulator_update=True),
    ),
    Target(
        "ClippyAdagrad(use_standard_accumulator_update)[tensorflow_recommenders]",
        partial(ClippyAdagrad, use_standard_accumulator_update=True),
    ),
    Target("Cross[tensorflow_recommenders]", Cross, [floats(4, length_6_to_1024, 16)]),
    Target(
        "Cross(x)[tensorflow_recommenders]",
        Cross,
        [floats(4, length_6_to_1024, 16)],
        kwargs={"x": floats(4, length_6_to_1024, 16, dtype="compute")},
    ),
    Target(
        "Cross(example)[tensorflow_recommenders]",
        partial(Cross, kernel_initializer="ones"),
        [floats(4, length_6_to_1024, 16)],
    ),
    # Cross: `x` is given as the compute dtype, since another dtype raises or breaks.
    Target(
        "DotInteraction[tensorflow_recommenders]",
        DotInteraction,
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "DotInteraction(skip_gather)[tensorflow_recommenders]",
        partial(DotInteraction, skip_gather=True),
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "DotInteraction(example)[tensorflow_recommenders]",
        partial(DotInteraction, self_interaction=True),
        [[floats(batch_4_to_1024, 16), floats(batch_4_to_1024, 16)]],
    ),
    Target(
        "HardNegativeMining[tensorflow_recommenders]",
        partial(HardNegativeMining, num_hard_negatives=2),
        [floats(4, 16), np.eye(4, 16)],
    ),
    Target("MLP[tensorflow_recommenders]", build_MLP, [floats(4, length_6_to_1024, 16)]),
    Target("MLP(example)[tensorflow_recommenders]", build_MLP_example, [floats(4, length_6_to_1024, 16)]),
    Target(
        "RemoveAccidentalHits[tensorflow_recommenders]",
        RemoveAccidentalHits,
        [np.eye(4, 6), floats(4, 6), ints(6, high=6)],
    ),
    Target("Retrieval[tensorflow_recommenders]", Retrieval, [floats(batch_4_to_1024, 16), floats(16, 16)]),
    Target(
        "Retrieval(sample_weight)[tensorflow_recommenders]",
        Retrieval,
        [floats(batch_4_to_1024, 16), floats(16, 16)],
        kwargs={"sample_weight": floats(batch_4_to_1024, low=0.05, high=0.95)},
    ),
    Target(
        "Retrieval(candidate_sampling_probability)[tensorflow_recommenders]",
        Retrieval,
        [floats(batch_4_to_1024, 16), floats(16, 16)],
        kwargs={"candidate_sampling_probability": floats(batch_4_to_1024, 16, low=0.05, high=0.95)},
    ),
    Target(
        "Retrieval(candidate_ids)[tensorflow_recommenders]",
        Retrieval,
        [floats(batch_4_to_1024, 16), floats(16, 16)],
        kwargs={"candidate_ids": ints(batch_4_to_1024, high=6)},
    ),
    # Retrieval: `candidate_ids` is not exercised: It makes no difference to the output.
    # Retrieval: `remove_accidental_hits` is not exercised: ValueError: When accidental hit removal
    #     is enabled, candidate ids must be supplied.
    Target(
        "SamplingProbablityCorrection[tensorflow_recommenders]",
        SamplingProbablityCorrection,
        [floats(4, length_6_to_1024, 16), floats(4, length_6_to_1024, 16, low=0.05, high=0.95)],
    ),
    Target(
        "experimental_models_Ranking[tensorflow_recommenders]",
        build_experimental_models_Ranking,
        [{"dense_features": floats(batch_4_to_1024, 16), "sparse_features": floats(batch_4_to_1024, 16)}],
    ),
    Target(
        "tasks_Ranking[tensorflow_recommenders]",
        tasks_Ranking,
        [ints(4, length_6_to_1024, high=2), floats(4, length_6_to_1024, low=0.05, high=0.95)],
    ),
    Target(
        "tasks_Ranking(sample_weight)[tensorflow_recommenders]",
        tasks_Ranking,
        [ints(4, length_6_to_1024, high=2), floats(4, length_6_to_1024, low=0.05, high=0.95)],
        kwargs={"sample_weight": floats(4, low=0.05, high=0.95)},
    ),
]

# Not covered: CompositeOptimizer(optimizers_and_vars=[1, 2]): It raises TypeError while building:
#     'int' object is not subscriptable. None of 3 guesses suited it.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_recommenders.experimental.optimizers import CompositeOptimizer
# from keras_conformance import Target
# TARGETS += [Target("CompositeOptimizer", partial(CompositeOptimizer, optimizers_and_vars=[1, 2]))]

# Not covered: PartialTPUEmbedding(feature_config=2, optimizer=2): AttributeError: 'int' object has
#     no attribute 'items'. None of 28 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_recommenders.experimental.layers.embedding import PartialTPUEmbedding
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "PartialTPUEmbedding",
#     partial(PartialTPUEmbedding, feature_config=2, optimizer=2),
#     [floats(4, 6, 16)],
# )]

# Not covered: ScaNN(): ImportError: The scann library is not present. Please install it using `pip
#     install scann` to use the ScaNN layer. None of 2 guesses ran.
# Complete this target, and remove the comment signs:
# from tensorflow_recommenders.layers.factorized_top_k import ScaNN
# from keras_conformance import Target, floats
# TARGETS += [Target("ScaNN", ScaNN, [floats(4, 6, 16)])]

# Not covered: Streaming()(floats(4, 6, 16)): ValueError: The `index` method must be called first to
#     create the retrieval index. None of 50 guesses ran.
# Complete this target, and remove the comment signs:
# from tensorflow_recommenders.layers.factorized_top_k import Streaming
# from keras_conformance import Target, floats
# TARGETS += [Target("Streaming", Streaming, [floats(4, 6, 16)])]

# Not covered: TPUEmbedding(feature_config={}, optimizer="sgd")(floats(4, 6, 16)): ValueError: The
#     two structures don't have the same nested structure. First structure: type=EagerTensor
#     str=tf.Tensor( [[[-3.81476134e-01 1.28966713e+00 -1.82248211e+00 -1.04107940e+00
#     8.42652380e-01 -2.23503277e-01 -4.51338381e-01 ... None of 236 guesses ran.
# Complete this target, and remove the comment signs:
# from tensorflow_recommenders.layers.embedding import TPUEmbedding
# from keras_conformance import Target, floats
# def build_TPUEmbedding(**options):
#     return TPUEmbedding(feature_config={}, optimizer="sgd", **options)
# TARGETS += [Target("TPUEmbedding", build_TPUEmbedding, [floats(4, 6, 16)])]

# Abstract: Factorized: It has abstract methods.
# Abstract: FactorizedTopK: It defines no `call`.
# Abstract: Model: It defines no `call`.
# Abstract: TopK: It has abstract methods.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "BruteForce": "tensorflow_recommenders.layers.factorized_top_k.BruteForce",
    "ClippyAdagrad": "tensorflow_recommenders.experimental.optimizers.ClippyAdagrad",
    "CompositeOptimizer": "tensorflow_recommenders.experimental.optimizers.CompositeOptimizer",
    "Cross": "tensorflow_recommenders.layers.feature_interaction.Cross",
    "DotInteraction": "tensorflow_recommenders.layers.feature_interaction.DotInteraction",
    "HardNegativeMining": "tensorflow_recommenders.layers.loss.HardNegativeMining",
    "MLP": "tensorflow_recommenders.layers.blocks.MLP",
    "PartialTPUEmbedding": "tensorflow_recommenders.experimental.layers.embedding.PartialTPUEmbedding",
    "RemoveAccidentalHits": "tensorflow_recommenders.layers.loss.RemoveAccidentalHits",
    "Retrieval": "tensorflow_recommenders.tasks.Retrieval",
    "SamplingProbablityCorrection": "tensorflow_recommenders.layers.loss.SamplingProbablityCorrection",
    "ScaNN": "tensorflow_recommenders.layers.factorized_top_k.ScaNN",
    "Streaming": "tensorflow_recommenders.layers.factorized_top_k.Streaming",
    "TPUEmbedding": "tensorflow_recommenders.layers.embedding.TPUEmbedding",
    "experimental_models_Ranking": "tensorflow_recommenders.experimental.models.Ranking",
    "tasks_Ranking": "tensorflow_recommenders.tasks.Ranking",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 5e273de6921dfa94
