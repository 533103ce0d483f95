"""Accelerator arithmetic on the CPU agrees with XLA, and hides no fault."""

from contextlib import contextmanager
from functools import partial

import numpy as np
import pytest
import tensorflow as tf

from conformance import Target, floats, ints
from conformance.backends import accumulation, load_backend
from conformance.backends.observer import Observer
from conformance.backends.tensorflow import eager_hooks
from conformance.checks.verdicts import Judge
from conformance.core.policies import MIXED_BFLOAT16, MIXED_FLOAT16, MIXED_POLICIES
from conformance.core.settings import Settings
from conformance.execution.builds import Builds
from conformance.execution.session import TargetSession
from conformance.numerics.formats import SIXTEEN_BIT, format_of
from conformance.numerics.noise import Noise
from conformance.results import causes
from conformance.results.cells import FAIL, PASS, SKIP
from tests.support.verdicts import backend, outcome
from tests.zoo.keras2.false_alarms import Sampling, VolumePooling
from tests.zoo.keras2.resolution import Opacity

LONG = 4096
raw = tf.raw_ops
one_segment = np.zeros(LONG, "int32")
window = {"strides": [1] * 4, "padding": "VALID"}
window_3d = {"strides": [1] * 5, "padding": "VALID"}


def terms(*shape, low=0.5, high=1.5):
    return np.random.RandomState(len(shape)).uniform(low, high, shape).astype("float32")


