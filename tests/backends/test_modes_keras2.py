"""What TensorFlow's graph and xla modes add to eager mode, and what they must not."""

from functools import partial

import pytest
import tensorflow as tf

from conformance import Target, floats
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from tests.support.verdicts import outcome

Layer = tf.keras.layers.Layer
X = floats(8, 16)
compiled = pytest.mark.parametrize("mode", ["graph", "xla"])


def line_of(method, offset=1):
    return method.__code__.co_firstlineno + offset


class LogOfOnePlus(Layer):
    def call(self, x):
        return tf.math.log(1 + x)


def test_each_mode_has_its_own_verdict():
    target = Target("a", LogOfOnePlus, [floats(8, 16, low=1e-4, high=1e-3)])
    found = {m: outcome(target, "parity", MIXED_FLOAT16, mode=m).status for m in ("eager", "graph")}
    assert found == {"eager": "fail", "graph": "pass"}  # Grappler turns it into log1p


class Hinge(Layer):
    def call(self, x):
        return tf.maximum(0.0, 1 - x)


class Zeroed(Layer):
    def call(self, x):
        return tf.where(x > 0, 0.0, x)


@pytest.mark.parametrize("layer", [Hinge, Zeroed])
def test_eager_mode_finds_a_number_that_a_graph_makes_float32(cells, without_workarounds, layer):
    cell = cells(Target(layer.__name__, layer, [X]), MIXED_FLOAT16, "forward")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.message.startswith("It runs eagerly, but not in a graph")
    assert cell.location.line == line_of(layer.call)


class HingeOnlyEagerly(Hinge):
    def call(self, x):
        return super().call(x) * float(x.numpy().size)


class HingeWhenEager(Layer):
    def call(self, x):
        return tf.maximum(0.0, x) if tf.executing_eagerly() else tf.nn.relu(x)


@pytest.mark.parametrize("layer", [HingeOnlyEagerly, HingeWhenEager])
def test_such_a_number_fails_only_if_the_policy_breaks_the_graph(layer):
    assert outcome(Target("a", layer, [X]), "forward", MIXED_FLOAT16).status == "pass"


def test_the_command_for_a_patch_keeps_the_mode_and_the_seed(pytester):
    pytester.makepyfile(
        library="import tensorflow as tf\ndef hinge(x):\n    return tf.maximum(0.0, x)",
        test_it="import conformance, library\n"
        "@conformance.parametrize(\n"
        "    conformance.Target('a', lambda: library.hinge, [conformance.floats(4)]))\n"
        "def test_it(case):\n    case.run()",
    )
    pytester.syspathinsert()
    options = ("mode=graph", "seed=3", "check=forward", "policy=mixed_float16")
    run = pytester.runpytest(*(f"--conformance-{option}" for option in options))
    run.stdout.fnmatch_lines(["*run: conformance fix test_it.py --mode=graph --seed=3"])


@pytest.mark.parametrize(("kernels", "status"), [("accelerator", "pass"), ("native", "fail")])
def test_a_graph_gets_accelerator_arithmetic(kernels, status):
    target = Target("a", partial(tf.keras.layers.Dense, 8), [floats(4096, 8)])
    assert outcome(target, "parity", MIXED_BFLOAT16, mode="graph", kernels=kernels).status == status


@tf.function
def doubled_if_positive(x):
    if tf.reduce_sum(x) > 0:
        x = x * 2
    return x


class Branching(Layer):
    def call(self, x):
        if tf.reduce_max(x) > 1:
            x = x / 2
        return doubled_if_positive(x)


@compiled
def test_python_control_flow_goes_through_autograph(mode):
    assert outcome(Target("a", Branching, [X]), "parity", MIXED_FLOAT16, mode=mode).status == "pass"


@tf.function
def in_compute_dtype(x):
    dtype = tf.keras.mixed_precision.global_policy().compute_dtype
    return tf.cast(tf.cast(x, dtype) * 1e5, tf.float32)


@compiled
def test_a_trace_from_another_policy_is_not_reused(mode):
    target = Target("a", lambda: in_compute_dtype, [floats(8, 16, dtype="float32")])
    assert outcome(target, "forward", MIXED_FLOAT16, mode=mode).status != "pass"


class ThroughNumpy(Layer):
    def call(self, x):
        return tf.reshape(tf.numpy_function(lambda v: v, [x], x.dtype), x.shape)


def test_what_xla_cannot_compile_in_float32_is_skipped_and_no_error():
    target = Target("a", ThroughNumpy, [X])
    assert outcome(target, "forward", MIXED_FLOAT16, mode="graph").status == "pass"
    for check in ("forward", "parity", "reload"):
        found = outcome(target, check, MIXED_FLOAT16, mode="xla")
        assert found.status == "skip"
        assert "does not run in xla mode in float32 either" in found.message


@compiled
def test_what_is_broken_eagerly_too_stays_an_error(mode):
    target = Target("a", lambda: lambda x: x[0, 0, 0], [X])
    assert outcome(target, "forward", MIXED_FLOAT16, mode=mode).status == "error"


class WrongWhenTraced(Layer):
    def call(self, x):
        return x if tf.executing_eagerly() else x + tf.ones(16)


@compiled
def test_a_crash_that_only_tracing_shows_has_its_line(cells, mode):
    cell = cells(Target("a", WrongWhenTraced, [X]), MIXED_FLOAT16, "forward", mode)
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.location.line == line_of(WrongWhenTraced.call)
    assert f"--conformance-mode={mode}" in cell.reproducer.command


class Resizing(Layer):
    def call(self, x):
        x = tf.nn.relu(x)
        x = tf.image.resize(x, (8, 8))
        return tf.cast(x, self.compute_dtype)


def test_a_crash_in_xla_is_placed_at_the_op_that_causes_it(cells):
    target = Target("a", Resizing, [floats(2, 4, 4, 2)])
    assert cells(target, MIXED_FLOAT16, "gradient", "graph").status == "pass"
    cell = cells(target, MIXED_FLOAT16, "gradient", "xla")
    assert (cell.status, cell.cause) == ("fail", "dtype-mismatch")
    assert cell.location.line == line_of(Resizing.call, 2)
    assert "from ResizeBilinearGrad" in cell.message


class Overflowing(Layer):
    def call(self, x):
        return x + tf.floor(tf.sigmoid(x) / 2) * -1e9


def test_a_fault_that_eager_mode_shares_is_traced_there_and_its_workarounds_are_verified(cells):
    cell = cells(Target("a", Overflowing, [X]), MIXED_FLOAT16, "forward", "graph")
    assert (cell.cause, cell.location.line) == ("constant-overflow", line_of(Overflowing.call))
    assert [way.kind for way in cell.workarounds] == ["other-policy", "in-float32"]


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_a_grouped_convolution_has_a_gradient_on_a_cpu(mode):
    target = Target("a", partial(tf.keras.layers.Conv2D, 4, 3, groups=2), [floats(2, 6, 6, 4)])
    found = outcome(target, "parity", MIXED_FLOAT16, mode=mode)
    assert found.status == "pass"
    assert 0 < found.measurements["gradient_error"] < 0.01


def test_noise_that_a_graph_cannot_share_is_no_fault():
    target = Target("a", lambda: lambda x: x * tf.random.gamma(x.shape, 2.0, dtype=x.dtype), [X])
    assert outcome(target, "parity", MIXED_FLOAT16).status == "pass"
    assert outcome(target, "parity", MIXED_FLOAT16, mode="graph").status == "skip"
