"""A workaround is called verified only if every check holds under it."""

import pytest

from tests.support.libraries import declaration, run_cells, write_modules

pytestmark = pytest.mark.slow

TESTS = """
import conformance

class Sum(tf.keras.layers.Layer):
    def call(self, x, y):
        return (x + y) * 1e5 / 1e5

class Narrow(tf.keras.layers.Layer):
    def build(self, shape):
        self.scale = tf.Variable(tf.ones(4, self.compute_dtype))

    def call(self, x):
        return x * self.scale * 1e5 / 1e5

X = conformance.floats(8, 4)
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("workarounds")
    targets = declaration(
        'conformance.Target("Sum", Sum, [X, X])',
        'conformance.Target("Narrow", Narrow, [X])',
    )
    write_modules(directory, "import tensorflow as tf", test_layers=TESTS + targets)
    return run_cells(directory, ".", "--check=forward", "--policy=mixed_float16")


def test_a_policy_that_fails_on_float32_inputs_comes_with_the_cast_that_it_needs(run):
    cells, printed = run
    assert "Use mixed_bfloat16, and cast every float argument to bfloat16 (verified)." in printed
    assert "Use mixed_bfloat16 (verified" not in printed
    snippet = cells["Sum-mixed_float16-forward"].workarounds[0].snippet
    assert snippet.index("mixed_bfloat16") < snippet.index("cast_inputs")


def test_one_that_still_fails_a_check_says_so_and_comes_last(run):
    cells, printed = run
    assert "Use mixed_bfloat16 (mends this failure, but still fails dtypes" in printed
    first, last = cells["Narrow-mixed_float16-forward"].workarounds
    assert (first.kind, first.still_fails, last.kind) == ("in-float32", (), "other-policy")
    assert "apply it again after loading" in first.note
