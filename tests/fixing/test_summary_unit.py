"""The headline of a patch counts what the patch uncovers."""

from conformance.fixing.changes import Changes
from conformance.fixing.description import summary
from conformance.fixing.workflow import Fixes
from conformance.results.cells import Cell


def cells(**statuses):
    made = [
        Cell("lib", "loss", "mixed_float16", check, status=status, cause=check)
        for check, status in statuses.items()
    ]
    return {cell.id: cell for cell in made}


def test_a_failure_behind_a_mended_one_is_in_the_headline():
    before, after = cells(forward="fail", gradient="skip"), cells(forward="pass", gradient="fail")
    text = summary(Fixes(Changes(), before, after, []))
    assert "mends 1 of 2 findings (1 of 2 cells)" in text
    assert text.endswith("1 target still fails with it: loss.")


def test_a_whole_mend_says_nothing_of_failures():
    before, after = cells(forward="fail", gradient="skip"), cells(forward="pass", gradient="pass")
    text = summary(Fixes(Changes(), before, after, []))
    assert "mends 1 of 1 finding (1 of 1 cell)" in text
    assert "still" not in text
