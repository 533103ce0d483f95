import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from conformance.numerics.budget import MULTIPLE, Budget, gradient_parts
from conformance.numerics.distance import newly_non_finite, output_parts
from conformance.numerics.formats import SIXTEEN_BIT, format_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
formats = st.sampled_from(SIXTEEN_BIT).map(format_of)
changes = st.lists(st.floats(0, 10), max_size=5)
FLOAT16 = format_of("float16")


@st.composite
def tensors(draw):
    rng = np.random.RandomState(draw(st.integers(0, 2**31 - 1)))
    scale = 10.0 ** draw(st.integers(-3, 3))
    return (scale * rng.standard_normal(draw(st.integers(16, 64)))).astype("float32")


def worst_ratio(parts, result, precision):
    """Error over the budget's floor; a part that has no floor counts any error as inf."""
    pairs = [(part.distance(result), Budget(precision).of(part)) for part in parts]
    return max(error / budget if budget else math.inf if error else 0 for error, budget in pairs)


def output_ratio(wanted, found, precision):
    result = {"y": np.asarray(found)}
    parts = output_parts({"y": np.asarray(wanted)}, precision, result)
    return worst_ratio(parts, result, precision)


@seeded
@given(formats, tensors())
def test_a_correctly_rounded_output_uses_an_eighth_of_the_budget_at_most(precision, values):
    assert output_ratio(values, precision.round(values), precision) <= 1 / MULTIPLE


@seeded
@given(formats, tensors(), st.floats(0.01, 2))
def test_the_error_is_relative_at_every_scale(precision, values, error):
    (part,) = output_parts({"y": values}, precision)
    assert part.distance({"y": values * (1 + error)}) == pytest.approx(error, rel=1e-3)


@seeded
@given(formats, tensors(), st.sampled_from([np.nan, np.inf, -np.inf]), st.integers(0, 15))
def test_one_non_finite_entry_is_beyond_any_budget(precision, values, bad, index):
    found = values.copy()
    found[index] = bad
    assert output_ratio(values, found, precision) == math.inf
    assert list(np.flatnonzero(newly_non_finite(found, values))) == [index]
    assert not newly_non_finite(found, found).any()


@seeded
@given(formats, tensors(), st.sampled_from([-1e9, -3e36, -np.inf]))
def test_mask_values_hide_no_error_in_the_other_entries(precision, values, constant):
    wanted = np.append(values, [constant] * 3).astype("float32")
    assert output_ratio(wanted, np.append(values * 1.1, wanted[-3:]), precision) > 1


@seeded
@given(tensors(), st.sampled_from([-1e4, -65504, -np.inf]))
def test_a_mask_value_may_differ_by_dtype_but_must_stay_huge(values, narrow):
    wanted = np.append(values, [-1e9] * 3)
    assert output_ratio(wanted, np.append(values, [narrow] * 3), FLOAT16) == 0
    assert output_ratio(wanted[-3:], [narrow] * 3, FLOAT16) == 0
    assert output_ratio(wanted, np.append(values, [narrow, narrow, 0]), FLOAT16) > 1


def test_a_value_beyond_the_range_may_overflow_but_not_be_finite_and_wrong():
    assert output_ratio([1e5, 2e4], [np.inf, 2e4], FLOAT16) == 0
    assert output_ratio([1e5, 2e4], [65504, 2e4], FLOAT16) > 1


def test_subnormal_outputs_are_held_to_the_absolute_spacing():
    wanted = np.linspace(1e-7, 1e-6, 16, dtype="float32")
    assert output_ratio(wanted, wanted.astype("float16"), FLOAT16) < 1
    assert output_ratio(wanted, 0 * wanted, FLOAT16) > 1


@seeded
@given(formats, st.integers(1, 50), st.integers(0, 50))
def test_integers_compare_by_the_share_that_differs(precision, same, different):
    wanted = np.arange(same + different)
    (part,) = output_parts({"y": wanted}, precision)
    found = wanted + 1000 * (wanted >= same)
    assert part.distance({"y": found}) == pytest.approx(different / wanted.size)
    assert Budget(precision).of(part) == 0


def test_outputs_of_different_lengths_compare_by_length():
    (part,) = output_parts({"y": np.ones((100, 2))}, FLOAT16)
    assert part.distance({"y": np.ones((99, 2))}) == pytest.approx(0.01)
    assert part.distance({"y": np.ones(200)}) == part.distance({}) == math.inf


@seeded
@given(formats, changes, changes)
def test_the_budget_is_the_largest_of_its_three_terms(precision, plain, amplified):
    (part,) = output_parts({"y": np.ones(4)}, precision)
    budget = Budget(precision)
    for change in [*plain, math.inf, math.nan]:
        budget.record(part, change)
    for change in [*amplified, math.inf]:
        budget.record(part, change, amplified=True)
    terms = [8 * precision.unit_roundoff, 8 * np.mean(plain or [0]), *amplified]
    assert budget.of(part) == pytest.approx(max(terms))


def gradient_ratio(large, small, found, precision, usual=None):
    parts = gradient_parts({"large": large, "small": small}, {}, precision, usual)
    return worst_ratio(parts, {"large": large, "small": found}, precision)


@seeded
@given(formats, tensors(), st.floats(1e-4, 1), st.sampled_from([0, -1, 0.5, 2]))
def test_a_large_gradient_hides_no_gross_error_in_a_small_one(precision, large, share, factor):
    assert gradient_ratio(large, share * large, factor * share * large, precision) > 1


@seeded
@given(formats, tensors())
def test_a_gradient_that_is_truly_zero_may_hold_rounding_noise_and_no_more(precision, large):
    assert gradient_ratio(large, 1e-8 * large, precision.unit_roundoff * large, precision) < 1
    assert gradient_ratio(large, 1e-8 * large, 0.1 * large, precision) > 1


@seeded
@given(formats, tensors())
def test_a_gradient_far_below_its_usual_size_has_saturated(precision, values):
    usual = {"small": 1e4 * float(np.abs(values).max())}
    assert gradient_ratio(values, values, 0 * values, precision) > 1
    assert gradient_ratio(values, values, 0 * values, precision, usual) < 1


def test_gradients_that_are_all_zero_give_nothing_to_compare():
    assert gradient_parts({"w": np.zeros(4)}, {"x": np.zeros(4)}, FLOAT16) == []
