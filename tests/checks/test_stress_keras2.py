from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from conformance import Target, floats, free, ints, mask
from conformance.checks.stress.axes import Axis, Point, axes_of, variation_at
from conformance.checks.stress.search import Search
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.numerics.batches import draw_batch
from conformance.numerics.formats import format_of
from conformance.results.cells import FAIL, PASS, SKIP, WARN
from tests.support.verdicts import outcome
from tests.zoo.keras2.constants import MaskedMean
from tests.zoo.keras2.overflows import RootMeanSquare
from tests.zoo.keras2.resolution import OnePassVariance, Sinusoids

rows = floats(8, 16)


def stress(build, *inputs, policy=MIXED_FLOAT16, **settings):
    return outcome(Target("target", build, inputs), "stress", policy, **settings)


def range_of(found, axis):
    (entry,) = [entry for entry in found.measurements["ranges"] if entry["axis"] == axis]
    return entry


def test_breakage_outside_the_declared_inputs_warns_with_the_safe_range():
    found = stress(RootMeanSquare, floats(4, 8))
    assert found.status == WARN
    assert found.message.startswith("It breaks with input std 300, outside the declared inputs.")
    assert "float16 is safe for input std from 0.0001 to 100" in found.message
    assert range_of(found, "std")["safe"] == [1e-4, 100]


def test_breakage_a_thousand_times_beyond_the_declared_magnitude_is_a_note():
    found = stress(lambda: lambda x: tf.square(x / 16) / 1024, floats(4, 8, std=3))
    assert (found.status, found.is_note) == (PASS, True)
    assert found.message.startswith("It breaks only far from the declared inputs, with input std")


def test_breakage_inside_the_declared_inputs_fails():
    found = stress(RootMeanSquare, floats(4, 8, std=(1, 500)))
    assert found.status == FAIL
    assert "inside the declared inputs" in found.message
    assert range_of(found, "std")["declared"] == [1, 500]


def test_the_other_policy_has_its_own_range():
    found = stress(RootMeanSquare, rows, policy=MIXED_BFLOAT16)
    assert (found.status, range_of(found, "std")["safe"]) == (PASS, [1e-4, 1e4])


def test_an_offset_finds_cancellation():
    found = stress(OnePassVariance, floats(32, 64), policy=MIXED_BFLOAT16)
    assert found.status == WARN
    assert found.measurements["failing_input"].startswith("input offset")


def test_no_offset_is_called_safe_at_which_rounding_erases_the_inputs():
    found = stress(lambda: tf.identity, rows, policy=MIXED_BFLOAT16)
    assert range_of(found, "offset")["safe"] == [0, 30]


@pytest.mark.parametrize("bounds", [{"low": 0.5, "high": 2}, {"low": 0.5}, {"high": -1}])
def test_every_point_keeps_to_the_declared_bounds(bounds):
    target = Target("bounded", lambda: tf.identity, [floats(8, 16, **bounds)])
    axes = axes_of(target, format_of(MIXED_FLOAT16))
    rng = np.random.RandomState(0)
    choices = [[axis.nominal, *sum(axis.directions, ())] for axis in axes]
    for _ in range(100):
        point = Point(tuple(values[rng.randint(len(values))] for values in choices))
        (x,) = draw_batch(target, 0, variation_at(axes, point)).inputs
        assert bounds.get("low", -np.inf) <= x.values.min()
        assert x.values.max() <= bounds.get("high", np.inf)


def test_bounds_keep_it_from_breakage_beyond_them():
    assert stress(RootMeanSquare, floats(8, 16, low=-10, high=10)).status == PASS


def test_values_that_float32_or_the_format_cannot_hold_are_outside_the_domain():
    found = stress(lambda: tf.exp, floats(32, 16))
    assert found.status == PASS
    assert range_of(found, "std")["tested"][1] <= 3


def test_a_free_size_is_searched_up_to_its_limit():
    found = stress(Sinusoids, floats(1, free("length", 64, up_to=1000), 2), policy=MIXED_BFLOAT16)
    assert (found.status, found.measurements["failing_input"]) == (WARN, "length 512")
    assert "for length up to 256" in found.message
    assert range_of(found, "length")["tested"] == [1, 1000]


def test_sizes_below_a_free_one_count_as_declared():
    def breaks_alone(x):
        return x * tf.math.rsqrt(tf.cast(x.shape[0] - 1, x.dtype) + 1e-8) * 1e-3

    found = stress(lambda: breaks_alone, floats(free("batch", 8), 4))
    assert (found.status, found.measurements["failing_input"]) == (FAIL, "batch 1")


def test_a_row_of_zeros_is_tried():
    def rescaled(x):
        return x / (tf.reduce_max(tf.abs(x), -1, keepdims=True) + 1e-9)

    target = Target("rescaled", lambda: lambda x: tf.stop_gradient(rescaled(x)), [rows])
    found = outcome(target, "stress", MIXED_FLOAT16)
    assert (found.status, found.measurements["failing_input"]) == (WARN, "a row of zeros")


