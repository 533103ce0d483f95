"""The three public helpers on Keras 3, in the ways that real training code uses them."""

import keras
import numpy as np
import pytest
from keras import layers, ops

from conformance import ConformanceError, cast_inputs, in_float32, keep_float32

policies, FRAMEWORK = keras.mixed_precision, keras.backend.backend()
X = np.random.RandomState(0).normal(size=(32, 4)).astype("float32")
Y = X.sum(axis=1, keepdims=True)


@pytest.fixture(autouse=True)
def mixed_policy():
    policies.set_global_policy("mixed_float16")
    keras.utils.set_random_seed(0)
    yield
    left = policies.global_policy().name
    policies.set_global_policy("float32")
    assert left == "mixed_float16"


def dtype(tensor):
    return keras.backend.standardize_dtype(tensor.dtype)


def values(tensor):
    return ops.convert_to_numpy(ops.cast(tensor, "float32"))


@keras.saving.register_keras_serializable("helpers")
class Fragile(layers.Layer):
    """Overflows in float16, in a sublayer that it makes in each call."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = layers.Dense(4)

    def build(self, shape):
        self.dense.build(shape)

    def call(self, x):
        return layers.Activation("linear")(self.dense(x) * 1e6) / 1e6


class Add(layers.Layer):
    def __init__(self, **options):
        super().__init__(**{**options, "autocast": False})

    def call(self, x, y, scale=1):
        return (x + y) * scale


class Lazy(layers.Layer):
    def build(self, shape):
        self.blocks = [layers.Dense(4), Fragile()]
        for block in self.blocks:
            block.build(shape)

    def call(self, x):
        return x + self.blocks[1](self.blocks[0](x))


class Phase(layers.Layer):
    def call(self, x, training=None):
        return x + 1 if training else x


class MaskedSum(layers.Layer):
    def call(self, x, mask=None):
        return ops.sum(x if mask is None else x * ops.cast(mask, x.dtype)[..., None], axis=1)

    def compute_mask(self, x, mask):
        return None


class Pool(MaskedSum):
    """Leaves the mask to its sublayer."""

    def __init__(self):
        super().__init__(autocast=False)
        self.pool = MaskedSum()

    def call(self, x):
        return self.pool(x)


def functional(make, arity=1):
    x = keras.Input((4,))
    hidden = make()(layers.Dense(4)(x), *[x] * (arity - 1))
    return keras.Model(x, layers.Dense(1, dtype="float32")(hidden))


def sequential():
    return keras.Sequential([layers.Dense(4), layers.Dense(4), Fragile(), layers.Dense(1)])


def kept(paths=("layers.2",)):
    return keep_float32(functional(Fragile), *paths)


MODELS = {
    "in_float32": lambda: functional(lambda: in_float32(Fragile)),
    "cast_inputs": lambda: functional(lambda: cast_inputs(Add()), arity=2),
    "keep_float32": kept,
    "keep_float32 in Sequential": lambda: keep_float32(sequential(), "layers.2"),
    "keep_float32 before build": lambda: functional(lambda: keep_float32(Lazy(), "blocks.1")),
}


def test_the_layers_here_break_without_help():
    for model in (functional(Fragile), functional(Lazy), sequential()):
        assert not np.isfinite(values(model(X))).all()


@pytest.mark.parametrize(
    "name", [n if n == "keep_float32" else pytest.param(n, marks=pytest.mark.slow) for n in MODELS]
)
def test_a_compiled_fit_learns_with_loss_scaling(name):
    model = MODELS[name]()
    model.compile(keras.optimizers.Adam(0.05), "mse", jit_compile=FRAMEWORK != "torch")
    losses = model.fit(X, Y, batch_size=8, epochs=15, verbose=0).history["loss"]
    assert isinstance(model.optimizer, policies.LossScaleOptimizer)
    assert losses[-1] < losses[0] / 10


@pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))
def test_weights_come_back_from_a_keras_file(make, tmp_path):
    model, other = make(), make()
    expected, _ = values(model(X)), other(X)
    model.save(tmp_path / "model.keras")
    other.load_weights(tmp_path / "model.keras")
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(values(other(X)), expected)


@pytest.mark.parametrize("make", [lambda: functional(Fragile), sequential])
def test_a_loaded_model_can_be_helped_and_saved_again(make, tmp_path):
    model, path = make(), tmp_path / "model.keras"
    model(X)
    model.save(path)
    helped = keep_float32(keras.saving.load_model(path), "layers.2")
    expected = values(keep_float32(model, "layers.2")(X))
    assert np.isfinite(expected).all()
    np.testing.assert_array_equal(values(helped(X)), expected)
    whole = in_float32(lambda: keras.saving.load_model(path))
    np.testing.assert_allclose(values(whole(X * 1e6)) / 1e6, expected, atol=0.02)
    whole.save(path)
    assert len(keras.saving.load_model(path).weights) == len(model.weights)


@pytest.mark.skipif(FRAMEWORK != "tensorflow", reason="Needs TensorFlow.")
def test_a_saved_model_holds_the_casts(tmp_path):
    model, path = kept(), str(tmp_path / "model")
    expected = values(model(X))
    model.export(path, verbose=False)
    loaded = __import__(FRAMEWORK).saved_model.load(path)
    np.testing.assert_allclose(loaded.serve(X), expected, atol=0.01)


def test_in_float32_keeps_the_class_and_returns_float32():
    layer = in_float32(Lazy)
    output = layer(ops.cast(X, "float16"))
    assert (type(layer), dtype(output)) == (Lazy, "float32")
    assert np.isfinite(values(output)).all()
    assert {block.compute_dtype for block in layer.blocks} == {"float32"}


def test_float64_is_left_alone():
    assert in_float32(lambda: layers.Dense(2, dtype="float64")).compute_dtype == "float64"
    assert in_float32(lambda: lambda x: x)(np.ones(2)).dtype == np.float64


def test_cast_inputs_reaches_keywords_nests_and_arrays():
    assert dtype(cast_inputs(Add())(X, X, scale=X)) == "float16"
    assert dtype(cast_inputs(Add(dtype="float32"))(*[ops.cast(X, "float16")] * 2)) == "float32"
    nest = cast_inputs(lambda nest: nest)({"x": [X], "ids": ops.arange(2), "name": "a"})
    assert (dtype(nest["x"][0]), dtype(nest["ids"]), nest["name"]) == ("float16", "int32", "a")


HELPED = {
    "in_float32": in_float32,
    "cast_inputs": lambda build: cast_inputs(build()),
    "keep_float32": lambda build: keep_float32(keras.Sequential([build()]), "layers.0"),
}
each_helper = pytest.mark.parametrize("helped", HELPED.values(), ids=list(HELPED))


@each_helper
def test_training_arrives(helped):
    model = keras.Sequential([helped(Phase)])
    assert [values(model(np.zeros((1, 1)), training=flag)) for flag in (False, True)] == [0, 1]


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


@pytest.mark.parametrize("path", ["blocks.0", "blocks.1"])
def test_a_kept_sublayer_returns_the_compute_dtype_also_symbolically(path):
    layer = keep_float32(Lazy(), path)
    assert dtype(layer(X)) == "float16"
    for index, block in enumerate(layer.blocks):
        assert (block.compute_dtype == "float32") is path.endswith(str(index))
        assert dtype(block(keras.Input((4,)))) == dtype(block(X)) == "float16"


def test_a_kept_scalar_stays_float32():
    class Total(layers.Layer):
        def call(self, x):
            return ops.sum(x * 0 + 1e4)

    assert values(keep_float32(keras.Sequential([Total()]), "layers.0")(X)) == 1e4 * X.size


@pytest.mark.parametrize("paths", [("layers.2.dense", "layers.2"), ("layers.2",) * 2])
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


def test_a_quantized_sublayer_stays_quantized():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(4, dtype="mixed_bfloat16")])
    model.layers[0].quantize("int8")
    before = values(model(X))
    keep_float32(model, "layers.0")
    assert (model.layers[0].dtype_policy.name, dtype(model(X))) == ("int8_from_float32", "bfloat16")
    np.testing.assert_allclose(values(model(X)), before, atol=0.1)


def test_a_layers_other_methods_are_covered():
    class Scorer(layers.Layer):
        def score(self, x, y):
            return layers.Activation("linear")(x * 1e6) + y

    half, full = ops.cast(X, "float16"), ops.convert_to_tensor(X)
    assert np.isfinite(values(in_float32(Scorer).score(half, full))).all()
    assert dtype(cast_inputs(Scorer()).score(full, full)) == "float16"


def test_a_metric_stays_its_owners():
    class Squares(keras.metrics.Sum):
        def update_state(self, x):
            super().update_state(x * x)

    owner = layers.Layer()
    owner.squares = in_float32(Squares)
    assert values(owner.metrics[0](ops.full((1,), 1000, "float16"))) == 1e6


@pytest.mark.skipif(FRAMEWORK == "jax", reason="JAX has no modules of its own.")
def test_a_frameworks_module_keeps_its_variables():
    native = __import__(FRAMEWORK)
    if FRAMEWORK == "torch":
        owner = layers.Layer()
        owner.inner = module = in_float32(lambda: native.nn.Linear(4, 1, bias=False))
    else:

        class Scale(native.Module):
            def __init__(self):
                self.factor = native.Variable(2.0)
                super().__init__()

            def __call__(self, x):
                return x * self.factor

        owner = module = in_float32(Scale)
    assert dtype(module(ops.cast(X, "float16"))) == "float32"
    assert len(owner.trainable_variables) == 1


def test_a_function_gets_the_unrounded_weights_of_its_mixed_caller():
    multiply = in_float32(lambda: ops.multiply)

    class Caller(layers.Layer):
        def build(self, shape):
            self.w = self.add_weight(shape=(), initializer=keras.initializers.Constant(1.0001))

        def call(self, x):
            return multiply(x, self.w)

    assert values(Caller()(ops.ones(()))) == np.float32(1.0001)


def test_a_function_can_be_part_of_a_functional_model():
    model = functional(lambda: in_float32(lambda: lambda x: x * 1e6 / 1e6))
    assert np.isfinite(model.predict_on_batch(X)).all()


def test_the_policy_comes_back_after_an_error():
    with pytest.raises(ZeroDivisionError):
        in_float32(lambda: lambda: 1 / 0)()
    assert policies.global_policy().name == "mixed_float16"


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: in_float32(Fragile()), "in_float32(lambda"),
        (lambda: in_float32(lambda: keras.Input((1,))), "got a KerasTensor"),
        (lambda: cast_inputs(Add), "got the class Add"),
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
