"""The layer of the README's quick start, written for Keras 2, gets the same verdict."""

import pytest

from tests.support.manual import type_in

pytestmark = pytest.mark.slow

EXAMPLE = """\
import tensorflow as tf

import conformance
from conformance import Target, floats


class CausalSoftmax(tf.keras.layers.Layer):
    def call(self, scores):
        future = 1 - tf.linalg.band_part(tf.ones_like(scores), -1, 0)
        return tf.nn.softmax(scores + future * tf.cast(-1e9, scores.dtype))


@conformance.parametrize(Target("CausalSoftmax", CausalSoftmax, inputs=[floats(2, 8, 8)]))
def test_mixed_precision(case):
    case.run()
"""


def test_the_quick_start_finds_the_constant_that_overflows(tmp_path):
    (tmp_path / "test_layers.py").write_text(EXAMPLE)
    statuses, printed = type_in("conformance run test_layers.py --check forward", tmp_path)
    assert statuses == [1], printed
    assert "CausalSoftmax fails under mixed_float16: constant-overflow" in printed
    assert "test_layers.py:10 in CausalSoftmax.call" in printed
