"""The page of real bugs says only what the published results do."""

import re
from pathlib import PurePosixPath

import pytest

from conformance.results.cells import FAIL
from conformance.results.merge import read_environments
from tests.support.manual import ROOT, read


def claims():
    """Each table row that is credited to the published results, with the release above it."""
    section = read("docs/bugs.md").partition("## In the published results")[2].split("\n## ")[0]
    rows = []
    for line in section.splitlines():
        columns = [column.strip(" `*") for column in line.strip("|").split("|")]
        if line.startswith("| **"):
            release = columns[0]
        elif line.startswith("| `"):
            rows.append(pytest.param(release, *columns, id=f"{release} {columns[0]}"))
    assert rows
    return rows


@pytest.fixture(scope="module")
def failures():
    """By the library's name and version."""
    found = {}
    for results in read_environments([ROOT / "reports"]):
        for cell in results.cells:
            if cell.status == FAIL and cell.location:
                release = f"{cell.library} {results.environment.packages[cell.library]}"
                found.setdefault(release, []).append(cell)
    return found


def line_of(cell):
    return f"{PurePosixPath(cell.location.file).name}:{cell.location.line}"


@pytest.mark.parametrize(
    ("release", "target", "policy", "line", "cause", "symptom", "workarounds"), claims()
)
def test_each_bug_is_in_the_results(
    failures, release, target, policy, line, cause, symptom, workarounds
):
    cells = failures[release]
    for dtype in ("float16", "bfloat16") if policy == "both" else (policy,):
        claim = (target, f"mixed_{dtype}", line, cause)
        same = [c for c in cells if (c.target, c.policy, line_of(c), c.cause) == claim]
        assert same, claim
        verified = {workaround.kind for cell in same for workaround in cell.workarounds}
        assert set(workarounds.split(", ")) <= verified
    assert set(re.findall(r"\w+\.py:\d+", symptom)) <= set(map(line_of, cells))
