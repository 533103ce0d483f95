"""The baseline: what a careful person would write in place of the harness, for Keras 2.

For each target and policy it builds, runs forward, takes one loss-scaled step, and compares the
outputs and gradients with float32's. One process, native kernels, no diagnosis. It borrows only
the declarations and their inputs.
"""

from __future__ import annotations

import argparse
import inspect
import random
import time
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
import tensorflow as tf

from conformance import Target
from conformance.core.builtin_suites import builtin_suites
from conformance.core.kinds import LAYER
from conformance.core.policies import FLOAT32, MIXED_FLOAT16, POLICIES, compute_dtype
from conformance.numerics.batches import Input, draw_batch


def forward_and_step(target: Target, policy: str) -> list[Any]:
    """The outputs, then the gradients."""
    tf.keras.mixed_precision.set_global_policy(policy)
    # Initializers take their seeds from here. TensorFlow's own seed would cost its kernel cache.
    random.seed(0)
    obj = target.build()
    dtype, watched = compute_dtype(policy), []
    fed = FLOAT32 if target.input_contract and target.input_contract[0] == FLOAT32 else dtype

    def tensor(x: Input) -> Any:
        value = tf.cast(x.values, x.dtype) if x.is_float else tf.constant(x.values)
        watched.extend([value] * x.continuous)
        return value

    batch = draw_batch(target, 0).fed_as(fed, dtype).map(tensor)
    parameters = inspect.signature(target.call or getattr(obj, "call", obj)).parameters

    def call(training: bool) -> list[Any]:
        kwargs = {**({"training": training} if "training" in parameters else {}), **batch.kwargs}
        result = (partial(target.call, obj) if target.call else obj)(*batch.args, **kwargs)
        return [y for y in tf.nest.flatten(result) if tf.is_tensor(y)]

    outputs = [y.numpy() for y in call(training=False)]
    optimizer = tf.keras.optimizers.SGD(0.01)
    if policy == MIXED_FLOAT16:
        optimizer = tf.keras.mixed_precision.LossScaleOptimizer(optimizer)
    with tf.GradientTape() as tape:
        tape.watch(watched)
        floats = [tf.cast(y, FLOAT32) for y in call(training=True) if y.dtype.is_floating]
        loss = sum((tf.reduce_mean(tf.square(y)) for y in floats), tf.zeros(()))
        if policy == MIXED_FLOAT16:
            loss = optimizer.get_scaled_loss(loss)
    weights = list(getattr(obj, "trainable_variables", ()))
    gradients = tape.gradient(loss, weights + watched)
    if policy == MIXED_FLOAT16:
        gradients = optimizer.get_unscaled_gradients(gradients)
    pairs = [(g, weight) for g, weight in zip(gradients, weights) if g is not None]
    if pairs:
        optimizer.apply_gradients(pairs)
    return outputs + [tf.convert_to_tensor(g).numpy() for g in gradients if g is not None]


def verdicts(target: Target) -> list[str]:
    found, reference = [], []
    for policy in POLICIES:
        try:
            arrays = [np.asarray(values, FLOAT32) for values in forward_and_step(target, policy)]
        except Exception as error:
            found.append(type(error).__name__)
            continue
        if policy == FLOAT32:
            reference = arrays
            found.append("ran")
        else:
            close = all(np.allclose(a, b, rtol=0.05, atol=0.05) for a, b in zip(arrays, reference))
            found.append("close" if close else "differs")
    return found


def declared_in(source: str) -> list[Target]:
    """The `TARGETS` of a built-in suite, or of a module."""
    suite = builtin_suites().get(source)
    return list(import_module(f"suites.{suite.path.stem}" if suite else source).TARGETS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+", metavar="LIBRARY_OR_MODULE")
    parser.add_argument("--pretrained", action="store_true", help="those targets, and no others")
    parser.add_argument("--without", nargs="*", default=[], metavar="TARGET")
    parser.add_argument("--list-others", action="store_true", help="only name what is no layer")
    options = parser.parse_args()
    for target in (target for source in options.sources for target in declared_in(source)):
        if ("pretrained" in target.marks) != options.pretrained or target.name in options.without:
            continue
        start = time.perf_counter()
        if not options.list_others:
            print(*verdicts(target), f"{time.perf_counter() - start:.2f}s", target.name)
        elif (target.kind or target.kind_of(target.build())) != LAYER:
            print("other:", target.name)


if __name__ == "__main__":
    main()
