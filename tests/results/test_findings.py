from conformance.reporting.markdown import matrix_markdown
from conformance.reporting.terminal import render
from conformance.results.cells import Location
from conformance.results.findings import group_findings
from conformance.results.storage import read_results
from tests.support.samples import MARKUP, run, saved, target


def broken(name, line, status="fail", cause="dtype-mismatch", **details):
    return target(name, status, cause=cause, location=Location("lib/a.py", line), **details)


def groups(*targets):
    return [finding.targets for finding in group_findings(run(*targets))]


def test_targets_that_break_at_one_line_are_one_finding_however_it_shows():
    assert groups(
        broken("A", 1), broken("B", 1, cause="missing-kernel"), broken("C", 1, "warn")
    ) == [["A", "B", "C"]]
    assert groups(
        broken("A", 1, cause="value-overflow"), broken("B", 1, cause="lost-precision")
    ) == [["A", "B"]]


def test_another_kind_of_fault_or_another_line_is_another_finding():
    found = groups(broken("A", 1), broken("B", 1, cause="value-overflow"), broken("C", 2))
    assert found == [["A"], ["B"], ["C"]]


def test_lines_that_break_on_the_same_value_are_one_finding():
    results = run(
        broken("A", 5, origin="lib/a.py:1"),
        broken("B", 9, origin="lib/a.py:1"),
        broken("C", 7, origin="lib/a.py:2"),
    )
    assert [finding.targets for finding in group_findings(results)] == [["A", "B"], ["C"]]
    assert "also in B; also at lib/a.py:9" in render(results, None, 100, colour=False)


def test_the_finding_that_hits_most_users_comes_first_among_those_of_its_status():
    assert groups(
        broken("Slow", 1, "warn"),
        broken("Overridden", 2, check="override"),
        target("Plain"),
        broken("Plain(option)", 3),
        broken("Plain(other)", 3),
        broken("Fed", 4, check="inputs"),
        broken("Alone", 5),
        broken("First", 6),
        broken("Second", 6),
    ) == [
        ["First", "Second"],
        ["Alone"],
        ["Fed"],
        ["Plain(option)", "Plain(other)"],
        ["Overridden"],
        ["Slow"],
    ]


def test_a_note_is_listed_once_and_is_no_finding():
    note = {"message": "It rejects `dtype=`.", "measurements": {"note": True}}
    results = run(target("A", **note), target("B", **note), target("C", message="It is safe."))
    assert group_findings(results) == []
    text = render(results, None, 100, colour=False)
    assert text.endswith("Notes on passes\n  A, B: It rejects `dtype=`.\n")
    assert matrix_markdown(results, False).count("It rejects") == 1


def test_a_fix_of_its_own_is_saved_and_replaces_the_usual_one(tmp_path):
    results = run(broken("A", 1, fix="Cast `self.mask_` to `x.dtype`."), broken("B", 2))
    results = read_results(saved(results, tmp_path))
    own, usual = group_findings(results)
    assert own.fix == "Cast `self.mask_` to `x.dtype`."
    assert usual.fix.startswith("Cast the odd operand")
    assert f"**Fix:** {own.fix}" in matrix_markdown(results, False)


def test_markup_outside_the_code_of_a_fix_stays_text():
    text = matrix_markdown(run(broken("A", 1, fix=MARKUP)), False)
    assert "<img" not in text.replace("\\<", "")
    assert "\n::error" not in text
