"""The table's rows for JAX and torch, against their CPU kernels and XLA's GPU programs."""

import re
import sys
from functools import partial

import keras
import numpy as np
import pytest

from conformance import Target, floats
from conformance.backends.accumulation import BROAD_ROWS, NARROW, SEVERAL_AXES, TABLE, WIDE
from conformance.backends.observer import Observer
from conformance.core.gpus import GPUS
from conformance.core.settings import Settings
from conformance.numerics.formats import format_of
from conformance.numerics.noise import Noise
from conformance.runner import Runner
from tests.support.verdicts import backend, outcome

FRAMEWORK = keras.backend.backend()
DTYPES = ("float16", "bfloat16")
TERMS = format_of("bfloat16").round(np.random.RandomState(0).uniform(0.25, 1, (4096, 8)))
FACTORS = format_of("bfloat16").round(1 + (TERMS[:512] - 0.625) / 4)
ZEROS = np.zeros(4096, "int64")
SOUND = 2  # roundoffs


def jax_ops():
    jax = sys.modules["jax"]
    lax = jax.lax
    return {
        "dot_general": (lambda x: x.T @ x, TERMS),
        "conv_general_dilated": (lambda x: lax.conv(x.T[None], x.T[None], (1,), "VALID"), TERMS),
        "reduce_sum": (lambda x: lax.reduce_sum(x, (0,)), TERMS),
        f"reduce_sum {SEVERAL_AXES}": (
            lambda x: lax.reduce_sum(x.reshape(16, 16, 16, 8), (0, 1, 2)),
            TERMS,
        ),
        "cumsum": (lambda x: lax.cumsum(x, 0), TERMS),
        "cumlogsumexp": (lambda x: lax.cumlogsumexp(x, 0), TERMS),
        "reduce_window_sum": (
            lambda x: lax.reduce_window(x, 0.0, lax.add, (1024, 1), (1024, 1), "VALID"),
            TERMS,
        ),
        "reduce_prod": (lambda x: lax.reduce_prod(x, (0,)), FACTORS),
        "cumprod": (lambda x: lax.cumprod(x, 0), FACTORS),
        "scatter-add": (lambda x: jax.ops.segment_sum(x, (x[:, 0] < 0).astype(int), 2), TERMS),
    }


def torch_ops():
    torch = sys.modules["torch"]
    nn, zeros = torch.nn.functional, torch.as_tensor(ZEROS)

    def gradient(function, shape, values=TERMS):
        def of(x):
            weight = torch.ones(shape, dtype=x.dtype, requires_grad=True)
            y = function(x, weight)
            return torch.autograd.grad(y, weight, x.reshape(y.shape))[0]

        return of, values

    return {
        "mm": (lambda x: x.T @ x, TERMS),
        "convolution": (lambda x: nn.conv1d(x.T[None], x.T[None]), TERMS),
        "sum": (lambda x: x.sum(0), TERMS),
        "prod": (lambda x: x.prod(0), FACTORS),
        "native_batch_norm_backward": gradient(
            lambda x, w: nn.batch_norm(x, None, None, w.detach(), w, training=True), 8
        ),
        "native_layer_norm_backward": gradient(lambda x, w: nn.layer_norm(x, (8,), None, w), 8),
        "embedding_dense_backward": gradient(lambda x, w: nn.embedding(zeros, w), (1, 8)),
        "index_put": gradient(lambda x, w: w[zeros], (1, 8)),
        f"index_put {BROAD_ROWS}": gradient(lambda x, w: w[zeros], (1, 40), np.tile(TERMS, 5)),
        "cumsum": (lambda x: x.cumsum(0), TERMS),
        "cumprod": (lambda x: x.cumprod(0), FACTORS),
        "logcumsumexp": (lambda x: x.logcumsumexp(0), TERMS),
    }


CALLS = {"jax": jax_ops, "torch": torch_ops}.get(FRAMEWORK, dict)()
ROWS = {f"{op} {row.when}".strip(): row for row in TABLE[FRAMEWORK] for op in row.ops}
pytestmark = pytest.mark.skipif(
    not CALLS, reason="tests/backends/test_arithmetic_keras2.py has TensorFlow's."
)
on_jax = pytest.mark.skipif(FRAMEWORK != "jax", reason="It is about JAX.")
on_torch = pytest.mark.skipif(FRAMEWORK != "torch", reason="It is about torch.")
each_row = pytest.mark.parametrize("name", ROWS if CALLS else [])


def roundoffs(name, function, values, kernels):
    """The error under float16 and under bfloat16."""
    tested = backend(kernels)
    framework, errors = tested.framework, []
    with tested.isolated(), tested.watching(Observer(Noise())):
        wanted = framework.to_numpy(function(framework.constant(values)))
        for dtype in DTYPES:
            result = function(framework.cast(framework.constant(values), dtype))
            assert framework.dtype_of(result) == dtype
            error = np.linalg.norm(framework.to_numpy(result) - wanted) / np.linalg.norm(wanted)
            errors.append(error / format_of(dtype).unit_roundoff)
    print(f"\n{name}, {kernels} kernels: {errors[0]:.1f} u and {errors[1]:.1f} u")
    return errors


