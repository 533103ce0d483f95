"""Workarounds are tried, and only those that a user can rely on are shown."""

import numpy as np
import pytest
import tensorflow as tf

from conformance import Target, floats
from conformance.workarounds import WorkaroundSearch
from conformance.workarounds.sublayers import SublayerSearch

pytestmark = pytest.mark.xdist_group("workarounds")

F16, BF16 = "mixed_float16", "mixed_bfloat16"
layers = tf.keras.layers
X = [floats(8, 8)]


class Norm(layers.Layer):
    def call(self, x):
        squares = tf.square(x * 400)
        return x * 400 * tf.sqrt(tf.reduce_mean(squares, -1, keepdims=True)) / 400**2


class Block(layers.Layer):
    def __init__(self, fragile):
        super().__init__()
        self.dense = layers.Dense(8, kernel_initializer="orthogonal")
        self.norm = Norm() if fragile else layers.Activation("linear")

    def call(self, x):
        return tf.tanh(self.norm(self.dense(x))) + x


class Stack(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.blocks = [Block(index in (0, 2)) for index in range(4)]

    def call(self, x):
        for block in self.blocks:
            x = block(x)
        return x


class Product(layers.Layer):
    def call(self, x, y):
        return tf.matmul(x, y)


class Elapsed(layers.Layer):
    def call(self, x, seconds):
        return x + tf.sin(seconds)


class Child(layers.Layer):
    def __init__(self, **options):
        super().__init__(**options)
        self.dense = layers.Dense(8)

    def call(self, x):
        return x + self.dense(x)


def ways(cell):
    assert cell.status == "fail"
    assert "diagnosis_error" not in cell.measurements
    return {workaround.kind: workaround for workaround in cell.workarounds}


@pytest.fixture
def pasted():
    """Runs a snippet where a user would paste it: beside their own code, under the policy."""

    def paste(snippet, policy=F16):
        tf.keras.mixed_precision.set_global_policy(policy)
        names = dict(globals())
        exec(snippet, names)
        return names.get("layer", names.get("wrapped"))

    yield paste
    tf.keras.mixed_precision.set_global_policy("float32")


@pytest.fixture(scope="module")
def of_the_stack(cells):
    return ways(cells(Target("Stack", Stack, X), F16, "forward"))


def test_the_deepest_sublayers_that_are_needed_are_kept(of_the_stack, pasted):
    kept = of_the_stack["keep-float32"]
    assert kept.snippet.endswith('keep_float32(Stack(), "blocks.0.norm", "blocks.2.norm")')
    assert np.isfinite(pasted(kept.snippet)(np.ones((2, 8), "float32") * 3)).all()


def test_those_that_keep_most_speed_come_first(of_the_stack):
    assert [(kind, way.matmul_share_16bit) for kind, way in of_the_stack.items()] == [
        ("other-policy", 1.0),
        ("keep-float32", 1.0),
        ("in-float32", 0.0),
    ]


def test_the_other_policy_is_set_by_its_snippet(of_the_stack, pasted):
    pasted(of_the_stack["other-policy"].snippet)
    assert tf.keras.mixed_precision.global_policy().name == BF16


def test_uncast_arguments_are_cast_and_a_cpu_only_kernel_is_no_way_out(cells, pasted):
    found = ways(cells(Target("Product", Product, X * 2), F16, "inputs"))
    assert list(found) == ["cast-inputs", "in-float32"]
    ones = tf.ones((2, 2))
    assert pasted(found["cast-inputs"].snippet)(ones, ones).dtype == tf.float16
    assert pasted(found["in-float32"].snippet)(ones, ones).dtype == tf.float32


def test_a_cast_that_ruins_a_float32_input_is_not_shown(cells):
    seconds = floats(8, 8, mean=5000, std=100, dtype="float32")
    found = ways(cells(Target("Elapsed", Elapsed, [*X, seconds]), F16, "forward"))
    assert list(found) == ["in-float32"]


def test_a_wider_budget_is_no_way_out(cells):
    """Both policies give the same wrong answer, which only float16's budget is tight enough for."""

    def biased(x):
        return x if x.dtype == tf.float32 else x * 1.015625

    target = Target("Biased", lambda: biased, X)
    assert cells(target, BF16, "parity").status == "pass"
    assert list(ways(cells(target, F16, "parity"))) == ["in-float32"]


def test_a_functions_snippet_stands_alone(cells):
    target = Target("Shift", lambda: lambda x: x + tf.ones(8), X)
    snippet = ways(cells(target, F16, "forward"))["in-float32"].snippet
    names = {}
    exec(snippet, names)
    np.testing.assert_array_equal(names["wrapped"](tf.ones(8, tf.float16)), 2)


def test_a_snippet_names_a_module_of_keras_by_its_public_path(cells):
    activations = tf.keras.activations
    target = Target("Shift", lambda: lambda x: activations.relu(x) + tf.ones(8), X)
    snippet = ways(cells(target, F16, "forward"))["in-float32"].snippet
    assert "_v2" not in snippet
    names = {}
    exec(snippet, names)
    np.testing.assert_array_equal(names["wrapped"](tf.ones(8, tf.float16)), 2)


def test_an_override_is_tried_and_shown_with_its_dtype(cells, pasted):
    found = ways(cells(Target("Child", Child, X), F16, "override"))
    assert "keep-float32" not in found  # of its only sublayer, which would gain nothing
    assert 'Child(dtype="float32")' in found["in-float32"].snippet
    assert pasted(found["in-float32"].snippet)(tf.ones((1, 8))).dtype == tf.float32


def test_mending_one_check_is_not_enough(cells):
    """Casting ends the crash, and leaves an overflow that the crash hid."""

    class Overflowing(layers.Layer):
        def call(self, x, y):
            return tf.reduce_sum((x + y) ** 2 * 3000)

    found = ways(cells(Target("Overflowing", Overflowing, X * 2), F16, "inputs"))
    assert list(found) == ["in-float32"]


def test_a_check_that_is_skipped_has_not_passed(cells):
    """Under bfloat16 it crashes, so `gradient` is skipped there instead of failing."""

    def picky(x):
        return {"float32": tf.identity, "float16": tf.stop_gradient}[x.dtype.name](x)

    target = Target("Picky", lambda: picky, X)
    assert cells(target, BF16, "gradient").status == "skip"
    assert list(ways(cells(target, F16, "gradient"))) == ["in-float32"]


def test_nothing_is_shown_when_nothing_works(cells):
    def call(layer, x):
        return layer(x + tf.ones(8))  # out of every helper's reach

    assert ways(cells(Target("Caller", Norm, X, call=call), F16, "forward")) == {}


def test_trying_changes_no_later_verdict_and_passes_try_nothing(cells, monkeypatch):
    target = Target("Product", Product, X * 2)
    assert cells(target, F16, "inputs").workarounds
    monkeypatch.setattr(WorkaroundSearch, "run", lambda *_: 1 / 0)
    for check in ("forward", "dtypes", "gradient", "parity"):
        cell = cells(target, F16, check)
        assert (cell.status, "diagnosis_error" in cell.measurements) == ("pass", False)
    broken = cells(target, BF16, "inputs")
    assert (broken.status, broken.workarounds) == ("fail", ())
    assert broken.reproducer.script


TREE = ["a", "a.x", "a.y", "a.y.p", "a.y.q", "b", "c", "c.x", "c.y"]


@pytest.mark.parametrize(
    ("needed", "suspect"),
    [(["a.y.q"], "a.y.q"), (["a.y.q"], ""), (["a.x", "c.y"], "a.x"), (["a.y", "b"], "c")],
)
def test_the_search_finds_exactly_what_is_needed(needed, suspect):
    def works(kept):
        return all(any(f"{path}.".startswith(f"{k}.") for k in kept) for path in needed)

    assert SublayerSearch(TREE, works, most_attempts=60).run(suspect) == needed
    impatient = SublayerSearch(TREE, works, most_attempts=0).run(suspect)
    assert works(impatient)
    assert not any(works(set(impatient) - {path}) for path in impatient)


def test_the_search_gives_up_on_a_fault_in_the_root():
    assert SublayerSearch(TREE, lambda kept: False, most_attempts=60).run("a.x") is None
