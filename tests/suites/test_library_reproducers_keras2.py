"""The reproducer of each of the four libraries' failures shows it, in a process of its own."""

import shlex
import subprocess
import sys

import pytest

from conformance.results.findings import group_findings
from conformance.results.storage import read_results
from tests.support.fresh import run_forked

# Importing TensorFlow takes longer than most scripts run, so they are forked from one import.
IMPORTS = """
import tensorflow_addons, tensorflow_compression, tensorflow_recommenders
from transformers import TFBertModel, TFDistilBertModel, TFSegformerModel, TFT5EncoderModel
"""


@pytest.fixture(scope="module")
def failures(matrix):
    findings = [f for f in group_findings(matrix) if f.main_cell.status == "fail"]
    assert len({finding.main_cell.library for finding in findings}) == 4
    return findings


@pytest.fixture(scope="module")
def scripts(failures, tmp_path_factory):
    directory = tmp_path_factory.mktemp("repro")
    written = {}
    for finding in failures:
        if finding.main_cell.reproducer.script:
            path = directory / f"{finding.name}.py"
            path.write_text(finding.main_cell.reproducer.script, encoding="utf-8")
            written[path] = finding.main_cell
    return written


def test_nine_findings_in_ten_have_a_script(failures, scripts):
    assert len(scripts) >= 0.9 * len(failures)


def test_every_failure_says_how_to_see_it_again(matrix):
    for cell in matrix.cells:
        if cell.status in ("fail", "warn", "error"):
            assert cell.reproducer.command, cell.id
            assert "diagnosis_error" not in cell.measurements, cell.id
        if cell.status == "fail":
            assert cell.reproducer.script or cell.reproducer.reason, cell.id


def test_scripts_need_nothing_of_ours(scripts):
    for cell in scripts.values():
        imports = [line for line in cell.reproducer.script.splitlines() if "import " in line]
        assert not [line for line in imports if "conformance" in line or "suite" in line], cell.id


def assert_shows_the_failure(cell, status, printed):
    assert status == 1, (cell.id, printed)
    assert printed.startswith("float32:"), cell.id
    assert cell.policy in printed, cell.id
    assert ("Traceback" in printed) == ("It raises" in cell.message), cell.id


def test_each_script_shows_its_failure(scripts):
    cells = scripts.values()
    for cell, ending in zip(cells, run_forked([c.reproducer.script for c in cells], IMPORTS)):
        assert_shows_the_failure(cell, *ending)


@pytest.mark.parametrize("library", ["tensorflow-addons", "tensorflow-recommenders"])
def test_a_script_shows_it_in_a_new_interpreter(scripts, library, tmp_path):
    path, cell = min(
        ((path, cell) for path, cell in scripts.items() if cell.library == library),
        key=lambda entry: len(entry[1].target),
    )
    run = subprocess.run([sys.executable, path], cwd=tmp_path, capture_output=True, text=True)
    assert_shows_the_failure(cell, run.returncode, run.stdout)


def test_the_script_for_a_mask_value_shows_it(cell, without_workarounds, tmp_path):
    """One that needs no run of the whole matrix."""
    found = cell("Retrieval(remove_accidental_hits)", "mixed_float16", "forward")
    (tmp_path / "script.py").write_text(found.reproducer.script, encoding="utf-8")
    command = [sys.executable, "script.py"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert_shows_the_failure(found, run.returncode, run.stdout)


def test_the_command_runs_that_one_case_from_any_directory(matrix, tmp_path):
    wanted = "Cross(x0,x)-mixed_float16-inputs"
    (cell,) = [cell for cell in matrix.cells if cell.id == wanted]
    command = [sys.executable, "-m", *shlex.split(cell.reproducer.command), "--workers=0"]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 1
    (again,) = read_results(tmp_path / "conformance-rerun").cells
    assert (again.id, again.status, again.cause) == (wanted, "fail", cell.cause)
    assert again.reproducer.command == cell.reproducer.command
