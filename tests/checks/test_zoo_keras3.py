"""The verdict, the cause and the line of each fault, on whichever backend Keras uses."""

import pytest

from conformance.results import causes
from tests.support import grading
from tests.support.pairs import KINDS, ROOT
from tests.support.speed import sample_of_zoo
from tests.zoo.keras3 import ENTRIES, SOUND

# Seed 0 runs every check, with the whole stress search.
SEEDS = (pytest.param(0, marks=pytest.mark.slow), 1)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_fault_is_caught_under_exactly_its_policies_and_its_twin_is_not(entry, seed):
    assert grading.faulty_mistakes(entry, grading.judged(entry.faulty, seed, entry.check)) == []
    assert grading.twin_mistakes(entry, grading.judged(entry.twin, seed, entry.check)) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("target", SOUND, ids=lambda target: target.name)
def test_a_sound_layer_that_looks_wrong_does_not_fail(target, seed):
    assert grading.false_alarms(target, grading.judged(target, seed)) == []


@pytest.mark.parametrize("entry", sample_of_zoo(ENTRIES), ids=lambda entry: entry.name)
def test_each_fault_gets_its_cause_and_line(cells, entry):
    cell = cells(entry.faulty, entry.policies[0], entry.check)
    assert "diagnosis_error" not in cell.measurements, cell
    assert (cell.status, cell.cause) == (entry.status, entry.cause), cell
    assert cell.location, cell
    assert (cell.location.file, cell.location.line) == entry.location(), cell


def test_each_kind_of_fault_has_a_layer():
    assert set(KINDS) <= {entry.kind for entry in ENTRIES}


def test_each_entry_has_its_own_name_a_known_cause_and_one_marked_line():
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)
    for entry in ENTRIES:
        file, line = entry.location()
        assert (ROOT / file).read_text().splitlines()[line - 1].endswith("# fault")
        assert entry.cause in causes.USUAL_FIX


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("RampedProjection", "Cast `ramp`, which is made in float32 at promotion.py:"),
        ("UncastProjection", "Cast the argument inputs[0] to `self.compute_dtype`."),
        ("Float32Head", "Pass `dtype=self.dtype_policy` to `dense`."),
        ("EnergyPenalty", "Compute `ops.sum(energy)` in float32"),
        ("MaskedMean", "Raise `1e-9` to"),
    ],
)
def test_the_fix_names_the_operand_or_the_attribute(cells, without_workarounds, name, fix):
    (entry,) = (entry for entry in ENTRIES if entry.name == name)
    assert cells(entry.faulty, entry.policies[0], entry.check).fix.startswith(fix)
