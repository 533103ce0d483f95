"""The three public helpers, in the ways that real training code uses them."""

import copy
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf

from conformance import ConformanceError, cast_inputs, in_float32, keep_float32

layers, policies = tf.keras.layers, tf.keras.mixed_precision
X = np.random.RandomState(0).normal(size=(32, 4)).astype("float32")
Y = X.sum(axis=1, keepdims=True)


@pytest.fixture(autouse=True)
def mixed_policy():
    policies.set_global_policy("mixed_float16")
    yield
    left = policies.global_policy().name
    policies.set_global_policy("float32")
    assert left == "mixed_float16"


class Fragile(layers.Layer):
    """Overflows in float16, in a sublayer that it makes in each call."""

    def __init__(self, **options):
        super().__init__(**options)
        self.dense = layers.Dense(4)

    def call(self, x):
        return layers.Activation("linear")(self.dense(x) * 1e6) / 1e6


class Add(layers.Layer):
    def call(self, x, y, scale=None):
        return x + y if scale is None else (x + y) * scale


class Lazy(layers.Layer):
    def build(self, shape):
        self.blocks = [layers.Dense(4), Fragile()]

    def call(self, x):
        return x + self.blocks[1](self.blocks[0](x))


class Phase(layers.Layer):
    def call(self, x, training=None):
        if tf.reduce_sum(x) > 1e4:  # needs AutoGraph
            x = -x
        return x + 1 if training else x


class MaskedSum(layers.Layer):
    def call(self, x, mask=None):
        return tf.reduce_sum(x if mask is None else x * tf.cast(mask, x.dtype)[..., None], axis=1)


class Pool(layers.Layer):
    """Leaves the mask to its sublayer."""

    def __init__(self):
        super().__init__()
        self.pool = MaskedSum()

    def call(self, x):
        return self.pool(x)


class Scale(tf.Module):
    def __init__(self):
        super().__init__()
        self.factor = tf.Variable(2.0)

    def __call__(self, x):
        return x * self.factor

    def inverse(self, x):
        return x / self.factor


def functional(make, arity=1):
    x = tf.keras.Input((4,))
    hidden = make()(layers.Dense(4)(x), *[x] * (arity - 1))
    return tf.keras.Model(x, layers.Dense(1, dtype="float32")(hidden))


def kept(paths=("layers.2",), make=Fragile):
    return keep_float32(functional(make), *paths)


MODELS = {
    "in_float32": lambda: functional(lambda: in_float32(Fragile)),
    "cast_inputs": lambda: functional(lambda: cast_inputs(Add()), arity=2),
    "keep_float32": kept,
    "keep_float32 before build": lambda: functional(lambda: keep_float32(Lazy(), "blocks.1")),
}
each_model = pytest.mark.parametrize("make", MODELS.values(), ids=list(MODELS))


def test_the_layers_here_break_without_help():
    assert not np.isfinite(functional(Fragile)(X)).all()
    assert not np.isfinite(functional(Lazy)(X)).all()
    with pytest.raises(tf.errors.InvalidArgumentError):
        Add()(X, tf.constant(X))


@each_model
def test_graph_mode_fit_learns_with_loss_scaling(make):
    model = make()
    model.compile(tf.keras.optimizers.Adam(0.05), "mse")
    losses = model.fit(X, Y, batch_size=8, epochs=15, verbose=0).history["loss"]
    assert isinstance(model.optimizer, policies.LossScaleOptimizer)
    assert losses[-1] < losses[0] / 10


@each_model
def test_a_saved_model_holds_the_casts(make, tmp_path):
    model = make()
    model.save(str(tmp_path / "model"))
    np.testing.assert_allclose(tf.saved_model.load(str(tmp_path / "model"))(X), model(X), atol=0.01)


@each_model
def test_weights_come_back_from_a_keras_file(make, tmp_path):
    model, other = make(), make()
    model.save(str(tmp_path / "model.keras"))
    other.load_weights(str(tmp_path / "model.keras"))
    np.testing.assert_array_equal(other(X), model(X))


