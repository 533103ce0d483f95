from functools import partial

import numpy as np
import pytest
from model_parts import (
    BATCH,
    Block,
    RootMeanSquare,
    error_between,
    heavy,
    keras,
    layers,
    ops,
    seeded,
    stack,
    subclassed,
    to_array,
)

import conformance
from conformance import ConformanceError, Target, floats
from conformance.backends import keras_adapter
from conformance.backends.selection import generation
from conformance.models.layers import global_policy

FLOAT16 = "mixed_float16"
check = partial(conformance.check, policies=[FLOAT16])


def answer(model, inputs=BATCH):
    found = check(model, inputs).answers[FLOAT16]
    return found.verdict, found.layers


def targets(checkup):
    return {cell.target for cell in checkup.cells}


def pasted(recipe, **names):
    with global_policy("float32"):
        exec(recipe, names)
    return names["model"]


@heavy
def test_a_fault_inside_a_subclassed_model_is_named_and_its_recipe_works():
    model = subclassed()
    checkup = check(model, BATCH.astype("float64"))
    found = checkup.answers[FLOAT16]
    assert (found.verdict, found.layers) == ("safe-with-float32", ("block.norm",))
    assert not checkup.safe
    mended = pasted(found.recipe, model=model)
    assert mended.block.dense.compute_dtype == "float16"
    assert 0 < error_between(model, mended) < 0.01
    assert "safe with these layers in float32: block.norm" in repr(checkup)
    assert "<td" in checkup._repr_html_()
    assert "block.norm (RootMeanSquare)" in checkup._repr_html_()


def test_the_model_and_the_process_are_left_as_they_were():
    seeded()
    model = stack(layers.BatchNormalization(), layers.Dropout(0.5))
    before = [to_array(variable) for variable in model.variables]
    random_state = np.random.get_state()[1].copy()
    with global_policy("mixed_bfloat16"):
        checkup = check(model, BATCH)
        assert keras.mixed_precision.global_policy().name == "mixed_bfloat16"
    assert checkup.safe
    assert targets(checkup) == {
        "(whole model)",
        "layers.1 (BatchNormalization)",
        "layers.2 (Dropout)",
    }
    assert all(map(np.array_equal, before, map(to_array, model.variables)))
    assert {layer.compute_dtype for layer in model.layers} == {"float32"}
    assert np.array_equal(np.random.get_state()[1], random_state)


@heavy
def test_a_twin_is_checked_again_only_if_its_activations_differ():
    model = stack(RootMeanSquare(), RootMeanSquare(), layers.Rescaling(1000.0), RootMeanSquare())
    checkup = check(model, BATCH)
    assert checkup.answers[FLOAT16].layers == ("layers.4",)
    assert len([name for name in targets(checkup) if "RootMeanSquare" in name]) == 2


def test_a_model_that_asks_for_float32_throughout_has_no_verdict():
    assert answer(lambda: stack(layers.Dense(2, dtype="float32"))) == ("no-verdict", ())


@pytest.mark.slow
def test_a_fault_in_the_models_own_code_is_not_safe():
    class Squares(keras.Model):
        def __init__(self):
            super().__init__()
            self.dense = layers.Dense(8)

        def call(self, x):
            return ops.sqrt(ops.square(self.dense(x) * 1000.0))

    seeded()
    model = Squares()
    assert answer(model) == ("not-safe", ())
    assert not model.built


@pytest.mark.slow
def test_outputs_beyond_float16_need_the_last_layers_in_float32():
    seeded()
    model = stack(layers.Dense(8), layers.Rescaling(100.0, offset=1e6), layers.Dense(1))
    assert answer(model) == ("safe-with-float32", ("layers.2", "layers.3"))


