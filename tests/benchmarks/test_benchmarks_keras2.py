"""The benchmarks measure what they say. Their bars are for `make benchmark` to judge."""

import sys
from functools import partial

import pytest
import tensorflow as tf

from benchmarks import plain
from benchmarks.measuring import timed
from conformance import Target, floats
from tests.support.verdicts import backend

X = [floats(8, 4)]


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (partial(tf.keras.layers.Dense, 4), ["ran", "close", "close"]),
        (lambda: lambda x: x * 1000 * 1000 / 1000 / 1000, ["ran", "differs", "close"]),
        (lambda: lambda x: x + tf.ones(4), ["ran", *["InvalidArgumentError"] * 2]),
    ],
)
def test_the_plain_script_really_compares_each_policy(build, expected):
    with backend().isolated():
        assert plain.verdicts(Target("target", build, X)) == expected


def test_a_command_that_fails_has_no_time():
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        timed([sys.executable, "-c", "1 / 0"])


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_the_peak_memory_includes_child_processes():
    child = "import time; held = b'x' * 2**27; time.sleep(1)"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert 2**27 < timed([sys.executable, "-c", parent]).peak_bytes < 2**28
