"""A project's pytest settings, its own `conformance` and its paths do not change a verdict."""

import json
import os
import re
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

LIBRARY = """
import os
import warnings

import keras

from conformance import SCALE


class Sound(keras.layers.Layer):
    def call(self, x):
        warnings.warn("Old.", DeprecationWarning)
        return x * SCALE


class Overflows(keras.layers.Layer):
    def call(self, x):
        return x * 60000.0 * SCALE / 60000.0


class _Aborts(keras.layers.Layer):
    def call(self, x):
        return os.abort() if self.compute_dtype == "float16" else x
"""
TESTS = """
import pytest

import keras_conformance as conformance
from keras_conformance import Target, floats


def built(name):
    import mylib

    return getattr(mylib, name)()


@conformance.parametrize(
    Target(name, lambda name=name: built(name), inputs=[floats(4, 5)])
    for name in ("Overflows", "_Aborts", "Sound")
)
def test_layers(case, from_conftest, cache):
    case.run()
"""
CONFTEST = """
import pytest


@pytest.fixture
def from_conftest():
    pass
"""
SETTINGS = """
[pytest]
addopts = --strict-config --strict-markers --ff --lf --import-mode=importlib -s -v {}
cache_dir = .cache
faulthandler_timeout = 300
filterwarnings = error
markers = slow
pythonpath = .
python_files = check_*.py
testpaths = mylib
xfail_strict = true
"""
OUT = "-the  user's report"
EXPECTED = {"Overflows": "fail", "_Aborts": "fail", "Sound": "pass"}
CASE = ("--check=forward", "--policy=mixed_float16")


class Project:
    def __init__(self, path):
        self.path = path
        self.write("conformance/__init__.py", "SCALE = 2.0")
        self.write("mylib/__init__.py", LIBRARY)
        self.write("-my tests/check_layers.py", TESTS)
        self.write("-my tests/conftest.py", CONFTEST)

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def configure(self, options, more=""):
        self.write("pytest.ini", SETTINGS.format(options) + more)

    def run(self, *command, **variables):
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        return subprocess.run(
            command,
            cwd=self.path,
            env={**os.environ, "PATH": path, **variables},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def statuses(self, done):
        assert done.returncode == 1, done.stdout
        return {cell["target"]: cell["status"] for cell in self.cells()}

    def cells(self):
        return json.loads((self.path / OUT / "results.json").read_text())["cells"]


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "my project")


def test_run_keeps_its_workers_where_the_project_has_none(project):
    project.configure("-p no:xdist -p no:timeout -p no:conformance -x -m 'not slow' -k other")
    done = project.run(
        *("conformance", "run", *CASE, "-n1", f"--out={OUT}", "--", "-my tests"),
        PYTEST_ADDOPTS="-W error --doctest-modules --randomly-seed=last --sw",
        PYTHONWARNINGS="error",
    )
    assert project.statuses(done) == EXPECTED
    assert not (project.path / ".cache" / "v" / "cache" / "lastfailed").exists()

    (script,) = re.findall(r"^  Reproduce +(python .*)", done.stdout, re.MULTILINE)
    shown = project.run("sh", "-c", script)
    assert (shown.returncode, "mixed_float16: [[" in shown.stdout) == (1, True), shown.stdout


def test_pytest_gives_the_same_verdicts(project):
    project.configure("-n1 --dist loadfile --randomly-seed=3", "required_plugins = pytest-xdist")
    options = [option.replace("--", "--conformance-") for option in (*CASE, f"--report={OUT}")]
    done = project.run("pytest", "./-my tests", *options, PYTHONWARNINGS="error")
    assert project.statuses(done) == EXPECTED

    # Bug reports and the site show this command.
    (cell,) = (cell for cell in project.cells() if cell["target"] == "Overflows")
    again = project.run("sh", "-c", cell["reproducer"]["command"], PYTEST_ADDOPTS="-n0")
    assert (again.returncode, "= 1 failed in" in again.stdout) == (1, True), again.stdout


def test_scan_gives_them_too_and_its_commands_can_be_pasted(project):
    project.configure(
        "-p xdist.plugin -n auto --dist loadfile './-my tests'",
        "python_functions = it_* test_layers",
    )
    scan = ("conformance", "scan", "mylib", *CASE, "-n1", f"--out={OUT}")
    done = project.run(*scan, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTHONWARNINGS="error")
    assert project.statuses(done) == {"Overflows": "fail", "Sound": "pass"}
    assert "import keras_conformance as conformance" in done.stdout  # in a workaround

    project.configure("")
    suite = project.path / OUT / "mylib_scan.py"
    suite.write_text(suite.read_text().replace('"Sound"', '"Edited"'))
    (hint,) = re.findall("`(conformance run .*)`", project.run(*scan).stdout)
    ran = project.run("sh", "-c", f"{hint} -n0 -k Edited {' '.join(CASE)}")
    assert (ran.returncode, "Edited" in ran.stdout) == (0, True), ran.stdout
