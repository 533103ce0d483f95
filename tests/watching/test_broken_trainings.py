"""A training that breaks is explained, stopped and restored."""

import json
import random

import numpy as np
import pytest

from conformance import ConformanceError, Watch
from conformance.models.layers import global_policy
from conformance.results.storage import read_results
from tests.support.watched import HALF, fit, regressor, rows, same_bits, watched
from tests.zoo.trainings import BY_NAME
from tests.zoo.trainings.parts import KERAS_2, PLATFORM, keras, layers, ops, wide
from tests.zoo.trainings.steps import steps

pytestmark = pytest.mark.slow

BRAIN = "mixed_bfloat16"


def is_finite(model):
    return all(np.isfinite(weight).all() for weight in model.get_weights())


def test_prices_gets_a_warning_before_its_loss_is_inf_and_then_its_last_layer_is_named():
    keras.utils.set_random_seed(0)
    with global_policy(HALF):
        model = BY_NAME["prices"].model()
    _, cells, told = watched(lambda watch: BY_NAME["prices"].fit(model, callbacks=[watch]))
    head, cell = model.layers[-1].name, cells["finite"]
    if KERAS_2:  # which rounds the labels, so that the very first loss is inf
        assert cell.measurements["step"] == 1
    else:
        assert told[0].startswith(f"The outputs of {head} are heading for an overflow.")
        assert cells["headroom"].status == "warn"
    assert (cell.status, cell.cause) == ("fail", "value-overflow")
    assert f"the loss is inf. It begins in {head}." in cell.message
    assert KERAS_2 or cell.location.sublayer == "layers.2"
    assert [way.summary.split(",")[0] for way in cell.workarounds] == [
        f"Keep {head} in float32",
        f"Use {BRAIN}",
    ]


@pytest.mark.parametrize(("policy", "steps_per_execution"), [(HALF, 1), (BRAIN, 16)])
def test_a_nan_in_the_data_at_step_1000_is_found_and_the_weights_are_those_of_step_999(
    policy, steps_per_execution
):
    plain, model = (regressor(policy, steps_per_execution=steps_per_execution) for _ in range(2))
    fit(plain, rows(999))
    watch, cells, told = watched(lambda watch: fit(model, rows(1100, 1000), watch, epochs=2))
    cell = cells["finite"]
    assert (cell.status, cell.cause) == ("error", "broken-in-float32")
    assert cell.message.startswith("At step 1,000, ")
    assert "Precision is not the cause: the data has NaN at x[2, 1]." in cell.message
    assert same_bits(model, plain)
    assert len(model.history.epoch) == len(told) == 1
    assert "restored the weights from before step 1,000" in str(watch)


@pytest.fixture(scope="module")
def outlier(tmp_path_factory):
    """A value that only float16 cannot hold, in a model with statistics and dropout."""
    model, directory = regressor(noisy=True), tmp_path_factory.mktemp("report")
    watch, cells, _ = watched(lambda watch: fit(model, rows(60, 50, 1e6), watch))
    watch.write(directory)
    return model, cells["finite"], directory


def test_an_outlier_is_a_fault_of_precision_with_a_remedy(outlier):
    model, cell, _ = outlier
    assert (cell.status, cell.cause, cell.measurements) == ("fail", "value-overflow", {"step": 50})
    assert "The data has 1e+06 at x[2, 1]." in cell.message
    assert cell.workarounds[0].summary.startswith("Keep hidden")
    plain = regressor(noisy=True)
    fit(plain, rows(49))
    for ours, wanted in zip(model.trainable_weights, plain.trainable_weights):
        np.testing.assert_array_equal(ours.numpy(), wanted.numpy())
    assert is_finite(model)


def test_the_saved_step_is_replayed_on_a_new_model_which_stays_as_it_is(outlier):
    _, cell, directory = outlier
    model = regressor(noisy=True)
    [again, *_] = Watch.replay(model, directory).cells
    assert (again.message, again.location) == (cell.message, cell.location)
    assert same_bits(model, regressor(noisy=True))
    assert cell in [*read_results(directory / "results.json").cells]


