"""A target needs a comparison to be compatible, and a shallower run improves nothing."""

import json
from dataclasses import replace

import pytest

from conformance.reporting.explanation import describe_run, table_rows
from conformance.results.cells import NOT_COMPARED, NOT_SEARCHED, verdict
from conformance.results.diff import diff_results
from conformance.results.history import read_history
from conformance.results.storage import read_results
from conformance.results.summary import answer_from_cells
from tests.support.samples import F16, run, saved, skipped, target

GREEN, GREY = ("100% compatible", "brightgreen"), ("100%, partial run", "lightgrey")


def uncompared(name, **place):
    return target(
        name, "skip", check="parity", message="Noise.", measurements=NOT_COMPARED, **place
    )


def quick(name):
    return target(name, "skip", check="stress", measurements=NOT_SEARCHED)


def changes(site):
    entries = read_history(site.path / "history.json").entries
    return [(c.before, c.after) for e in entries for c in e.changes if c.policy == F16]


def test_a_target_that_only_runs_is_named_as_not_checked(site):
    results = run(target("A"), uncompared("B"))
    assert str(table_rows(results)["lib"]["B"][F16]) == "skip (parity)"
    assert describe_run(results)[-1] == "Not checked: B under mixed_float16. Noise."
    answer = answer_from_cells(F16, uncompared("B"))
    assert (answer.verdict, answer.reason) == ("no-verdict", "parity: Noise.")
    site.report(results)
    assert site.badge() == ("50% compatible", "orange")


@pytest.mark.parametrize(
    ("other", "expected"), [("warn", "skip"), ("error", "error"), ("fail", "fail")]
)
def test_only_a_broken_cell_outranks_a_missing_comparison(other, expected):
    assert verdict([*target("A", other), *uncompared("A")]) == expected


def test_every_mode_and_environment_needs_its_comparison(site):
    site.report(run(target("A"), uncompared("A", mode="xla")))
    assert site.badge() == ("no data", "lightgrey")
    site.report(run(target("A"), name="cpu"), run(uncompared("A"), name="gpu"))
    assert site.badge("lib/cpu/mixed_float16") == GREEN
    assert site.badge() == ("no data", "lightgrey")


@pytest.mark.parametrize(
    ("full", "shallow"),
    [
        (target("A", "warn", check="stress"), quick("A")),
        (target("A", "fail", check="stress"), quick("A")),
        (target("A", "fail", check="parity"), uncompared("A")),
        (target("A", "fail", check="training"), target("A", "skip", check="training")),
        (target("A", "fail"), skipped("A")),
        (target("A") + target("A", "fail", mode="xla"), target("A")),
    ],
    ids=["quick-warn", "quick-fail", "uncompared", "one-skip", "all-skipped", "fewer-modes"],
)
def test_a_shallower_run_changes_no_history_and_turns_no_badge_green(site, full, shallow):
    site.report(run(full))
    was_green = site.badge() == GREEN
    for _ in range(2):
        site.report(run(shallow))
        assert (site.badge() == GREEN) == was_green
    site.report(run(full))
    assert changes(site) == []
    assert "0 regressions" in (site.path / "diff.md").read_text()
    assert not diff_results(run(full), run(shallow)).fixes


def test_a_check_that_runs_again_does_record_its_fix(site):
    both = [
        replace(cell, status="fail") if cell.id == "A-mixed_float16-reload" else cell
        for cell in target("A", "warn", check="stress")
    ]
    for cells in (both, quick("A"), target("A")):
        site.report(run(cells))
    assert changes(site) == [("fail", "warn"), ("warn", "pass")]
    assert site.badge() == GREEN


def test_a_badge_is_green_again_once_the_failing_mode_has_passed(site):
    site.report(run(target("A"), target("A", "fail", mode="xla")))
    site.report(run(target("A")))
    assert site.badge() == GREY
    site.report(run(target("A"), target("A", mode="xla")))
    site.report(run(target("A")))
    assert site.badge() == GREEN


def test_nothing_is_fixed_or_regresses_beside_a_missing_comparison():
    assert not diff_results(run(target("A", "fail")), run(uncompared("A"))).fixes
    after = run(target("A", "fail", check="parity"))
    assert not diff_results(run(uncompared("A")), after).regressions


def test_a_history_without_findings_keeps_its_warning_through_a_quick_run(site):
    site.report(run(target("A", "warn", check="stress")))
    path = site.path / "history.json"
    data = json.loads(path.read_text())
    del data["environments"]["env"]["findings"]
    path.write_text(json.dumps(data))
    site.report(run(quick("A")))
    assert changes(site) == []


@pytest.mark.parametrize(("tested", "status"), [([1, 1], "skip"), ([1e-4, 1e4], "pass")])
def test_an_old_stress_pass_counts_only_if_it_left_the_declared_inputs(tmp_path, tested, status):
    ranges = [{"axis": "std", "declared": [1, 1], "safe": tested, "tested": tested}]
    old = run(target("A", check="stress", measurements={"ranges": ranges, "seed": 0}))
    cells = {cell.id: cell for cell in read_results(saved(old, tmp_path)).cells}
    assert cells["A-mixed_float16-stress"].status == status


@pytest.mark.parametrize(
    ("xla", "expected"),
    [(target("A", "skip", check="parity", mode="xla"), "skip"), (skipped("A", mode="xla"), "pass")],
    ids=["no-comparison", "a-mode-that-the-framework-lacks"],
)
def test_an_old_skip_of_parity_counts_where_its_mode_ran(tmp_path, xla, expected):
    assert verdict(read_results(saved(run(target("A"), xla), tmp_path)).cells) == expected
