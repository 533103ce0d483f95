"""Files as release 0.1.0 wrote them must open whole. Never write them again."""

import json
import re
import shutil
from pathlib import Path

from conformance.checks.registry import CHECKS
from conformance.cli import main
from conformance.reporting.explanation import describe_workaround
from conformance.results.baseline import read_baseline, update_baseline
from conformance.results.history import read_history, write_history
from conformance.results.storage import read_results, results_to_json

RELEASED = Path(__file__).with_name("release-0.1.0")


def holds(new, old):
    """Later releases may add keys, and change nothing else."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_results_keep_every_value():
    written = json.loads((RELEASED / "results.json").read_text())
    assert holds(results_to_json(read_results(RELEASED)), written)


def test_a_baseline_explains_its_failures_and_an_update_only_adds_their_places(tmp_path):
    cells = read_results(RELEASED).cells
    failures = {cell.id: cell for cell in cells if cell.status == "fail"}
    known = read_baseline(RELEASED / "baseline.toml", tuple(CHECKS))
    assert len(known) == len(failures) == 2
    for name, cell in failures.items():
        assert known[name].explains(cell)
        assert known[name].cause == cell.cause
        assert known[name].reason == f"{cell.message} ({cell.location})"
    copy = Path(shutil.copy(RELEASED / "baseline.toml", tmp_path))
    assert update_baseline(copy, cells, tuple(CHECKS)) == (0, 0)
    rest, places = re.subn(r"(?m)^(file|function|source) = .*\n", "", copy.read_text())
    assert places == 3 * len(failures)
    assert rest == (RELEASED / "baseline.toml").read_text()


def test_a_history_keeps_every_value_and_its_site_goes_on(tmp_path):
    written, path = json.loads((RELEASED / "history.json").read_text()), tmp_path / "history.json"
    write_history(read_history(RELEASED / "history.json"), path)
    assert holds(json.loads(path.read_text()), written)
    assert main(["report", str(RELEASED / "results.json"), "--out", str(tmp_path)]) == 0
    assert holds(json.loads(path.read_text()), written)


def test_its_workarounds_are_not_called_verified():
    ways = [way for cell in read_results(RELEASED).cells for way in cell.workarounds]
    assert ways
    assert all("not checked on" in describe_workaround(way) for way in ways)
