"""The functions that scripts carry a copy of, called directly."""

import ast
import builtins
from importlib import import_module

import numpy as np
import pytest

from conformance.backends import framework_class, keras_adapter
from conformance.numerics import noise
from conformance.reproducers.runtime import judging
from conformance.reproducers.source import syntax
from conformance.reproducers.source.runtime import Runtime

ADAPTER = keras_adapter()
of_keras = import_module(f"conformance.reproducers.runtime.keras{ADAPTER.generation}")
of_framework = import_module(f"conformance.reproducers.runtime.on_{ADAPTER.framework_name}")
INF, NAN = np.inf, np.nan


def floats(*values):
    return np.array(values, "float32")


def cast(values, dtype):
    return values.astype(dtype)


def test_a_crash_is_the_bug_unless_the_device_lacks_a_kernel(capsys):
    assert not judging.raises("mixed", lambda: 3)
    assert judging.raises("mixed", lambda: 1 / 0, no_kernel=KeyError)
    assert capsys.readouterr().out.startswith("mixed: 3\nmixed: Traceback")
    with pytest.raises(KeyError):
        judging.raises("mixed", lambda: {}["kernel"], no_kernel=KeyError)


def test_only_what_is_finite_in_float32_has_to_stay_finite():
    assert judging.is_not_finite(floats(1, 2), floats(1, NAN))
    assert not judging.is_not_finite(floats(1, -INF), floats(1, -INF))
    with pytest.raises(AssertionError, match="float32 is broken too"):
        judging.is_not_finite(floats(NAN), floats(NAN))


def test_a_gradient_is_lost_if_it_overflows_or_vanishes():
    assert judging.is_lost(floats(1, 2), floats(INF, 2))
    assert judging.is_lost(floats(1, 2), floats(0, 0))
    assert not judging.is_lost(floats(1, 2), floats(0, 2))
    assert not judging.is_lost(floats(0, 0), floats(0, 0))


def test_the_measures_of_error():
    assert judging.relative_error(floats(3, 4), floats(3, 5)) == pytest.approx(0.2)
    assert judging.share_that_differs(np.arange(4), np.array([0, 1, 2, 0])) == 0.25
    masks = floats(-1e9, -1e9, -1e9, -1e9), floats(-INF, -6e4, -1, NAN)
    assert judging.share_unmasked(*masks, 100) == 0.5
    assert [judging.exceeds(error, 0.1) for error in (0.1, 0.11, NAN)] == [False, True, True]


def test_mask_values_are_left_out_of_an_error():
    expected, actual = judging.between(floats(0, -2, -1e9), floats(0, -3, -INF), 0, 20)
    assert (list(expected), list(actual)) == ([0, -2], [0, -3])


def test_rounding_is_that_of_float16():
    values = np.random.RandomState(0).uniform(1, 100, 64).astype("float32")
    narrow = values.astype("float16").astype("float32")
    np.testing.assert_array_equal(judging.rounded(values, 11), narrow)
    assert judging.was_rounded(narrow, 11)
    assert not judging.was_rounded(values, 11)


def test_the_loss_scale_halves_until_the_gradient_is_finite():
    tried = []

    def gradient_at(scale):
        tried.append(scale)
        return floats(3 * scale if scale <= 4 else INF)

    assert judging.unscaled(gradient_at, 16) == 3
    assert tried == [16, 8, 4]
    assert judging.unscaled(lambda scale: floats(INF), 16) == INF


@pytest.mark.parametrize(("untrained", "trained"), [(0.0, 1.0), (1.0, 0.0)])
def test_a_shortfall_is_a_share_of_what_float32_gains(untrained, trained):
    def falls_short(share):
        reached = trained + share * (untrained - trained)
        return judging.falls_short((untrained, trained), (untrained, reached), 0.25)

    assert [falls_short(share) for share in (-1, 0.2, 0.3, NAN)] == [False, False, True, True]