column, row = terms(LONG, 4), terms(4, LONG)
image, volume = terms(1, 32, 32, 2), terms(1, 12, 12, 12, 2)
factors = terms(512, 8, low=0.97, high=1.03)
confident = terms(4, 16) + 8 * np.eye(4, 16, dtype="float32")
# Each op, called so that it adds up a thousand terms or so.
AS_IN_XLA = {
    "MatMul": (tf.matmul, row, column),
    "BatchMatMul": (lambda a, b: raw.BatchMatMul(x=a, y=b), row[None], column[None]),
    "BatchMatMulV2": (lambda a, b: raw.BatchMatMulV2(x=a, y=b), row[None], column[None]),
    "BatchMatMulV3": (lambda a, b: raw.BatchMatMulV3(x=a, y=b, Tout=a.dtype), row, column),
    "Einsum": (partial(tf.einsum, "ij,jk->ik"), row, column),
    "Conv2D": (partial(tf.nn.conv2d, **window), image, terms(32, 32, 2, 2)),
    "Conv3D": (partial(tf.nn.conv3d, **window_3d), volume, terms(12, 12, 12, 2, 2)),
    "DepthwiseConv2dNative": (
        partial(tf.nn.depthwise_conv2d, **window),
        image,
        terms(32, 32, 2, 1),
    ),
    "Conv2DBackpropInput": (
        lambda k, g: raw.Conv2DBackpropInput(
            input_sizes=[1, 1, 1, 4], filter=k, out_backprop=g, **window
        ),
        row[None, None],
        terms(1, 1, 1, LONG),
    ),
    "Conv3DBackpropInputV2": (
        lambda k, g: raw.Conv3DBackpropInputV2(
            input_sizes=[1, 1, 1, 1, 4], filter=k, out_backprop=g, **window_3d
        ),
        row[None, None, None],
        terms(1, 1, 1, 1, LONG),
    ),
    "DepthwiseConv2dNativeBackpropInput": (
        lambda k, g: raw.DepthwiseConv2dNativeBackpropInput(
            input_sizes=[1, 1, 1, 2], filter=k, out_backprop=g, **window
        ),
        terms(1, 1, 2, 1024),
        terms(1, 1, 1, 2048),
    ),
    "Conv2DBackpropFilter": (
        lambda x: raw.Conv2DBackpropFilter(
            input=x, filter_sizes=[1, 1, 2, 2], out_backprop=x, **window
        ),
        image,
    ),
    "Conv3DBackpropFilterV2": (
        lambda x: raw.Conv3DBackpropFilterV2(
            input=x, filter_sizes=[1, 1, 1, 2, 2], out_backprop=x, **window_3d
        ),
        volume,
    ),
    "DepthwiseConv2dNativeBackpropFilter": (
        lambda x: raw.DepthwiseConv2dNativeBackpropFilter(
            input=x, filter_sizes=[1, 1, 2, 1], out_backprop=x, **window
        ),
        image,
    ),
    "Sum": (partial(tf.reduce_sum, axis=0), column),
    "Mean": (partial(tf.reduce_mean, axis=0), column),
    "Cumsum": (tf.cumsum, column[:1024]),
    "CumulativeLogsumexp": (tf.math.cumulative_logsumexp, column[:1024]),
    "BiasAddGrad": (lambda g: raw.BiasAddGrad(out_backprop=g), column),
    "L2Loss": (tf.nn.l2_loss, column),
    "AvgPool": (lambda x: tf.nn.avg_pool2d(x, 32, 1, "VALID"), image),
    "AvgPool3D": (lambda x: tf.nn.avg_pool3d(x, 12, 1, "VALID"), volume),
    "AvgPoolGrad": (
        lambda g: raw.AvgPoolGrad(
            orig_input_shape=[1, 63, 63, 2], grad=g, ksize=[1, 32, 32, 1], **window
        ),
        image,
    ),
    "AvgPool3DGrad": (
        lambda g: raw.AvgPool3DGrad(
            orig_input_shape=[1, 19, 19, 19, 2], grad=g, ksize=[1, 8, 8, 8, 1], **window_3d
        ),
        volume,
    ),
    "Softmax": (tf.nn.softmax, row),
    "LogSoftmax": (tf.nn.log_softmax, row),
}
# A GPU's own kernels round these at every step, as the CPU's do.
AS_ON_A_GPU = {
    "Prod": (partial(tf.reduce_prod, axis=0), factors),
    "Cumprod": (tf.math.cumprod, factors),
    "SoftmaxCrossEntropyWithLogits": (
        lambda x, y: raw.SoftmaxCrossEntropyWithLogits(features=x, labels=y)[0],
        confident,
        np.eye(4, 16, dtype="float32"),
    ),
    "SparseSoftmaxCrossEntropyWithLogits": (
        lambda x: raw.SparseSoftmaxCrossEntropyWithLogits(features=x, labels=[0, 1, 2, 3])[0],
        confident,
    ),
    "Elu": (tf.nn.elu, -1e-3 * row),
    "Selu": (tf.nn.selu, -1e-3 * row),
}
LEFT_OUT = {
    "UnsortedSegmentSum": (lambda x: tf.math.unsorted_segment_sum(x, one_segment, 1), column),
    "ScatterNd": (lambda x: tf.scatter_nd(one_segment[:, None], x, [1, 4]), column),
    "AddN": (lambda x: tf.add_n(tf.unstack(x)), terms(96, 16)),
}


@contextmanager
def widening():
    observer = Observer(Noise())
    with backend().watching(observer):
        yield observer


def roundoffs(found, wanted):
    unit_roundoff = format_of(found.dtype.name).unit_roundoff
    found, wanted = (tf.cast(tensor, tf.float32).numpy() for tensor in (found, wanted))
    return np.linalg.norm(found - wanted) / np.linalg.norm(wanted) / unit_roundoff


def three_ways(op, dtype, function, *arrays):
    """The harness's result, XLA's, and float32's."""
    inputs = [tf.cast(array, dtype) for array in arrays]
    with widening() as observer:
        ours = function(*inputs)
    assert op in observer.ops
    compiled = tf.function(function, jit_compile=True, autograph=False)
    return ours, compiled(*inputs), function(*(tf.cast(x, tf.float32) for x in inputs))


def test_every_widened_op_that_xla_compiles_is_compared_with_it():
    widened = accumulation.widened("tensorflow")
    assert widened ^ set(AS_IN_XLA) == {"SparseMatMul"}  # which only a CPU runs