@each_row
def test_the_table_is_right_about_the_cpus_kernel(name):
    is_narrow = max(roundoffs(name, *CALLS[name], "native")) > SOUND
    assert is_narrow == (ROWS[name].cpu == NARROW)


@each_row
def test_the_harness_is_as_accurate_as_the_worst_gpu(name):
    errors = roundoffs(name, *CALLS[name], "accelerator")
    assert [error > SOUND for error in errors] == [ROWS[name].worst(d) == NARROW for d in DTYPES]


def rounds_while_it_accumulates(program):
    """Whether a function with which XLA combines two values rounds their total to 16 bits."""
    combiners = set(re.findall(r"to_apply=(%[\w.-]+)", program))
    bodies = re.findall(r"^(%[\w.-]+) \(.*?\{$(.*?)^\}", program, re.MULTILINE | re.DOTALL)
    assert combiners <= {name for name, _ in bodies}
    rounding = re.compile(r"ROOT \S+ = b?f16|= b?f16\[\] (add|multiply)\(")
    return any(rounding.search(body) for name, body in bodies if name in combiners)


@on_jax
@pytest.mark.compiler
@pytest.mark.parametrize("gpu", GPUS)
@each_row
def test_the_table_is_right_about_the_compiled_program(name, gpu):
    from conformance.backends.jax.gpu_compiler import compile_for

    function, values = CALLS[name]
    for dtype in DTYPES:
        program = compile_for(gpu, function, keras.ops.cast(values, dtype)).as_text()
        assert rounds_while_it_accumulates(program) == (ROWS[name].on(gpu, dtype) != WIDE), dtype


@on_jax
@pytest.mark.compiler
@pytest.mark.parametrize(("gpu", "rounds"), [("a100", False), ("h100", True)])
def test_only_an_h100_keeps_a_bfloat16_rounding_that_a_cast_undoes(gpu, rounds):
    from conformance.backends.jax.gpu_compiler import compile_for

    x = keras.ops.cast(TERMS, "bfloat16")
    program = compile_for(gpu, lambda a, b: (a + b).astype("float32"), x, x).as_text()
    assert bool(re.search(r"= bf16\S* (add|convert)\(", program)) == rounds


@on_jax
@pytest.mark.parametrize("mode", ["eager", "xla"])
def test_the_gradient_of_a_bias_over_an_image_is_sound(mode):
    def build():
        return keras.Sequential([keras.layers.Dense(2), keras.layers.GlobalAveragePooling2D()])

    target = Target("bias", build, [floats(4, 32, 32, 2)])
    assert outcome(target, "parity", "mixed_bfloat16", mode=mode).status == "pass"


@on_jax
@pytest.mark.usefixtures("without_workarounds")
def test_a_finding_names_the_gpus_that_it_holds_for(cells):
    target = Target(
        "pool", partial(keras.layers.AveragePooling1D, 1024), [floats(1, 1024, 2, mean=1)]
    )
    cell = cells(target, "mixed_bfloat16", "parity")
    assert cell.status == "fail"
    assert cell.evidence.endswith(
        "This is the verdict for an H100, which computes reduce_window_sum in bfloat16 at every "
        "step. On a T4 or an A100 it accumulates in float32."
    )


@on_torch
@pytest.mark.parametrize("shape", [(3, 5), (2, 33, 3), (700, 70), (1, 3000)])
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_scan_as_on_cuda_is_exact_where_nothing_rounds(shape, axis):
    ones = np.random.RandomState(0).uniform(size=shape) < 40 / shape[axis]
    with backend().isolated(), backend().watching(Observer(Noise())):
        found = keras.ops.cumsum(keras.ops.cast(ones, "bfloat16"), axis)
    np.testing.assert_array_equal(backend().framework.to_numpy(found), ones.cumsum(axis))


@on_torch
@pytest.mark.parametrize(("dtype", "last"), [("float16", 2048), ("bfloat16", 256)])
def test_a_running_total_stalls_even_where_keras_widens_it_for_the_cpu(dtype, last):
    ones = keras.ops.ones((3000, 2), dtype)
    with backend().isolated(), backend().watching(Observer(Noise())):
        totals = [keras.ops.cumsum(ones, 0, dtype=each)[-1, 0] for each in (None, "float32")]
    assert list(map(float, totals)) == [last, 3000]


@on_torch
def test_a_short_scan_is_no_fault():
    target = Target("short", lambda: partial(keras.ops.cumsum, axis=1), [floats(4, 32, 4, mean=1)])
    assert outcome(target, "parity", "mixed_bfloat16").status == "pass"


def test_a_convolution_with_one_filter_does_not_fail_for_the_cpus_sake(tmp_path):
    target = Target(
        "head", partial(keras.layers.Conv2D, 1, 7, padding="same"), [floats(4, 6, 6, 2)]
    )
    assert Runner(Settings(), tmp_path).cell(target, "mixed_float16", "parity").status == "pass"
