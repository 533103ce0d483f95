"""The action keeps its history over fresh checkouts. A script hands out the results."""

import json
import shutil
import sys

import pytest

from tests.support.action import run_action
from tests.support.samples import OVERFLOW, run, saved, target

PYTHON = """\
#!/bin/bash
if [[ $3 != run ]]; then exec {python} "$@"; fi
mkdir conformance-report && mv results.json conformance-report || exit 2
! grep -q '"fail"' conformance-report/results.json
"""


@pytest.fixture
def night(tmp_path):
    (tmp_path / "python").write_text(PYTHON.format(python=sys.executable))
    (tmp_path / "python").chmod(0o755)
    cache = {}

    def cache_step(uses, settings):
        if "/save@" in uses:
            cache[settings["key"]] = shutil.copytree(settings["path"], tmp_path / settings["key"])
        for key in [key for key in cache if key.startswith(settings.get("restore-keys", "?"))][-1:]:
            shutil.copytree(cache[key], settings["path"])

    def run_night(results, name="ci"):
        checkout = tmp_path / f"checkout-{len(cache)}"
        checkout.mkdir()
        if results is not None:
            saved(results, checkout)
        done = run_action(checkout, [str(tmp_path)], cache_step, targets="tests", name=name)
        return done.returncode, checkout / "conformance-report" / "site"

    return run_night


def changes(site):
    entries = json.loads((site / "history.json").read_text())["entries"]
    return [change[-2:] for entry in entries for change in entry["changes"]]


def test_the_history_lasts_through_runs_that_fail_or_have_no_results(night):
    good, bad = run(target("A")), run(target("A", **OVERFLOW))
    assert [night(results)[0] for results in (good, bad)] == [0, 1]
    status, site = night(None)
    assert (status, site.exists()) == (2, False), "an earlier site must not pass for this run's"
    assert changes(night(bad, name="another, job")[1]) == []
    status, site = night(good)
    assert (status, changes(site)) == (0, [["pass", "fail"], ["fail", "pass"]])
    assert "1 fix," in (site / "diff.md").read_text()