def test_every_op_of_the_table_exists():
    assert all(hasattr(raw, op) for row in accumulation.TABLE["tensorflow"] for op in row.ops)


@pytest.mark.parametrize("dtype", SIXTEEN_BIT)
@pytest.mark.parametrize("op", AS_IN_XLA)
def test_a_widened_op_rounds_once_and_agrees_with_xla(op, dtype):
    ours, xla, exact = three_ways(op, dtype, *AS_IN_XLA[op])
    assert ours.dtype == dtype
    assert roundoffs(ours, exact) <= 1
    assert roundoffs(xla, exact) <= 2


@pytest.mark.parametrize("op", AS_ON_A_GPU)
def test_an_op_that_a_gpu_computes_in_16_bits_is_left_alone(op):
    function, *arrays = AS_ON_A_GPU[op]
    ours, _, exact = three_ways(op, "bfloat16", function, *arrays)
    np.testing.assert_array_equal(ours, function(*(tf.cast(x, "bfloat16") for x in arrays)))
    assert roundoffs(ours, exact) > 4


@pytest.mark.parametrize("op", ["Elu", "Selu"])
def test_an_elu_is_widened_in_float16_whose_gpu_kernel_has_expm1(op):
    ours, _, exact = three_ways(op, "float16", *AS_ON_A_GPU[op])
    assert roundoffs(ours, exact) <= 1


@pytest.mark.parametrize("mode", ["eager", "graph"])
def test_the_squares_of_an_l2_loss_underflow_as_in_the_gpu_kernel(mode):
    def parity(std):
        target = Target("penalty", lambda: tf.nn.l2_loss, [floats(LONG, 16, std=std)])
        return outcome(target, "parity", MIXED_FLOAT16, mode=mode).status

    assert (parity(0.1), parity(1e-4)) == (PASS, FAIL)


@pytest.mark.usefixtures("without_workarounds")
def test_a_finding_says_that_a_gpu_rounds_the_op_at_every_step(cells):
    target = Target("faint", lambda: lambda x: tf.nn.elu(x), [floats(8, 8, std=1e-3)])
    cell = cells(target, MIXED_BFLOAT16, "parity")
    assert (cell.status, cell.cause) == (FAIL, causes.LOST_PRECISION)
    assert cell.evidence.endswith("A GPU computes Elu in bfloat16 at every step.")


@pytest.mark.parametrize("op", LEFT_OUT)
def test_an_op_that_xla_accumulates_in_16_bits_is_left_alone(op):
    ours, xla, exact = three_ways(op, "bfloat16", *LEFT_OUT[op])
    assert roundoffs(ours, exact) > 1
    assert roundoffs(xla, exact) > 2


def test_a_gather_from_a_16_bit_table_loses_its_gradient_as_on_an_accelerator():
    def look_up(table, ids):
        return tf.gather(tf.tanh(table), ids)

    target = Target("gather", lambda: look_up, [floats(2, 4), ints(LONG, high=2)])
    found = outcome(target, "parity", MIXED_BFLOAT16)
    assert (found.status, found.tensor) == (FAIL, "gradient of inputs[0]")


@pytest.mark.parametrize("policy", MIXED_POLICIES)
@pytest.mark.parametrize(
    "product",
    [
        lambda x: tf.einsum("ij,jk->ik", x, tf.ones((4, 4))),
        lambda x: tf.matmul(x[None], tf.ones((1, 4, 4))),
        lambda x: tf.nn.conv2d(x[None, None], tf.ones((1, 1, 4, 4)), **window),
    ],
    ids=["einsum", "batched", "convolution"],
)
def test_widening_hides_no_dtype_mismatch(product, policy):
    found = outcome(Target("mismatch", lambda: product, [floats(4, 4)]), "forward", policy)
    assert (found.status, found.crash is not None) == (FAIL, True)


