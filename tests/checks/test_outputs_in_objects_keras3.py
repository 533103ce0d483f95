"""Tensors are compared wherever a result holds them, or the verdict says why they cannot be."""

import subprocess
import sys

import numpy as np
import pytest

from conformance.results.storage import read_results
from tests.support.command import conformance

pytestmark = pytest.mark.xdist_group("outputs-in-objects")

PROJECT = """\
import collections
import enum
import types

import keras
import numpy as np

import conformance
from conformance import Target, floats


class Box:
    def __init__(self, value):
        self.value = value


class Slots:
    __slots__ = ("never_set", "value")

    def __init__(self, value):
        self.value = value


class Quantized(Box):
    shape, dtype = (4, 8), "int8"


def overflowing(x):
    big = x * 1000 * 1000
    return big - big + x  # fault


def cyclic(value):
    box = Box([Box(value)])
    box.value[0].parent = box
    box.value.append(box.value)
    return box


def object_array(value):
    array = np.empty((1, 2), object)
    array[0, 1] = Box(value)
    return array


def settings(x):
    return Box(
        {
            "limit": float("inf"),
            "epsilon": 1e-7 if "32" in str(x.dtype) else 1e-3,
            "kind": enum.Enum("Kind", "A").A,
            "rest": [None, "text", x.shape, x.dtype, {"a", 1}, keras.ops.relu, np, range(9)],
        }
    )


def hiding(wrap):
    return lambda: lambda x: (x, wrap(overflowing(x)))


class Boxed(keras.layers.Layer):
    def call(self, x):
        return x, Box(overflowing(x))


def steep(x):
    return x, Box(keras.ops.sqrt(keras.ops.square(x * 1e-4)))


class Silent(keras.layers.Layer):
    def build(self, shape):
        self.table = self.add_weight(shape=(2,), trainable=False)

    def call(self, x):
        overflowing(x)


X = [floats(4, 8)]


@conformance.parametrize(
    Target("attribute", Boxed, X),
    Target("slots", hiding(Slots), X),
    Target("namespace", hiding(lambda y: types.SimpleNamespace(a={"b": [y]})), X),
    Target("shaped", hiding(Quantized), X),
    Target("cyclic", hiding(cyclic), X),
    Target("deque", hiding(lambda y: collections.deque([y])), X),
    Target("array", hiding(object_array), X),
    Target("set", hiding(lambda y: {Box(y)}), X),
    Target("generator", hiding(lambda y: (z for z in [y])), X),
    Target("steep", lambda: steep, X),
    Target("silent", Silent, X),
    Target("sound", lambda: lambda x: (Box(x * 2), settings(x)), X),
)
def test_layers(case):
    case.run()
"""
CASES = "float16-forward or (steep and float16-gradient) or (sound and float16-parity)"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / "test_layers.py").write_text(PROJECT)
    options = ["--policy", "mixed_float16", "-k", CASES, "-n", "0", "--out", "out"]
    done = conformance(folder, "run", "test_layers.py", *options)
    assert done.returncode == 1, done.stdout + done.stderr
    return folder / "out"


def cell_of(report, target, check="forward"):
    (cell,) = [c for c in read_results(report).cells if (c.target, c.check) == (target, check)]
    return cell


@pytest.mark.parametrize(
    ("target", "name"),
    [
        ("attribute", "output[1].value"),
        ("slots", "output[1].value"),
        ("namespace", "output[1].a['b'][0]"),
        ("shaped", "output[1].value"),
        ("cyclic", "output[1].value[0].value"),
        ("deque", "output[1][0]"),
        ("array", "output[1].flat[1].value"),
    ],
)
def test_a_nan_inside_an_object_fails_with_its_name_and_its_line(report, target, name):
    cell = cell_of(report, target)
    assert (cell.status, cell.cause) == ("fail", "value-overflow")
    assert f"{name} is NaN" in cell.message
    assert cell.location.function == "overflowing"


@pytest.mark.slow
@pytest.mark.parametrize(("target", "check"), [("attribute", "forward"), ("steep", "gradient")])
def test_the_reproducer_reaches_into_the_object(report, target, check):
    cell = cell_of(report, target, check)
    assert cell.status == "fail"
    assert cell.reproducer.script, cell.reproducer.reason
    done = subprocess.run(
        [sys.executable, "-c", cell.reproducer.script],
        cwd=report.parent,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 1
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("kind", ["set", "generator"])
def test_what_cannot_be_read_is_an_error_that_names_the_type_and_the_way_out(report, kind):
    cell = cell_of(report, kind)
    assert (cell.status, cell.cause) == ("error", "bad-declaration")
    assert f"type {kind}" in cell.message
    assert "`call=`" in cell.message


def test_a_constant_variable_is_no_result(report):
    assert "returns no tensor" in cell_of(report, "silent").message


@pytest.mark.slow
def test_settings_are_passed_over_and_a_boxed_tensor_has_a_gradient(report):
    cell = cell_of(report, "sound", "parity")
    assert cell.status == "pass"
    compared = {tensor["name"] for tensor in cell.measurements["tensors"]}
    assert compared == {"output[0].value", "gradient of inputs[0]"}


LIBRARY = """\
import types

import keras


class Boxed(keras.layers.Layer):
    def call(self, x):
        return types.SimpleNamespace(value=x * 1000 * 1000 * 0)


class Holder(keras.Model):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.dense, self.boxed = keras.layers.Dense(4), Boxed()

    def call(self, x):
        return self.dense(x), self.boxed(x)
"""


@pytest.mark.slow
def test_the_model_check_and_the_scan_look_inside_objects_too(tmp_path):
    (tmp_path / "boxes.py").write_text(LIBRARY)
    np.save(tmp_path / "batch.npy", np.random.RandomState(0).normal(size=(2, 4)))
    options = ["--inputs", "batch.npy", "--policy", "mixed_float16"]
    checked = conformance(tmp_path, "check", "boxes:Holder", *options)
    assert checked.returncode == 1, checked.stdout + checked.stderr
    assert ".value is NaN" in checked.stdout
    assert 'keep_float32=["boxed"]' in checked.stdout

    options = ["--check", "forward", "--policy", "mixed_float16", "-k", "Boxed", "-n", "1"]
    scanned = conformance(tmp_path, "scan", "boxes", *options)
    assert "output.value is NaN" in scanned.stdout, scanned.stdout + scanned.stderr