def test_an_empty_mask_row_is_outside_the_declaration():
    found = stress(MaskedMean, rows, mask(8, 16))
    assert found.status == WARN
    assert found.measurements["failing_input"] == "a mask row that keeps nothing"


def test_a_mask_row_with_one_entry_is_inside_it():
    def sample_variance(x, keep):
        keep = tf.cast(keep, x.dtype)
        centered = (x - x[:, :1]) * keep
        return tf.stop_gradient(
            tf.reduce_sum(centered**2, -1) / (tf.reduce_sum(keep, -1) - 1 + 1e-9)
        )

    found = stress(lambda: sample_variance, rows, mask(8, 16))
    assert found.status == FAIL
    assert found.measurements["failing_input"] == "a mask row that keeps one entry"


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "softmax"])
@pytest.mark.parametrize("policy", [MIXED_FLOAT16, MIXED_BFLOAT16])
def test_a_gradient_that_saturates_in_float32_too_is_no_breakage(activation, policy):
    found = stress(partial(tf.keras.layers.Dense, 8, activation), rows, policy=policy)
    assert found.status == PASS, found.message


def test_inputs_with_nothing_to_vary_skip():
    assert stress(partial(tf.keras.layers.Embedding, 10, 4), ints(4, 4)).status == SKIP


def test_the_same_settings_give_the_same_report():
    first, second = (stress(MaskedMean, rows, mask(8, 16)) for _ in range(2))
    assert (first.message, first.measurements) == (second.message, second.measurements)


def test_the_profiles_search_ever_more_inputs_and_record_their_seed():
    def inputs_seen(profile):
        seen = set()

        def spy(x):
            seen.add(tf.cast(x, tf.float32).numpy().tobytes())
            return tf.stop_gradient(x)

        found = stress(lambda: spy, floats(2, 2), profile=profile, stress_seed=7)
        status = SKIP if profile == "quick" else PASS
        assert (found.status, found.measurements["seed"]) == (status, 7)
        return len(seen)

    assert inputs_seen("quick") < inputs_seen("default") < inputs_seen("nightly")


def test_the_quick_profile_still_finds_each_fail():
    assert stress(RootMeanSquare, floats(4, 8, std=(1, 500)), profile="quick").status == FAIL
    assert stress(RootMeanSquare, floats(4, 8), profile="quick").status == SKIP


def search(breaks, seed=0, examples=60, declared=(1,)):
    rungs = tuple(range(2, 9))
    axes = [Axis(name, 1, (rungs,), frozenset(declared)) for name in ("width", "depth", "heads")]
    return Search(axes, lambda point: breaks(*point.values), seed, examples).run()


@pytest.mark.parametrize("seed", range(3))
def test_a_combination_that_breaks_is_shrunk_to_the_simplest(seed):
    report = search(lambda width, depth, heads: width >= 4 and depth >= 3, seed)
    assert (report.failing, report.is_declared) == (Point((4, 3, 1)), False)


def test_breakage_inside_the_declaration_comes_before_a_simpler_one_outside():
    report = search(lambda w, d, h: h >= 4 or (w >= 2 and d >= 2), declared=(1, 2, 3))
    assert (report.failing, report.is_declared) == (Point((2, 2, 1)), True)


def test_a_range_ends_before_a_value_that_the_walk_stepped_over():
    report = search(lambda width, depth, heads: width == 4)
    assert report.failing == Point((4, 1, 1))
    assert report.ranges[0]["safe"] == [1, 3]


def test_the_seed_alone_decides_which_points_are_tried():
    def tried(seed):
        points = []
        search(lambda *values: points.append(values) or False, seed, examples=8)
        return points

    assert tried(1) == tried(1) != tried(2)


class ValidWindows(tf.keras.layers.Layer):
    def build(self, shape):
        self.gain = self.add_weight("gain", (), initializer="ones")

    def call(self, x):
        # A kernel that has nothing to compute returns whatever was in memory.
        unwritten = 0 if x.shape[1] > 2 else 3 if x.dtype == tf.float32 else np.nan
        read = tf.custom_gradient(lambda gain: (tf.identity(gain), lambda dy: dy + unwritten))
        return x[:, 2:] * read(tf.convert_to_tensor(self.gain))


def test_a_size_that_leaves_no_output_is_not_judged():
    length = free("length", 6, down_to=2, up_to=64)
    assert stress(ValidWindows, floats(4, length, 8)).status == PASS


def test_an_empty_output_does_not_excuse_a_nan_in_another():
    def windows_and_first(x):
        breaks = x.shape[1] == 2 and x.dtype != tf.float32
        return x[:, 2:], x[:, 0] * (np.nan if breaks else 1)

    length = free("length", 6, down_to=2, up_to=64)
    assert stress(lambda: windows_and_first, floats(4, length, 8)).status == FAIL
