import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest

from conformance.cli import main
from conformance.results.storage import read_results
from tests.support.samples import OVERFLOW, run, saved, target

GOOD, BAD = run(target("A")), run(target("A", **OVERFLOW), packages={"lib": "1.1"})


def contents(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def test_a_site_holds_its_page_results_history_and_diff(site, tmp_path):
    site.report(GOOD)
    site.report(BAD)
    assert read_results(site.path / "results/env/results.json") == BAD
    assert "A-mixed_float16-forward (lib): pass to fail" in (site.path / "diff.md").read_text()
    assert len(json.loads((site.path / "history.json").read_text())["entries"]) == 2
    assert not any(str(tmp_path).encode() in text for text in contents(site.path).values())


def test_an_update_writes_only_the_badges_that_changed(site):
    def identities():
        return {path.name: path.stat().st_ino for path in site.path.glob("badges/lib/*.svg")}

    site.report(GOOD)
    before = identities()
    site.report(BAD)
    assert [name for name, now in identities().items() if now != before[name]] == [
        "mixed_float16.svg"
    ]


def test_the_printed_snippets_point_at_files_of_the_site(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["report", str(saved(BAD, tmp_path)), "--out", "docs/site"]) == 0
    snippets = re.findall(
        r"\[!\[\w+\]\((.+)\)\]\((.+)#library=lib&policy=", capsys.readouterr().out
    )
    assert len(snippets) == 2
    assert all((tmp_path / path).is_file() for snippet in snippets for path in snippet)


def test_a_night_without_results_does_not_hide_a_regression(site):
    site.report(GOOD)
    site.report(expect=["env"])
    assert "env: no data" in (site.path / "diff.md").read_text()
    site.report(BAD, expect=["env"])
    assert "1 regression," in (site.path / "diff.md").read_text()


def test_an_environment_that_is_no_longer_expected_leaves_the_site(site):
    site.report(GOOD, run(target("A"), name="retired"))
    site.report(GOOD)
    assert [path.name for path in (site.path / "results").iterdir()] == ["env"]
    assert 'data-env="retired"' not in (site.path / "index.html").read_text()


def test_a_site_inside_the_searched_directory_is_not_taken_for_input(site, tmp_path):
    site.report(GOOD)
    saved(BAD, site.inputs / "0")
    assert main(["diff", str(site.path), str(tmp_path)]) == 1
    assert main(["report", str(tmp_path), "--out", str(site.path)]) == 0
    assert site.badge() == ("0% compatible", "red")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (lambda text: text[:-40], "truncated"),
        (lambda text: text.replace('"schema": 1', '"schema": 9'), "schema 9"),
        (lambda text: text.replace('"pass"', '"warn"'), "conflicts"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_the_site_stays_whole(site, capsys, content, problem):
    site.report(GOOD)
    before = contents(site.path)
    good, bad = site.inputs / "0/results.json", site.inputs / "shard-2.json"
    bad.write_text(content(good.read_text()))
    assert main(["report", str(good), str(bad), "--out", str(site.path)]) == 2
    error = capsys.readouterr().err
    assert "shard-2.json" in error
    assert problem in error
    assert contents(site.path) == before


def test_no_input_or_an_unusable_output_exits_2(tmp_path, capsys):
    results = saved(GOOD, tmp_path)
    assert main(["report", "--out", str(tmp_path / "site")]) == 2
    assert main(["report", str(results), "--out", str(results)]) == 2
    assert re.findall(r"\[([\w-]+)\]", capsys.readouterr().err) == ["no-results", "cannot-write"]


def test_reporting_imports_no_framework(tmp_path):
    results = str(saved(BAD, tmp_path))
    script = f"""
import sys
from conformance.cli import main
assert main(["report", {results!r}, "--out", {str(tmp_path / "site")!r}]) == 0
assert main(["diff", {results!r}, {results!r}]) == 0
sys.exit(", ".join({{"tensorflow", "keras", "tf_keras", "jax", "torch"}} & set(sys.modules)) or 0)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_a_redraw_changes_no_file_and_a_new_run_replaces_the_diff(site):
    site.report(GOOD)
    site.report(replace(BAD, measured_at="2026-01-01T00:00:00Z"))
    before = contents(site.path)
    site.report(replace(BAD, measured_at="2026-01-01T00:00:00Z"))
    assert contents(site.path) == before
    site.report(replace(BAD, measured_at="2026-01-02T00:00:00Z"))
    diff = (site.path / "diff.md").read_text()
    assert "no change" in diff
    assert "02T00:00:00Z, and compared with the run of 2026-01-01" in diff


def test_an_environment_that_goes_or_comes_back_is_no_redraw(site):
    other = run(target("A"), name="other")
    for runs, has_no_data in (((GOOD, other), False), ((GOOD,), True), ((GOOD, other), False)):
        site.report(*runs, expect=["other"])
        assert ("other: no data" in (site.path / "diff.md").read_text()) == has_no_data


def test_the_details_of_a_target_that_is_gone_are_removed(site):
    site.report(run(target("A"), target("B")))
    (site.path / "details/mine.js").write_text("Mine.")
    site.report(GOOD)
    names = {path.stem for path in (site.path / "details").iterdir()}
    assert names == {"0", "findings", "history", "mine"}
