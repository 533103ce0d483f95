"""State that a library keeps between builds is named as the cause, and is never green."""

from itertools import product

import pytest

from tests.support.libraries import declaration, run_cells, write_modules

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("state")]

F16, BF16 = "mixed_float16", "mixed_bfloat16"
LIBRARY = """
class Cached(tf.keras.layers.Layer):
    ones = None

    def call(self, x):
        if Cached.ones is None:
            Cached.ones = tf.ones(4, x.dtype)
        return x + Cached.ones


class Counted(tf.keras.layers.Layer):
    made = 0

    def __init__(self):
        super().__init__()
        self.is_first, Counted.made = not Counted.made, Counted.made + 1

    def call(self, x):
        return x if self.is_first else x * 1e5 / 1e5


class Broken(tf.keras.layers.Layer):
    def call(self, x):
        return x + tf.ones(4)


class Jittered(tf.keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.generator = tf.random.get_global_generator()

    def call(self, x):
        return x + self.generator.uniform(x.shape, dtype=x.dtype)
"""
SCOPED = """
import threading

SCOPE = threading.local()


class Scoped(tf.keras.layers.Layer):
    def call(self, x):
        assert not getattr(SCOPE, "is_open", False)
        SCOPE.is_open = True
        y = x + tf.ones(4) if x.dtype == tf.float16 else x
        SCOPE.is_open = False
        return y
"""
TESTS = """
import conformance, library

X = [conformance.floats(8, 4)]
MASKS = {}

def masked(x):
    return x + MASKS.setdefault(4, tf.ones(4, x.dtype))
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    directory = tmp_path_factory.mktemp("state")
    names = ("Cached", "Counted", "Broken", "Jittered")
    layers = [f'conformance.Target("{name}", library.{name}, X)' for name in names]
    tests = TESTS + declaration(*layers, 'conformance.Target("masked", lambda: masked, X)')
    write_modules(directory, "import tensorflow as tf", library=LIBRARY, test_layers=tests)
    return directory


@pytest.fixture(scope="module")
def run(project):
    """`forward`, in which they all fail, is not among the checks."""
    return run_cells(project, ".", "--check=parity", "--check=inputs", f"--policy={F16}")


@pytest.mark.parametrize(
    ("target", "check"),
    [*product(["Cached", "Counted"], ["inputs", "parity"]), ("masked", "parity")],
)
def test_a_failure_that_a_first_build_lacks_is_an_error_whichever_checks_run(run, target, check):
    cell = run[0][f"{target}-{F16}-{check}"]
    assert cell.outcome == "error (state-between-builds)"
    assert (cell.reproducer.script, cell.workarounds) == (None, ())
    assert "--conformance-report=" in cell.reproducer.command  # without it, the cell would fail


def test_the_line_and_the_fix_are_named(run):
    assert "> return x + Cached.ones" in run[1]
    assert "key a cache by the dtype" in run[1]


def test_a_real_failure_stays_one(run):
    assert run[0][f"Broken-{F16}-inputs"].outcome == "fail (dtype-mismatch)"
    assert run[0][f"Broken-{F16}-parity"].status == "skip"


def test_the_global_generator_is_no_variable_of_the_build_that_first_asks_for_it(run):
    assert run[0][f"Jittered-{F16}-parity"].status == "pass"


def test_a_script_that_crashes_in_a_library_s_scope_leaves_it_closed(tmp_path):
    tests = "import conformance, library\n" + declaration(
        'conformance.Target("Scoped", library.Scoped, [conformance.floats(8, 4)])'
    )
    write_modules(tmp_path, "import tensorflow as tf", library=SCOPED, test_layers=tests)
    cells, _ = run_cells(tmp_path, ".", "--check=forward")
    assert cells[f"Scoped-{F16}-forward"].outcome == "fail (dtype-mismatch)"
    assert cells[f"Scoped-{BF16}-forward"].outcome == "pass"
