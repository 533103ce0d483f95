"""A `pass`, a green badge and a fix each need a check that ran."""

import json

import pytest

from conformance.results.history import read_history
from conformance.results.storage import read_results
from tests.support.command import conformance

pytestmark = pytest.mark.xdist_group("earned-passes")

PROJECT = """\
import types

import tensorflow as tf

import conformance
from conformance import Target, floats


class Pair(tf.experimental.ExtensionType):
    first: tf.Tensor
    second: tf.Tensor


@tf.custom_gradient
def gradient_in_python(x):
    return tf.identity(x), lambda dy: tf.reshape(in_python(dy), x.shape)


def coarse(x):
    return tf.math.floormod(gradient_in_python(x) + 1500, 1000) - 500


def in_python(x):
    return tf.numpy_function(lambda values: values, [x], x.dtype)


def root_mean_square(x):
    return tf.sqrt(tf.reduce_mean(tf.square(x), -1))


def boxed(x):
    return x, types.SimpleNamespace(big=x * 1000 * 1000 * 0)


def composite(x):
    return x, Pair(x, x * 1000 * 1000 * 0)


def narrow(x):
    tf.debugging.assert_near(tf.reduce_mean(tf.cast(x, tf.float32) ** 2), 1.0, atol=0.4)
    tf.debugging.assert_positive(tf.reduce_max(tf.abs(x), -1))
    return tf.stop_gradient(x)


@conformance.parametrize(
    Target("coarse", lambda: coarse, [floats(4, 8)], library="compiled"),
    Target("boxed", lambda: boxed, [floats(4, 8)], library="compiled"),
    Target("composite", lambda: composite, [floats(4, 8)], library="compiled"),
    Target("in_python", lambda: in_python, [floats(4, 8)], library="uncompiled"),
    Target("rms", lambda: root_mean_square, [floats(4, 8)], library="ranges"),
    Target("narrow", lambda: narrow, [floats(16, 16)], library="domain"),
)
def test_layers(case):
    case.run()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("project")
    (path / "test_layers.py").write_text(PROJECT)
    return path


def run(folder, out, *options):
    fixed = ["test_layers.py", "--policy", "mixed_float16", "-n", "0", "--out", out]
    done = conformance(folder, "run", *fixed, *options)
    return done, {cell.id: cell for cell in read_results(folder / out).cells}


@pytest.fixture(scope="module")
def compiled(folder):
    chosen = "(coarse and (gradient or parity)) or ((boxed or composite) and forward) or in_python"
    return run(folder, "compiled", "--mode", "eager", "--mode", "xla", "-k", chosen)


def badge(site, library):
    endpoint = json.loads((site / f"badges/{library}/mixed_float16.json").read_text())
    return endpoint["message"], endpoint["color"]


@pytest.mark.slow
def test_outputs_are_compared_where_the_gradient_does_not_compile(compiled):
    _, cells = compiled
    assert cells["coarse-mixed_float16-gradient-xla"].status == "skip"
    parity = cells["coarse-mixed_float16-parity-xla"]
    assert parity.status == "fail"
    assert parity.measurements["gradient_error"] is None
    assert parity.measurements["gradient_compared"] is False


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["", "-xla"])
@pytest.mark.parametrize(("target", "name"), [("boxed", ".big"), ("composite", "[1]")])
def test_a_tensor_in_an_object_is_compared_in_every_mode(compiled, target, name, suffix):
    cell = compiled[1][f"{target}-mixed_float16-forward{suffix}"]
    assert cell.status == "fail"
    assert f"output[1]{name} is NaN" in cell.message
    assert cell.reproducer.script, cell.reproducer.reason


def test_a_target_that_was_not_compared_in_one_mode_is_named_and_is_not_green(compiled, folder):
    done, cells = compiled
    assert cells["in_python-mixed_float16-parity"].status == "pass"
    line = "Not checked: in_python [xla] under mixed_float16. It does not run in xla mode"
    assert line in done.stdout
    assert conformance(folder, "report", "compiled", "--out", "compiled-site").returncode == 0
    assert badge(folder / "compiled-site", "uncompiled") == ("no data", "lightgrey")


@pytest.fixture(scope="module")
def searched(folder):
    return run(folder, "full", "-k", "rms or (narrow and stress)")[1]


def test_a_search_that_never_enters_the_domain_is_no_pass(searched):
    cell = searched["narrow-mixed_float16-stress"]
    assert cell.status == "skip"
    assert cell.message.startswith("Not searched")


@pytest.mark.slow
def test_the_quick_profile_says_not_searched_and_fixes_nothing(folder, searched):
    assert searched["rms-mixed_float16-stress"].status == "warn"
    done, cells = run(folder, "quick", "-k", "rms", "--profile", "quick")
    assert done.returncode == 0
    stress = cells["rms-mixed_float16-stress"]
    assert stress.status == "skip"
    assert stress.message.startswith("Not searched")
    for night in ("full", "quick", "full"):
        assert conformance(folder, "report", night, "--out", "site").returncode == 0
        assert "0 regressions, 0 fixes" in (folder / "site/diff.md").read_text()
    assert not any(entry.changes for entry in read_history(folder / "site/history.json").entries)
