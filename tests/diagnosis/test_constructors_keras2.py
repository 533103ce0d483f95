"""A sublayer with the wrong policy is blamed on the line that makes it."""

import functools

import pytest
import tensorflow as tf

from conformance import Target, floats


def naming_self(init):
    @functools.wraps(init)
    def wrapper(self, **options):
        init(self, **options)

    return wrapper


def passing_everything(init):
    @functools.wraps(init)
    def wrapper(*args, **options):
        init(*args, **options)

    return wrapper


@pytest.mark.parametrize("decorate", [naming_self, passing_everything])
def test_a_decorator_of_its_constructor_is_not_that_line(cells, decorate):
    class Child(tf.keras.layers.Dense):
        @decorate
        def __init__(self, **options):
            super().__init__(4, **options)

    class Parent(tf.keras.layers.Layer):
        def __init__(self, **options):
            super().__init__(**options)
            self.child = Child()

        def call(self, x):
            return self.child(x)

    cell = cells(Target("Parent", Parent, [floats(2, 4)]), "mixed_float16", "override")
    assert (cell.status, cell.location.source) == ("warn", "self.child = Child()")
