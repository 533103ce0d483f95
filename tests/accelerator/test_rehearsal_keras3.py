"""`make accelerator` from start to end, with the CPU in the device's place."""

import json
import shlex
import subprocess
import sys

import pytest

from conformance.backends import keras_adapter
from conformance.core.policies import POLICIES
from conformance.results.storage import read_results
from tests.conftest import has_device
from tests.support.manual import ROOT

pytestmark = pytest.mark.slow


def make(out, *options):
    arguments = shlex.join(["--no-install", f"--out={out}", *options])
    settings = [f"PYTHON={sys.executable}", f"BACKEND={keras_adapter().framework_name}"]
    command = ["make", "accelerator", *settings, f"ARGS={arguments}"]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_a_rehearsal(tmp_path):
    cases = "(MaskedMean or LayerNormalization or DotInteraction) and forward"
    ran = make(tmp_path, "--rehearse", "-k", cases)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert "# Rehearsal on a CPU: no GPU or TPU ran" in ran.stdout
    assert not list(tmp_path.glob("accelerator.*"))
    data = json.loads((tmp_path / "rehearsal.json").read_text())
    assert (data["rehearsal"], data["device"], data["agreeing"]) == (True, "CPU", 15)
    assert [p for p, step in data["steps"].items() if step["milliseconds"] > 0] == list(POLICIES)
    for side, kernels in (("cpu", "accelerator"), ("rehearsal", "native")):
        results = read_results(tmp_path / side)
        assert (results.environment.device, results.environment.kernels) == ("cpu", kernels)
        assert {cell.library for cell in results.cells} == {"zoo", "keras", "keras-rs"}
        failures = [cell.id for cell in results.cells if cell.status == "fail"]
        assert failures == ["zoo.MaskedMean-mixed_float16-forward"]


def test_without_a_device_it_does_not_fall_back_to_the_cpu(tmp_path):
    if has_device("gpu") or has_device("tpu"):
        pytest.skip("There is an accelerator.")
    ran = make(tmp_path)
    assert ran.returncode != 0
    assert "It sees only a CPU." in ran.stderr
    assert list(tmp_path.iterdir()) == []
