"""The rules of the checks that the zoo's pairs do not show."""

import itertools
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.keras import layers as private_layers

from conformance import Target, Task, floats, ints
from conformance.checks.registry import USUAL_CHECKS
from conformance.core.policies import POLICIES
from tests.support.verdicts import outcome
from tests.zoo.keras2.parts import wide
from tests.zoo.keras2.variables import RunningMean

F16 = "mixed_float16"
X = [floats(8, 4)]
layers = tf.keras.layers
Dense = partial(layers.Dense, 4)


def verdict(cell):
    return cell.status, cell.cause


class Scaler(tf.Module):
    def __init__(self):
        self.scale = tf.Variable([1.5] * 4)

    def __call__(self, features):
        scaled = features["x"] * tf.cast(self.scale, features["x"].dtype)
        return {
            "scaled": scaled,
            "best": (tf.argmax(scaled, -1), features["ids"] + 1),
            "none": None,
        }


def closure():
    dense = Dense()
    return lambda x: dense(x)


@pytest.mark.parametrize(
    "target",
    [
        Target("module", Scaler, [{"x": floats(8, 4), "ids": ints(8)}]),
        Target("closure", closure, X),
        Target("function", lambda: tf.nn.softmax, X),
        Target("model", lambda: tf.keras.Sequential([Dense(), layers.Dropout(0.5)]), X),
        Target("integers", lambda: tf.cumsum, [ints(8)]),
        Target("ragged", lambda: tf.RaggedTensor.from_tensor, X),
        Target("own loss", Dense, X, loss=lambda y: tf.reduce_mean(y**2)),
        Target("state", partial(layers.GRUCell, 4), [floats(8, 4), [floats(8, 4)]]),
    ],
    ids=repr,
)
def test_any_kind_of_target_can_be_checked(cells, target):
    found = {check: cells(target, F16, check) for check in USUAL_CHECKS if check != "stress"}
    assert [cell for cell in found.values() if cell.status in ("fail", "error")] == []
    assert {found[check].status for check in ("forward", "inputs", "parity")} == {"pass"}


counter = itertools.count()
existing = Dense()


@pytest.mark.parametrize(
    ("target", "cause", "text"),
    [
        (Target("raises", lambda: 1 / 0, X), "broken-in-float32", "ZeroDivisionError while build"),
        (Target("shape", Dense, [floats(4)]), "broken-in-float32", "expected min_ndim=2"),
        (Target("nan", lambda: lambda x: x * np.nan, X), "broken-in-float32", "Nothing in output"),
        (Target("nothing", lambda: lambda x: None, X), "bad-declaration", "returns no tensor"),
        (Target("number", lambda: 3, X), "bad-declaration", "not something to call"),
        (Target("shared", lambda: existing, X), "bad-declaration", "existed already"),
        (Target("other", partial(private_layers.Dense, 4), X), "other-keras", "on `tf.keras`"),
        (
            Target("other inside", lambda: lambda x: private_layers.ReLU()(x), X),
            "other-keras",
            "ReLU is a layer of tensorflow.python.keras",
        ),
    ],
    ids=lambda value: value.name if isinstance(value, Target) else "",
)
def test_a_target_without_a_reference_is_an_error_in_every_cell(cells, target, cause, text):
    found = [cells(target, policy, check) for policy in POLICIES for check in USUAL_CHECKS]
    assert set(map(verdict, found)) == {("error", cause)}
    assert text in found[-1].message


def test_a_lookup_table_is_no_variable():
    def build():
        lookup = tf.keras.layers.IntegerLookup(output_mode="multi_hot")
        lookup.adapt([1, 2, 3])
        return tf.keras.Sequential(
            [tf.keras.Input(2, dtype="int64"), lookup, tf.keras.layers.Dense(4)]
        )

    target = Target("a", build, [np.array([[1, 2], [3, 9]])])
    assert outcome(target, "parity", "mixed_float16").status == "pass"


