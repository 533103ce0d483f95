"""A run that checks less than it should says so, in its exit status and in its report."""

import json
import shutil
import subprocess
import sys

import pytest

from conformance.cli import main

pytestmark = pytest.mark.xdist_group("nothing-checked")

PRELUDE = """
import os

import pytest

import conformance


def cases(name, **options):
    inputs = [conformance.floats(2, 3)]
    target = conformance.Target(name, lambda: lambda x: x * 2, inputs, library="lib", **options)
    return conformance.parametrize(target)
"""
TEST = "\ndef test_{}(case):\n    case.run()\n"
SOUND = '@cases("Sound")' + TEST.format("sound")
TYPO = '@cases("Typo", requires="kreas")' + TEST.format("typo")
MARKED = '@pytest.mark.skip(reason="no GPU")\n@cases("Marked")' + TEST.format("marked")
SKIPPED_FILE = 'pytest.importorskip("no_such_module")\n' + SOUND
RUN = ("conformance", "run", ".", "--out=out")
PYTEST = ("pytest", "-m", "mixed_precision", "--conformance-report=out")


def write(directory, **files):
    for name, code in files.items():
        (directory / f"{name}.py").write_text(f"{PRELUDE}\n{code}")


def run(directory, *words):
    command = [sys.executable, "-m", *words]
    done = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def results_in(directory):
    return json.loads((directory / "out/results.json").read_text())


@pytest.fixture(scope="module")
def with_lost_files(tmp_path_factory):
    """Every declared target is whole and sound, but two files were never collected."""
    path = tmp_path_factory.mktemp("lost")
    write(path, test_sound=SOUND, test_lost="import no_such_module", test_skipped=SKIPPED_FILE)
    return path, *run(path, *RUN, "-n1")


@pytest.fixture
def after_a_run(tmp_path, with_lost_files):
    shutil.copytree(with_lost_files[0] / "out", tmp_path / "out")
    return tmp_path


def test_a_file_that_was_not_collected_makes_the_run_partial(with_lost_files, site):
    path, status, output = with_lost_files
    assert status == 2
    assert "Partial: the run did not collect test_lost.py, test_skipped.py" in output
    results = results_in(path)
    assert (results["partial"], results["uncollected"]) == (
        True,
        ["test_lost.py", "test_skipped.py"],
    )

    complete = path / "complete.json"
    complete.write_text(json.dumps({**results, "uncollected": []}))
    assert main(["report", str(complete), "--out", str(site.path)]) == 0
    assert site.badge() == ("100% compatible", "brightgreen")
    assert main(["report", str(complete), str(path / "out"), "--out", str(site.path)]) == 0
    assert site.badge() == ("100%, partial run", "lightgrey")


@pytest.mark.parametrize(
    ("files", "command", "status", "text"),
    [
        ({"test_a": MARKED}, (*RUN, "-n1"), 1, "Skipped by pytest: Marked. no GPU."),
        ({"test_a": MARKED}, PYTEST, 1, "No target was checked"),
        ({"test_a": SKIPPED_FILE}, (*RUN, "-n0"), 2, "Skipped as a whole: test_a.py. could not"),
        (
            {"test_a": SOUND},
            (*PYTEST, "-k", "Suond"),
            5,
            "earlier ones are in out/results.json.old",
        ),
        (
            {"test_a": SKIPPED_FILE, "test_b": "def test_plain(): pass"},
            ("pytest", "--conformance-report=out"),
            1,
            "No target was checked",
        ),
        ({"test_a": "os._exit(9)"}, PYTEST, 9, ""),
        ({"conftest": "import no_such_module"}, PYTEST, 4, "no_such_module"),
    ],
)
def test_a_run_without_cells_fails_and_keeps_the_last_report_apart(
    after_a_run, files, command, status, text
):
    earlier = (after_a_run / "out/results.json").read_text()
    write(after_a_run, **files)
    found, output = run(after_a_run, *command)
    assert (found, text in output) == (status, True), output
    assert not (after_a_run / "out/results.json").exists()
    assert not (after_a_run / "out/matrix.md").exists()
    assert (after_a_run / "out/results.json.old").read_text() == earlier
    assert main(["report", str(after_a_run / "out"), "--out", str(after_a_run / "site")]) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    "command",
    [(*RUN, "--shard=3/2"), ("conformance", "run", "absent.py", "--out=out"), (*PYTEST, "--co")],
)
def test_a_wrong_option_or_a_listing_leaves_the_report_alone(after_a_run, command):
    write(after_a_run, test_a=SOUND)
    earlier = results_in(after_a_run)
    run(after_a_run, *command)
    assert results_in(after_a_run) == earlier


def test_a_users_file_is_not_replaced_by_the_last_report(after_a_run):
    (after_a_run / "out/results.json.old").write_text("mine")
    write(after_a_run, test_a=SOUND)
    status, output = run(after_a_run, *PYTEST)
    assert (status, "Will not replace" in output) == (4, True)
    assert (after_a_run / "out/results.json.old").read_text() == "mine"


def test_a_typo_in_requires_fails_the_run(after_a_run):
    write(after_a_run, test_a=TYPO)
    status, output = run(after_a_run, *RUN, "-n0", "--check=forward")
    assert status == 1
    assert "Needs kreas, which is not installed." in output
    assert "No target was checked" in output
    assert {cell["target"] for cell in results_in(after_a_run)["cells"]} == {"Typo"}
    assert not list(after_a_run.glob("out/*.old"))


@pytest.mark.slow
def test_a_run_that_checks_some_targets_passes_and_names_the_others(tmp_path):
    write(tmp_path, test_a=SOUND + TYPO + MARKED)
    status, output = run(tmp_path, *RUN, "-n0", "--check=parity", "--policy=mixed_float16")
    assert status == 0
    assert "Not checked: Typo" in output
    assert "Skipped by pytest: Marked." in output


def test_an_ordinary_run_in_which_the_targets_skip_passes(tmp_path):
    write(tmp_path, test_a=MARKED)
    (tmp_path / "pytest.ini").write_text("[pytest]\naddopts = --conformance-report=out")
    status, output = run(tmp_path, "pytest")
    assert (status, "Skipped by pytest: Marked." in output) == (0, True)


def test_a_target_whose_test_pytest_overlooks_makes_the_run_partial(tmp_path):
    shadowed = '@cases("Shadowed")' + TEST.format("sound")
    misnamed = '@cases("Misnamed")\ndef check_it(case):\n    case.run()\n'
    write(tmp_path, test_it=shadowed + SOUND, test_other=misnamed)
    _, output = run(tmp_path, *RUN, "-n1", "--check=forward")
    names = ["the test of Misnamed in test_other.py", "the test of Shadowed in test_it.py"]
    assert results_in(tmp_path)["uncollected"] == names
    assert "Shadowed" in output


@pytest.mark.slow
def test_a_target_that_was_never_built_may_be_any_librarys(tmp_path, site):
    target = 'conformance.Target("Lost", lambda: abs, [conformance.floats(2)], requires="kreas")'
    write(tmp_path, test_it=f"{SOUND}@conformance.parametrize({target}){TEST.format('lost')}")
    assert run(tmp_path, *RUN, "-n0", "--profile=quick")[0] == 0
    assert main(["report", str(tmp_path / "out"), "--out", str(site.path)]) == 0
    message, colour = site.badge()
    assert "partial" in message
    assert "green" not in colour
