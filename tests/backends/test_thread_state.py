"""A crash inside a library's own context manager does not break the checks after it."""

import threading
from contextlib import contextmanager

from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from tests.support.verdicts import outcomes

SCOPE = threading.local()


@contextmanager
def scope():
    assert not getattr(SCOPE, "is_open", False), "It is open already."
    SCOPE.is_open = True
    yield
    SCOPE.is_open = False


class Scoped(keras_adapter().keras.layers.Layer):
    def call(self, x):
        with scope():
            if self.compute_dtype == "float16":
                raise TypeError("It refuses float16.")
            return x * 2


def test_a_scope_that_a_crash_left_open_is_closed():
    target = Target("Scoped", Scoped, [floats(2, 4)])
    found = outcomes(target, ["forward"], [MIXED_FLOAT16, MIXED_BFLOAT16])
    assert [outcome.status for outcome in found.values()] == ["fail", "pass"]
    assert "It refuses float16." in found["forward", MIXED_FLOAT16].message
