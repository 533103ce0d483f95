import importlib
import runpy

import keras
import pytest

from conformance.core.packages import version_of
from conformance.discovery.importing import find_layer_classes
from conformance.discovery.scan.pool import Limits, scan_module
from conformance.discovery.scan.suite import write_suite

pytestmark = pytest.mark.slow

HANGS = """
import threading

import keras


class Hangs(keras.layers.Layer):
    def __init__(self):
        threading.Event().wait()

    def call(self, inputs):
        return inputs


class Next(keras.layers.Layer):
    pass
"""
CONVOLUTIONS = """
import keras


class Narrow(keras.layers.Conv2D):
    def __init__(self):
        super().__init__(8, 3)


class Wide(keras.layers.Conv2D):
    def __init__(self):
        super().__init__(64, 7, padding="same")


class Cropped(keras.layers.Layer):
    def __init__(self):
        super().__init__()
        self.input_spec = keras.layers.InputSpec(ndim=4)

    def call(self, x):
        return x[:, 4:, 4:]
"""


def test_a_hang_costs_only_its_class(tmp_path, monkeypatch):
    (tmp_path / "hanging.py").write_text(HANGS)
    monkeypatch.chdir(tmp_path)
    scan = scan_module("hanging", Limits(class_seconds=3))
    assert [result.reasons for result in scan.results] == [
        ["Hangs(): The search took more than 3 seconds."],
        ["Next: It defines no `call`."],
    ]


def test_keras_layers_are_covered():
    scan = scan_module("keras.layers", Limits(workers=2))
    assert len(scan.results) > 130
    assert len(scan.covered) >= 0.8 * len(scan.results)


@pytest.mark.skipif(not version_of("keras-hub"), reason="Needs keras-hub.")
def test_the_modelling_layers_of_keras_hub_are_covered():
    scan = scan_module("keras_hub.layers", Limits(workers=2))
    layers = importlib.import_module("keras_hub.layers")
    modelling = [
        result
        for result in scan.results
        if ".layers.modeling." in getattr(layers, result.layer.attribute).__module__
    ]
    assert len(modelling) == 15
    assert sum(bool(result.targets) for result in modelling) >= 0.6 * 15


def test_keras_own_classes_have_the_paths_that_users_import():
    paths = find_layer_classes("keras.layers", keras.layers.Layer, ["Dense"]).paths
    assert paths["Dense"] == "keras.layers.Dense", "an excluded class is still public"
    assert paths["JaxLayer"] == "keras.layers.JaxLayer", "it is defined elsewhere"


def test_a_size_stops_short_of_many_multiplications_and_of_an_empty_output(tmp_path, monkeypatch):
    (tmp_path / "convolutions.py").write_text(CONVOLUTIONS)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    write_suite(scan_module("convolutions", Limits()), tmp_path / "suite.py")
    targets = runpy.run_path(str(tmp_path / "suite.py"))["TARGETS"]
    sides = {target.name: target.inputs[0].shape[1] for target in targets}
    ranges = {name: (side.down_to, side.up_to) for name, side in sides.items()}
    assert ranges == {"Narrow": (4, 256), "Wide": (4, 48), "Cropped": (6, 256)}
