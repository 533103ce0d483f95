"""Losses, metrics and optimizers as targets, on every Keras."""

from functools import partial
from importlib import import_module

import numpy as np
import pytest

from conformance import Target, floats, labels
from conformance.backends import keras_adapter
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.numerics.batches import draw_batch
from conformance.results import causes
from tests.support import grading, manual
from tests.support.speed import slow_unless
from tests.support.verdicts import outcome, outcomes
from tests.zoo import stock

keras = keras_adapter().keras
kinds = import_module(f"tests.zoo.keras{keras_adapter().generation}.kinds")
FAULTY = {entry.name: entry.faulty for entry in kinds.ENTRIES}
VALUES = [labels("values"), floats(64, 3)]
CONTROL = [
    t for t in stock.TARGETS if stock.SUSPECTS and t.name == "losses.CategoricalCrossentropy"
]
QUICK = ("losses.CategoricalCrossentropy", "metrics.SparseCategoricalAccuracy", "optimizers.Adam")


@pytest.mark.slow
@pytest.mark.parametrize(
    "target", slow_unless(lambda t: t.name in QUICK, stock.TARGETS), ids=lambda t: t.name
)
def test_what_comes_with_keras_does_not_fail(target):
    found = grading.judged(target, seed=1)
    assert grading.false_alarms(target, found) == []
    assert found["parity", MIXED_FLOAT16].status == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "checks"),
    [
        (Target("a", keras.losses.Huber, VALUES), "forward inputs gradient parity stress"),
        (
            Target("a", keras.metrics.Poisson, **stock.POSITIVE),
            "forward inputs parity training stress",
        ),
        (Target("a", keras.optimizers.SGD), "forward gradient parity"),
    ],
    ids=["loss", "metric", "optimizer"],
)
def test_the_kind_selects_the_checks(target, checks):
    found = outcomes(target, policies=[MIXED_FLOAT16])
    assert [check for (check, _), each in found.items() if each.status != "skip"] == checks.split()


def test_a_failure_says_that_a_float32_last_layer_mends_it(cells):
    cell = cells(kinds.ENTRIES[0].faulty, MIXED_FLOAT16, "forward")
    assert cell.message.endswith(" A float32 last layer mends it.")
    way = cell.workarounds[0]
    assert (way.kind, way.still_fails, way.not_checked) == ("float32-last-layer", (), ())
    made = {"x": keras_adapter().to_tensor(np.zeros((1, 1), "float16"))}
    exec(way.snippet, made)
    assert "float32" in str(made["outputs"].dtype)
    assert float(made["outputs"][0, 0]) == 0.5


@pytest.mark.slow
def test_a_failure_says_that_a_float32_last_layer_does_not_mend_it(cells):
    cell = cells(FAULTY["NarrowMeanError"], MIXED_BFLOAT16, "training")
    assert cell.message.endswith(" A float32 last layer does not mend it.")
    assert cell.workarounds == ()


def test_a_loss_gets_the_dtypes_that_fit_gives_it():
    seen = []

    def noting(y_true, y_pred):
        seen.append((str(y_true.dtype), str(y_pred.dtype)))
        return (y_true - y_pred) ** 2

    outcome(Target("noting", noting, VALUES, kind="loss"), "forward", MIXED_FLOAT16)
    in_the_harness = seen[-1]
    keras.mixed_precision.set_global_policy(MIXED_FLOAT16)
    try:
        model = keras.Sequential([keras.layers.Dense(3)])
        model.compile("sgd", noting)
        model.train_on_batch(np.ones((2, 3), "float32"), np.ones((2, 3), "float32"))
    finally:
        keras.mixed_precision.set_global_policy("float32")
    assert in_the_harness == seen[-1]


@pytest.mark.parametrize(("offset", "status"), [(0, "pass"), (64, "fail")])
def test_a_score_that_is_a_few_percent_off_fails(offset, status):
    class Score(keras.metrics.Mean):
        def update_state(self, y_true, y_pred, sample_weight=None):
            super().update_state((y_pred * 0 + 0.79 + offset) - offset)  # 0.8125 after 64

    found = outcome(Target("score", Score, VALUES), "parity", MIXED_FLOAT16)
    assert found.status == status


def test_sample_weights_reach_a_metric():
    def weighted(weight):
        inputs = [*VALUES, np.full(64, weight, "float32")]
        return outcome(Target("a", keras.metrics.MeanSquaredError, inputs), "forward", "float32")

    assert (weighted(2).status, weighted(np.inf).status) == ("pass", "error")


def test_an_optimizer_that_moves_nothing_gets_no_verdict():
    found = outcome(Target("idle", partial(keras.optimizers.SGD, 0.0)), "parity", MIXED_FLOAT16)
    assert (found.status, found.cause) == ("error", causes.BROKEN_IN_FLOAT32)


@pytest.mark.parametrize(
    ("target", "words"),
    [
        (Target("a", lambda: keras.layers.Dense(2)), "builds a Dense, which is no optimizer"),
        (Target("a", keras.optimizers.SGD, [floats(2, 2)]), "an optimizer, which takes no inputs"),
        (Target("a", keras.metrics.AUC, VALUES, kind="loss"), "kind='loss', and builds a metric"),
        (Target("a", lambda: max, VALUES, activation="softmax"), 'with kind="loss"'),
    ],
)
def test_a_build_of_another_kind_is_a_bad_declaration(target, words):
    found = outcome(target, "forward", MIXED_FLOAT16)
    assert (found.status, found.cause) == ("error", causes.BAD_DECLARATION)
    assert words in found.message


@pytest.mark.skipif(keras_adapter().generation == 2, reason="It is written for Keras 3.")
def test_the_example_in_the_manual_is_sound(pytester):
    pytester.makepyfile(test_example=manual.block("docs/kinds.md", "python"))
    assert pytester.runpytest("-k", "mixed_float16 and parity").parseoutcomes()["passed"] == 3


class Gain(keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight(shape=(), initializer="ones")

    def call(self, x):
        return x * self.gain


def breaks_in_fit(target, policy):
    """Whether plain Keras raises, or takes no step while the loss scale falls to 1."""
    y, logits = (x.values for x in draw_batch(target, seed=0).inputs)
    is_loss = target.name.startswith("losses")
    keras.mixed_precision.set_global_policy(policy)
    try:
        last = [Gain(), keras.layers.Activation(target.activation)]
        model = keras.Sequential(last)
        model.compile("adam", *([target.build()] if is_loss else ["mse", [target.build()]]))
        model.fit(logits, y, batch_size=len(y), epochs=20, verbose=0)
    except ValueError:
        if policy == "float32":
            raise
        return True
    finally:
        keras.mixed_precision.set_global_policy("float32")
    return bool(np.all(model.get_weights()[0] == 1))


@pytest.mark.slow
@pytest.mark.parametrize("target", [*stock.SUSPECTS, *CONTROL], ids=lambda target: target.name)
def test_one_of_keras_2_fails_only_if_it_breaks_in_a_plain_fit(target):
    found = outcomes(target, ["forward", "gradient", "parity"], [MIXED_FLOAT16]).values()
    assert not breaks_in_fit(target, "float32")
    assert any(each.status == "fail" for each in found) == breaks_in_fit(target, MIXED_FLOAT16)


def test_an_optimizer_that_comes_wrapped_may_lower_its_loss_scale():
    def build():
        return keras.mixed_precision.LossScaleOptimizer(keras.optimizers.Adam())

    assert outcome(Target("wrapped", build), "gradient", MIXED_FLOAT16).status == "pass"
