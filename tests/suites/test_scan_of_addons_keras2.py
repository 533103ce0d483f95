import runpy

import pytest

from conformance.discovery.scan.pool import Limits, scan_module
from conformance.discovery.scan.suite import write_suite

pytestmark = [
    pytest.mark.slow,
    pytest.mark.xdist_group("addons-scan"),
    pytest.mark.usefixtures("without_workarounds"),
]


@pytest.fixture(scope="module")
def scan():
    return scan_module("tensorflow_addons.layers", Limits())


@pytest.fixture(scope="module")
def targets(scan, tmp_path_factory):
    path = tmp_path_factory.mktemp("scan") / "addons_scan.py"
    write_suite(scan, path)
    return {target.name: target for target in runpy.run_path(str(path))["TARGETS"]}


@pytest.fixture(scope="module")
def scanned_cell(targets, pytestconfig):
    """A runner of its own: the built-in suite has other targets of the same names."""
    from conformance.core.settings import Settings
    from conformance.runner import Runner

    runner = Runner(Settings(), pytestconfig.rootpath)
    return lambda name, check: runner.cell(targets[name], "mixed_float16", check)


def test_every_class_is_covered(scan):
    assert scan.coverage == "28 of 28 layer classes (100%)"


def test_it_finds_the_mask_of_multi_head_attention(scanned_cell):
    assert scanned_cell("MultiHeadAttention", "forward").status == "pass"
    cell = scanned_cell("MultiHeadAttention(mask)", "forward")
    assert (cell.status, cell.location.line) == ("fail", 233)
    assert cell.location.file.endswith("multihead_attention.py")


def test_it_finds_the_overflow_in_group_normalization(scanned_cell):
    cell = scanned_cell("GroupNormalization", "stress")
    assert (cell.status, cell.measurements["failing_input"]) == ("warn", "input std 300")


def test_it_avoids_a_size_whose_gradient_float32_lacks(scanned_cell):
    assert scanned_cell("AdaptiveAveragePooling3D", "gradient").status == "pass"


def test_keras_2_is_covered():
    scan = scan_module("keras.layers", Limits())
    assert len(scan.results) == 115
    assert len(scan.covered) >= 0.8 * 115