def test_a_target_that_differs_from_run_to_run_is_not_blamed_on_precision(cells):
    target = Target("drifts", lambda: lambda x: x + next(counter), X)
    assert verdict(cells(target, F16, "parity")) == ("error", "broken-in-float32")


def test_a_check_skips_when_the_one_below_it_fails(cells):
    cell = cells(Target("crash", lambda: lambda x: x + tf.ones(4), X), F16, "stress")
    assert (cell.status, cell.message) == ("skip", f"Rests on forward, which fails under {F16}.")


def test_a_custom_call_is_run_in_training_too(cells):
    class Fragile(layers.Layer):
        def call(self, x, training=None):
            return x + tf.ones(4) if training else x

    cell = cells(Target("fragile", Fragile, X, call=lambda layer, x: layer(x)), F16, "forward")
    assert cell.status == "fail"
    assert "in training" in cell.message


def test_a_float32_input_signature_is_enforced(cells):
    doubled = tf.function(lambda x: x * 2, input_signature=[tf.TensorSpec(None, tf.float32)])
    cell = cells(Target("signature", lambda: doubled, X), F16, "forward")
    assert verdict(cell) == ("fail", "dtype-mismatch")


@pytest.mark.parametrize(
    ("function", "status"),
    [(lambda x: x * 1e3, "warn"), (lambda x: tf.reduce_sum(tf.abs(x) * 10), "fail")],
)
def test_an_overflow_is_a_limit_if_elementwise_and_a_fault_in_a_total(cells, function, status):
    target = Target("overflow", lambda: function, [floats(64, 4, std=100)])
    assert verdict(cells(target, F16, "forward")) == (status, "value-overflow")


def test_a_mix_of_dtypes_that_breaks_is_a_warning(cells):
    cell = cells(Target("add", lambda: tf.add, X * 2), F16, "inputs")
    assert verdict(cell) == ("warn", "dtype-mismatch")
    assert cell.message.startswith("Only inputs[0] is float32.")


def test_an_input_contract_is_a_note_only_where_it_is_needed(cells):
    contract = ("float32", "It is a lookup in a float32 table.")
    strict = Target("strict", lambda: lambda x: x + tf.ones(4), X, input_contract=contract)
    assert cells(strict, F16, "forward").status == "pass"
    assert cells(strict, F16, "inputs").is_note
    assert contract[1] in cells(strict, F16, "inputs").message
    lenient = Target("lenient", Dense, X, input_contract=contract)
    cell = cells(lenient, F16, "inputs")
    assert (cell.status, cell.is_note) == ("pass", False)


@pytest.mark.parametrize(("tolerance", "status"), [(0.9, "pass"), (0.005, "fail")])
def test_a_declared_tolerance_excuses_only_what_it_covers(cells, tolerance, status):
    inputs = [floats(64, low=0.005, high=0.01)]
    target = Target("a", lambda: lambda x: 1 - tf.exp(-x), inputs, tolerance=(tolerance, "Rough."))
    cell = cells(target, F16, "parity")
    assert (cell.status, cell.is_note) == (status, status == "pass")


def test_dtype_is_overridden_only_where_the_build_can_take_it(cells):
    class Rejects(layers.Layer):
        def __init__(self):
            super().__init__()

    assert cells(Target("a", Rejects, X), F16, "override").is_note
    assert cells(Target("b", lambda: Dense(), X), F16, "override").status == "skip"
    assert cells(Target("c", lambda **kw: Dense(**kw), X), F16, "override").status == "pass"


def test_a_layer_that_defaults_to_float32_may_still_obey_dtype(cells):
    target = Target("a", partial(Dense, dtype="float32"), X)
    assert cells(target, F16, "dtypes").is_note
    assert cells(target, F16, "override").status == "pass"


def test_a_float32_that_nobody_asked_for_is_a_warning(cells):
    class Stubborn(layers.Dense):
        def __init__(self, dtype="float32"):
            super().__init__(4, dtype=dtype)

    assert verdict(cells(Target("a", Stubborn, X), F16, "dtypes")) == ("warn", "ignored-policy")


