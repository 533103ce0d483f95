"""Targets that `conformance scan tensorflow_lattice` found.

They cover 13 of 13 layer classes (100%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import numpy as np
import tensorflow as tf
from tensorflow_lattice.layers import (
    Aggregation,
    CDF,
    CategoricalCalibration,
    KroneckerFactoredLattice,
    Lattice,
    Linear,
    PWLCalibration,
    ParallelCombination,
    RTL,
)
from tensorflow_lattice.python.configs import (
    AggregateFunctionConfig,
    CalibratedLatticeConfig,
    CalibratedLatticeEnsembleConfig,
    CalibratedLinearConfig,
    FeatureConfig,
    RegularizerConfig,
)
from tensorflow_lattice.python.premade import (
    AggregateFunction,
    CalibratedLattice,
    CalibratedLatticeEnsemble,
    CalibratedLinear,
)

import keras_conformance as conformance
from keras_conformance import Target, floats, free, ints

batch_4_to_1024 = free("batch", 4, up_to=1024, down_to=4)
length_6_to_1024 = free("length", 6, up_to=1024, down_to=2)


def as_ragged(x):
    """Each row is one step shorter than the one before."""
    rows, steps = tf.shape(x)[0], tf.shape(x)[1]
    return tf.RaggedTensor.from_tensor(x, lengths=steps - tf.range(rows) % steps)


def build_AggregateFunction(**options):
    return AggregateFunction(
        model_config=AggregateFunctionConfig(feature_configs=[FeatureConfig(name="numerical_1", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="numerical_2", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="categorical", lattice_size=2, num_buckets=2, monotonicity=[(0, 1)])], regularizer_configs=[RegularizerConfig(name="calib_hessian", l2=0.0001), RegularizerConfig(name="torsion", l2=0.001)], middle_calibration=True, middle_monotonicity="increasing", output_min=0.0, output_max=1.0, output_calibration=True, output_calibration_num_keypoints=5, output_initialization=[-2.0, -1.0, 0.0, 1.0, 2.0]),
        **options,
    )


def call_AggregateFunction(layer, inputs, training=None):
    return layer(
        [as_ragged(inputs[0]), as_ragged(inputs[1]), as_ragged(inputs[2])],
        training=training,
    )


def build_Aggregation(**options):
    return Aggregation(model=tf.keras.Sequential([tf.keras.layers.Dense(16, **options)]), **options)


def call_Aggregation(layer, inputs):
    return layer(as_ragged(inputs))


def build_CalibratedLattice(**options):
    return CalibratedLattice(
        model_config=CalibratedLatticeConfig(feature_configs=[FeatureConfig(name="numerical_1", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="numerical_2", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="categorical", lattice_size=2, num_buckets=2, monotonicity=[(0, 1)])], regularizer_configs=[RegularizerConfig(name="calib_wrinkle", l2=0.001), RegularizerConfig(name="torsion", l2=0.001)], output_min=0.0, output_max=1.0, output_calibration=True, output_calibration_num_keypoints=5, output_initialization=[-2.0, -1.0, 0.0, 1.0, 2.0]),
        **options,
    )


def build_CalibratedLatticeEnsemble(**options):
    return CalibratedLatticeEnsemble(
        model_config=CalibratedLatticeEnsembleConfig(feature_configs=[FeatureConfig(name="numerical_1", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="numerical_2", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="categorical", lattice_size=2, num_buckets=2, monotonicity=[(0, 1)])], lattices=[["numerical_1", "categorical"], ["numerical_2", "categorical"]], num_lattices=2, lattice_rank=2, separate_calibrators=True, regularizer_configs=[RegularizerConfig(name="calib_hessian", l2=0.001), RegularizerConfig(name="torsion", l2=0.0001)], output_min=-1.0, output_max=1.0, output_calibration=True, output_calibration_num_keypoints=5, output_initialization=[-2.0, -1.0, 0.0, 1.0, 2.0]),
        **options,
    )


def build_CalibratedLinear(**options):
    return CalibratedLinear(
        model_config=CalibratedLinearConfig(feature_configs=[FeatureConfig(name="numerical_1", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="numerical_2", lattice_size=2, pwl_calibration_input_keypoints=np.linspace(0.0, 1.0, num=10)), FeatureConfig(name="categorical", lattice_size=2, num_buckets=2, monotonicity=[(0, 1)])], regularizer_configs=[RegularizerConfig(name="calib_hessian", l2=0.0001), RegularizerConfig(name="torsion", l2=0.001)], use_bias=True, output_min=0.0, output_max=1.0, output_calibration=True, output_calibration_num_keypoints=5, output_initialization=[-2.0, -1.0, 0.0, 1.0, 2.0]),
        **options,
    )


def build_Lattice(**options):
    return Lattice(lattice_sizes=[2, 2, 3, 4, 2, 2, 3], **options)


def build_PWLCalibration(**options):
    return PWLCalibration(
        input_keypoints=np.linspace(1.0, 4.0, num=4),
        output_min=0.0,
        output_max=2.0,
        monotonicity="increasing",
        kernel_regularizer=("hessian", 0.0, 0.0001),
        **options,
    )


def build_ParallelCombination(**options):
    return ParallelCombination(
        calibration_layers=[tf.keras.layers.Dense(16, **options), tf.keras.layers.Dense(16, **options)],
        **options,
    )


def build_ParallelCombination_example(**options):
    return ParallelCombination(
        calibration_layers=[tf.keras.layers.Dense(16, **options), tf.keras.layers.Dense(16, **options)],
        single_output=False,
        **options,
    )


TARGETS = [
    Target(
        "AggregateFunction[tensorflow_lattice]",
        build_AggregateFunction,
        [[floats(4, length_6_to_1024), floats(4, length_6_to_1024), ints(4, length_6_to_1024, high=2)]],
        call=call_AggregateFunction,
    ),
    Target(
        "Aggregation[tensorflow_lattice]",
        build_Aggregation,
        [floats(4, length_6_to_1024, 16)],
        call=call_Aggregation,
    ),
    Target(
        "CDF[tensorflow_lattice]",
        partial(CDF, num_keypoints=10, units=10, activation="sigmoid", reduction="mean", input_scaling_type="fixed", sparsity_factor=1),
        [floats(batch_4_to_1024, 16)],
    ),
    Target(
        "CalibratedLattice[tensorflow_lattice]",
        build_CalibratedLattice,
        [[floats(batch_4_to_1024, 1), floats(batch_4_to_1024, 1), ints(batch_4_to_1024, 1, high=2)]],
    ),
    Target(
        "CalibratedLatticeEnsemble[tensorflow_lattice]",
        build_CalibratedLatticeEnsemble,
        [[floats(batch_4_to_1024, 1), floats(batch_4_to_1024, 1), ints(batch_4_to_1024, 1, high=2)]],
    ),
    Target(
        "CalibratedLinear[tensorflow_lattice]",
        build_CalibratedLinear,
        [[floats(batch_4_to_1024, 1), ints(batch_4_to_1024, 1, high=6), ints(batch_4_to_1024, 1, high=2)]],
    ),
    Target(
        "CategoricalCalibration[tensorflow_lattice]",
        partial(CategoricalCalibration, num_buckets=16),
        [ints(batch_4_to_1024, 1, high=6)],
    ),
    Target(
        "CategoricalCalibration(example)[tensorflow_lattice]",
        partial(CategoricalCalibration, num_buckets=16, kernel_initializer="constant"),
        [ints(batch_4_to_1024, 1, high=6)],
    ),
    Target(
        "KroneckerFactoredLattice[tensorflow_lattice]",
        partial(KroneckerFactoredLattice, lattice_sizes=2),
        [floats(4, length_6_to_1024, 16)],
    ),
    Target("Lattice[tensorflow_lattice]", build_Lattice, [floats(4, length_6_to_1024, 7)]),
    Target("Linear[tensorflow_lattice]", partial(Linear, num_input_dims=16), [floats(batch_4_to_1024, 16)]),
    Target(
        "Linear(example)[tensorflow_lattice]",
        partial(Linear, num_input_dims=16, monotonicities="increasing"),
        [floats(batch_4_to_1024, 16)],
    ),
    Target("PWLCalibration[tensorflow_lattice]", build_PWLCalibration, [floats(batch_4_to_1024, 1)]),
    # PWLCalibration: `is_cyclic` is not exercised: ValueError: 'is_cyclic' can not be specified
    #     together with 'monotonicity'(1) or 'convexity'(0).
    # PWLCalibration: `impute_missing` is not exercised: ValueError: PWLCalibration layer is
    #     configured to impute missing but no 'missing_input_value' specified and 'is_missing'
    #     tensor is not given.
    Target("ParallelCombination[tensorflow_lattice]", build_ParallelCombination, [floats(batch_4_to_1024, 2)]),
    Target(
        "ParallelCombination(example)[tensorflow_lattice]",
        build_ParallelCombination_example,
        [floats(batch_4_to_1024, 2)],
    ),
    Target("RTL[tensorflow_lattice]", partial(RTL, num_lattices=2, lattice_rank=5), [floats(batch_4_to_1024, 5)]),
]

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "AggregateFunction": "tensorflow_lattice.python.premade.AggregateFunction",
    "Aggregation": "tensorflow_lattice.python.aggregation_layer.Aggregation",
    "CDF": "tensorflow_lattice.python.cdf_layer.CDF",
    "CalibratedLattice": "tensorflow_lattice.python.premade.CalibratedLattice",
    "CalibratedLatticeEnsemble": "tensorflow_lattice.python.premade.CalibratedLatticeEnsemble",
    "CalibratedLinear": "tensorflow_lattice.python.premade.CalibratedLinear",
    "CategoricalCalibration": "tensorflow_lattice.python.categorical_calibration_layer.CategoricalCalibration",
    "KroneckerFactoredLattice": "tensorflow_lattice.python.kronecker_factored_lattice_layer.KroneckerFactoredLattice",
    "Lattice": "tensorflow_lattice.python.lattice_layer.Lattice",
    "Linear": "tensorflow_lattice.python.linear_layer.Linear",
    "PWLCalibration": "tensorflow_lattice.python.pwl_calibration_layer.PWLCalibration",
    "ParallelCombination": "tensorflow_lattice.python.parallel_combination_layer.ParallelCombination",
    "RTL": "tensorflow_lattice.python.rtl_layer.RTL",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 6cd1a31b15c7121f
