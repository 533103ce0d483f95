"""Each faulty layer of this Keras's zoo is mended, and its twin is left alone."""

from importlib import import_module

import pytest

from conformance.backends.selection import generation
from conformance.checks.registry import CHECKS
from conformance.core.kinds import OPTIMIZER
from conformance.results.cells import WARN
from tests.support.mending import QUICK_CHECKS, mend, new_lines
from tests.support.speed import sample_of_zoo

ENTRIES = import_module(f"tests.zoo.keras{generation()}").ENTRIES
# Like most optimizers, it needs other logic, and no cast mends it.
LEFT = ("unclipped_log_loss",)
MENDED_OPTIMIZERS = ("NarrowSigns",)
every_entry = pytest.mark.parametrize("entry", sample_of_zoo(ENTRIES), ids=lambda e: e.name)


@every_entry
def test_a_fault_is_mended_or_left_with_a_reason(entry):
    changes, problems = mend(entry.faulty, (*QUICK_CHECKS, entry.check))
    is_beyond = entry.status == WARN and CHECKS[entry.check].searches_inputs
    needs_logic = entry.faulty.kind == OPTIMIZER and entry.name not in MENDED_OPTIMIZERS
    is_left = needs_logic or entry.name in LEFT
    assert bool(problems) == is_left, problems
    assert bool(changes) != (is_beyond or is_left)
    assert "conformance" not in new_lines(changes)


@every_entry
def test_a_twin_is_left_alone(entry):
    changes, problems = mend(entry.twin, (*QUICK_CHECKS, entry.check))
    assert (new_lines(changes), problems) == ("", [])
