"""Stock layers fail only where a plain script, with no harness in it, shows a real fault."""

import numpy as np
import pytest
import tensorflow as tf

from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16, MIXED_POLICIES
from conformance.results.cells import ERROR, FAIL, WARN
from tests.support.controls import CONTROLS
from tests.support.speed import slow_unless
from tests.support.verdicts import outcomes

layers = tf.keras.layers
NO_BFLOAT16_WARP = {(check, MIXED_BFLOAT16) for check in ("forward", "inputs", "override")}
REAL_FAULTS = {
    "RandomRotation": NO_BFLOAT16_WARP,
    "RandomZoom": NO_BFLOAT16_WARP,
    "Discretization": {("forward", policy) for policy in MIXED_POLICIES},
    "CategoryEncoding": {("override", policy) for policy in MIXED_POLICIES},
}
FLOAT16_RANGE = {("stress", MIXED_FLOAT16)}
REAL_LIMITS = {
    "Dense(regularized)": FLOAT16_RANGE,
    "GroupNormalization": FLOAT16_RANGE,
    "UnitNormalization": FLOAT16_RANGE,
    "Attention": FLOAT16_RANGE,
    "MultiHeadAttention": FLOAT16_RANGE,
    "Dot": FLOAT16_RANGE,
    "Dot(cosine)": FLOAT16_RANGE,
    "ELU": {("stress", MIXED_BFLOAT16)},
    "Activation(selu)": {("stress", MIXED_BFLOAT16)},
    "Activation(softplus)": {("forward", MIXED_BFLOAT16)},
}
ONE_OF_EACH_FAMILY = (
    "Dense(regularized)",
    "Embedding",
    "Conv2D",
    "MaxPooling2D",
    "BatchNormalization(image)",
    "SimpleRNN",
    "Attention",
    "Softmax",
    "Dropout",
    "Add",
    "Discretization",
)


@pytest.mark.slow
@pytest.mark.parametrize(
    "target",
    slow_unless(lambda target: target.name in ONE_OF_EACH_FAMILY, CONTROLS),
    ids=lambda target: target.name,
)
def test_a_stock_layer_fails_and_warns_only_where_it_should(target):
    expected = {
        **dict.fromkeys(REAL_LIMITS.get(target.name, ()), WARN),
        **dict.fromkeys(REAL_FAULTS.get(target.name, ()), FAIL),
    }
    found = {key: o for key, o in outcomes(target).items() if o.status in (FAIL, ERROR, WARN)}
    messages = [outcome.message for outcome in found.values()]
    assert {key: outcome.status for key, outcome in found.items()} == expected, messages


@pytest.fixture
def set_policy():
    before = tf.keras.mixed_precision.global_policy()
    yield tf.keras.mixed_precision.set_global_policy
    tf.keras.mixed_precision.set_global_policy(before)


@pytest.mark.parametrize("layer", [layers.RandomRotation, layers.RandomZoom])
def test_image_warps_really_have_no_bfloat16_op(layer):
    images = tf.ones((2, 8, 8, 3))
    assert layer(0.2, dtype=MIXED_FLOAT16)(images, training=True).shape == images.shape
    with pytest.raises(tf.errors.InvalidArgumentError, match="bfloat16 is not in the list"):
        layer(0.2, dtype=MIXED_BFLOAT16)(images, training=True)


@pytest.mark.parametrize("policy", MIXED_POLICIES)
def test_discretization_really_rejects_16_bit_inputs_and_a_mixed_dtype(policy, set_policy):
    def after_dense():
        return layers.Discretization([0.0])(layers.Dense(2)(tf.ones((2, 2))))

    assert after_dense().shape == (2, 2)
    with pytest.raises(TypeError, match=policy):
        layers.Discretization([0.0], dtype=policy)
    set_policy(policy)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in the list of allowed values"):
        after_dense()


@pytest.mark.parametrize("policy", MIXED_POLICIES)
def test_category_encoding_really_crashes_with_a_mixed_dtype(policy):
    assert layers.CategoryEncoding(4, dtype="float32")([[1, 2]]).shape == (1, 4)
    with pytest.raises(tf.errors.InvalidArgumentError, match="not in the list of allowed values"):
        layers.CategoryEncoding(4, dtype=policy)([[1, 2]])


def large(*shape, std=300):
    return tf.constant(np.random.RandomState(0).normal(0, std, shape), tf.float32)


def penalty(layer, x):
    layer(x)
    return layer.losses[0]


@pytest.mark.parametrize(
    "script",
    [
        lambda d: penalty(layers.Dense(8, activity_regularizer="l2", dtype=d), large(8, 16)),
        lambda d: layers.UnitNormalization(dtype=d)(tf.zeros((1, 4))),
        lambda d: layers.Dot(1, normalize=True, dtype=d)([tf.zeros((1, 4))] * 2),
        lambda d: layers.Dot(1, dtype=d)([large(8, 16)] * 2),
        lambda d: layers.Attention(dtype=d)([large(2, 6, 8)] * 2),
        lambda d: layers.MultiHeadAttention(2, 4, dtype=d)(*[large(2, 6, 8, std=1000)] * 2),
    ],
    ids=["regularizer", "unit norm", "cosine", "dot", "attention", "multi-head attention"],
)
def test_the_float16_limits_are_real(script, set_policy):
    assert np.isfinite(script("float32")).all()
    set_policy(MIXED_FLOAT16)
    assert not np.isfinite(script(MIXED_FLOAT16)).all()


@pytest.mark.parametrize("name", ["elu", "selu"])
def test_an_elu_really_loses_small_negative_inputs_in_bfloat16(name):
    x = tf.constant([-1e-3])
    assert layers.Activation(name)(x) < 0
    assert layers.Activation(name, dtype=MIXED_BFLOAT16)(x) == 0


def test_group_normalization_really_gives_zeros_for_large_inputs():
    x = large(2, 8, 8, 4)
    assert np.std(layers.GroupNormalization(2)(x)) == pytest.approx(1, abs=0.01)
    assert not np.any(layers.GroupNormalization(2, dtype=MIXED_FLOAT16)(x))
