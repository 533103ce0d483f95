"""Capture, on the tests that the libraries ship in their wheels."""

import shlex

import pytest

from conformance.results.storage import read_results

pytestmark = pytest.mark.slow
OPTIONS = (
    "--conformance-capture",
    "--conformance-report=out",
    "--conformance-policy=mixed_float16",
    "-pno:randomly",
)


def failures(pytester):
    return [cell for cell in read_results(pytester.path / "out").cells if cell.status == "fail"]


def test_the_tests_of_recommenders_show_a_retrieval_fault(pytester):
    module = "tensorflow_recommenders.tasks.retrieval_test"
    pytester.runpytest_subprocess("--pyargs", module, *OPTIONS, "--conformance-check=inputs")
    cell = failures(pytester)[0]
    assert cell.target.startswith(("Retrieval(", "Retrieval["))
    assert str(cell.location) == "tensorflow_recommenders/tasks/retrieval.py:160"
    again = pytester.runpytest_subprocess(*shlex.split(cell.reproducer.command)[1:])
    assert f"{cell.target} fails under mixed_float16: dtype-mismatch" in again.outlines


def test_the_tests_of_compression_show_a_float32_constant(pytester):
    module = "tensorflow_compression.python.layers.soft_round_test"
    pytester.runpytest_subprocess("--pyargs", module, *OPTIONS, "--conformance-check=forward")
    files = {cell.location.file for cell in failures(pytester)}
    assert files == {"tensorflow_compression/python/ops/round_ops.py"}
