"""Plain `fit()` confirms each right answer in the zoo of trainings. No check runs here."""

from functools import lru_cache

import pytest

from conformance.plugin.options import names_marker
from tests.support.pairs import BOTH
from tests.zoo.trainings import BY_NAME, FAULTY, SOUND
from tests.zoo.trainings.parts import keras
from tests.zoo.trainings.record import FLOAT32_LAYERS, LOW_SCORE, RAISES

pytestmark = pytest.mark.slow

QUICK = ("own_step", "float_ids", "overflowing_metric", "autoencoder")


def marks(training):
    slow = [] if training.name in QUICK else [pytest.mark.slow]
    return [*slow, pytest.mark.pretrained] if training.downloads else slow


def each(trainings):
    cases = [pytest.param(t, id=t.name, marks=marks(t)) for t in trainings]
    return pytest.mark.parametrize("training", cases)


@pytest.fixture(autouse=True)
def download_only_when_asked(request):
    if "pretrained" in request.keywords and not names_marker(request.config, "pretrained"):
        pytest.skip("It downloads weights. Ask for it with `-m pretrained`.")


@pytest.fixture(autouse=True)
def float32_afterwards():
    yield
    keras.mixed_precision.set_global_policy("float32")


def made(training, policy):
    keras.mixed_precision.set_global_policy(policy)
    keras.utils.set_random_seed(0)
    return training.model()


@lru_cache(maxsize=None)
def trained(name, policy):
    training = BY_NAME[name]
    model = made(training, policy)
    logs = training.fit(model)
    score = training.score(model)
    print(f"{name} under {policy}: score {score:.3f}, logs {logs}")
    return score, logs


def assert_sound(training, policy, reference):
    """`reference` is the training whose float32 run sets the bar."""
    score, logs = trained(training.name, policy)
    float32_score, float32_logs = trained(reference.name, "float32")
    assert training.reaches(score, float32_score), (policy, score, float32_score)
    key = reference.fault and reference.fault.log
    if key:
        assert logs[key] == pytest.approx(float32_logs[key], rel=0.5), policy


def assert_broken(training, policy):
    fault = training.fault
    float32_score, float32_logs = trained(training.name, "float32")
    if fault.symptom == RAISES or policy in fault.raises_under:
        with pytest.raises(Exception, match=r"(?i)float16|half|between 0 and 1"):
            trained(training.name, policy)
        return
    score, logs = trained(training.name, policy)
    if fault.symptom == LOW_SCORE:
        # Twice the tolerance keeps borderline cases out of the zoo.
        assert not training.reaches(score + training.tolerance, float32_score), policy
    else:
        assert training.reaches(score, float32_score), policy
        assert logs[fault.log] != pytest.approx(float32_logs[fault.log], rel=1), policy


@each(FAULTY)
def test_a_fault_shows_under_its_policies_and_no_other(training):
    assert training.broken_under or training.fault.absent
    assert trained(training.name, "float32")[0] > 0.7
    for policy in BOTH:
        if policy in training.broken_under:
            assert_broken(training, policy)
        else:
            assert_sound(training, policy, training)


@each([training for training in FAULTY if training.broken_under])
def test_the_twin_reaches_the_score_of_float32(training):
    for policy in BOTH:
        assert_sound(training.twin, policy, training)


@each(SOUND)
def test_a_sound_training_learns_and_reaches_the_score_of_float32(training):
    assert trained(training.name, "float32")[0] > 0.7
    for policy in BOTH:
        assert_sound(training, policy, training)


@each([training for training in FAULTY if training.broken_under])
def test_a_fault_names_a_line_and_layers_that_its_twin_keeps_in_float32(training):
    fault = training.fault
    assert fault.locations()
    for policy in fault.policies if fault.remedy == FLOAT32_LAYERS else ():
        for model, dtype in ((training, policy), (training.twin, "float32")):
            model = made(model, policy)
            names = fault.layer_names(model, policy)
            assert {model.get_layer(name).dtype_policy.name for name in names} == {dtype}
