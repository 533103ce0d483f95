"""What TensorFlow's kernel registry and op definitions tell of a GPU, with none at hand."""

import numpy as np
import pytest

import conformance
from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16
from conformance.results import causes
from conformance.results.cells import FAIL, PASS, WARN
from tests.support.verdicts import outcome, outcomes

if keras_adapter().framework_name != "tensorflow":
    pytest.skip("Only TensorFlow has a kernel registry.", allow_module_level=True)

import tensorflow as tf

from conformance.backends.tensorflow import kernels

keras = keras_adapter().keras
POSITIVE = floats(8, 8, low=3, high=6)
with_bfloat16 = pytest.mark.skipif(
    not kernels.lists_gpu_kernels(tf.bfloat16.as_datatype_enum),
    reason="This build has no bfloat16 kernels for GPUs.",
)
with_float16 = pytest.mark.skipif(not kernels.lists_gpu_kernels(), reason="It is a CPU build.")


def calling(function, spec=POSITIVE):
    return Target("target", lambda: function, [spec])


def layer_of(function):
    class Special(keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight(name="gain", shape=(), initializer="ones")

        def call(self, x):
            return function(x * self.gain)

    return Special


@with_bfloat16
@pytest.mark.parametrize(
    "function", [tf.math.lgamma, tf.math.digamma, lambda x: tf.math.erfinv(x / 8)]
)
def test_a_kernel_that_only_xla_has_is_no_gpu_kernel(function):
    with pytest.raises(tf.errors.NotFoundError):
        function(tf.ones(2, tf.bfloat16))
    found = outcome(calling(function), "forward", MIXED_BFLOAT16)
    assert found.status == FAIL
    assert found.crash.raised.missing_kernel


@with_bfloat16
@pytest.mark.usefixtures("without_workarounds")
def test_it_counts_in_xla_mode_and_the_finding_says_so(cells):
    target = Target("lgamma", layer_of(tf.math.lgamma), [POSITIVE])
    for mode in ("eager", "graph"):
        cell = cells(target, MIXED_BFLOAT16, "forward", mode)
        assert (cell.status, cell.cause) == (FAIL, causes.MISSING_KERNEL)
        assert "`jit_compile=True`" in cell.evidence
    assert cells(target, MIXED_BFLOAT16, "gradient", "xla").status == PASS


@with_bfloat16
@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_it_counts_only_inside_a_function_that_asks_for_xla(mode):
    jitted = tf.function(tf.math.lgamma, jit_compile=True)
    assert outcome(calling(jitted), "gradient", MIXED_BFLOAT16, mode=mode).status == PASS
    after = calling(lambda x: tf.math.digamma(jitted(x)))
    assert outcome(after, "forward", MIXED_BFLOAT16, mode=mode).status == FAIL


@with_float16
def test_a_graph_stands_in_for_a_kernel_that_only_the_cpu_lacks():
    target = calling(lambda x: tf.nn.avg_pool3d(x, 2, 1, "VALID"), floats(1, 3, 3, 3, 2))
    assert outcome(target, "parity", MIXED_FLOAT16, mode="graph").status == PASS


def scattered(x):
    return tf.tensor_scatter_nd_update(x, [[0]], x[1:2])


@with_float16
def test_an_op_that_would_fall_back_to_the_host_warns_at_its_line(cells):
    cell = cells(calling(scattered), MIXED_FLOAT16, "forward")
    assert (cell.status, cell.cause) == (WARN, causes.MISSING_KERNEL)
    assert "no float16 kernel for TensorScatterUpdate" in cell.message
    assert cell.location.line == scattered.__code__.co_firstlineno + 1
    assert cells(calling(scattered), MIXED_FLOAT16, "forward", "xla").status == PASS


@with_bfloat16
def test_one_op_can_fall_back_under_one_policy_and_raise_under_the_other():
    target = calling(lambda x: tf.linalg.inv(x + 64 * tf.eye(8, dtype=x.dtype)))
    assert [found.status for found in outcomes(target, ["forward"]).values()] == [WARN, FAIL]


@with_float16
def test_a_fallback_in_the_backward_pass_alone_warns_in_gradient():
    @tf.custom_gradient
    def reordered(x):
        return x + 0, scattered

    found = outcomes(calling(reordered), ["forward", "gradient", "parity"], [MIXED_FLOAT16])
    assert [each.status for each in found.values()] == [PASS, WARN, PASS]
    assert found["parity", MIXED_FLOAT16].measurements["gradient_error"] is not None


@with_float16
def test_a_fallback_hides_no_gradient_that_overflows():
    @tf.custom_gradient
    def steep(x):
        return scattered(x), lambda g: g * 6e4 * 6e4

    assert outcome(calling(steep), "gradient", MIXED_FLOAT16).status == FAIL


@with_float16
def test_a_model_with_a_fallback_is_safe(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = conformance.check(
        lambda: keras.Sequential([keras.layers.Dense(8), layer_of(scattered)()]),
        np.random.RandomState(0).normal(size=(4, 8)).astype("float32"),
        policies=[MIXED_FLOAT16],
    )
    assert report.answers[MIXED_FLOAT16].verdict == "safe"
    assert WARN in {cell.status for cell in report.cells}


def test_a_draw_in_a_dtype_that_it_lacks_raises_as_for_a_user():
    def noisy(x):
        return x + tf.raw_ops.RandomGamma(shape=x.shape, alpha=tf.constant(2, x.dtype))

    with pytest.raises(tf.errors.OpError):
        noisy(tf.ones(2, tf.bfloat16))
    assert outcome(calling(noisy), "forward", MIXED_BFLOAT16).status == FAIL