def test_a_models_own_policy_is_lost_by_keras_and_is_only_a_note(cells):
    cell = cells(Target("a", lambda: tf.keras.Sequential([Dense()]), X), F16, "reload")
    assert cell.is_note
    assert cell.message.startswith("Keras does not save a model's own policy.")


def test_a_sublayer_that_the_user_hands_over_is_not_the_targets_to_set(cells):
    def build(**options):
        return layers.TimeDistributed(Dense(), **options)

    assert cells(Target("wrapper", build, [floats(2, 3, 4)]), F16, "override").status == "pass"


def test_a_model_that_comes_back_unbuilt_is_no_fault_of_the_harness(cells):
    class Unmarked(tf.keras.Model):
        def build(self, shapes):  # without Keras's own `build`, a file holds no input shape
            self.kernel = self.add_weight("kernel", (4, 4))

        def call(self, x):
            return x @ self.kernel

    assert cells(Target("unmarked", Unmarked, X), F16, "reload").status in ("pass", "skip")


def test_a_layer_that_cannot_be_saved_in_float32_skips_reload(cells):
    class Unsaveable(layers.Layer):
        def get_config(self):
            raise NotImplementedError

    cell = cells(Target("unsaveable", Unsaveable, X), F16, "reload")
    assert cell.status == "skip"
    assert "does not survive a round trip in float32" in cell.message
    assert cells(Target("dense", Dense, X), F16, "reload").measurements == {
        "routes": ["config", ".keras file"]
    }


def line(rng, count):
    x = rng.normal(size=(count, 4)).astype("float32")
    return x, 2 * x


def squared_error(model, x, y):
    return float(np.mean((np.asarray(model(x), "float32") - y) ** 2))


def regression(goal):
    wrap = lambda layer: tf.keras.Sequential([layer])  # noqa: E731
    return Task(line, squared_error, goal, wrap, "mse", steps=25, learning_rate=0.2)


def test_training_follows_float32s_curve(cells):
    cell = cells(Target("learns", Dense, X, task=regression(0.5)), F16, "training")
    assert cell.status == "pass"
    assert cell.measurements["value"] < 0.5 < cell.measurements["untrained"]
    assert cell.measurements["curve"] == pytest.approx(cell.measurements["reference_curve"], 0.05)


def test_a_task_that_float32_does_not_learn_gives_no_verdict(cells):
    cell = cells(Target("too hard", Dense, X, task=regression(1e-9)), F16, "training")
    assert verdict(cell) == ("error", "broken-in-float32")


def test_a_statistic_that_is_read_in_16_bits_fails_although_its_update_is_float32():
    class ReadsRounded(RunningMean):
        def call(self, x, training=False):
            if training:
                self.mean.assign(wide(0.99 * self.mean) + 0.01 * tf.reduce_mean(wide(x), 0))
            return x - self.mean

    found = outcome(Target("ReadsRounded", ReadsRounded, X), "dtypes", F16)
    assert verdict(found) == ("fail", "16-bit-weights")


class Angles(tf.keras.layers.Layer):
    def build(self, shape):
        self.angles = self.add_weight("angles", shape[-1:])
        self.angles.assign(self.start())

    def start(self):
        return self.angles + tf.ones(self.angles.shape)

    def call(self, x):
        return x * tf.cos(self.angles)


class AnglesInFloat32(Angles):
    def start(self):
        return tf.cast(self.angles, tf.float32) + 1


def test_a_build_that_breaks_only_inside_a_model_fails(cells, without_workarounds):
    cell = cells(Target("Angles", Angles, [floats(8, 4)]), "mixed_float16", "forward")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.location.line == Angles.start.__code__.co_firstlineno + 1
    twin = Target("AnglesInFloat32", AnglesInFloat32, [floats(8, 4)])
    assert cells(twin, "mixed_float16", "forward").status == "pass"
