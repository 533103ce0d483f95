"""A switch that one library sets for the whole process counts for that library alone."""

import pytest

from tests.support.libraries import declaration, run_cells, script_status, write_modules

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("switches")]

PRELUDE = """\
import functools

import tensorflow as tf

enable = tf.experimental.numpy.experimental_enable_numpy_behavior
Layer = tf.keras.layers.Layer
"""
MIXES = """
class Mixes(Layer):
    def call(self, x):
        return x + tf.ones(4)
"""
LATE = """
class Built(Layer):
    def build(self, shape):
        enable()

    def call(self, x):
        return x + tf.ones(4)
"""
ONCE = """
enable_once = functools.lru_cache(None)(lambda: enable())

def mixes(x):
    enable_once()
    return x + tf.ones(4)
"""
TESTS = """
import conformance
{imports}

def target(name, build):
    return conformance.Target(name, build, [conformance.floats(8, 4)])
"""
OWN = """
tf.keras.backend.set_epsilon(1e-10)

class Guarded(Layer):
    def call(self, x):
        return x * 0 / (x * 0 + tf.keras.backend.epsilon())
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("switches")
    write_modules(
        directory,
        PRELUDE,
        plain=MIXES,
        numpy_like=f"enable()\n{MIXES}",
        dependent=f"import numpy_like\n{MIXES}",
        late=LATE,
        once=ONCE,
        test_a=TESTS.format(imports="import dependent, late, numpy_like, once, plain")
        + declaration(
            'target("Before", plain.Mixes)',
            'target("NumpyLike", numpy_like.Mixes)',
            'target("Dependent", lambda: dependent.Mixes())',
            'target("Built", late.Built)',
            'target("Once", lambda: once.mixes)',
            'target("OnceMore", lambda: once.mixes)',
            'target("After", plain.Mixes)',
        ),
        test_b=TESTS.format(imports=OWN) + declaration('target("Guarded", Guarded)'),
    )
    cells, _ = run_cells(directory, ".", "--check=forward", "--policy=mixed_float16")
    return directory, {cell.target: cell for cell in cells.values()}


@pytest.mark.parametrize("target", ["Before", "After"])
def test_another_librarys_numpy_behaviour_hides_no_mismatch(project, target):
    assert project[1][target].outcome == "fail (dtype-mismatch)"


@pytest.mark.parametrize("target", ["NumpyLike", "Dependent", "Built", "Once", "OnceMore"])
def test_a_library_that_turns_it_on_is_checked_with_it(project, target):
    assert project[1][target].status == "pass"


def test_a_tests_own_setting_holds_for_its_targets_and_is_in_their_scripts(project):
    directory, cells = project
    assert cells["Guarded"].outcome == "fail (epsilon-underflow)"
    assert "set_epsilon(1e-10)" in cells["Guarded"].reproducer.script
    for word in ("set_epsilon", "numpy_behavior"):
        assert word not in cells["Before"].reproducer.script
    assert script_status(directory, cells["Before"]) == 1
