"""Workarounds on Keras 3 are tried, and their snippets work where they are pasted."""

import keras
import numpy as np
import pytest
from keras import ops

from conformance import Target, precision
from tests.zoo.keras3.parts import Layer, Projection, rows

F16 = "mixed_float16"


class Norm(Layer):
    def call(self, x):
        return x * ops.sqrt(ops.mean(ops.square(x * 400), -1, keepdims=True)) / 400


class Block(Projection):
    def build(self, shape):
        super().build(shape)
        self.norm = Norm(dtype=self.dtype_policy)

    def call(self, x):
        return self.norm(super().call(x))


class Picky(Layer):
    def __init__(self, **options):
        super().__init__(**{**options, "autocast": False})

    def call(self, x):
        if keras.backend.standardize_dtype(x.dtype) != self.compute_dtype:
            raise TypeError("It takes the compute dtype alone.")
        return x * 2


def ways(cell):
    assert cell.status == "fail"
    assert "diagnosis_error" not in cell.measurements
    return {workaround.kind: workaround for workaround in cell.workarounds}


@pytest.fixture
def pasted():
    def paste(snippet):
        keras.mixed_precision.set_global_policy(F16)
        names = dict(globals())
        exec(snippet, names)
        return ops.convert_to_numpy(names["layer"](np.full((32, 16), 3, "float32")))

    yield paste
    keras.mixed_precision.set_global_policy("float32")


@pytest.mark.slow
def test_the_sublayer_is_kept_and_no_cast_is_tried_that_keras_has_made(cells, pasted, monkeypatch):
    monkeypatch.setattr(precision, "cast_inputs", lambda _: pytest.fail("Keras casts them."))
    found = ways(cells(Target("Block", Block, [rows(dtype="float32")]), F16, "forward"))
    assert list(found) == ["other-policy", "keep-float32", "in-float32"]
    assert found["keep-float32"].snippet.endswith('keep_float32(Block(), "norm")')
    for kind, dtype in (("keep-float32", "float16"), ("in-float32", "float32")):
        output = pasted(found[kind].snippet)
        assert (output.dtype, np.isfinite(output).all()) == (dtype, True)


def test_a_layer_that_turns_autocasting_off_gets_its_inputs_cast(cells, pasted):
    found = ways(cells(Target("Picky", Picky, [rows()]), F16, "inputs"))
    assert list(found) == ["cast-inputs", "in-float32"]
    assert pasted(found["cast-inputs"].snippet).dtype == "float16"
