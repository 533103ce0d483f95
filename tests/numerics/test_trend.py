import numpy as np
import pytest

from conformance.numerics.trend import overflow_step

LIMIT = 65504.0


def first_answer(steps, values):
    """The step of the first reading that gives an answer, and that answer."""
    for count in range(1, len(steps) + 1):
        found = overflow_step(steps[:count], values[:count], LIMIT)
        if found is not None:
            return steps[count - 1], found
    return None


@pytest.mark.parametrize("power", [1, 2, 3])
def test_four_points_of_a_power_give_its_step(power):
    steps = [15, 30, 45, 60]
    assert 95 <= overflow_step(steps, [LIMIT * (s / 100) ** power for s in steps], LIMIT) <= 101


def test_growth_that_starts_late_is_seen_before_it_overflows():
    steps = list(range(100, 11600, 100))
    values = [max(1.0, 2.0 ** ((step - 10000) / 100)) for step in steps]
    told, predicted = first_answer(steps, values)
    assert told < 11600 <= predicted < 11700


def test_slow_growth_is_seen_through_the_noise_of_the_batches():
    steps = np.arange(100, 10000, 100)
    noise = np.random.RandomState(0).uniform(0.93, 1.07, len(steps))
    told, predicted = first_answer(list(steps), list(LIMIT * steps / 11000 * noise))
    assert told < predicted
    assert 7000 < predicted < 16000


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([10, 100, 1000, 5000], id="far away"),
        pytest.param([5000, 20000, 28000, 30000], id="levelling off"),
        pytest.param([9000, 30000, 12000, 40000], id="noisy"),
        pytest.param([1, 2, 3, 30000], id="one outlier"),
        pytest.param([60000] * 4, id="a mask's constant"),
        pytest.param([10000, 20000, 40000], id="too few"),
        pytest.param([0, 0, 0, 0], id="zeros"),
    ],
)
def test_no_step_is_given(values):
    assert overflow_step([10, 20, 30, 40][: len(values)], values, LIMIT) is None


@pytest.mark.parametrize("seed", range(20))
def test_large_values_that_only_wander_are_left_alone(seed):
    values = 12000 * np.random.RandomState(seed).uniform(0.85, 1.15, 200)
    assert first_answer(list(range(50, 10050, 50)), list(values)) is None
