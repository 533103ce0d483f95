import importlib
import os
from pathlib import Path

import pytest

from conformance.backends.selection import framework_name, generation

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The runs that these tests start must not write to the summary of a real Actions job.
for name in [name for name in os.environ if name.startswith("GITHUB_")]:
    del os.environ[name]


def belongs_here(name):
    """Whether this environment runs an entry of tests/. One that is asked for by name runs."""
    if name == "every_keras":
        return True
    if generation() == 3:
        return name == "keras3"
    if os.environ.get("TF_USE_LEGACY_KERAS"):
        return name == "tfkeras"
    return name not in ("keras3", "tfkeras")


collect_ignore = [path for path in Path(__file__).parent.iterdir() if not belongs_here(path.name)]


def has_device(kind):
    """Ask the framework, so that a harness which overlooks a device cannot skip its own tests."""
    framework = importlib.import_module(framework_name())
    if framework.__name__ == "tensorflow":
        return bool(framework.config.list_physical_devices(kind.upper()))
    if framework.__name__ == "jax":
        return any(device.platform == kind for device in framework.devices())
    return kind == "gpu" and framework.cuda.is_available()


def pytest_runtest_setup(item):
    for kind in ("gpu", "tpu"):
        if item.get_closest_marker(kind) and not has_device(kind):
            pytest.skip(f"Needs a {kind.upper()}, and {framework_name()} finds none.")


@pytest.fixture(scope="session")
def cells(pytestconfig):
    """`cells(target, policy, check)` is that cell, diagnosed as in a real run."""
    from conformance.engine.runner import Runner
    from conformance.settings import Settings

    return Runner(Settings(), pytestconfig.rootpath).cell


@pytest.fixture
def without_workarounds(monkeypatch):
    """They have tests of their own, and take most of a diagnosis's time."""
    monkeypatch.setattr("conformance.diagnosis.find_workarounds", lambda *_: ())
