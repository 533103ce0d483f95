"""Keep a sample of a long list of cases in `make test`, and the rest for `make test-all`."""

import pytest

from conformance.core.kinds import LAYER, LOSS


def slow_unless(is_kept, cases):
    return [
        pytest.param(
            *(case if isinstance(case, tuple) else [case]),
            marks=() if is_kept(case) else pytest.mark.slow,
        )
        for case in cases
    ]


def slow_but_the_first_of_each(kind_of, cases):
    firsts = {kind_of(case): case for case in reversed(list(cases))}
    return slow_unless(lambda case: firsts[kind_of(case)] is case, cases)


def sample_of_zoo(entries):
    """One layer for each kind of fault. Metrics, optimizers and trainings take many steps."""

    def is_brief(entry):
        return entry.faulty.kind in (LAYER, LOSS) and entry.check != "training"

    firsts = {entry.kind: entry for entry in reversed(entries) if is_brief(entry)}
    return slow_unless(lambda entry: firsts.get(entry.kind) is entry, entries)
