from dataclasses import replace

import pytest

from conformance.cli import main
from conformance.results.diff import diff_environments, diff_results
from tests.support.samples import MARKUP, OVERFLOW, run, saved, skipped, target

KINDS = ("regressions", "fixes", "other_changes", "new_cells", "lost_cells")


def sizes(diff):
    return {kind: len(getattr(diff, kind)) for kind in KINDS if getattr(diff, kind)}


@pytest.fixture
def compare(tmp_path, capsys):
    def run_diff(old, new):
        status = main(
            ["diff", str(saved(old, tmp_path / "old")), str(saved(new, tmp_path / "new"))]
        )
        return status, capsys.readouterr().out

    return run_diff


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("pass", "fail", "regressions"),
        ("warn", "fail", "regressions"),
        ("pass", "error", "regressions"),
        ("skip", "fail", "regressions"),
        ("fail", "pass", "fixes"),
        ("error", "warn", "fixes"),
        ("pass", "warn", "other_changes"),
        ("pass", "skip", "other_changes"),
        ("fail", "skip", "other_changes"),
        ("fail", "error", "other_changes"),
    ],
)
def test_each_change_of_status_has_one_kind(before, after, kind):
    assert sizes(diff_results(run(target("A", before)), run(target("A", after)))) == {kind: 1}


def test_a_failure_that_another_one_hid_is_no_regression():
    old = [
        replace(c, status="skip") if c.id.endswith("_float16-parity") else c
        for c in target("A", "fail")
    ]
    diff = diff_results(run(old), run(target("A", "fail", check="parity")))
    assert sizes(diff) == {"fixes": 1, "other_changes": 1}


def test_a_target_that_never_ran_before_cannot_regress():
    assert not diff_results(run(skipped("A")), run(target("A", "fail"))).regressions


def test_another_cause_is_a_change_but_other_numbers_are_not():
    old = run(target("A", **OVERFLOW))
    assert sizes(diff_results(old, run(target("A", "fail", cause="timeout")))) == {
        "other_changes": 1
    }
    assert sizes(diff_results(old, run(target("A", **{**OVERFLOW, "message": "Other."})))) == {}


def test_environments_are_paired_by_name_unless_there_is_just_one_a_side():
    good, bad = run(target("A"), name="x"), run(target("A", "fail"), name="y")
    assert [sizes(diff) for diff in diff_environments([good], [bad])] == [{"regressions": 1}]
    diffs = diff_environments([good, bad], [bad, run(target("A"), name="z")])
    assert [sizes(diff) for diff in diffs] == [{"lost_cells": 27}, {}, {"new_cells": 27}]


def test_the_command_shows_every_kind_and_exits_1_on_a_regression(compare):
    old = run(target("A"), target("B", "fail"), target("Gone")[:1])
    new = run(target("A", **OVERFLOW), target("B"), target("New")[:1], packages={"lib": "1.1"})
    assert compare(old, new) == (
        1,
        """\
Environment env: changed, from a partial run

  Regressions (1)
  - A-mixed_float16-forward (lib): pass to fail (constant-overflow)
    Now: The loss is NaN; in float32 it is 301.4. (lib/loss.py:147)

  Versions (1)
  - lib: 1.0 to 1.1

  Fixes (1)
  - B-mixed_float16-forward (lib): fail to pass

  New cells (1)
  - New-float32-forward (lib): pass

  Lost cells (1)
  - Gone-float32-forward (lib): pass

1 regression, 1 fix, 0 other changes, 1 new cell, 1 lost cell.
""",
    )


def test_new_failures_and_lost_cells_exit_0_and_long_lists_start_with_the_worst(compare):
    status, text = compare(run(target("Gone")), run(target("A"), target("Z", "fail")))
    assert status == 0
    assert "New cells (54)\n  - Z-mixed_float16-forward (lib): fail\n" in text
    assert "and 4 more: 4 pass" in text


def test_no_text_from_the_results_becomes_a_workflow_command(compare):
    name = "::error::" + MARKUP + "\ud800\x1b[2J"
    _, text = compare(
        run(target(name), name=name), run(target(name, "fail", message=name), name=name)
    )
    assert "onerror" in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())
    assert "##[" not in text
    assert "\x1b" not in text


def test_a_bad_file_exits_2_with_its_name(tmp_path, capsys):
    (tmp_path / "cut.json").write_text('{"schema": 1, "ce')
    assert main(["diff", str(saved(run(target("A")), tmp_path)), str(tmp_path / "cut.json")]) == 2
    assert "cut.json is truncated" in capsys.readouterr().err
