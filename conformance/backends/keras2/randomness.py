"""Make TensorFlow's random ops draw the same values in every run and dtype."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import arithmetic, hooks, kernels
from conformance.backends.keras2.hooks import EagerOp
from conformance.numerics.noise import NoiseSource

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


@functools.lru_cache(maxsize=None)
def is_random(op: str) -> bool:
    definition = hooks.op_definition(op)
    seeded = definition is not None and any(attr.name == "seed2" for attr in definition.attr)
    return seeded or op in _DISTRIBUTIONS or op == "RngReadAndSkip"


def run_random(op: EagerOp, source: NoiseSource) -> list[Any]:
    if op.name in _DISTRIBUTIONS:
        distribution, dtype = _DISTRIBUTIONS[op.name], tf.as_dtype(op.attrs["dtype"])
        if op.name.startswith("Stateless"):
            values = op.run(dtype=tf.float32.as_datatype_enum)[0].numpy()
        else:
            values = source.draw(distribution, tuple(op.inputs[0].numpy()))
        values = source.adapt(distribution, np.asarray(values), dtype.name)
        return [op.cast(tf.constant(values, tf.float32), dtype)]
    if op.name == "RandomUniformInt":
        shape, low, high = (x.numpy() for x in op.inputs)
        return [tf.constant(source.rng.randint(low, high, tuple(shape), dtype=low.dtype))]
    if op.name == "RngReadAndSkip":
        return [tf.constant(source.rng.randint(0, 2**62, op.run()[0].shape, dtype="int64"))]
    op.forget_kernels()
    op.attrs.update(seed=1, seed2=int(source.rng.randint(1, 2**31 - 1)))
    return arithmetic.run_widened(op, kernels.type_attributes(op))  # the same stream as float32
