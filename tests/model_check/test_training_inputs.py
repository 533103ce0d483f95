"""What `check` takes as a model and as data, and what it says of those that it cannot use."""

import itertools
import re
import shutil
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import conformance
from conformance import ConformanceError
from conformance.cli import main
from conformance.model_check.training.data import Data, FileArrays
from conformance.models.layers import global_policy
from conformance.results.storage import read_results
from tests.zoo.trainings import BY_NAME, feeds
from tests.zoo.trainings.parts import KERAS_2, compiled, keras, layers, normal, ops, to_numpy

FLOAT16, BFLOAT16 = "mixed_float16", "mixed_bfloat16"
X = normal(100, 4)
Y = X @ normal(4, 1, seed=1)
check = partial(conformance.check, steps=5, policies=[BFLOAT16])


def small():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(8, "tanh"), layers.Dense(1)])
    return compiled(model, keras.optimizers.Adam(0.01), "mse", metrics=["mae"])


def read(data, names=(), count=3):
    return Data(data, 32, count, 0, names).steps(count)


@pytest.mark.parametrize(
    "data",
    [
        (X.astype("float64"), Y.tolist()),
        (X, Y, None),
        {"x": X, "y": Y},
        lambda: (X, Y),
        FileArrays({"x_train": X, "y_train": Y, "x_test": X[:3], "y_test": Y[:3]}),
        FileArrays([X, Y]),
        FileArrays({"features": X, "y": Y}),
    ],
)
def test_the_same_rows_in_another_form_give_the_same_batches(data):
    for found, wanted in zip(read(data, ["features"]), read((X, Y))):
        assert [part.dtype for part in found] == ["float32", "float32"]
        assert all(map(np.array_equal, found, wanted))


@pytest.mark.parametrize("feed", [feeds.Batches, feeds.endless, feeds.pipeline])
def test_batched_data_gives_whole_batches_and_is_repeated(feed):
    batches = read(feed(lambda: (X, Y)), count=50)
    assert len(batches) == 50
    assert {(x.shape, y.shape) for x, y in batches} == {((32, 4), (32, 1))}
    assert all(np.allclose(x @ normal(4, 1, seed=1), y, atol=1e-5) for x, y in batches)


def test_endless_data_is_read_only_as_far_as_needed():
    counter = itertools.count()
    read(((X[:8], Y[:8]) for _ in counter), count=30)
    assert next(counter) == 31


def test_a_rare_extreme_row_is_among_the_first_steps():
    x = normal(50_000, 4)
    x[41_234, 2] = 1e6
    assert max(batch[0].max() for batch in read((x, x[:, :1]), count=20)) == 1e6


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": (X, Y[:50])}, "x has 100, y has 50"),
        ({"data": iter([])}, "is empty"),
        ({"data": (X[:0], Y[:0])}, "is empty"),
        ({"data": "data.npz"}, "is a str"),
        ({"data": (X, Y, Y, Y)}, "4 parts"),
        ({"data": (iter([X]), Y)}, "together with labels"),
        ({"data": (1 / 0 for _ in "x")}, "Reading the data raises ZeroDivisionError"),
        ({"data": (X[:, :3], Y)}, r"In float32, fit\(\) raises"),
        ({"data": (X, Y), "inputs": X}, "Leave out the inputs"),
        ({"data": (X, Y), "batch_size": 0}, "cannot be 0"),
        ({"data": (X, Y), "batch_size": 2.5}, "Give an integer"),
        ({"inputs": X}, "there is no data"),
    ],
)
def test_bad_data_gets_an_error_that_names_the_cause(arguments, message):
    with pytest.raises(ConformanceError, match=message):
        check(small, **arguments)


def test_a_model_that_is_not_compiled_is_refused():
    with pytest.raises(ConformanceError, match=r"model\.compile"):
        check(keras.Sequential([layers.Dense(1)]), data=(X, Y))


def test_a_nan_in_the_data_is_named_and_gets_no_verdict():
    answer = check(small, data=(X, np.where(Y > 1, np.nan, Y))).answers[BFLOAT16]
    assert answer.verdict == "no-verdict"
    assert "precision is not the cause. y holds a NaN" in answer.reason


def test_the_users_model_and_optimizer_are_untouched():
    keras.utils.set_random_seed(0)  # or the weights depend on the tests that ran before
    model = small()
    model.fit(X, Y, verbose=0)

    def state():
        own = model.optimizer.variables
        return [to_numpy(v) for v in (*model.variables, *(own() if callable(own) else own))]

    before = state()
    assert check(model, data=(X, Y), policies=[FLOAT16]).safe
    assert len(state()) == len(before)
    assert all(map(np.array_equal, before, state()))
    assert keras.mixed_precision.global_policy().name == model.dtype_policy.name == "float32"


@pytest.mark.slow
def test_a_layer_that_was_made_float32_stays_so_unless_a_file_has_lost_that(tmp_path):
    model = keras.Sequential([keras.Input((4,)), layers.Dense(8), layers.Dense(1, dtype="float32")])
    assert check(compiled(model, "adam", "mae"), data=(X, 1e6 * Y), policies=[FLOAT16]).safe
    model.save(tmp_path / "model.keras")
    loaded = keras.models.load_model(tmp_path / "model.keras")
    with global_policy(FLOAT16):
        assert {layer.compute_dtype for layer in conformance.rebuild(loaded).layers} == {"float16"}