def test_widening_hides_no_overflow_of_the_rounded_result():
    large = tf.fill((2, 512), tf.constant(200, tf.float16))
    with widening():
        results = [tf.reduce_sum(large), tf.matmul(large, large, transpose_b=True)]
        mean = tf.reduce_mean(large)
    assert all(np.isinf(result).all() for result in results)
    assert mean == 200


def test_a_euclidean_norm_overflows_in_its_squares_as_in_the_gpu_kernel():
    with widening():
        assert np.isinf(tf.math.reduce_euclidean_norm(tf.constant([300, 400], tf.float16)))


def test_widening_hides_no_op_that_accelerators_lack():
    target = Target("mixed", lambda: lambda x: tf.matmul(x, tf.ones((4, 4))), [floats(4, 4)])
    found = outcome(target, "forward", MIXED_BFLOAT16)
    assert (found.status, found.cause) == (FAIL, causes.MISSING_KERNEL)
    assert "SparseMatMul" in found.message


def test_a_kernel_that_only_the_cpu_lacks_is_stood_in_for_or_skipped():
    target = Target("pooling", VolumePooling, [floats(1, 2, 2, 2, 2)])
    assert outcome(target, "parity", MIXED_FLOAT16).status == PASS
    assert outcome(target, "forward", MIXED_FLOAT16, kernels="native").status == SKIP


def test_dense_at_batch_4096_is_blamed_only_by_native_kernels():
    target = Target("Dense", partial(tf.keras.layers.Dense, 8), [floats(LONG, 8)])
    widened = outcome(target, "parity", MIXED_BFLOAT16)
    assert widened.status == PASS
    assert widened.measurements["gradient_error"] < 0.01
    native = outcome(target, "parity", MIXED_BFLOAT16, kernels="native")
    assert (native.status, native.tensor) == (FAIL, "gradient of bias")
    assert [backend(k).environment().kernels for k in ("accelerator", "native")] == [
        "accelerator",
        "native",
    ]


@pytest.mark.parametrize(
    "sample",
    [
        lambda x: tf.random.truncated_normal(x.shape, dtype=x.dtype),
        lambda x: tf.random.stateless_normal(x.shape, [1, 2], dtype=x.dtype),
        lambda x: tf.random.gamma(x.shape, 2.0, dtype=x.dtype),
        lambda x: tf.random.poisson(x.shape, 2.0, dtype=x.dtype),
        lambda x: tf.cast(tf.random.categorical(x, 1), x.dtype),
        lambda x: tf.random.shuffle(tf.stop_gradient(x)),
    ],
    ids=["truncated", "stateless", "gamma", "poisson", "categorical", "shuffle"],
)
def test_every_kind_of_noise_is_shared_between_dtypes(sample):
    target = Target("noisy", lambda: lambda x: x + sample(x), [floats(16, 8)])
    found = outcome(target, "parity", MIXED_FLOAT16)
    assert found.status == PASS, found.message
    assert found.measurements["output_error"] < 0.002


def test_without_the_hooks_native_kernels_run_with_a_note(monkeypatch):
    # As in a TensorFlow whose fast path has moved.
    modules = eager_hooks.private
    monkeypatch.setattr(
        eager_hooks, "private", lambda name: modules("eager" if name == "pywrap_tfe" else name)
    )
    fallback = load_backend(Settings(device="cpu"))
    environment = fallback.environment()
    assert environment.kernels == "native"
    assert "The op hooks do not work" in environment.notes[0]

    def parity(build, spec):
        with fallback.isolated():
            session = TargetSession(Builds(Target("target", build, [spec]), fallback, Settings()))
            return Judge(session).outcome("parity", MIXED_FLOAT16).status

    assert parity(partial(tf.keras.layers.Dense, 4), floats(8, 8)) == PASS
    assert parity(Opacity, floats(8, 8, low=1e-4, high=1e-3)) == FAIL
    assert parity(Sampling, floats(8, 8)) == SKIP