@pytest.mark.parametrize("policy", ["float32", BRAIN])
def test_the_saved_step_passes_on_a_mended_model(outlier, policy):
    [cell, *_] = Watch.replay(regressor(policy, noisy=True), outlier[2]).cells
    assert (cell.status, cell.cause) == ("pass", None)
    assert cell.message.startswith("Step 50 is finite on this model.")


def test_a_fault_that_no_replay_has_shown_is_never_called_mended(tmp_path):
    model = regressor()

    def spoil(batch, logs):
        if batch == 2:
            spoiler.model.set_weights([w * np.nan for w in spoiler.model.get_weights()])

    spoiler = keras.callbacks.LambdaCallback(on_batch_begin=spoil)
    watch, _, _ = watched(lambda watch: fit(model, rows(4), watch, spoiler))
    watch.write(tmp_path)
    [cell, *_] = Watch.replay(regressor(), tmp_path).cells
    assert (cell.status, cell.cause) == ("fail", "unknown")


def casts_both(y, p):
    error = ops.cast(y, "float16") - ops.cast(p, "float16")  # cast
    return error * error  # fault


def casts_labels(y, p):
    error = ops.cast(y, "float16") - p  # cast
    return error * error  # fault


class CastsInItsLoss(keras.Model):
    def compute_loss(self, x=None, y=None, y_pred=None, *args, **kwargs):
        return ops.mean(wide(self.formula(y, y_pred)))


@pytest.mark.parametrize("formula", [casts_both, casts_labels])
def test_a_cast_that_names_float16_is_a_fault_of_precision(formula):
    kind = type("Net", (CastsInItsLoss,), {"formula": staticmethod(formula)})
    x, y = rows(6)
    y[18] = 400
    model = regressor(kind=None if KERAS_2 else kind)
    if KERAS_2:  # which hands 16-bit outputs to a compiled loss, and logs no other loss
        model.compile("adam", formula)
    _, cells, _ = watched(lambda watch: fit(model, (x, y), watch))
    cell = cells["finite"]
    assert (cell.status, cell.cause) == ("fail", "value-overflow")
    assert cell.location.source.endswith("# fault")
    # Where float32 and float16 can meet, the cast of the labels alone leaves a reference.
    if formula is casts_both or PLATFORM in ("keras2", "tensorflow"):
        assert f":{formula.__code__.co_firstlineno + 1} uses float16 under every" in cell.message


def test_a_validation_loss_that_is_not_finite_is_told_once_and_the_watch_goes_on():
    def train(watch):
        fit(regressor(), rows(2), watch, epochs=2, validation_data=rows(1, 1, 1e6))

    _, cells, told = watched(train)
    assert (cells["finite"].status, len(told)) == ("warn", 1)
    assert told[0].startswith("In the validation after step 2, the loss is ")
    assert cells["finite"].message.endswith(f"finite up to step 4. {told[0]}")


def test_a_replay_refuses_another_model_and_a_file_that_is_not_ours(outlier, tmp_path):
    with pytest.raises(ConformanceError, match="other weights"):
        Watch.replay(regressor(), outlier[2])
    with pytest.raises(ConformanceError, match="No such file"):
        Watch.replay(regressor(), tmp_path)
    np.savez(tmp_path / "replay.npz", mine=[1])
    with pytest.raises(ConformanceError, match="did not write"):
        Watch.replay(regressor(), tmp_path)


def test_a_sound_run_removes_the_last_saved_step_and_never_a_users_file(outlier, tmp_path):
    watch, _, _ = watched(lambda watch: fit(regressor(), rows(2), watch))
    np.savez(tmp_path / "replay.npz", mine=[1])
    with pytest.raises(ConformanceError, match="Will not replace"):
        watch.write(tmp_path)
    (tmp_path / "replay.npz").write_bytes((outlier[2] / "replay.npz").read_bytes())
    watch.write(tmp_path)
    assert not (tmp_path / "replay.npz").exists()
    assert json.loads((tmp_path / "results.json").read_text())["cells"][0]["status"] == "pass"