def test_checkpoints_are_those_of_the_plain_model(tmp_path):
    model, plain = kept(), functional(Fragile)
    model.save_weights(str(tmp_path / "weights"))
    plain.load_weights(str(tmp_path / "weights")).assert_consumed()
    np.testing.assert_array_equal(keep_float32(plain, "layers.2")(X), model(X))


def test_in_float32_keeps_the_class_and_returns_float32():
    layer = in_float32(Lazy)
    output = layer(tf.cast(X, tf.float16))
    assert type(layer) is Lazy
    assert output.dtype == tf.float32
    assert np.isfinite(output).all()
    assert {block.compute_dtype for block in layer.blocks} == {"float32"}


def test_in_float32_overrules_a_policy_that_the_layer_chose():
    assert in_float32(lambda: layers.Dense(2, dtype=policies.Policy("mixed_float16")))(X).dtype == (
        tf.float32
    )


def test_float64_is_left_alone():
    assert in_float32(lambda: layers.Dense(2, dtype="float64"))(X).dtype == tf.float64
    assert in_float32(lambda: tf.identity)(tf.ones(2, tf.float64)).dtype == tf.float64


def test_cast_inputs_reaches_keywords_nests_and_arrays():
    assert cast_inputs(Add())(X, tf.constant(X), scale=X).dtype == tf.float16
    nest = cast_inputs(lambda nest: nest)({"x": [tf.ones(2)], "ids": tf.range(2), "name": "a"})
    assert (nest["x"][0].dtype, nest["ids"].dtype, nest["name"]) == (tf.float16, tf.int32, "a")


def test_cast_inputs_follows_the_layers_own_policy():
    half = tf.cast(X, tf.float16)
    assert cast_inputs(Add(dtype="float32"))(half, half).dtype == tf.float32


HELPED = {
    "in_float32": in_float32,
    "cast_inputs": lambda build: cast_inputs(build()),
    "keep_float32": lambda build: keep_float32(tf.keras.Sequential([build()]), "layers.0"),
}
each_helper = pytest.mark.parametrize("helped", HELPED.values(), ids=list(HELPED))


@each_helper
def test_training_arrives_and_control_flow_converts(helped):
    model = tf.keras.Sequential([helped(Phase)])
    for call in (model, tf.function(model)):
        outputs = [call(tf.zeros((1, 1)), training=flag)[0, 0] for flag in (False, True)]
        assert list(map(float, outputs)) == [0, 1]


@each_helper
@pytest.mark.parametrize("pool", [MaskedSum, Pool])
def test_masks_arrive(helped, pool):
    embedded = layers.Embedding(5, 3, mask_zero=True)(tf.constant([[2, 0, 0, 0]]))
    np.testing.assert_allclose(helped(pool)(embedded), embedded[:, 0], rtol=1e-3)


def test_masks_leave_a_kept_sublayer():
    model = tf.keras.Sequential([layers.Embedding(5, 3, mask_zero=True), MaskedSum()])
    keep_float32(model, "layers.0")
    np.testing.assert_array_equal(model(np.array([[2, 0, 0]])), model(np.array([[2]])))


def test_kept_sublayers_return_the_compute_dtype_and_the_rest_stay_mixed():
    layer = keep_float32(Lazy(), "blocks.1")
    assert layer(X).dtype == tf.float16
    assert [block.compute_dtype for block in layer.blocks] == ["float16", "float32"]


def test_a_kept_scalar_stays_float32():
    total = layers.Lambda(lambda x: tf.reduce_sum(x * 0 + 1e4))
    assert float(keep_float32(tf.keras.Sequential([total]), "layers.0")(X)) == 1e4 * X.size


@pytest.mark.parametrize(
    "paths", [("layers.2", "layers.2.dense"), ("layers.2.dense", "layers.2"), ("layers.2",) * 2]
)
def test_overlapping_paths_do_not_round_in_between(paths):
    model, expected = kept(paths), kept()
    expected.set_weights(model.get_weights())
    np.testing.assert_array_equal(model(X), expected(X))
    assert model.layers[2](X).dtype == tf.float16


