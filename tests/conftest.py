import os

import pytest

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The runs that these tests start must not write to the summary of a real Actions job.
for name in [name for name in os.environ if name.startswith("GITHUB_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def cells(pytestconfig):
    """`cells(target, policy, check)` is that cell, diagnosed as in a real run."""
    from conformance.engine.runner import Runner
    from conformance.settings import Settings

    return Runner(Settings(), pytestconfig.rootpath).cell