@pytest.mark.parametrize("policy", [HALF, BRAIN, "float32"])
def test_a_diverging_learning_rate_is_no_fault_of_precision(policy):
    model = regressor(policy, keras.optimizers.SGD(3.0))
    _, cells, _ = watched(lambda watch: fit(model, rows(200), watch))
    [cell] = [cell for cell in cells.values() if cell.status in ("fail", "error")]
    assert cell.cause == "broken-in-float32"
    assert "Lower the learning rate" in cell.message
    assert cell.check == "scale" or "pass" not in {cell.status for cell in cells.values()}
    assert is_finite(model)


def test_a_rate_that_a_callback_raises_is_replayed_as_it_was():
    def train(model, data, *callbacks):
        def raise_rate(batch, logs):
            if batch == 10:
                schedule.model.optimizer.learning_rate.assign(30.0)

        schedule = keras.callbacks.LambdaCallback(on_batch_begin=raise_rate)
        fit(model, data, *callbacks, schedule)

    plain, model = (regressor(BRAIN, keras.optimizers.SGD(0.01)) for _ in range(2))
    _, cells, _ = watched(lambda watch: train(model, rows(30), watch))
    train(plain, rows(cells["finite"].measurements["step"] - 1))
    assert "Lower the learning rate" in cells["finite"].message
    assert same_bits(model, plain)


def test_told_not_to_stop_it_explains_and_changes_nothing():
    plain, model = regressor(), regressor()
    fit(plain, rows(20, 10))
    _, cells, told = watched(lambda watch: fit(model, rows(20, 10), watch), Watch(stop=False))
    assert (cells["finite"].measurements["step"], len(told)) == (10, 1)
    assert same_bits(model, plain)


@pytest.mark.skipif(KERAS_2, reason="Its dropout cannot be rewound.")
def test_the_random_streams_are_rewound_for_a_replay_and_left_as_they_were():
    def train(data, *callbacks):
        keras.utils.set_random_seed(1)
        with global_policy(HALF):
            parts = [layers.Dense(8), layers.Dropout(0.3), layers.Dense(1)]
            model = keras.Sequential([keras.Input((4,)), *parts])
            model.compile("adam", "mse")
        fit(model, data, *callbacks)
        return model, random.random(), np.random.rand()

    with pytest.warns(RuntimeWarning, match="At step 10"):
        going_on, *draws = train(rows(20, 10, 1e6), Watch(stop=False))
    plain, *plain_draws = train(rows(20, 10, 1e6))
    assert same_bits(going_on, plain)
    assert draws == plain_draws
    with pytest.warns(RuntimeWarning, match="restored the weights from before step 10"):
        restored, *_ = train(rows(20, 10, 1e6), Watch())
    assert same_bits(restored, train(rows(9))[0])


def test_told_not_to_restore_it_leaves_the_broken_weights():
    model = regressor(BRAIN)
    watched(lambda watch: fit(model, rows(20, 10), watch, epochs=2), Watch(restore=False))
    assert len(model.history.epoch) == 1
    assert not is_finite(model)


def test_the_last_step_of_an_epoch_is_undone_before_validation():
    model = regressor(BRAIN)
    _, cells, _ = watched(lambda w: fit(model, rows(6, 6), w, epochs=2, validation_data=rows(2)))
    [loss] = model.history.history["val_loss"]
    assert cells["finite"].measurements["step"] == 6
    assert np.isfinite(loss)
    assert is_finite(model)


def test_the_first_step_of_a_model_that_it_builds_can_be_undone():
    with global_policy(BRAIN):
        model = keras.Sequential([layers.Dense(8), layers.Dense(1)])
        model.compile("adam", "mse")
        _, cells, _ = watched(lambda watch: fit(model, rows(3, 1), watch))
    assert cells["finite"].message.startswith("At step 1, the loss is NaN. Precision is not")
    assert is_finite(model)
    assert model.get_weights()[0].any()


def test_a_nan_in_the_data_that_only_costs_a_skipped_step_is_a_warning():
    class Hide(layers.Layer):
        def call(self, x):
            return ops.where(x > -1e4, x, ops.cast(0, x.dtype))

    keras.utils.set_random_seed(0)
    with global_policy(HALF):
        model = keras.Sequential([keras.Input((4,)), layers.Dense(1), Hide()])
        sgd = keras.optimizers.SGD(0.01)
        model.compile(keras.mixed_precision.LossScaleOptimizer(sgd, initial_scale=8), "mse")
    _, cells, told = watched(lambda watch: fit(model, rows(70, 50), watch))
    assert (cells["finite"].status, cells["scale"].status) == ("pass", "warn")
    assert told == [cells["scale"].message]
    assert told[0].startswith("At step 50, the data has NaN at x[2, 1]")