class Years(keras.Model):
    def build(self, shape):
        self.centre = layers.Rescaling(0.2, -403.0, name="to_zero")
        self.head = layers.Dense(1)

    def call(self, years):
        return self.head(self.centre(years))


@pytest.mark.slow
def test_a_subclassed_model_that_was_never_called_gets_a_recipe_that_keeps_its_raw_inputs():
    years = np.arange(2005.0, 2025)[:, None].repeat(4, axis=0)
    model = compiled(Years(), "adam", "mse")
    answer = check(model, data=(years, years - 2015)).answers[BFLOAT16]
    assert answer.layers == ("(inputs)", "to_zero")
    assert not model.built
    names = {"model": model}
    with global_policy("float32"):
        exec(answer.recipe, names)
    predicted = to_numpy(ops.cast(names["model"](years.astype("float32")), "float32"))
    assert len(np.unique(predicted)) == 20


class Ensemble(keras.Model):
    def __init__(self, first, second):
        super().__init__()
        self.first, self.second = first, second

    def compile(self, optimizer, share):
        super().compile(optimizer=optimizer, loss="mse")
        self.share = share

    def call(self, x):
        return self.share * self.first(x) + self.second(x)


@pytest.mark.slow
def test_a_model_with_no_config_and_its_own_compile_is_copied():
    optimizer = keras.optimizers.Adam(use_ema=True)
    model = compiled(Ensemble(small(), small()), optimizer, share=0.5)
    assert check(model, data=(X, Y)).safe


def test_without_data_the_first_lines_say_what_was_not_checked():
    checkup = conformance.check(small, X[:8], policies=[BFLOAT16])
    assert checkup.safe
    assert repr(checkup).startswith("Not checked: the loss, the labels and the training step.")
    assert "data=(x, y)" in checkup._repr_html_().partition("<table>")[0]


@pytest.mark.slow
def test_without_data_a_function_that_raises_under_the_policy_is_not_safe():
    def picky():
        if keras.mixed_precision.global_policy().name == FLOAT16:
            raise TypeError("float16 is not supported")
        return small()

    checkup = conformance.check(picky, X[:8])
    assert [answer.verdict for answer in checkup.answers.values()] == ["not-safe", "safe"]
    (cell,) = (cell for cell in checkup.cells if cell.status == "fail" and cell.check == "forward")
    assert cell.location.source.startswith("raise TypeError")


@pytest.mark.slow
@pytest.mark.parametrize(("factor", "verdict"), [(1.06, "safe"), (1.5, "not-safe")])
def test_without_data_a_slight_error_in_a_vectors_gradient_is_a_note(factor, verdict):
    stop = sys.modules["tensorflow"].stop_gradient if KERAS_2 else ops.stop_gradient

    class Gain(layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(name="gain", shape=(4,), initializer="ones")

        def call(self, x):
            gain = ops.cast(self.gain, x.dtype)
            error = 1.0 if self.compute_dtype == "float32" else factor
            return x * (stop(gain) + error * (gain - stop(gain)))

    model = keras.Sequential([keras.Input((4,)), Gain()])
    checkup = conformance.check(model, X[:16], policies=[FLOAT16])
    assert checkup.answers[FLOAT16].verdict == verdict
    assert ("To be sure, check with data" in " ".join(repr(checkup).split())) == (verdict == "safe")


@pytest.mark.slow
def test_without_data_no_layer_that_rounds_a_raw_input_is_dropped():
    training = BY_NAME["listings"]
    batch = {name: values[:32] for name, values in training.data()[0].items()}
    model = training.model()
    checkup = conformance.check(model, batch)
    for policy, answer in checkup.answers.items():
        kept = {model.layers[int(path.partition(".")[2])].name for path in answer.layers}
        assert kept >= set(training.fault.layers[policy])
    assert "x['latitude']" in repr(checkup)


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.slow
@pytest.mark.usefixtures("project")
@pytest.mark.parametrize("file", ["model.keras", *["model.h5"] * KERAS_2])
def test_the_command_trains_a_saved_model_on_a_file_of_arrays(file):
    small().save(file)
    np.savez("data.npz", x=X, y=1e5 * Y)
    options = ["--data=data.npz", "--steps=5", "--batch-size=16", f"--policy={FLOAT16}"]
    assert main(["check", file, *options, "--out=out", "--no-isolation"]) == 1
    _, cell = read_results(Path("out")).cells
    assert "No 16-bit output can match the labels" in cell.message
    assert "--data=data.npz --batch-size=16 --steps=5" in cell.reproducer.command


@pytest.mark.slow
@pytest.mark.usefixtures("project")
def test_the_command_takes_functions_for_the_model_and_the_data(capsys):
    Path("job.py").write_text(
        f"import sys\nsys.path.append({str(Path(__file__).parents[2])!r})\n"
        "from tests.zoo.trainings.known import plane, prices\n"
    )
    options = ["--data=job:plane", "--steps=3", f"--policy={BFLOAT16}", "--out=out"]
    assert main(["check", "job:prices", *options]) == 0
    assert "mixed_bfloat16: safe as it is" in capsys.readouterr().out


@pytest.mark.usefixtures("project")
def test_safe_mode_vets_what_a_model_was_compiled_with(capsys):
    compiled(small(), "sgd", shutil.which).save("model.keras")
    np.savez("data.npz", X, Y)
    assert main(["check", "model.keras", "--data=data.npz", "--out=out", "--no-isolation"]) == 2
    assert re.search(r"(uses|holds) (shutil\.)?which", capsys.readouterr().err)
