"""The census's list of libraries, its table, and what it has published."""

import configparser
import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from census.__main__ import main
from census.checking import save
from census.entries import entries_of, read_entries
from census.patching import cells_to_mend
from census.table import with_table
from conformance.core.errors import ConformanceError
from conformance.results.cells import Location
from conformance.results.findings import group_findings
from conformance.results.merge import read_environments
from tests.support.manual import ROOT, read
from tests.support.samples import OVERFLOW, run, target

SOUND = 'environments = ["env"]\nscan = ["lib"]\n'


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('scan = ["lib"]', "has no `environments`"),
        ('environments = ["env"]', "neither `scan` nor `suites`"),
        ('environments = "env"', "needs a list as `environments`"),
        (SOUND + "scans = []", "'scans'"),
        (SOUND + 'modes = ["jit"]', "'jit'"),
        (SOUND + 'exclude.other.A = "Why."', "excludes from other"),
        (SOUND + 'exclude.lib = ["A"]', "needs a reason"),
        (SOUND + 'exclude.lib.A = ""', "needs a reason"),
    ],
)
def test_a_wrong_entry_is_explained(tmp_path, text, problem):
    (tmp_path / "libraries.toml").write_text(f"[lib]\n{text}\n")
    with pytest.raises(ConformanceError, match=problem):
        entries_of("env", [], tmp_path / "libraries.toml")


def test_each_entry_is_a_job_in_an_environment_that_tox_builds_and_the_site_expects(capsys):
    tox = configparser.ConfigParser(interpolation=None)
    tox.read(ROOT / "tox.ini")
    (bases,) = re.findall(r"^\[testenv:{(.+)}-census]", read("tox.ini"), re.MULTILINE)
    in_tox = {*tox["tox"]["env_list"].split(", "), *(f"{n}-census" for n in bases.split(","))}
    assert main(["jobs"]) == 0
    jobs = json.loads(capsys.readouterr().out)
    assert 0 < len(jobs) <= 256  # GitHub's limit for a matrix
    for name in {job["environment"] for job in jobs}:
        assert name in in_tox
        assert (ROOT / "requirements" / f"{name}.txt").is_file()
    assert all((ROOT / file).is_file() for entry in read_entries() for file in entry.suites)


def test_only_the_targets_that_failing_findings_describe_are_mended():
    results = run(
        *(target("A", mode=mode) for mode in ("eager", "graph")),
        target("A", mode="xla", **OVERFLOW),
        target("A(same_line)", mode="xla", **OVERFLOW),
        target("B", "warn"),
        target("C", library="other", **OVERFLOW),
    )
    chosen = {(cell.target, cell.mode) for cell in cells_to_mend(results, "lib")}
    assert chosen == {("A", "eager"), ("A", "xla")}


def test_the_table_counts_classes_and_each_fault_once(tmp_path):
    elsewhere = {**OVERFLOW, "location": Location("lib/other.py", 1)}
    public = {"lib": ("lib.A", "lib.B", "lib.C")}
    runs = [
        run(target("A", **OVERFLOW), target("A(x)"), name="one", public=public),
        run(target("A", **OVERFLOW, patch="diff"), target("B", **elsewhere), name="two"),
        run(target("A", **OVERFLOW), name="old", packages={"lib": "0.9"}),
        run(target("A"), name="older", packages={"lib": "0.8"}, public=public),
    ]
    for results in runs:
        save(results, tmp_path / "census" / results.environment.name / "lib", packed=True)
    text = with_table("| Library | Classes checked |\n|---|\n\nEnd\n", runs, tmp_path)
    assert [line.split(" | ")[:4] for line in text.splitlines()[2:]] == [
        ["| lib 1.0", "2 of 3", "2", "1"],
        ["| lib 0.8", "1 of 3", "0", "0"],
        ["| **Sum**", "3", "2", "1"],
        [""],
        ["End"],
    ]
    assert "/lib/older/mixed_float16.svg)](reports/census/older/lib/matrix.md#lib-08)" in text
    assert read_environments([tmp_path / "census/two"]) == [runs[1]]


def test_a_patch_stays_with_its_finding_when_runs_are_merged():
    cells = [replace(c, patch="diff") if c.cause else c for c in target("B", **OVERFLOW)]
    (finding,) = group_findings(run(target("A", **OVERFLOW), cells))
    assert finding.main_cell.patch == "diff"


def test_each_published_share_has_an_entry_and_no_two_targets_share_a_name():
    reports = ROOT / "reports"
    wanted = {one.directory(reports, name) for one in read_entries() for name in one.environments}
    assert {file.parent for file in reports.glob("census/*/*/results.json.gz")} <= wanted
    for results in read_environments([reports]):
        libraries = {}
        for cell in results.cells:
            assert libraries.setdefault(cell.target, cell.library) == cell.library, cell.target


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="asks git")
def test_the_published_files_stay_under_20_mb():
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "reports"]
    names = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    paths = [Path(ROOT, name) for name in names.split("\0") if name]
    assert 0 < sum(path.stat().st_size for path in paths if path.exists()) < 20_000_000
