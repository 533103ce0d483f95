"""A few seeds of what `make calibrate` shows on twenty."""

from dataclasses import replace

import pytest
from tensorflow.python.keras.layers import Dense as OtherKerasDense

from conformance import Target, floats
from conformance.results import causes
from conformance.results.cells import ERROR
from tests import calibrate
from tests.support import grading
from tests.support.pairs import BOTH, KINDS, ROOT
from tests.support.verdicts import outcomes
from tests.zoo.keras2 import ENTRIES, SOUND

SEEDS = (1, pytest.param(2, marks=pytest.mark.slow))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("entry", ENTRIES, ids=lambda entry: entry.name)
def test_a_fault_is_caught_under_exactly_its_policies_and_its_twin_is_not(entry, seed):
    assert grading.faulty_mistakes(entry, grading.judged(entry.faulty, seed, entry.check)) == []
    assert grading.twin_mistakes(entry, grading.judged(entry.twin, seed, entry.check)) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("target", SOUND, ids=lambda target: target.name)
def test_a_sound_layer_that_looks_wrong_does_not_fail(target, seed):
    assert grading.false_alarms(target, grading.judged(target, seed)) == []


def test_a_layer_of_another_keras_gets_no_verdict():
    target = Target("other", lambda: OtherKerasDense(4), [floats(4, 4)])
    found = outcomes(target, ["forward", "parity"]).values()
    assert {(outcome.status, outcome.cause) for outcome in found} == {(ERROR, causes.OTHER_KERAS)}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_fault_has_two_layers(kind):
    assert len({entry.faulty.build for entry in ENTRIES if entry.kind == kind}) >= 2


def test_each_entry_has_its_own_name_a_known_cause_and_one_marked_line():
    assert len({entry.name for entry in ENTRIES}) == len(ENTRIES)
    for entry in ENTRIES:
        file, line = entry.location()
        assert (ROOT / file).read_text().splitlines()[line - 1].endswith("# fault")
        assert entry.cause in causes.USUAL_FIX


def test_calibration_prints_the_separation(capsys):
    assert calibrate.main(["--seeds", "1", "-k", "Opacity"]) == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    least = {row[0]: float(row[3]) for row in rows if row[1:2] == [BOTH[0]]}
    assert least["| sound"] < 1 < least["| faulty"]


def test_calibration_reports_a_false_pass_and_a_false_alarm(capsys, monkeypatch):
    (entry,) = [entry for entry in ENTRIES if entry.name == "Opacity"]
    monkeypatch.setattr(
        calibrate, "ENTRIES", [replace(entry, faulty=entry.twin, twin=entry.faulty)]
    )
    assert calibrate.main(["--seeds", "1", "-k", "Opacity"]) == 1
    printed = capsys.readouterr().out
    assert "Opacity(twin)-mixed_float16-parity: pass, not fail." in printed
    assert "Opacity-mixed_float16-parity: fail, not pass." in printed
