"""XLA's GPU compiler, on a machine with no GPU."""

import numpy as np
import pytest

from conformance.core.gpus import GPUS

pytestmark = pytest.mark.compiler


def compiled(gpu, function, *arguments):
    from conformance.backends.jax.gpu_compiler import compile_for

    return compile_for(gpu, function, *arguments)


def square(dtype, side=4096):
    import jax

    return jax.ShapeDtypeStruct((side, side), dtype)


@pytest.mark.parametrize("gpu", GPUS)
def test_a_convolution_becomes_a_call_of_cudnn(gpu):
    import keras

    image, kernel = np.zeros((8, 32, 32, 16), "float16"), np.zeros((3, 3, 16, 32), "float16")
    program = compiled(gpu, lambda x, w: keras.ops.erf(keras.ops.conv(x, w)), image, kernel)
    assert "__cudnn$convForward" in program.as_text()
    assert program.memory_analysis().output_size_in_bytes == 8 * 30 * 30 * 32 * 2


def test_only_a_t4_widens_a_bfloat16_product():
    x = square("bfloat16")
    texts = {gpu: compiled(gpu, lambda a, b: a @ b, x, x).as_text() for gpu in GPUS}
    assert [gpu for gpu, text in texts.items() if "f32[4096,4096]" in text] == ["t4"]
