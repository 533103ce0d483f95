"""Targets that `conformance scan tensorflow_probability.python.layers` found.

They cover 17 of 25 layer classes (68%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

from tensorflow_probability.python.layers import (
    CategoricalMixtureOfOneHotCategorical,
    Convolution1DFlipout,
    Convolution1DReparameterization,
    Convolution2DFlipout,
    Convolution2DReparameterization,
    Convolution3DFlipout,
    Convolution3DReparameterization,
    DenseFlipout,
    DenseLocalReparameterization,
    DenseReparameterization,
    IndependentBernoulli,
    IndependentLogistic,
    IndependentNormal,
    IndependentPoisson,
    MultivariateNormalTriL,
    OneHotCategorical,
    VariableLayer,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free

length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)
length_6_up_to_1024 = free("length", 6, up_to=1024, down_to=6)
side_16_to_256 = free("side", 16, up_to=256, down_to=4)
side_16_up_to_256 = free("side", 16, up_to=256, down_to=16)
side_6_to_192 = free("side", 6, up_to=192, down_to=4)
side_6_to_256 = free("side", 6, up_to=256, down_to=4)
side_6_to_48 = free("side", 6, up_to=48, down_to=4)
side_6_to_64 = free("side", 6, up_to=64, down_to=4)


TARGETS = [
    Target(
        "CategoricalMixtureOfOneHotCategorical[tensorflow_probability.python.layers]",
        partial(CategoricalMixtureOfOneHotCategorical, event_size=2, num_components=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    # CategoricalMixtureOfOneHotCategorical: `validate_args` is not exercised: Its output changes
    #     from one call to the next.
    Target(
        "Convolution1DFlipout[tensorflow_probability.python.layers]",
        partial(Convolution1DFlipout, filters=16, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "Convolution1DReparameterization[tensorflow_probability.python.layers]",
        partial(Convolution1DReparameterization, filters=16, kernel_size=3),
        [floats(4, length_6_up_to_1024, 16)],
    ),
    Target(
        "Convolution2DFlipout[tensorflow_probability.python.layers]",
        partial(Convolution2DFlipout, filters=16, kernel_size=3),
        [floats(2, side_6_to_256, side_6_to_256, 16)],
    ),
    Target(
        "Convolution2DReparameterization[tensorflow_probability.python.layers]",
        partial(Convolution2DReparameterization, filters=16, kernel_size=3),
        [floats(2, side_6_to_192, side_6_to_192, 16)],
    ),
    Target(
        "Convolution3DFlipout[tensorflow_probability.python.layers]",
        partial(Convolution3DFlipout, filters=16, kernel_size=3),
        [floats(2, side_6_to_48, side_6_to_48, side_6_to_48, 16)],
    ),
    Target(
        "Convolution3DReparameterization[tensorflow_probability.python.layers]",
        partial(Convolution3DReparameterization, filters=16, kernel_size=3),
        [floats(2, side_6_to_64, side_6_to_64, side_6_to_64, 16)],
    ),
    Target("DenseFlipout[tensorflow_probability.python.layers]", partial(DenseFlipout, units=16), [floats(4, length_6_to_1024, 16)]),
    Target(
        "DenseLocalReparameterization[tensorflow_probability.python.layers]",
        partial(DenseLocalReparameterization, units=16),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "DenseReparameterization[tensorflow_probability.python.layers]",
        partial(DenseReparameterization, units=16),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target(
        "IndependentBernoulli[tensorflow_probability.python.layers]",
        IndependentBernoulli,
        [floats(2, side_16_to_256, side_16_to_256, 1)],
    ),
    # IndependentBernoulli: `validate_args` is not exercised: Its output changes from one call to
    #     the next.
    Target("IndependentLogistic[tensorflow_probability.python.layers]", partial(IndependentLogistic, event_shape=2), [floats(4)]),
    # IndependentLogistic: `validate_args` is not exercised: Its output changes from one call to the
    #     next.
    Target("IndependentNormal[tensorflow_probability.python.layers]", partial(IndependentNormal, event_shape=2), [floats(4)]),
    # IndependentNormal: `validate_args` is not exercised: Its output changes from one call to the
    #     next.
    Target(
        "IndependentPoisson[tensorflow_probability.python.layers]",
        IndependentPoisson,
        [floats(2, side_16_to_256, side_16_to_256, 1)],
    ),
    # IndependentPoisson: `validate_args` is not exercised: Its output changes from one call to the
    #     next.
    Target(
        "MultivariateNormalTriL[tensorflow_probability.python.layers]",
        partial(MultivariateNormalTriL, event_size=2),
        [floats(2, side_16_up_to_256, side_16_up_to_256, 1)],
    ),
    Target(
        "MultivariateNormalTriL(validate_args)[tensorflow_probability.python.layers]",
        partial(MultivariateNormalTriL, event_size=2, validate_args=True),
        [floats(2, side_16_up_to_256, side_16_up_to_256, 1)],
    ),
    Target(
        "OneHotCategorical[tensorflow_probability.python.layers]",
        partial(OneHotCategorical, event_size=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    # OneHotCategorical: `validate_args` is not exercised: Its output changes from one call to the
    #     next.
    Target("VariableLayer[tensorflow_probability.python.layers]", partial(VariableLayer, shape=1), [floats(4, length_6_to_1024, 16)]),
]

# Not covered: AutoregressiveTransform(made=AutoregressiveNetwork(params=2, hidden_units=[10],
#     activation="relu"))(floats(4, 6, 16)): AttributeError: Tensor.name is undefined when eager
#     execution is enabled. None of 136 guesses ran.
# Complete this target, and remove the comment signs:
# from tensorflow_probability.python.bijectors.masked_autoregressive import AutoregressiveNetwork
# from tensorflow_probability.python.layers import AutoregressiveTransform
# from keras_conformance import Target, floats
# def build_AutoregressiveTransform(**options):
#     return AutoregressiveTransform(
#         made=AutoregressiveNetwork(params=2, hidden_units=[10], activation="relu", **options),
#         **options,
#     )
# TARGETS += [Target("AutoregressiveTransform", build_AutoregressiveTransform, [floats(4, 6, 16)])]

# Not covered: DenseVariational(units=16, make_posterior_fn=keras.activations.tanh,
#     make_prior_fn=keras.activations.tanh)(floats(4, 6, 16)): TypeError: Too many arguments were
#     given. Expected 1 but got 3. None of 524 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# import tensorflow as tf
# from tensorflow_probability.python.layers import DenseVariational
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "DenseVariational",
#     partial(DenseVariational, units=16, make_posterior_fn=tf.keras.activations.tanh, make_prior_fn=tf.keras.activations.tanh),
#     [floats(4, 6, 16)],
# )]

# Not covered: DistributionLambda(make_distribution_fn=keras.activations.tanh)(floats(4, 6, 16)):
#     AttributeError: 'tensorflow.python.framework.ops.EagerTensor' object has no attribute
#     'reparameterization_type'. None of 232 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# import tensorflow as tf
# from tensorflow_probability.python.layers import DistributionLambda
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "DistributionLambda",
#     partial(DistributionLambda, make_distribution_fn=tf.keras.activations.tanh),
#     [floats(4, 6, 16)],
# )]

# Not covered: KLDivergenceAddLoss(distribution_b=2)(floats(4, 6, 16)): AttributeError:
#     'tensorflow.python.framework.ops.EagerTensor' object has no attribute 'log_prob'. None of 205
#     guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_probability.python.layers import KLDivergenceAddLoss
# from keras_conformance import Target, floats
# TARGETS += [Target(
#     "KLDivergenceAddLoss",
#     partial(KLDivergenceAddLoss, distribution_b=2),
#     [floats(4, 6, 16)],
# )]

# Not covered: MixtureLogistic(num_components=2)(floats(4, 6, 16)): InvalidArgumentError: Number of
#     ways to split should evenly divide the split dimension, but got split_dim 3 (size = 7) and
#     num_split 2. None of 240 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_probability.python.layers import MixtureLogistic
# from keras_conformance import Target, floats
# TARGETS += [Target("MixtureLogistic", partial(MixtureLogistic, num_components=2), [floats(4, 6, 16)])]

# Not covered: MixtureNormal(num_components=2)(floats(4, 6, 16)): InvalidArgumentError: Number of
#     ways to split should evenly divide the split dimension, but got split_dim 3 (size = 7) and
#     num_split 2. None of 240 guesses ran.
# Complete this target, and remove the comment signs:
# from functools import partial
# from tensorflow_probability.python.layers import MixtureNormal
# from keras_conformance import Target, floats
# TARGETS += [Target("MixtureNormal", partial(MixtureNormal, num_components=2), [floats(4, 6, 16)])]

# Not covered: MixtureSameFamily(num_components=2, component_layer=keras.layers.Dense(16))(floats(4,
#     6, 16)): AttributeError: 'tensorflow.python.framework.ops.EagerTensor' object has no attribute
#     'batch_shape'. None of 544 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_probability.python.layers import MixtureSameFamily
# from keras_conformance import Target, floats
# def build_MixtureSameFamily(**options):
#     return MixtureSameFamily(
#         num_components=2,
#         component_layer=tf.keras.layers.Dense(16, **options),
#         **options,
#     )
# TARGETS += [Target("MixtureSameFamily", build_MixtureSameFamily, [floats(4, 6, 16)])]

# Not covered: VariationalGaussianProcess(num_inducing_points=2,
#     kernel_provider=keras.layers.Dense(16)): AttributeError: 'Dense' object has no attribute
#     'kernel'. None of 2 guesses ran.
# Complete this target, and remove the comment signs:
# import tensorflow as tf
# from tensorflow_probability.python.layers import VariationalGaussianProcess
# from keras_conformance import Target, floats
# def build_VariationalGaussianProcess(**options):
#     return VariationalGaussianProcess(
#         num_inducing_points=2,
#         kernel_provider=tf.keras.layers.Dense(16, **options),
#         **options,
#     )
# TARGETS += [Target("VariationalGaussianProcess", build_VariationalGaussianProcess, [floats(4, 6, 16)])]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AutoregressiveTransform": "tensorflow_probability.python.layers.AutoregressiveTransform",
    "CategoricalMixtureOfOneHotCategorical": "tensorflow_probability.python.layers.CategoricalMixtureOfOneHotCategorical",
    "Convolution1DFlipout": "tensorflow_probability.python.layers.conv_variational.Conv1DFlipout",
    "Convolution1DReparameterization": "tensorflow_probability.python.layers.conv_variational.Conv1DReparameterization",
    "Convolution2DFlipout": "tensorflow_probability.python.layers.conv_variational.Conv2DFlipout",
    "Convolution2DReparameterization": "tensorflow_probability.python.layers.conv_variational.Conv2DReparameterization",
    "Convolution3DFlipout": "tensorflow_probability.python.layers.conv_variational.Conv3DFlipout",
    "Convolution3DReparameterization": "tensorflow_probability.python.layers.conv_variational.Conv3DReparameterization",
    "DenseFlipout": "tensorflow_probability.python.layers.DenseFlipout",
    "DenseLocalReparameterization": "tensorflow_probability.python.layers.DenseLocalReparameterization",
    "DenseReparameterization": "tensorflow_probability.python.layers.DenseReparameterization",
    "DenseVariational": "tensorflow_probability.python.layers.DenseVariational",
    "DistributionLambda": "tensorflow_probability.python.layers.DistributionLambda",
    "IndependentBernoulli": "tensorflow_probability.python.layers.IndependentBernoulli",
    "IndependentLogistic": "tensorflow_probability.python.layers.IndependentLogistic",
    "IndependentNormal": "tensorflow_probability.python.layers.IndependentNormal",
    "IndependentPoisson": "tensorflow_probability.python.layers.IndependentPoisson",
    "KLDivergenceAddLoss": "tensorflow_probability.python.layers.KLDivergenceAddLoss",
    "MixtureLogistic": "tensorflow_probability.python.layers.MixtureLogistic",
    "MixtureNormal": "tensorflow_probability.python.layers.MixtureNormal",
    "MixtureSameFamily": "tensorflow_probability.python.layers.MixtureSameFamily",
    "MultivariateNormalTriL": "tensorflow_probability.python.layers.MultivariateNormalTriL",
    "OneHotCategorical": "tensorflow_probability.python.layers.OneHotCategorical",
    "VariableLayer": "tensorflow_probability.python.layers.VariableLayer",
    "VariationalGaussianProcess": "tensorflow_probability.python.layers.VariationalGaussianProcess",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 7e45009f097c7a81
