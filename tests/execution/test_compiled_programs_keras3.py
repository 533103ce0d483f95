"""JAX's compiled programs outlast a run, and its verdicts do not."""

import os
import subprocess
import sys

import pytest

from conformance.backends import keras_adapter

SUITE = """
import conformance
from conformance import Target, floats

@conformance.parametrize(Target("Scale", lambda: lambda x: x * {0} * {0} / {0}, [floats(4, 4)]))
def test_it(case):
    case.run()
"""


@pytest.mark.slow
@pytest.mark.skipif(keras_adapter().framework_name != "jax", reason="Only JAX has such a cache.")
def test_a_second_run_compiles_nothing_and_still_sees_a_change(tmp_path):
    variables = {name: value for name, value in os.environ.items() if not name.startswith("JAX_")}
    command = [
        sys.executable,
        "-B",
        "-m",
        "pytest",
        "-mmixed_precision",
        "--conformance-check=forward",
    ]

    def run(factor):
        (tmp_path / "test_scale.py").write_text(SUITE.format(factor))
        status = subprocess.run(
            command, cwd=tmp_path, env=variables, capture_output=True
        ).returncode
        return status, set((tmp_path / ".pytest_cache/d/conformance").iterdir())

    status, programs = run(2)
    assert status == 0
    assert programs
    assert run(3) == (0, programs)
    assert run(1000)[0] == 1
