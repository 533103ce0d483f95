import json

import pytest

from conformance.cli import main
from tests.results.samples import saved


class Site:
    """A directory that `conformance report` updates, one night after another."""

    def __init__(self, tmp_path):
        self.inputs, self.path = tmp_path / "inputs", tmp_path / "site"

    def report(self, *runs, expect=()):
        files = [str(saved(results, self.inputs / str(n))) for n, results in enumerate(runs)]
        expected = [f"--expect={name}" for name in expect]
        assert main(["report", *files, *expected, "--out", str(self.path)]) == 0

    def badge(self, path="lib/mixed_float16"):
        endpoint = json.loads((self.path / "badges" / f"{path}.json").read_text())
        return endpoint["message"], endpoint["color"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def job_summary(tmp_path, monkeypatch):
    """Act as GitHub Actions does, with the repository in `tmp_path`."""
    path = tmp_path / "job-summary.md"
    path.touch()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    return path
