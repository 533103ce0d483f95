"""Which of JAX's and torch's CPU kernels add up in 16 bits. `-s` prints the errors."""

import sys
from functools import partial

import keras
import numpy as np
import pytest

from conformance import Target, floats
from conformance.backends.observer import Observer
from conformance.core.settings import Settings
from conformance.numerics.formats import format_of
from conformance.numerics.noise import Noise
from conformance.runner import Runner
from tests.support.verdicts import backend

FRAMEWORK = keras.backend.backend()
DTYPES = ("float16", "bfloat16")
TERMS = format_of("bfloat16").round(np.random.RandomState(0).uniform(0.25, 1, (4096, 8)))
FACTORS = format_of("bfloat16").round(1 + (TERMS[:512] - 0.625) / 4)
ZEROS = np.zeros(4096, "int64")
SOUND = 2  # roundoffs


def jax_ops():
    lax = sys.modules["jax"].lax
    widened = {
        "reduce_window_sum": (
            lambda x: lax.reduce_window(x, 0.0, lax.add, (1024, 1), (1024, 1), "VALID"),
            TERMS,
        ),
        "reduce_prod": (lambda x: lax.reduce_prod(x, (0,)), FACTORS),
        "cumprod": (lambda x: lax.cumprod(x, 0), FACTORS),
    }
    return widened, {
        "reduce_sum": (lambda x: lax.reduce_sum(x, (0,)), TERMS),
        "cumsum": (lambda x: lax.cumsum(x, 0), TERMS),
        "dot_general": (lambda x: x.T @ x, TERMS),
        "conv_general_dilated": (lambda x: lax.conv(x.T[None], x.T[None], (1,), "VALID"), TERMS),
    }


def torch_ops():
    torch = sys.modules["torch"]
    nn, zeros = torch.nn.functional, torch.as_tensor(ZEROS)

    def gradient(function, shape):
        def of(x):
            weight = torch.ones(shape, dtype=x.dtype, requires_grad=True)
            y = function(x, weight)
            return torch.autograd.grad(y, weight, x.reshape(y.shape))[0]

        return of, TERMS

    widened = {
        "embedding_dense_backward": gradient(lambda x, w: nn.embedding(zeros, w), (1, 8)),
        "index_put": gradient(lambda x, w: w[zeros], (1, 8)),
        "native_layer_norm_backward": gradient(lambda x, w: nn.layer_norm(x, (8,), None, w), 8),
        "prod": (lambda x: x.prod(0), FACTORS),
    }
    return widened, {
        "native_batch_norm_backward": gradient(
            lambda x, w: nn.batch_norm(x, None, None, w.detach(), w, training=True), 8
        ),
        "native_group_norm_backward": gradient(lambda x, w: nn.group_norm(x, 2, w.detach(), w), 8),
        "cumprod": (lambda x: x.cumprod(0), FACTORS),
        "sum": (lambda x: x.sum(0), TERMS),
        "mean": (lambda x: x.mean(0), TERMS),
        "cumsum": (lambda x: x.cumsum(0), TERMS),
        "mm": (lambda x: x.T @ x, TERMS),
        "convolution": (lambda x: nn.conv1d(x.T[None], x.T[None]), TERMS),
        "avg_pool2d": (lambda x: nn.avg_pool2d(x.reshape(4, 8, 32, 32), 32), TERMS),
    }


WIDENED, LEFT_ALONE = {"jax": jax_ops, "torch": torch_ops}.get(FRAMEWORK, lambda: ({}, {}))()
pytestmark = pytest.mark.skipif(
    not WIDENED, reason="tests/backends/test_arithmetic_keras2.py has TensorFlow's."
)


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


@pytest.mark.parametrize("name", WIDENED)
def test_an_op_is_widened_because_it_needs_to_be(name):
    native = roundoffs(name, *WIDENED[name], "native")
    assert max(roundoffs(name, *WIDENED[name], "accelerator")) < 1 < SOUND < max(native)


@pytest.mark.parametrize("name", LEFT_ALONE)
def test_an_op_is_left_alone_because_it_is_accurate(name):
    assert max(roundoffs(name, *LEFT_ALONE[name], "native")) < SOUND


def test_every_widened_op_is_measured():
    module = {"jax": "jax.arithmetic", "torch": "torch.ops"}[backend().framework.name]
    assert set(sys.modules[f"keras_conformance.backends.{module}"].WIDENED) == set(WIDENED)


def test_a_convolution_with_one_filter_does_not_fail_for_the_cpus_sake(tmp_path):
    target = Target(
        "head", partial(keras.layers.Conv2D, 1, 7, padding="same"), [floats(4, 6, 6, 2)]
    )
    assert Runner(Settings(), tmp_path).cell(target, "mixed_float16", "parity").status == "pass"
