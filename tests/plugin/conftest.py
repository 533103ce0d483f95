import sys
import textwrap

import pytest
from _pytest.pytester import SysModulesSnapshot

from conformance.results.storage import read_results

PRELUDE = """\
from functools import partial

import tensorflow as tf

import conformance
from conformance import Target, floats

Dense = partial(tf.keras.layers.Dense, 4)
X = [floats(8, 4)]


class AddsOnes(tf.keras.layers.Layer):
    def call(self, x):
        return x + tf.ones(4)

"""


class Project:
    """A library with a file of targets, and no conftest."""

    def __init__(self, pytester):
        self.pytester = pytester
        self.path = pytester.path

    def declare(self, *targets, code=""):
        test = f"@conformance.parametrize({', '.join(targets)})\ndef test_it(case):\n    case.run()"
        self.pytester.makepyfile(test_layers=f"{PRELUDE}{textwrap.dedent(code)}\n{test}")

    def run(self, *arguments, checks=("forward",), subprocess=False):
        run = self.pytester.runpytest_subprocess if subprocess else self.pytester.runpytest
        chosen = [f"--conformance-check={check}" for check in checks]
        return run("-m", "mixed_precision", "--conformance-report=out", *chosen, *arguments)

    @property
    def results(self):
        return read_results(self.path / "out")

    @property
    def cells(self):
        return {cell.id: cell for cell in self.results.cells}


@pytest.fixture
def project(pytester, monkeypatch):
    def forget_only_the_projects_modules(snapshot):
        for name, module in list(sys.modules.items()):
            if name.startswith("test_layers") and str(pytester.path) in repr(module):
                del sys.modules[name]

    # pytester would unload TensorFlow too, which cannot be imported twice.
    monkeypatch.setattr(SysModulesSnapshot, "restore", forget_only_the_projects_modules)
    # Each would start a process, and they have tests of their own.
    monkeypatch.setattr("conformance.runner.confirmation.needs_earlier_builds", lambda *_: False)
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:randomly")
    return Project(pytester)
