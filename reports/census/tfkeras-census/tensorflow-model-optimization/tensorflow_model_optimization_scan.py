"""Targets that `conformance scan tensorflow_model_optimization` found.

They cover 4 of 8 layer classes (50%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

import tensorflow as tf
from tensorflow_model_optimization.python.core.clustering.keras.cluster_wrapper import (
    ClusterWeights,
    ClusterWeightsRNN,
)
from tensorflow_model_optimization.python.core.quantization.keras.quantize_annotate import (
    QuantizeAnnotate,
)
from tensorflow_model_optimization.python.core.quantization.keras.quantize_layer import (
    QuantizeLayer,
)
from tensorflow_model_optimization.python.core.quantization.keras.quantizers import (
    AllValuesQuantizer,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free

length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_to_384 = free("length", 6, up_to=384, down_to=2)


def build_ClusterWeights(**options):
    return ClusterWeights(layer=tf.keras.layers.Dense(16, **options), number_of_clusters=2, **options)


def build_ClusterWeightsRNN(**options):
    return ClusterWeightsRNN(
        layer=tf.keras.layers.LSTM(16, **options),
        number_of_clusters=2,
        **options,
    )


def build_QuantizeAnnotate(**options):
    return QuantizeAnnotate(layer=tf.keras.layers.Dense(16, **options), **options)


def build_QuantizeLayer(**options):
    return QuantizeLayer(
        quantizer=AllValuesQuantizer(num_bits=2, per_axis=-1, symmetric=False, narrow_range=False),
        **options,
    )


TARGETS = [
    Target("ClusterWeights[tensorflow_model_optimization]", build_ClusterWeights, [floats(4, length_6_to_1024, 16)]),
    # ClusterWeights: `preserve_sparsity` is not exercised: ValueError: number_of_clusters must be
    #     greater than 2. Given: 2.
    Target("ClusterWeightsRNN[tensorflow_model_optimization]", build_ClusterWeightsRNN, [floats(4, length_6_to_384, 16)]),
    # ClusterWeightsRNN: `preserve_sparsity` is not exercised: ValueError: number_of_clusters must
    #     be greater than 2. Given: 2.
    Target("QuantizeAnnotate[tensorflow_model_optimization]", build_QuantizeAnnotate, [floats(4, length_6_to_1024, 16)]),
    Target("QuantizeLayer[tensorflow_model_optimization]", build_QuantizeLayer, [floats(4, length_6_to_1024, 16)]),
]

# Not covered: ClusterWeightsMHA(layer=keras.layers.Dense(16), number_of_clusters=2)(floats(4, 6,
#     16)): AttributeError: 'Dense' object has no attribute ''. None of 307 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_model_optimization.python.core.clustering.keras.cluster_wrapper import (
#     ClusterWeightsMHA,
# )
# from keras_conformance import Target, floats
# def build_ClusterWeightsMHA(**options):
#     return ClusterWeightsMHA(
#         layer=tf.keras.layers.Dense(16, **options),
#         number_of_clusters=2,
#         **options,
#     )
# TARGETS += [Target("ClusterWeightsMHA", build_ClusterWeightsMHA, [floats(4, 6, 16)])]

# Not covered: PruneLowMagnitude(layer=keras.layers.Dense(16))(floats(4, 6, 16)):
#     InvalidArgumentError: Prune() wrapper requires the UpdatePruningStep callback to be provided
#     during training. Please add it as a callback to your model.fit call. Condition x >= y did not
#     hold. First 1 elements of x: [0] First 1 elements of ... None of 234 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_model_optimization.python.core.sparsity.keras.pruning_wrapper import (
#     PruneLowMagnitude,
# )
# from keras_conformance import Target, floats
# def build_PruneLowMagnitude(**options):
#     return PruneLowMagnitude(layer=tf.keras.layers.Dense(16, **options), **options)
# TARGETS += [Target("PruneLowMagnitude", build_PruneLowMagnitude, [floats(4, 6, 16)])]

# Not covered: QuantizeWrapper(layer=keras.layers.Dense(16),
#     quantize_config=Default8BitActivationQuantizeConfig())(floats(4, 6, 16)): RuntimeError:
#     Default8BitActivationQuantizeConfig can only be used with `keras.layers.Activation`. None of
#     246 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_model_optimization.python.core.api.quantization.keras import QuantizeWrapper
# from tensorflow_model_optimization.python.core.quantization.keras.default_8bit.default_8bit_quantize_registry import (
#     Default8BitActivationQuantizeConfig,
# )
# from keras_conformance import Target, floats
# def build_QuantizeWrapper(**options):
#     return QuantizeWrapper(
#         layer=tf.keras.layers.Dense(16, **options),
#         quantize_config=Default8BitActivationQuantizeConfig(),
#         **options,
#     )
# TARGETS += [Target("QuantizeWrapper", build_QuantizeWrapper, [floats(4, 6, 16)])]

# Not covered: QuantizeWrapperV2(layer=keras.layers.Dense(16),
#     quantize_config=Default8BitActivationQuantizeConfig())(floats(4, 6, 16)): RuntimeError:
#     Default8BitActivationQuantizeConfig can only be used with `keras.layers.Activation`. None of
#     286 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_model_optimization.python.core.api.quantization.keras import QuantizeWrapperV2
# from tensorflow_model_optimization.python.core.quantization.keras.default_8bit.default_8bit_quantize_registry import (
#     Default8BitActivationQuantizeConfig,
# )
# from keras_conformance import Target, floats
# def build_QuantizeWrapperV2(**options):
#     return QuantizeWrapperV2(
#         layer=tf.keras.layers.Dense(16, **options),
#         quantize_config=Default8BitActivationQuantizeConfig(),
#         **options,
#     )
# TARGETS += [Target("QuantizeWrapperV2", build_QuantizeWrapperV2, [floats(4, 6, 16)])]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "ClusterWeights": "tensorflow_model_optimization.python.core.clustering.keras.cluster_wrapper.ClusterWeights",
    "ClusterWeightsMHA": "tensorflow_model_optimization.python.core.clustering.keras.cluster_wrapper.ClusterWeightsMHA",
    "ClusterWeightsRNN": "tensorflow_model_optimization.python.core.clustering.keras.cluster_wrapper.ClusterWeightsRNN",
    "PruneLowMagnitude": "tensorflow_model_optimization.python.core.sparsity.keras.pruning_wrapper.PruneLowMagnitude",
    "QuantizeAnnotate": "tensorflow_model_optimization.python.core.quantization.keras.quantize_annotate.QuantizeAnnotate",
    "QuantizeLayer": "tensorflow_model_optimization.python.core.quantization.keras.quantize_layer.QuantizeLayer",
    "QuantizeWrapper": "tensorflow_model_optimization.python.core.quantization.keras.quantize_wrapper.QuantizeWrapper",
    "QuantizeWrapperV2": "tensorflow_model_optimization.python.core.quantization.keras.quantize_wrapper.QuantizeWrapperV2",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 4c73320e580c6cba
