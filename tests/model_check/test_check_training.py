"""`check(model, data=...)` gives the zoo's right answers, and its recipes train as float32 does."""

import os

import numpy as np
import pytest

import conformance
from conformance.models.layers import global_policy
from tests.support.pairs import BOTH
from tests.zoo.trainings import BY_NAME, FAULTY, KNOWN, SOUND
from tests.zoo.trainings.parts import compiled, keras, layers, normal, ops, wide
from tests.zoo.trainings.record import FLOAT32_LAYERS, TRAIN_STEP
from tests.zoo.trainings.scores import predictions

SEEDS = range(int(os.environ.get("TRAINING_SEEDS", "1")))
# These show their fault in a few steps, and are checked in every run of the tests.
QUICK = ("listings", "own_step", "prices", "lost_epsilon", "half_scaled_gan")
BROKEN = [training for training in FAULTY if training.broken_under]


def each(trainings, quick=()):
    cases = [
        pytest.param(t, id=t.name, marks=[] if t.name in quick else [pytest.mark.slow])
        for t in trainings
        if not t.downloads
    ]
    return pytest.mark.parametrize("training", cases)


def checked(training, seed=0, **options):
    keras.utils.set_random_seed(seed)
    data, size = training.data(), training.batch_size
    return conformance.check(training.model, data=data, batch_size=size, **options)


def assert_names_the_fault(checkup, training, policy):
    fault, answer = training.fault, checkup.answers[policy]
    (cell,) = (cell for cell in checkup.cells if cell.policy == policy)
    assert (cell.status, answer.verdict in ("safe-with-float32", "not-safe")) == ("fail", True)
    assert cell.cause != "unknown"
    assert cell.location.file.startswith("tests/zoo/trainings/"), cell
    if fault.remedy == FLOAT32_LAYERS:
        named = {name for name in fault.layers[policy] if isinstance(name, str)}
        assert answer.verdict == "safe-with-float32"
        assert named <= set(answer.layers)
    elif fault.remedy == TRAIN_STEP:
        assert (cell.cause, answer.verdict) == ("missing-loss-scaling", "not-safe")
        assert (cell.location.file, cell.location.line) in fault.locations()
        assert "scaled = " in answer.recipe or "scale_loss(loss)" in answer.recipe
    for feature in fault.features.get(policy, ()):
        if "rounds raw inputs" in cell.message or isinstance(feature, str):
            assert (f"column {feature}" if isinstance(feature, int) else feature) in cell.message


@pytest.mark.slow
@each([training for training in BROKEN if training.name in QUICK], QUICK)
def test_a_fault_shows_in_twenty_steps(training):
    policy = training.broken_under[0]
    assert_names_the_fault(checked(training, steps=20, policies=[policy]), training, policy)


@pytest.mark.parametrize("seed", SEEDS)
@each(FAULTY)
def test_each_policy_gets_the_right_answer(training, seed):
    checkup = checked(training, seed)
    for policy in BOTH:
        if policy in training.broken_under:
            assert_names_the_fault(checkup, training, policy)
        else:
            assert checkup.answers[policy].verdict == "safe", checkup


@pytest.mark.parametrize("seed", SEEDS)
@each([*SOUND, *(training.twin for training in BROKEN)])
def test_a_sound_training_is_safe(training, seed):
    checkup = checked(training, seed)
    if training.name == "masks(twin)":  # its only layer is float32
        assert all("No layer takes the policy" in a.reason for a in checkup.answers.values())
    else:
        assert checkup.safe, checkup


@pytest.mark.slow
@each([t for t in KNOWN if t.broken_under and t.fault.remedy != TRAIN_STEP], ["prices"])
def test_a_recipe_reaches_the_score_of_float32(training):
    keras.utils.set_random_seed(0)
    reference = training.model()
    training.fit(reference)
    policy = training.broken_under[-1]
    answer = checked(training, steps=20, policies=[policy]).answers[policy]
    names = {training.model.__name__: training.model}
    keras.utils.set_random_seed(0)
    with global_policy("float32"):
        exec(answer.recipe, names)
        training.fit(names["model"])
    assert answer.recipe.startswith('# In plain Keras, give dtype="float32"')
    assert names["model"].dtype_policy.name == policy
    assert training.reaches(training.score(names["model"]), training.score(reference))


@pytest.mark.slow
def test_an_overflow_after_the_last_step_is_foreseen():
    checkup = checked(BY_NAME["late_sum"], steps=40, policies=["mixed_float16"])
    answer = checkup.answers["mixed_float16"]
    assert (answer.verdict, answer.layers) == ("safe-with-float32", ("mean_over_time",))
    assert "These 40 steps are sound" in answer.reason


