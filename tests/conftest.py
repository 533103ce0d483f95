import importlib
import json
import os
from pathlib import Path

import pytest

from conformance.backends import keras_adapter
from conformance.backends.selection import generation, installed_frameworks
from conformance.cli import main
from conformance.core.packages import version_of
from tests.support.samples import saved

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The processes that these tests start compile the same small programs again and again.
os.environ.setdefault(
    "JAX_COMPILATION_CACHE_DIR", str(Path(__file__).parents[1] / ".pytest_cache/d/jax")
)
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# The runs that these tests start must not write to the summary of a real Actions job.
for name in [name for name in os.environ if name.startswith("GITHUB_")]:
    del os.environ[name]


# These run where no framework is installed, which also shows that they need none.
FRAMEWORK_FREE = ("core", "numerics", "project", "reporting", "results")
KERAS_SUFFIXES = ("keras2", "keras3", "tfkeras")


def pytest_ignore_collect(collection_path):
    """A file such as `test_zoo_keras3.py` is for one Keras, and the others are for every Keras.

    One that ends in `_unit` needs no framework. A file that is asked for by name runs anywhere.
    """
    if not collection_path.match("test_*.py"):
        return None
    suffix = collection_path.stem.rpartition("_")[2]
    if collection_path.parent.name in FRAMEWORK_FREE or suffix == "unit":
        return bool(installed_frameworks()) or None
    is_for_another = suffix in KERAS_SUFFIXES and suffix != keras_here()
    return not installed_frameworks() or is_for_another or None


def keras_here():
    is_legacy = generation() == 2 and os.environ.get("TF_USE_LEGACY_KERAS")
    return "tfkeras" if is_legacy else f"keras{generation()}"


def has_device(kind):
    """Ask the framework, so that a harness which overlooks a device cannot skip its own tests."""
    framework = importlib.import_module(keras_adapter().framework_name)
    if framework.__name__ == "tensorflow":
        return bool(framework.config.list_physical_devices(kind.upper()))
    if framework.__name__ == "jax":
        return any(device.platform == kind for device in framework.devices())
    return kind == "gpu" and framework.cuda.is_available()


def pytest_runtest_setup(item):
    if item.get_closest_marker("compiler") and not version_of("jax-cuda13-plugin"):
        pytest.skip("Needs XLA's GPU compiler, which `make test-compiler` installs.")
    for kind in ("gpu", "tpu"):
        if item.get_closest_marker(kind) and not has_device(kind):
            pytest.skip(f"Needs a {kind.upper()}, and {keras_adapter().framework_name} finds none.")


@pytest.fixture(scope="session")
def cells(pytestconfig):
    """`cells(target, policy, check)` is that cell, diagnosed as in a real run."""
    from conformance.core.settings import Settings
    from conformance.runner import Runner

    return Runner(Settings(), pytestconfig.rootpath).cell


@pytest.fixture
def without_workarounds(monkeypatch):
    """They have tests of their own, and take most of a diagnosis's time."""
    monkeypatch.setattr("conformance.workarounds.WorkaroundSearch.run", lambda *_: ())


class Site:
    """A directory that `conformance report` updates, one night after another."""

    def __init__(self, tmp_path):
        self.inputs, self.path = tmp_path / "inputs", tmp_path / "site"

    def report(self, *runs, expect=()):
        files = [str(saved(results, self.inputs / str(n))) for n, results in enumerate(runs)]
        expected = [f"--expect={name}" for name in expect]
        assert main(["report", *files, *expected, "--out", str(self.path)]) == 0

    def badge(self, path="lib/mixed_float16"):
        endpoint = json.loads((self.path / "badges" / f"{path}.json").read_text())
        return endpoint["message"], endpoint["color"]


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path)


@pytest.fixture
def job_summary(tmp_path, monkeypatch):
    """Act as GitHub Actions does, with the repository in `tmp_path`."""
    path = tmp_path / "job-summary.md"
    path.touch()
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    return path