def test_a_loss_must_be_scaled_and_then_unscaled_once():
    assert not judging.is_misscaled(floats(2), floats(INF, 2), floats(INF))
    assert judging.is_misscaled(floats(2), floats(2), floats(2))
    assert judging.is_misscaled(floats(2), floats(2**16), floats(INF))
    assert judging.is_misscaled(floats(2), floats(2**-14), floats(INF))


@pytest.mark.parametrize("shape", [(), (0, 3), (7,), (4, 8), (32, 5, 3)])
def test_the_projection_is_that_of_the_checks(shape):
    np.testing.assert_array_equal(judging.projection(2, shape), noise.projection(2, shape))


def test_uniform_noise_keeps_clear_of_thresholds():
    drawn = floats(0, 0.24999, 0.25, 0.99999)
    shared = judging.shared_noise(drawn, True, cast, "float16")
    assert list(shared * 128) == [1, 31, 33, 127]
    assert list(judging.shared_noise(drawn, True, cast, "float16", (-1, 1))) == list(2 * shared - 1)
    normal = judging.shared_noise(drawn, False, cast, "float16")
    np.testing.assert_array_equal(normal, drawn.astype("float16"))


def test_a_sum_is_widened_only_if_all_its_floats_are_narrow():
    def last_sum(terms, axis):
        return np.cumsum(np.concatenate(terms), axis)[-1:]

    def widened(*terms):
        dtypes = np.dtype("float16"), np.dtype("float32")
        return judging.accumulate_in_float32(last_sum, (list(terms), 0), cast, *dtypes)

    ones = np.ones(4096, "float16")
    assert last_sum([ones], 0) == 2048
    assert (widened(ones), widened(ones).dtype) == (4096, "float16")
    assert widened(ones, floats(1)).dtype == "float32"


def test_gradients_are_taken_of_inputs_and_variables_and_are_zero_if_unconnected():
    x, unused = ADAPTER.to_tensor(floats(1, 2)), ADAPTER.to_tensor(floats(5))
    gain = ADAPTER.new_variable(floats(3, 4))

    def loss(x, unused):
        return of_keras.total_loss(x * gain)

    state = {"state": [gain]} if ADAPTER.framework_name == "jax" else {}
    gradients = of_framework.gradients_of(loss, [x, unused], [x, gain, unused], **state)
    assert [list(of_keras.as_floats(g)) for g in gradients] == [[1.5, 2], [0.5, 1], [0]]


def test_shared_noise_is_the_same_in_each_dtype():
    def draw(dtype):
        if ADAPTER.generation == 3:
            return of_keras.as_floats(ADAPTER.keras.random.uniform((64,), dtype=dtype, seed=1))
        return of_keras.as_floats(of_keras.tf.random.stateless_uniform((64,), (1, 2), dtype=dtype))

    framework = framework_class()
    names = {"StatelessRandomUniform", "StatelessRandomUniformV2", "random_uniform", "rand"}
    with framework.script_state_restored():
        of_framework.share_noise(framework.drawing_ops(frozenset(names)), "float16")
        wide, narrow = draw("float32"), draw("float16")
    np.testing.assert_array_equal(wide, narrow)
    assert set(wide * 128 % 2) == {1}
    assert set(draw("float32") * 128 % 2) != {1}


@pytest.mark.parametrize("keras", [(2, "tensorflow"), (3, "tensorflow"), (3, "jax"), (3, "torch")])
def test_a_copied_function_brings_all_that_it_refers_to(keras):
    runtime = Runtime(*keras)
    for name in runtime.functions:
        copied, homes = {}, set()
        runtime.copy(name, copied, lambda *home, homes=homes: homes.add(home))
        imported = {alias for alias, home in runtime.imports.items() if home in homes}
        source = "\n".join(copied.values())
        used = {node.id for node in syntax.free_names(ast.parse(source))}
        assert used - {*copied, *imported, *vars(builtins)} == set(), name
        assert "Any" not in source, name