def test_a_model_that_was_already_traced_is_traced_again():
    model = functional(Fragile)
    before = model.predict_on_batch(X)
    keep_float32(model, "layers.2")
    assert not np.allclose(before, model(X), atol=0.02)
    assert np.allclose(model.predict_on_batch(X), model(X), atol=0.02)


def test_a_deep_copy_uses_its_own_weights():
    layer = in_float32(Fragile)
    before = layer(X)
    twin = copy.deepcopy(layer)
    twin.dense.kernel.assign(tf.zeros((4, 4)))
    assert not np.any(twin(X))
    np.testing.assert_array_equal(layer(X), before)


def test_a_module_keeps_its_methods_and_variables():
    module, half = in_float32(Scale), tf.constant(4.0, tf.float16)
    assert (float(module(half)), float(module.inverse(half)), float(module.factor)) == (8, 2, 2)

    class Owner(layers.Layer):
        def __init__(self):
            super().__init__()
            self.scale = module

    assert len(Owner().trainable_variables) == len(module.trainable_variables) == 1


def test_a_layers_other_methods_are_covered():
    class Scorer(layers.Layer):
        def score(self, x, y):
            return layers.Activation("linear")(x * 1e6) + y

    assert np.isfinite(in_float32(Scorer).score(tf.cast(X, tf.float16), X)).all()
    assert cast_inputs(Scorer()).score(X, X).dtype == tf.float16


def test_a_function_gets_the_unrounded_weights_of_its_mixed_caller():
    multiply = in_float32(lambda: tf.multiply)

    class Caller(layers.Layer):
        def build(self, shape):
            self.w = self.add_weight("w", (), initializer=tf.constant_initializer(1.0001))

        def call(self, x):
            return multiply(x, self.w)

    layer = Caller()
    for call in (layer, tf.function(layer)):
        with tf.GradientTape() as tape:
            output = call(tf.ones(()))
        assert float(output) == float(np.float32(1.0001))
        assert float(tape.gradient(output, layer.w)) == 1


def test_the_policy_comes_back_after_an_error():
    with pytest.raises(ZeroDivisionError):
        in_float32(lambda: lambda: 1 / 0)()
    assert policies.global_policy().name == "mixed_float16"


def test_the_policy_comes_back_after_replicas_take_turns():
    entered, leave = threading.Event(), threading.Event()
    second = threading.Thread(target=in_float32(lambda: lambda: (entered.set(), leave.wait())))
    in_float32(lambda: lambda: (second.start(), entered.wait()))()
    leave.set()
    second.join()
    assert policies.global_policy().name == "mixed_float16"


@pytest.mark.parametrize(
    ("use", "words"),
    [
        (lambda: in_float32(Fragile()), "in_float32(lambda"),
        (lambda: in_float32(lambda: None), "got a NoneType"),
        (lambda: cast_inputs(Add), "got the class Add"),
        (lambda: keep_float32(Fragile()), "Name each sublayer"),
        (lambda: keep_float32(Fragile(), ["dense"]), "Name each sublayer"),
        (lambda: keep_float32(Fragile, "dense"), "Pass the model"),
        (lambda: keep_float32(Fragile(), "dens"), "Did you mean 'dense'?"),
        (lambda: keep_float32(Lazy(), "blocks.7")(X), "blocks.0, blocks.1"),
    ],
)
def test_misuse_names_the_fix(use, words):
    with pytest.raises(ConformanceError) as raised:
        use()
    assert words in str(raised.value)


def test_a_typo_changes_nothing():
    layer = Fragile()
    with pytest.raises(ConformanceError):
        keep_float32(layer, "dense", "missing")
    assert layer.dense.compute_dtype == "float16"


def test_the_helpers_need_no_test_tools():
    program = (
        "import sys, conformance; conformance.in_float32(lambda: abs)(1); "
        "sys.exit(bool({'pytest', 'hypothesis'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
