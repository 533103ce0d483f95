"""The three public helpers, in the ways that real training code uses them on any Keras."""

import numpy as np
import pytest

from conformance import ConformanceError, cast_inputs, in_float32, keep_float32
from tests.support.helped import (
    IS_KERAS_3,
    Add,
    Fragile,
    Lazy,
    X,
    dtype,
    each_helper,
    each_model,
    functional,
    kept,
    keras,
    layers,
    ops,
    policies,
    sequential,
    total,
    under_mixed_float16,
    values,
)

mixed_policy = pytest.fixture(autouse=True)(under_mixed_float16)


class MaskedSum(layers.Layer):
    def call(self, x, mask=None):
        return total(x if mask is None else x * ops.cast(mask, x.dtype)[..., None], axis=1)

    def compute_mask(self, x, mask):
        return None


class Pool(MaskedSum if IS_KERAS_3 else layers.Layer):
    """Leaves the mask to its sublayer."""

    def __init__(self):
        super().__init__(autocast=not IS_KERAS_3)
        self.pool = MaskedSum()

    def call(self, x):
        return self.pool(x)


def test_the_layers_here_break_without_help():
    for model in (functional(Fragile), functional(Lazy), sequential()):
        assert not np.isfinite(values(model(X))).all()


@each_model
def test_weights_come_back_from_a_keras_file(make, tmp_path):
    model, other = make(), make()
    expected, _ = values(model(X)), other(X)
    model.save(str(tmp_path / "model.keras"))
    other.load_weights(str(tmp_path / "model.keras"))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(values(other(X)), expected)


def test_in_float32_keeps_the_class_and_returns_float32():
    layer = in_float32(Lazy)
    output = layer(ops.cast(X, "float16"))
    assert (type(layer), dtype(output)) == (Lazy, "float32")
    assert np.isfinite(values(output)).all()
    assert {block.compute_dtype for block in layer.blocks} == {"float32"}


def test_cast_inputs_reaches_keywords_nests_and_arrays():
    tensor, ids = ops.convert_to_tensor(X), ops.convert_to_tensor([0, 1], "int32")
    assert dtype(cast_inputs(Add())(X, tensor, scale=X)) == "float16"
    nest = cast_inputs(lambda nest: nest)({"x": [X, tensor], "ids": ids, "name": "a"})
    assert list(map(dtype, nest["x"])) == ["float16", "float16"]
    assert (dtype(nest["ids"]), nest["name"]) == ("int32", "a")


def test_cast_inputs_follows_the_layers_own_policy():
    half = ops.cast(X, "float16")
    assert dtype(cast_inputs(Add(dtype="float32"))(half, half)) == "float32"


@each_helper
@pytest.mark.parametrize("pool", [MaskedSum, Pool])
@pytest.mark.filterwarnings("ignore:.*does not support masking")  # Sequential's own
def test_masks_arrive(helped, pool):
    embedded = layers.Embedding(5, 3, mask_zero=True)(np.array([[2, 0, 0, 0]]))
    np.testing.assert_allclose(values(helped(pool)(embedded)), values(embedded)[:, 0], rtol=1e-3)


def test_masks_leave_a_kept_sublayer():
    embedding = layers.Embedding(5, 3, mask_zero=True)
    model = keep_float32(keras.Sequential([embedding, MaskedSum()]), "layers.0")
    expected = values(embedding(np.array([2])))
    np.testing.assert_array_equal(values(model(np.array([[2, 0, 0]]))), expected)


def test_a_kept_scalar_stays_float32():
    class Total(layers.Layer):
        def call(self, x):
            return total(x * 0 + 1e4)

    assert values(keep_float32(keras.Sequential([Total()]), "layers.0")(X)) == 1e4 * X.size


@pytest.mark.parametrize(
    "paths", [("layers.2", "layers.2.dense"), ("layers.2.dense", "layers.2"), ("layers.2",) * 2]
)
def test_overlapping_paths_do_not_round_in_between(paths):
    model, expected = kept(paths), kept()
    expected.set_weights(model.get_weights())
    np.testing.assert_array_equal(values(model(X)), values(expected(X)))
    assert dtype(model.layers[2](X)) == "float16"


def test_a_model_that_was_already_traced_is_traced_again():
    model = functional(Fragile)
    before = model.predict_on_batch(X)
    keep_float32(model, "layers.2")
    assert not np.allclose(before, values(model(X)), atol=0.02)
    assert np.allclose(model.predict_on_batch(X), values(model(X)), atol=0.02)


def test_a_layers_other_methods_are_covered():
    class Scorer(layers.Layer):
        def score(self, x, y):
            return layers.Activation("linear")(x * 1e6) + y

    half, full = ops.cast(X, "float16"), ops.convert_to_tensor(X)
    assert np.isfinite(values(in_float32(Scorer).score(half, full))).all()
    assert dtype(cast_inputs(Scorer()).score(full, full)) == "float16"


def test_the_policy_comes_back_after_an_error():
    with pytest.raises(ZeroDivisionError):
        in_float32(lambda: lambda: 1 / 0)()
    assert policies.global_policy().name == "mixed_float16"


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: in_float32(Fragile()), "in_float32(lambda"),
        (lambda: in_float32(lambda: None), "got a NoneType"),
        (lambda: in_float32(lambda: keras.Input((1,))), "got a KerasTensor"),
        (lambda: cast_inputs(Add), "got the class Add"),
        (lambda: keep_float32(Fragile()), "Name each sublayer"),
        (lambda: keep_float32(Fragile(), ["dense"]), "Name each sublayer"),
        (lambda: keep_float32(Fragile, "dense"), "Pass the model"),
        (lambda: keep_float32(Lazy(), "blocks.7")(X), "blocks.0, blocks.1"),
        (lambda: keep_float32(sequential(), "layers.7"), "layers.3"),
        (lambda: keep_float32(functional(Fragile), "layers.2.dens"), "mean 'layers.2.dense'?"),
    ],
)
def test_misuse_names_the_fix(use, words):
    with pytest.raises(ConformanceError) as raised:
        use()
    assert words in str(raised.value)