@pytest.mark.slow
@pytest.mark.skipif(
    keras_adapter().framework_name != "tensorflow", reason="Others promote mixed dtypes."
)
def test_a_layer_that_crashes_while_the_model_is_being_made():
    import tensorflow as tf

    class AddsOnes(layers.Layer):
        def call(self, x):
            return tf.add(x, tf.ones(8))

    model = stack(layers.Dense(8), stack(AddsOnes(), layers.Dense(2)))
    assert answer(model) == ("safe-with-float32", ("layers.2.layers.1",))


@pytest.mark.slow
def test_ids_in_a_float_input_and_their_mask_are_no_false_alarm():
    class Pools(layers.Layer):
        """It takes no `mask`, and its sublayer reads one from the tensor."""

        def __init__(self, **options):
            super().__init__(**options)
            self.pooling = layers.GlobalAveragePooling1D()

        def call(self, x):
            return self.pooling(x)

    seeded()
    model = stack(layers.Embedding(5000, 4, mask_zero=True), Pools(), shape=(3,))
    checkup = check(model, np.array([[4999, 2051, 0], [3001, 7, 4097]]))
    assert checkup.safe
    assert targets(checkup) == {
        "(whole model)",
        "layers.1 (Embedding)",
        "layers.2 (Pools)",
        "layers.2.pooling (GlobalAveragePooling1D)",
    }


@pytest.mark.slow
def test_a_float_input_that_a_layer_rounds_before_the_embedding():
    seeded()
    model = stack(layers.Reshape((2,)), layers.Embedding(5000, 4), shape=(2, 1))
    ids = np.array([[[4001], [2051]], [[3001], [4097]]], "float32")
    assert answer(model, ids) == ("safe-with-float32", ("layers.1",))


@pytest.mark.slow
@pytest.mark.skipif(generation() == 3, reason="Keras 3 casts every argument.")
def test_a_float32_second_argument_reaches_a_sublayer_as_float32():
    class Weighs(layers.Layer):
        def call(self, x, weights):
            return x * weights

    x, weights = keras.Input((8,), name="x"), keras.Input((8,), name="weights")
    model = keras.Model([x, weights], Weighs()(layers.Dense(8)(x), weights))
    checkup = check(model, {"weights": BATCH, "x": BATCH})
    assert checkup.answers[FLOAT16].layers == ("layers.3",)
    assert "layers.3 (Weighs)" in {cell.target for cell in checkup.cells if cell.status == "fail"}


def test_a_config_that_leaves_out_an_argument_is_refused():
    class Forgets(Block):
        def __init__(self, gain=1.0, shift=0.0, **options):
            super().__init__(gain, **options)
            self.shift = shift

        def call(self, x):
            return super().call(x) + self.shift

    with pytest.raises(ConformanceError, match=r"gives other outputs.*cannot-rebuild"):
        check(stack(Forgets(shift=1.0)), BATCH)


def test_a_target_needs_no_pytest_session(tmp_path):
    target = Target("Norm", partial(RootMeanSquare, 1000.0), [floats(4, 8)])
    checkup = conformance.check(target, checks=["forward", "parity"], policies="mixed_bfloat16")
    assert checkup.safe
    assert {(cell.policy, cell.check) for cell in checkup.cells} == {
        (policy, name) for policy in ("float32", "mixed_bfloat16") for name in ("forward", "parity")
    }
    checkup.write(tmp_path)
    assert "safe as it is" in (tmp_path / "answer.md").read_text()


@pytest.mark.parametrize(
    ("model", "inputs", "code"),
    [
        ("model.keras", None, "not-a-model"),
        (np.zeros(3), None, "not-a-model"),
        (lambda: 1 / 0, None, "bad-factory"),
        (lambda: stack(layers.Dense(1)), iter([BATCH]), "bad-inputs"),
        (lambda: stack(layers.Dense(1)), BATCH * np.nan, "bad-inputs"),
        (subclassed, BATCH[:, :5], "bad-inputs"),
    ],
)
def test_wrong_arguments(model, inputs, code):
    with pytest.raises(ConformanceError) as raised:
        check(model, inputs)
    assert raised.value.code == code
