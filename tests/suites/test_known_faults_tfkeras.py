"""Faults of real libraries on tf-keras, each confirmed with plain TensorFlow."""

import pytest

from conformance.core.policies import MIXED_POLICIES
from tests.support.suite_targets import targets_of

F16, BF16 = MIXED_POLICIES
pytestmark = pytest.mark.usefixtures("without_workarounds")


def test_a_faint_loss_that_is_never_scaled_moves_no_weight(cells):
    target = targets_of("tensorflow-recommenders")["TwoTower(loss_weight=1e-7)"]
    cell = cells(target, F16, "training")
    assert (cell.status, cell.cause) == ("fail", "missing-loss-scaling"), cell
    assert str(cell.location).endswith("/models/base.py:77")
    assert cell.measurements["value"] == cell.measurements["untrained"]
    assert cells(target, BF16, "training").status == "pass"


def test_t5s_mask_value_makes_every_output_nan(cells):
    target = targets_of("transformers")["TFT5EncoderModel"]
    cell = cells(target, F16, "forward")
    assert (cell.status, cell.cause) == ("fail", "constant-overflow"), cell
    assert str(cell.location).endswith("/modeling_tf_t5.py:811")
    assert "NaN in 2,048 of 2,048 entries" in cell.message
    assert cells(target, BF16, "parity").status == "pass"


@pytest.mark.parametrize("policy", MIXED_POLICIES)
def test_segformer_crashes_only_when_it_drops_paths(cells, policy):
    targets = targets_of("transformers")
    cell = cells(targets["TFSegformerModel(drop_path_rate)"], policy, "forward")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch"), cell
    assert str(cell.location).endswith("/modeling_tf_segformer.py:74")
    assert "in training" in cell.message
    assert cells(targets["TFSegformerModel"], policy, "forward").status == "pass"


@pytest.mark.parametrize(
    "name", ["TFBertModel", "TFGPT2Model(attention_mask)", "TFViTModel", "TFSegformerModel"]
)
def test_sound_models_pass(cells, name):
    found = [cells(targets_of("transformers")[name], p, "parity") for p in MIXED_POLICIES]
    assert [cell.status for cell in found] == ["pass", "pass"], found
