"""A sound training gets no warning, and is not changed by being watched."""

import csv
import warnings

import numpy as np
import pytest

from conformance import ConformanceError, Watch
from conformance.models.layers import global_policy
from conformance.watching import headroom, rewinding
from tests.support.watched import HALF, fit, regressor, rows, same_bits, watched
from tests.zoo.trainings import BY_NAME, SOUND, TWINS
from tests.zoo.trainings.parts import keras, layers


def test_it_is_a_callback_of_the_keras_in_use_and_can_be_subclassed():
    class Patient(Watch):
        def __init__(self):
            super().__init__(stop=False)

    assert isinstance(Watch(), keras.callbacks.Callback)
    assert isinstance(Patient(), Patient)
    assert isinstance(Patient(), keras.callbacks.Callback)


@pytest.mark.parametrize("every", [0, -1, 2.5, "10", True])
def test_a_bad_interval_is_refused(every):
    with pytest.raises(ConformanceError, match="`every` cannot be"):
        Watch(every=every)


def test_before_a_training_there_is_nothing_to_write(tmp_path):
    assert Watch().cells == ()
    with pytest.raises(ConformanceError, match="has seen no training"):
        Watch().write(tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("steps_per_execution", [1, 4])
def test_the_weights_are_the_same_bit_for_bit_across_watched_and_unwatched_fits(
    steps_per_execution,
):
    x, y = rows(38)

    def train(*callbacks):
        model = regressor(noisy=True, steps_per_execution=steps_per_execution)
        data = (x[:-1], y[:-1])  # the last batch is smaller
        fit(model, data, shuffle=True)
        history = fit(model, data, *callbacks, epochs=2, shuffle=True, validation_data=(x, y))
        fit(model, data, shuffle=True)
        trained.append((model, history, np.random.rand()))

    trained = []
    train()
    _, cells, told = watched(train, Watch(every=5))
    (plain, wanted, draw), (model, history, our_draw) = trained
    assert same_bits(model, plain)
    assert {key: history[key] for key in wanted} == wanted
    assert our_draw == draw
    assert told == []
    assert [cell.status for cell in cells.values()] == ["pass"] * 3
    assert "step 76." in cells["finite"].message
    assert "hidden" in cells["headroom"].measurements["gradient_headroom"]


@pytest.mark.slow
def test_a_model_that_is_built_by_its_first_step_trains_the_same():
    def train(*callbacks):
        keras.utils.set_random_seed(1)
        with global_policy(HALF):
            model = keras.Sequential([layers.Dense(8), layers.Dropout(0.3), layers.Dense(1)])
            model.compile("adam", "mse")
            fit(model, rows(10), *callbacks)
        models.append(model)

    models = []
    train()
    assert watched(train)[2] == []
    assert same_bits(*models)


@pytest.mark.slow
def test_data_of_unknown_length_is_read_to_its_end():
    def batches():
        x, y = rows(7)
        yield from zip(x.reshape(7, 4, 4), y.reshape(7, 4, 1))

    plain, model = regressor(), regressor()
    plain.fit(batches(), shuffle=False, verbose=0)
    _, cells, told = watched(
        lambda w: model.fit(batches(), shuffle=False, verbose=0, callbacks=[w])
    )
    assert told == []
    assert same_bits(model, plain)
    assert "step 7." in cells["finite"].message


def test_a_logger_gets_the_scalars_wherever_it_stands_and_the_report_has_the_plot(tmp_path):
    logger = keras.callbacks.CSVLogger(str(tmp_path / "log.csv"))
    model = regressor()
    watch, cells, _ = watched(lambda w: fit(model, rows(20), logger, w, epochs=2), Watch(every=1))
    with open(tmp_path / "log.csv") as stream:
        _, last = csv.DictReader(stream)
    scale = cells["scale"].measurements["loss_scale"]
    assert float(last["loss_scale"]) == scale == 2 ** (15 - float(last["skipped_steps"]))
    largest = np.abs(np.maximum(rows(20)[0][-4:] @ model.get_weights()[0], 0)).max()
    hidden = cells["headroom"].measurements["headroom"]["hidden"][-1]
    assert hidden == pytest.approx(np.log2(65504 / largest), abs=0.2)
    assert float(last["headroom"]) <= hidden
    assert watch._repr_html_().count("<svg") == 2
    watch.write(tmp_path / "report")
    assert {p.name for p in (tmp_path / "report").iterdir()} == {
        "index.html",
        "matrix.md",
        "results.json",
    }


def test_what_it_holds_is_bounded(monkeypatch):
    monkeypatch.setattr(rewinding, "_MOST_STEPS", 8)
    monkeypatch.setattr(headroom, "_MOST_POINTS", 8)
    watch, held = Watch(every=1), []
    count = keras.callbacks.LambdaCallback(
        on_batch_end=lambda batch, logs: held.append(len(watch._follower._tap))
    )
    fit(regressor(), rows(40), watch, count)
    steps = watch.cells[-1].measurements["steps_measured"]
    assert max(held) <= 8
    assert (steps[0], steps[-1]) == (1, 40)
    assert len(steps) <= 8


@pytest.mark.slow
@pytest.mark.parametrize("part", ["Rewinder.note_rates", "Rewinder.save", "Rewinder.note_batch"])
def test_a_fault_of_its_own_is_a_warning_and_the_training_goes_on(monkeypatch, caplog, part):
    monkeypatch.setattr(f"conformance.watching.rewinding.{part}", lambda *_: 1 / 0)
    plain, model, watch = regressor(), regressor(), Watch()
    fit(plain, rows(5))
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Watch")
        fit(model, rows(5), watch)
    assert same_bits(model, plain)
    assert "a fault of its own" in caplog.text
    assert {(cell.status, cell.cause) for cell in watch.cells} == {("error", "harness-error")}


def test_an_interrupted_fit_leaves_nothing_in_the_model():
    def interrupt(batch, logs):
        if batch == 2:
            raise KeyboardInterrupt

    model, watch = regressor(), Watch()
    with pytest.raises(KeyboardInterrupt):
        fit(model, rows(5), watch, keras.callbacks.LambdaCallback(on_batch_end=interrupt))
    fit(model, rows(5))
    assert "step 3." in str(watch)


def growing(labels, after=()):
    """Its outputs rise by 1,000 in each step until they reach the labels."""
    with global_policy(HALF):
        dense = layers.Dense(1, use_bias=False, kernel_initializer="zeros")
        model = keras.Sequential([keras.Input((1,)), dense, *after])
    sgd = keras.optimizers.SGD(1000.0 * 4 ** len(after))
    model.compile(keras.mixed_precision.LossScaleOptimizer(sgd, initial_scale=8), "mae")
    data = np.ones((80, 1), "float32"), np.full((80, 1), labels, "float32")
    return watched(lambda watch: fit(model, data, watch, batch_size=1), Watch(every=10))


def test_outputs_that_grow_towards_labels_which_fit_get_no_warning():
    _, cells, told = growing(45_000)
    assert (told, cells["headroom"].status) == ([], "pass")


def test_a_forecast_that_does_not_come_true_is_withdrawn():
    _, cells, [told] = growing(45_000 / 4, [layers.Lambda(lambda x: x / 4, dtype=HALF)])
    assert "heading for an overflow" in told
    assert cells["headroom"].status == "pass"
    assert cells["headroom"].message.endswith("did not come.")


def test_it_does_not_vouch_for_a_loss_that_the_step_never_logs():
    class Quiet(keras.Model):
        def train_step(self, *arguments):
            found = super().train_step(*arguments)
            return ({}, found[1]) if isinstance(found, tuple) else {}  # JAX returns the state too

    _, cells, _ = watched(lambda watch: fit(regressor(kind=Quiet), rows(2), watch))
    assert (
        cells["finite"].message == "The step logs no loss. The weights stayed finite up to step 2."
    )


def test_a_rate_of_zero_is_no_stall():
    model = regressor(optimizer=keras.optimizers.SGD(0.0))
    _, cells, told = watched(lambda watch: fit(model, rows(70), watch))
    assert (told, cells["scale"].status) == ([], "pass")


@pytest.mark.slow
@pytest.mark.parametrize("policy", [HALF, "mixed_bfloat16"])
@pytest.mark.parametrize("name", [t.name for t in (*SOUND, *TWINS) if not t.downloads])
def test_it_is_silent_on_the_sound_trainings_of_the_zoo(name, policy):
    training = BY_NAME[name]
    keras.utils.set_random_seed(0)
    with global_policy(policy):
        model = training.model()
        _, cells, told = watched(lambda watch: training.fit(model, callbacks=[watch]))
    assert told == []
    assert cells["finite"].status == "pass"
    assert {cell.status for cell in cells.values()} <= {"pass", "skip"}
