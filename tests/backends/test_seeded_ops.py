"""An op with a seed is not always a draw. Fused RNNs and attention must run in 16 bits."""

import importlib

import pytest

from conformance import Target, floats
from conformance.backends import keras_adapter
from conformance.backends.observer import Observer
from conformance.core.policies import MIXED_BFLOAT16
from conformance.numerics.noise import Noise
from tests.support.verdicts import backend, outcome

NAME = keras_adapter().framework_name
tf = torch = importlib.import_module(NAME)
on_tensorflow = pytest.mark.skipif(NAME != "tensorflow", reason="These are TensorFlow's ops.")
on_torch = pytest.mark.skipif(NAME != "torch", reason="These are torch's ops.")
STEPS, BATCH, UNITS = 5, 3, 4
WEIGHTS = 8 * UNITS * UNITS + 8 * UNITS


def handler_on_a_gpu(observer):
    from conformance.backends.tensorflow.ops import OpHandler

    return OpHandler(observer, widen=False, on_cpu=False)


def lstm_arguments():
    state = tf.zeros((1, BATCH, UNITS), "float16")
    return tf.zeros((STEPS, BATCH, UNITS), "float16"), state, state, tf.zeros(WEIGHTS, "float16")


@on_tensorflow
@pytest.mark.parametrize("dropout", [0.0, 0.5])
def test_cudnns_rnn_reaches_its_kernel_in_16_bits(dropout):
    """With no GPU, TensorFlow's error says what it was asked for."""
    from conformance.backends.tensorflow import eager_hooks

    observer = Observer(Noise())
    x, h, c, weights = lstm_arguments()
    with backend().isolated(), eager_hooks.handling_ops(handler_on_a_gpu(observer)):  # noqa: SIM117
        with pytest.raises(tf.errors.OpError, match=r"CudnnRNN\[T=DT_HALF") as raised:
            tf.raw_ops.CudnnRNN(input=x, input_h=h, input_c=c, params=weights, dropout=dropout)
    assert ("seed2=0" in raised.value.message) == (dropout == 0)
    # Another policy may not use cuDNN, and must get the same draws afterwards.
    is_untouched = observer.source.rng.rand() == Observer(Noise()).source.rng.rand()
    assert is_untouched == (dropout == 0)


@on_tensorflow
def test_a_graph_keeps_cudnns_rnn_in_16_bits_and_counts_its_work():
    def lstm(x, h, c, weights):
        return tf.raw_ops.CudnnRNN(input=x, input_h=h, input_c=c, params=weights)[0]

    observer, arguments = Observer(Noise(), "graph"), lstm_arguments()
    observer.pool = (None, None)  # as in a compiled check
    with handler_on_a_gpu(observer).in_graphs():
        graph = tf.function(lstm, autograph=False).get_concrete_function(*arguments).graph
    fused = [op.get_attr("T") for op in graph.get_operations() if op.type == "CudnnRNN"]
    assert fused == [tf.float16]
    assert observer.matmul_work == {"float16": STEPS * BATCH * WEIGHTS}


@on_torch
def test_no_op_that_takes_a_dropout_rate_counts_as_a_draw():
    from conformance.backends.torch.ops import is_draw

    names = (name.split("::") for name in torch._C._dispatch_get_all_op_names())
    draws, fused = set(), set()
    for name, _, overload in (rest.partition(".") for space, rest in names if space == "aten"):
        op = getattr(getattr(torch.ops.aten, name), overload or "default")
        if is_draw(op, name):
            draws.add(name)
        if {"dropout", "dropout_p"} & {argument.name for argument in op._schema.arguments}:
            fused.add(name)
    assert {"_cudnn_rnn", "miopen_rnn", "lstm", "_scaled_dot_product_flash_attention"} <= fused
    assert {"rand_like", "normal_", "bernoulli_", "_standard_gamma", "native_dropout"} <= draws
    assert not draws & fused


@on_torch
def test_cudnns_rnn_keeps_its_dtype_and_its_work_is_counted():
    def zeros(*shape):
        return torch.zeros(shape, dtype=torch.float16, device="meta")

    weights, state = [zeros(4 * UNITS, UNITS)] * 2 + [zeros(4 * UNITS)] * 2, zeros(1, BATCH, UNITS)
    tensors = (zeros(STEPS, BATCH, UNITS), weights, 4, zeros(WEIGHTS), state, state)
    options = (2, UNITS, 0, 1, False, 0.0, True, False, [], None)  # one layer of an LSTM
    observer = Observer(Noise())
    with backend().isolated(), backend().watching(observer):
        torch._cudnn_rnn(*tensors, *options)
    assert observer.matmul_work == {"float16": STEPS * BATCH * WEIGHTS}
    assert not observer.changed_an_op


@on_torch
def test_a_draw_that_keeps_its_noise_for_the_gradient_still_has_it():
    def leaky(x):
        return torch.nn.functional.rrelu(x, training=True)

    found = outcome(Target("leaky", lambda: leaky, [floats(16, 8)]), "parity", MIXED_BFLOAT16)
    assert found.status == "pass", found.message
    assert found.measurements["gradient_error"] < 0.01