def test_an_answer_has_evidence_in_the_users_terms(capsys, tmp_path):
    checkup = checked(BY_NAME["coordinates"], steps=20, policies=["mixed_bfloat16"])
    reference, cell = checkup.cells
    assert cell.measurements["value"] < 0.7 < cell.measurements["reference"]
    assert cell.measurements["flipped"] > 0.2
    assert cell.measurements["reference_curve"] == reference.measurements["curve"]
    assert len(cell.measurements["curve"]) == 20
    assert "of the predicted classes differ from float32's" in repr(checkup)
    assert "<svg" in checkup._repr_html_()
    progress = capsys.readouterr().err
    assert progress.index("not safe as it is") < progress.index("with scale in float32")
    checkup.write(tmp_path)
    assert "scored in float32" in (tmp_path / "answer.md").read_text()


class RootOfSquares(layers.Layer):
    def call(self, x):
        return ops.sqrt(ops.square(300 * x + 900)) / 300 - 3


@pytest.mark.slow
def test_a_task_that_falls_short_gets_a_cause_and_a_line(cells, without_workarounds):
    def line(rng, count):
        x = rng.normal(size=(count, 4)).astype("float32")
        return x, x[:, :1]

    def error(model, x, y):
        return float(np.mean((predictions(model, x) - y) ** 2))

    def model_of(layer):
        return keras.Sequential([keras.Input((4,)), RootOfSquares(), layer])

    task = conformance.Task(line, error, 0.1, model_of, "mse", steps=30, learning_rate=0.1)
    target = conformance.Target(
        "head", lambda: layers.Dense(1), [conformance.floats(8, 4)], task=task
    )
    cell = cells(target, "mixed_float16", "training")
    assert (cell.status, cell.cause) == ("fail", "value-overflow"), cell
    assert cell.location.source.startswith("return ops.sqrt(ops.square(")


@pytest.mark.slow
def test_outputs_that_are_too_coarse_for_an_accurate_model_are_not_safe():
    def pressure():
        scale = layers.Rescaling(1, 1013, name="hectopascals")
        model = keras.Sequential([keras.Input((4,)), layers.Dense(1), scale])
        return compiled(model, keras.optimizers.SGD(0.1), "mse")

    keras.utils.set_random_seed(0)
    x = normal(256, 4)
    options = {"steps": 40, "policies": ["mixed_float16"]}
    checkup = conformance.check(pressure, data=(x, 1013 + 1.7 * x[:, :1]), **options)
    assert checkup.answers["mixed_float16"].layers == ("hectopascals",)
    assert checkup.cells[1].cause == "lost-precision"


def with_a_schedule():
    """Its rate is 0 at the first step and at the last, where no update is no fault."""

    class Tent(keras.optimizers.schedules.LearningRateSchedule):
        def __call__(self, step):
            return 0.002 * ops.clip(5 - ops.abs(ops.cast(step, "float32") - 5), 0, 5)

    model = keras.Sequential([keras.Input((4,)), layers.Dense(8), layers.Dense(1, dtype="float32")])
    return compiled(model, keras.optimizers.Adam(Tent()), "mse")


def with_many_classes():
    model = keras.Sequential([keras.Input((4,)), layers.Dense(600)])
    return compiled(model, "adam", keras.losses.SparseCategoricalCrossentropy(from_logits=True))


def with_missing_labels():
    def error_where_known(truth, predicted):
        truth, predicted = wide(truth), wide(predicted)
        return ops.abs(ops.clip(truth, -9, 9) - predicted) * wide(truth < 100)

    return compiled(
        keras.Sequential([keras.Input((4,)), layers.Dense(1)]), "adam", error_where_known
    )


ROWS = normal(256, 4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "labels", "policy"),
    [
        (with_a_schedule, 30 * ROWS[:, :1], "mixed_float16"),
        (with_many_classes, 300 + np.arange(256), "mixed_bfloat16"),
        (with_missing_labels, np.where(ROWS[:, :1] > 1, 1e6, ROWS[:, 1:2]), "mixed_float16"),
    ],
)
def test_what_only_looks_like_a_fault_is_safe(model, labels, policy):
    keras.utils.set_random_seed(0)
    checkup = conformance.check(model, data=(ROWS, labels), steps=20, policies=[policy])
    assert checkup.safe, checkup
