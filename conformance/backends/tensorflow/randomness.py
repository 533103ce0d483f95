"""Make TensorFlow's random ops draw the same values in every run and dtype."""

from __future__ import annotations

from typing import Any

import tensorflow as tf

from conformance.backends.faults import for_target
from conformance.backends.tensorflow import arithmetic, eager_hooks, kernels
from conformance.backends.tensorflow.eager_hooks import EagerOp
from conformance.backends.tensorflow.graph_hooks import GraphOp
from conformance.numerics.noise import NoisePool, NoiseSource

_DISTRIBUTIONS = {
    "RandomUniform": "uniform",
    "RandomStandardNormal": "normal",
    "TruncatedNormal": "truncated",
    "StatelessRandomUniform": "uniform",
    "StatelessRandomUniformV2": "uniform",
    "StatelessRandomNormal": "normal",
    "StatelessRandomNormalV2": "normal",
    "StatelessTruncatedNormal": "truncated",
    "StatelessTruncatedNormalV2": "truncated",
}
# These give other values in each dtype. Any other op with a seed, such as cuDNN's RNN with its
# dropout, computes on its operands, and so has to run in their dtype.
_SAMPLERS = (
    "Multinomial",
    "ParameterizedTruncatedNormal",
    "RandomGamma",
    "RandomPoisson",
    "RandomPoissonV2",
)
DRAWS = frozenset({*_DISTRIBUTIONS, *_SAMPLERS, "RandomUniformInt", "RngReadAndSkip"})
_OPEN_SIZE = 4099  # the values for a draw whose size a graph leaves open, which are repeated


def seed(op: EagerOp, source: NoiseSource) -> bool:
    """Give the op the same seed in every run. False if it takes none."""
    if "seed2" not in op.attrs:
        return False
    # A fused op may run under only one policy, and must not then shift the later draws.
    if op.attrs.get("dropout") != 0:
        op.forget_kernels()
        op.attrs.update(seed=1, seed2=int(source.rng.randint(1, 2**31 - 1)))
    return True


def run_draw(op: EagerOp, source: NoiseSource) -> list[Any]:
    if op.name in _DISTRIBUTIONS or op.name == "RandomUniformInt":
        shape = op.inputs[0].numpy()
        if shape.ndim != 1 or (shape < 0).any():
            return op.run()  # for TensorFlow to reject
    if op.name in _DISTRIBUTIONS:
        distribution, dtype = _DISTRIBUTIONS[op.name], tf.as_dtype(op.attrs["dtype"])
        drawn = None
        if op.name.startswith("Stateless"):
            drawn = op.run(dtype=kernels.FLOAT32)[0]
            values = eager_hooks.values_of(drawn)
        else:
            values = source.draw(distribution, tuple(shape))
        adapted = source.adapt(distribution, values, dtype.name)
        if drawn is None or adapted is not values:  # most initial weights need no copy
            drawn = tf.constant(adapted, tf.float32)
        return [op.cast(drawn, dtype.as_datatype_enum)]
    if op.name == "RandomUniformInt":
        low, high = (x.numpy() for x in op.inputs[1:])
        return [tf.constant(for_target(source.rng.randint, low, high, tuple(shape), low.dtype))]
    if op.name == "RngReadAndSkip":
        return [tf.constant(source.rng.randint(0, 2**62, op.run()[0].shape, dtype="int64"))]
    seed(op, source)
    return arithmetic.run_widened(op, kernels.type_attributes(op))  # the same stream as float32


def add_draw(op: GraphOp, pool: tuple[NoisePool, Any] | None) -> list[Any]:
    """In a graph, read a draw from the pool. Without one, as in `fit()`, the op draws its own."""
    if pool is None:
        return op.run()
    if op.name not in _DISTRIBUTIONS and op.name != "RandomUniformInt":
        types = kernels.type_attributes(op)
        return op.run() if kernels.widened(types) == types else arithmetic.run_widened(op, types)
    (result,) = op.run()
    count, is_float = result.shape.num_elements(), result.dtype.is_floating
    distribution = _DISTRIBUTIONS.get(op.name, "uniform")
    place = pool[0].take(distribution, _OPEN_SIZE if count is None else count, result.dtype.name)
    if place is None:
        return [result]
    values = pool[1][place]
    if count is None:
        values = tf.gather(values, tf.range(tf.reduce_prod(op.inputs[0])) % _OPEN_SIZE)
    if not is_float:
        low, high = (tf.cast(x, tf.float32) for x in op.inputs[1:])
        values = tf.minimum(tf.floor(low + values * (high - low)), high - 1)
    values = tf.cast(tf.reshape(values, op.inputs[0]), result.dtype)
    values.set_shape(result.shape)
    return [values]
