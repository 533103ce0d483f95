"""What `make accelerator` makes of two runs. The cells here are made up."""

import json
from dataclasses import replace

import pytest

from accelerator import CannotRun
from accelerator.installing import install_missing
from accelerator.measuring import Device, Encoder, Step
from accelerator.summary import Summary
from conformance.core.policies import POLICIES
from conformance.results.cells import Location
from tests.support.samples import BF16, F16, HARNESS_ERROR, MARKUP, OVERFLOW, run, skipped, target

STEPS = {"float32": Step(80, 4000), F16: Step(20, 3000), BF16: Step(40, 2000)}


def summary(on_cpu, on_device, kind="gpu", steps=STEPS, **fields):
    other = run(*on_device, **fields)
    other = replace(other, environment=replace(other.environment, device=kind))
    device = Device("gpu", "Some GPU", POLICIES)
    return Summary(device, run(*on_cpu), other, Encoder(1, 64, 2, 8), steps, "", [], 60)


def test_runs_that_agree_are_clean_and_give_each_policys_step(tmp_path):
    cells = [target("A"), target("B", **OVERFLOW), skipped("C")]
    found = summary(cells, cells)
    page, count = found.write(tmp_path), 2 * len(cells[0])
    assert found.is_clean
    assert page.startswith("# Some GPU against the CPU\n")
    assert f"Of {count} cases on 2 targets, {count} have the same status" in page
    assert "| mixed_float16 | 20.0 ms | 0.25 | 3,000.0 MiB | 0.75 |" in page
    data = json.loads((tmp_path / "accelerator.json").read_text())
    assert (data["rehearsal"], data["agreeing"]) == (False, count)
    assert data["steps"][BF16] == {"milliseconds": 40, "peak_mib": 2000}


def test_each_disagreement_is_listed_with_false_passes_first(tmp_path):
    elsewhere = {**OVERFLOW, "location": Location("lib/loss.py", 9), "message": MARKUP}
    found = summary(
        [target("A", **OVERFLOW), target("B", **OVERFLOW), target("C"), target("D")],
        [target("A", **elsewhere), target("B"), target("C", **OVERFLOW), target("D", "skip")],
    )
    assert [cell.target for cell, _ in found.disagreements] == ["C", "B", "D", "A"]
    assert not found.is_clean
    page = found.write(tmp_path)
    assert sum(line.count("-forward |") for line in page.splitlines()) == 4
    assert "<img" not in page.replace("\\<", "")


@pytest.mark.parametrize(
    ("found", "gap"),
    [
        (summary([target("A")], [target("A")], interrupted=True), "stopped early"),
        (summary([target("A"), target("B")], [target("A")]), "on one side only"),
        (summary([skipped("A")], [skipped("A")]), "No case has a verdict"),
        (summary(*[[target("A", **HARNESS_ERROR)]] * 2), "errors on both sides"),
        (
            summary(*[[target("A", measurements={"devices": ["cpu"]})]] * 2),
            "no result on the device",
        ),
        (summary(*[[target("A")]] * 2, steps={F16: "It ran out of time."}), "No step was measured"),
    ],
)
def test_an_incomplete_run_is_never_clean(tmp_path, found, gap):
    assert (found.disagreements, found.is_clean) == ([], False)
    assert gap in found.write(tmp_path).partition("**The run is incomplete.**")[2]


def test_cells_from_a_cpu_are_a_rehearsal_whatever_was_asked_for(tmp_path):
    page = summary([target("A")], [target("A")], kind="cpu").write(tmp_path)
    assert page.startswith("# Rehearsal on a CPU: no GPU or TPU ran\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rehearsal.json", "rehearsal.md"]


def test_a_folder_without_wheels_says_how_to_make_them(tmp_path):
    with pytest.raises(CannotRun, match=r"make accelerator-wheels FOR_PYTHON=3\.\d+"):
        install_missing(tmp_path, tmp_path / "absent", ["torch"])
