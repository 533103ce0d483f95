"""Faults of real libraries on Keras 3, each confirmed with plain Keras."""

import inspect
from pathlib import Path

import keras
import pytest

from conformance.core.policies import MIXED_POLICIES
from tests.support.suite_targets import targets_of

F16, BF16 = MIXED_POLICIES
pytestmark = pytest.mark.usefixtures("without_workarounds")


def only_on(backend):
    return pytest.mark.skipif(keras.backend.backend() != backend, reason=f"Seen on {backend}.")


def assert_placed(cell, layer, code):
    """By the line's text, since its number moves from one release to the next."""
    assert cell.location, cell
    assert Path(cell.location.file).name == Path(inspect.getsourcefile(layer)).name, cell
    assert code in cell.location.source, cell


@pytest.mark.parametrize("policy", MIXED_POLICIES)
@only_on("tensorflow")
def test_spectral_normalization_rounds_its_kernel(cells, policy):
    cell = cells(targets_of("keras")["SpectralNormalization"], policy, "dtypes")
    assert (cell.status, cell.cause) == ("fail", "16-bit-weights"), cell
    assert_placed(cell, keras.layers.SpectralNormalization, "self.kernel.assign(")


@pytest.mark.parametrize("policy", MIXED_POLICIES)
@only_on("tensorflow")
def test_bilinear_upsampling_breaks_the_gradient_only_under_xla(cells, policy):
    target = targets_of("keras")["UpSampling2D(bilinear)"]
    assert [cells(target, policy, "gradient", m).status for m in ("eager", "graph")] == ["pass"] * 2
    assert cells(target, policy, "forward", "xla").status == "pass"
    cell = cells(target, policy, "gradient", "xla")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch"), cell
    assert cell.location, cell


@pytest.mark.parametrize(
    ("inputs", "check", "cause"),
    [
        ("zero_row", "forward", "epsilon-underflow"),
        ("std=50", "parity", "value-overflow"),
        pytest.param("std=0.005", "gradient", "value-overflow", marks=only_on("jax")),
    ],
)
def test_unit_normalization_breaks_in_float16_alone(cells, inputs, check, cause):
    target = targets_of("keras")[f"UnitNormalization({inputs})"]
    cell = cells(target, F16, check)
    assert (cell.status, cell.cause) == ("fail", cause), cell
    assert_placed(cell, keras.layers.UnitNormalization, "ops.normalize(")
    assert cells(target, BF16, "parity").status == "pass"


def test_unit_normalization_is_sound_at_unit_scale(cells):
    assert cells(targets_of("keras")["UnitNormalization"], F16, "parity").status == "pass"


@pytest.mark.parametrize("policy", MIXED_POLICIES)
@pytest.mark.parametrize("check", ["override", "reload"])
def test_the_children_of_a_tcn_follow_the_global_policy(cells, check, policy):
    target = targets_of("keras-tcn")["TCN"]
    cell = cells(target, policy, check)
    assert (cell.status, cell.cause) == ("warn", "ignored-policy"), cell
    assert_placed(cell, target.build.func, "ResidualBlock(")


def test_keras_hub_counts_positions_in_16_bits_for_sines_but_not_for_rotations(cells):
    targets = targets_of("keras-hub")
    cell = cells(targets["SinePositionEncoding"], BF16, "parity")
    assert (cell.status, cell.cause) == ("fail", "lost-precision"), cell
    assert_placed(cell, targets["SinePositionEncoding"].build, "self.compute_dtype")
    assert cells(targets["RotaryEmbedding"], BF16, "parity").status == "pass"
