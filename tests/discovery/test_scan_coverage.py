"""One real scan of layers that need nests of inputs, objects, other dtypes or larger sizes."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from conformance.backends.selection import generation
from conformance.core.settings import Settings
from conformance.runner import Runner

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("scan-coverage")]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    directory = tmp_path_factory.mktemp("scan")
    shutil.copy(Path(__file__).parents[1] / "support" / "hard_to_call.py", directory)
    arguments = ["scan", "hard_to_call", "--out=tests", "--no-run", "--exclude=Unw*"]
    run = python(directory, "conformance", *arguments)
    assert run.returncode == 0, run.stdout + run.stderr
    suite = directory / "tests" / "hard_to_call_scan.py"
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(directory)
        targets = targets_in(suite)
    return SimpleNamespace(directory=directory, suite=suite, printed=run.stdout, targets=targets)


@pytest.fixture(scope="module")
def cell(scan):
    runner = Runner(Settings(), scan.directory)
    return lambda name, check: runner.cell(scan.targets[name], "mixed_float16", check)


def python(directory, *arguments):
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


def targets_in(path):
    return {target.name: target for target in runpy.run_path(str(path))["TARGETS"]}


def test_abstract_and_excluded_classes_are_named_and_not_counted(scan):
    assert "covered 18 of 20 layer classes (90%)" in scan.printed
    assert "Index: It leaves" not in scan.printed
    assert "Declared: It has abstract methods." in scan.printed
    assert "Template: It leaves `transform` to its subclasses." in scan.printed
    assert "Hooks: It leaves `combine` to its subclasses." in scan.printed
    assert "Excluded, and not counted:\n  Unwanted" in scan.printed
    assert [path for path in scan.suite.parent.iterdir() if path.is_file()] == [scan.suite]


def test_inputs_have_the_nesting_and_the_sizes_that_the_code_needs(scan):
    ((features, adjacency),) = scan.targets["Propagate"].inputs
    assert adjacency.shape == (features.shape[0],) * 2
    assert (adjacency == adjacency.T).all()
    assert (adjacency.sum(axis=-1) == 1).all()
    assert "Propagate(sparse)" not in scan.targets
    assert set(scan.targets["Keyed"].inputs[0]) == {"query", "item"}
    assert scan.targets["FiveBands"].inputs[0].shape[-1] == 5
    assert scan.targets["Planes"].inputs[0].shape[1] == 3
    assert "return layer(as_complex(inputs))" in scan.suite.read_text()


def test_arguments_come_from_config_classes_and_from_the_packages_own_calls(scan):
    assert scan.targets["Tower"].build().dense.units == 16
    assert scan.targets["Recipe"].build().factor == 3


def test_an_argument_can_be_a_layer_of_the_package_in_the_width_that_fits(scan):
    assert scan.targets["Scored"].build().scorer.dense.units == 1


def test_arguments_have_the_items_that_the_class_takes_from_them(scan):
    layer = scan.targets["Volume"].build()
    assert (list(layer.kernel_size), layer.gain) == ([3, 3, 3], 16 * 0.2)


def test_several_wrong_arguments_of_a_call_are_mended_in_turn(scan):
    hidden, scores, earlier, parts = scan.targets["Decoder"].inputs
    assert scores.shape == (*hidden.shape[:-1], hidden.shape[-2])
    assert (earlier, set(parts)) == (None, {"scale", "shift"})
    assert scan.targets["Decoder"].kwargs == {"output_attentions": False}


def test_inputs_that_saturate_the_output_are_made_smaller(scan):
    assert [scan.targets[name].inputs[0].std for name in ("Saturating", "Gate")] == [0.1, 1]


def test_a_batch_of_one_and_a_width_in_place_of_zero(scan):
    target = scan.targets["WholeGraph"]
    ((features, adjacency),) = target.inputs
    assert (features.shape, adjacency.shape) == ((1, 6, 16), (1, 6, 6))
    assert target.build().output_dim == 16


def test_a_sequence_can_be_a_grid_that_a_smaller_window_divides(scan):
    target = scan.targets["Windows"]
    assert (target.build().window_size, target.inputs[0].shape[1]) == (2, 4)


def test_the_options_in_a_docstrings_example_get_a_target(scan, cell):
    assert cell("Rounded", "forward").status == "pass"
    assert cell("Rounded(example)", "forward").status == "fail"
    assert "Rounded(mask)" not in scan.targets  # its call never reads the mask


def test_every_build_is_adapted_to_the_same_data(scan):
    build = scan.targets["Centre"].build
    assert build().centre == build().centre == pytest.approx(0, abs=0.1)


@pytest.mark.parametrize("check", ["forward", "inputs"])
def test_a_guessed_mask_is_not_the_cause_of_a_failure(scan, cell, check):
    assert cell("Gate(gate_mask)", check).status == cell("Gate", check).status != "fail"
    assert "Gate: `gate_mask` is given as the compute dtype" in scan.printed


@pytest.mark.parametrize(("check", "situation"), [("override", "dtype="), ("reload", "a config")])
def test_a_mask_may_follow_the_global_policy_where_keras_leaves_it_alone(cell, check, situation):
    """Keras 3 casts it to the layer's dtype, so there the sublayer's policy really breaks it."""
    found = cell("Gate(gate_mask)", check)
    assert found.status != "skip"
    assert (found.status == "fail" and situation in found.message) == (generation() == 3)


def test_stress_grows_an_image_to_an_ordinary_size(cell):
    assert cell("Brightness", "parity").status == "pass"
    found = cell("Brightness", "stress")
    assert (found.status, found.measurements["failing_input"]) == ("warn", "side 256")


def test_a_commented_target_runs_once_it_is_completed(scan, tmp_path):
    before, _, rest = scan.suite.read_text().rpartition("remove the comment signs:\n")
    draft, _, after = rest.partition("\n\n")
    lines = "\n".join(line[2:] for line in draft.splitlines())
    completed = tmp_path / "completed.py"
    completed.write_text(f"{before}\n{lines.replace('word=2', 'word=WORD')}\n{after}")
    target = runpy.run_path(str(completed), {"WORD": "sesame"})["TARGETS"][-1]
    found = Runner(Settings(), tmp_path).cell(target, "mixed_float16", "forward")
    assert (found.target, found.status) == ("Secret", "pass")


def test_pytest_collects_the_file_as_it_is_but_not_as_a_draft(scan):
    shutil.copytree(scan.suite.parent, scan.directory / "conformance-report")
    selection = ["--conformance-check=forward", "--conformance-policy=mixed_float16"]
    run = python(scan.directory, "pytest", *selection, "-kTower or Keyed")
    assert " 2 passed" in run.stdout, run.stdout
