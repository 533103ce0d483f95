"""TensorFlow's side of `backends.live`."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import tensorflow as tf

from conformance.backends.live import Program

compiles = True
scope = tf.compat.v1.get_default_graph


def stateless(function: Callable[[Any], list[Any]], model: Any, example: Any) -> Program:
    """A graph has random kernels of its own, and lists the variables that it may change."""
    traced = tf.function(lambda arguments: tf.stack(function(arguments)), autograph=False)
    concrete = traced.get_concrete_function(example)

    def run(arguments: Any) -> Any:
        before = [(variable, variable.read_value()) for variable in concrete.variables]
        try:
            return concrete(arguments)
        finally:
            for variable, value in before:
                variable.assign(value, read_value=False)

    return run


def summary(tensor: Any, tiny: float) -> Any:
    sizes = tf.abs(tf.cast(tensor, tf.float32))
    largest = tf.reduce_max(tf.where(tf.math.is_finite(sizes), sizes, 0.0))
    nonzero, normal = (tf.reduce_sum(tf.cast(x, tf.float32)) for x in (sizes > 0, sizes >= tiny))
    return tf.stack([largest, nonzero, nonzero - normal])


def gradients(loss: Callable[[], Any], variables: Sequence[Any]) -> Sequence[Any]:
    with tf.GradientTape() as tape:
        total = loss()
    found = tape.gradient(total, list(variables))
    return [g.values if isinstance(g, tf.IndexedSlices) else g for g in found]
