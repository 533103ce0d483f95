import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from conformance.numerics.distance import rms
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.numerics.noise import Noise, NoiseSource, projection

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=50)
formats = st.sampled_from(SIXTEEN_BIT).map(format_of)
seeds = st.integers(0, 2**31 - 1)
FLOAT16, BFLOAT16 = map(format_of, SIXTEEN_BIT)


def magnitudes(low, high):
    size = st.floats(low, high, width=32)
    return arrays("float32", st.integers(1, 16), elements=size | size.map(lambda x: -x))


normal = magnitudes(2.0**-100, 2.0**100)


@seeded
@given(magnitudes(2.0**-14, 65504))
def test_float16_rounding_is_numpys(values):
    assert np.array_equal(FLOAT16.round(values), values.astype("float16"))


@seeded
@given(normal)
def test_bfloat16_rounding_keeps_the_upper_half_with_ties_to_even(values):
    bits = values.view("uint32")
    wanted = (bits + 0x7FFF + ((bits >> 16) & 1)) & 0xFFFF0000
    assert np.array_equal(BFLOAT16.round(values), wanted.astype("uint32").view("float32"))


@seeded
@given(formats, normal)
def test_rounding_moves_a_value_by_one_roundoff_at_most_even_out_of_range(precision, values):
    rounded = precision.round(values)
    assert np.all(np.abs(rounded - values) <= precision.unit_roundoff * np.abs(values))
    assert np.array_equal(precision.round(rounded), rounded)


@pytest.mark.parametrize("precision", [FLOAT16, BFLOAT16], ids=SIXTEEN_BIT)
def test_rounding_and_perturbing_make_no_inf_and_hide_none(precision):
    values = np.array([np.finfo("float32").max, -np.inf, np.nan, 0] * 8, "float32")
    for changed in (precision.round(values), precision.perturb(values, np.random.RandomState(0))):
        assert np.array_equal(np.isfinite(changed), np.isfinite(values))
        assert not changed[3::4].any()


@seeded
@given(formats, seeds, st.sampled_from([1, 8]))
def test_a_perturbation_fills_its_reach_and_stays_inside(precision, seed, multiple):
    values = np.linspace(1, 1e4, 256, dtype="float32")
    change = precision.perturb(values, np.random.RandomState(seed), multiple) / values - 1
    reach = multiple * precision.unit_roundoff
    assert 0.9 * reach < np.abs(change).max() <= reach + 2.0**-22


def drawn(noise, distribution, dtype, count=256):
    source = NoiseSource(noise)
    return source.adapt(distribution, source.draw(distribution, (count,)), dtype)


@seeded
@given(formats, seeds, st.sampled_from(["uniform", "normal", "truncated"]))
def test_shared_noise_is_the_same_in_every_dtype(precision, seed, distribution):
    noise = Noise(seed, precision)
    narrow = drawn(noise, distribution, precision.name)
    assert np.array_equal(narrow, drawn(noise, distribution, "float32"))
    assert np.array_equal(narrow, precision.round(narrow))


@seeded
@given(formats, seeds, st.sampled_from([0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5]))
def test_rounding_a_dropout_rate_drops_the_same_units(precision, seed, rate):
    values = drawn(Noise(seed, precision), "uniform", precision.name)
    assert np.array_equal(values >= rate, values >= precision.round(np.float32(rate)))


@seeded
@given(formats, seeds, st.integers(16, 300))
def test_a_16_bit_uniform_draw_reaches_zero_and_never_one(precision, seed, count):
    values = drawn(Noise(seed), "uniform", precision.name, count)
    assert values.min() == 0 < drawn(Noise(seed), "uniform", "float32", count).min()
    assert precision.round(values).max() < 1


@seeded
@given(formats, st.integers(0, 9), st.lists(st.integers(1, 40), max_size=3).map(tuple))
def test_the_default_loss_adds_no_rounding_of_its_own(precision, index, shape):
    weights = projection(index, shape)
    assert weights.shape == shape
    assert np.array_equal(precision.round(weights), weights)
    assert np.array_equal(weights.astype("float16"), weights)


def test_a_tensor_of_many_blocks_gives_what_its_formula_gives():
    values = np.random.RandomState(0).uniform(1, 9, (3, 200_001)).astype("float32").T
    precision = format_of("float16")
    rounded = precision.round(values)
    assert np.array_equal(rounded, values.astype("float16"))
    change = np.random.RandomState(1).uniform(-(2.0**-11), 2.0**-11, values.shape).astype("float32")
    perturbed = precision.perturb(values, np.random.RandomState(1))
    assert np.array_equal(perturbed, values + values * change)
    wanted = np.sqrt(np.mean((rounded.astype("float64") - values) ** 2))
    assert rms(rounded, minus=values) == pytest.approx(wanted, rel=1e-12)