def test_a_step_of_the_users_own_is_replayed():
    model = regressor(kind=steps.Scaled)
    _, cells, _ = watched(lambda watch: fit(model, rows(20, 12, 1e6), watch))
    assert (cells["finite"].cause, cells["finite"].measurements) == ("value-overflow", {"step": 12})


def test_a_subclassed_model_that_rounds_its_inputs_gets_a_remedy_too():
    class Net(keras.Model):
        def __init__(self):
            super().__init__()
            self.scale = layers.Rescaling(1e-3, name="shrink")
            self.out = layers.Dense(1)

        def call(self, x):
            return self.out(self.scale(x))

    with global_policy(HALF):
        model = Net()
        model.compile("adam", "mse")
        _, cells, _ = watched(lambda watch: fit(model, rows(4, 3, 1e5), watch))
    assert cells["finite"].workarounds[0].summary.startswith("Keep (inputs), shrink in float32")


class Root(layers.Layer):
    def call(self, x):
        return (ops.square(x * 1e-6) + 1e-12) ** 0.5 + x  # fault


def rooted(policy):
    with global_policy(policy):
        parts = [layers.Dense(4), Root(name="root"), layers.Dense(1)]
        model = keras.Sequential([keras.Input((4,)), *parts])
        model.compile("sgd", "mse")
    return model


def test_a_scale_that_collapses_is_traced_to_the_line_with_the_bad_gradient():
    model = rooted(HALF)
    _, cells, told = watched(lambda watch: fit(model, rows(70), watch))
    cell = cells["scale"]
    assert (cell.status, cell.cause, len(told)) == ("fail", "epsilon-underflow", 1)
    assert "has collapsed from 32768" in cell.message
    assert cell.location.source.endswith("# fault")
    assert cell.workarounds[0].summary.startswith("Keep root in float32")
    assert cell.measurements["skipped_steps"] >= 32


def test_weights_that_break_under_a_finite_loss_are_seen_with_their_line():
    class Norm(layers.Layer):
        def call(self, x):
            return x + ops.square(x * 1e-30) ** 0.5  # fault

    with global_policy(BRAIN):
        model = keras.Sequential([keras.Input((4,)), layers.Dense(1), Norm()])
        model.compile("sgd", "mse")
    _, cells, _ = watched(lambda watch: fit(model, rows(1), watch))
    assert "At step 1, the weight layers.0." in cells["finite"].message
    assert "breaks in float32 too" in cells["finite"].message
    assert cells["finite"].location.source.endswith("# fault")
    assert is_finite(model)


def test_gradients_that_flush_for_want_of_a_loss_scale_are_a_warning_and_then_a_stall():
    parts = [layers.Dense(8, dtype=HALF, name="hidden"), layers.Dense(1, dtype="float32")]
    parts[1].trainable = False
    model = keras.Sequential([keras.Input((4,)), *parts])
    model.compile(
        keras.optimizers.Adam(0.01, epsilon=1e-12), lambda y, p: 1e-10 * ops.square(y - wide(p))
    )
    _, cells, _ = watched(lambda watch: fit(model, rows(40), watch), Watch(every=2))
    assert cells["headroom"].message == "100% of the gradients of hidden flush to zero."
    assert (cells["scale"].status, cells["scale"].cause) == ("fail", "missing-loss-scaling")
    assert "has stalled" in cells["scale"].message


@pytest.mark.skipif(not KERAS_2, reason="The optimizers of Keras 3 always unscale.")
def test_gradients_that_are_never_unscaled_are_not_taken_for_a_high_learning_rate():
    model = regressor(optimizer=keras.optimizers.SGD(0.01), kind=steps.NeverUnscaled)
    _, cells, _ = watched(lambda watch: fit(model, rows(60), watch))
    [cell] = [cell for cell in cells.values() if cell.status in ("fail", "error")]
    assert (cell.status, cell.cause) == ("fail", "missing-loss-scaling")
