import pytest

from conformance.core.errors import ConformanceError
from conformance.results.history import History, read_history, record, write_history
from tests.support.samples import F16, MARKUP, run, target


def history_of(*runs):
    history = History()
    for night, results in enumerate(runs):
        history = record(history, results, f"night {night}", None)
    return history


def changes(history):
    return [
        (entry.time, change.target, change.before, change.after)
        for entry in history.entries
        for change in entry.changes
        if change.policy == F16
    ]


def test_only_a_run_that_changes_something_leaves_an_entry():
    good, bad = run(target("A")), run(target("A", "fail"), packages={"lib": "1.1"})
    history = history_of(good, good, bad, bad)
    first, second = history.entries
    assert first.first
    assert second.versions == (("lib", "1.0", "1.1"),)
    assert changes(history) == [("night 2", "A", "pass", "fail")]


def test_a_failure_that_moves_to_another_check_is_the_same_verdict():
    moved = history_of(run(target("A", "fail")), run(target("A", "fail", check="parity")))
    assert changes(moved) == []


def test_a_new_target_has_no_verdict_before():
    history = history_of(run(target("A")), run(target("A"), target("B", "warn")))
    assert changes(history) == [("night 1", "B", None, "warn")]


def test_a_partial_run_cannot_fake_a_fix():
    bad = target("A", "fail", check="stress")
    unfinished = [cell for cell in bad if cell.check != "stress"]
    assert changes(history_of(run(bad), run(unfinished), run(bad))) == []


def test_a_night_without_a_target_cannot_hide_its_regression():
    history = history_of(run(target("A")), run(), run(target("A", "fail")))
    assert changes(history) == [("night 2", "A", "pass", "fail")]


def test_an_environment_whose_label_changed_continues_its_history():
    old = run(target("A"))
    history = record(history_of(old), run(target("A", "fail"), name="new"), "t", old)
    assert changes(history) == [("t", "A", "pass", "fail")]


def test_the_file_survives_a_round_trip(tmp_path):
    history = history_of(run(target(MARKUP)), run(target(MARKUP, "fail"), packages={"x": "1"}))
    assert read_history(tmp_path / "history.json") == History()
    write_history(history, tmp_path / "history.json")
    assert read_history(tmp_path / "history.json") == history


@pytest.mark.parametrize(
    ("content", "code"),
    [
        ('{"schema": 1, "entr', "history-malformed"),
        (
            '{"schema": 1, "entries": [], "environments": {"x": {"verdicts": [[]]}}}',
            "history-malformed",
        ),
        ("[]", "history-malformed"),
        ('{"schema": 2}', "history-too-new"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, code):
    (tmp_path / "history.json").write_text(content)
    with pytest.raises(ConformanceError, match=rf"history\.json.*\[{code}\]"):
        read_history(tmp_path / "history.json")
