"""What the harness needs of TensorFlow to write a reproducer, and to run it in this process."""

from __future__ import annotations

import functools
import re
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

import numpy as np
import tensorflow as tf

from conformance.backends import accumulation
from conformance.backends.patching import patched
from conformance.backends.tensorflow.eager_hooks import private, seeds_restored

_HOOKED = {"pywrap_tfe": "TFE_Py_FastPathExecute", "framework.op_def_library": "_apply_op_helper"}
_USUAL_SUMS = {"MatMul", "Mean", "Sum"}  # a fix may bring these in
_TYPED_BY_ATTRIBUTE = {"BatchMatMulV3", "SparseMatMul"}
_FLOAT_DRAW = re.compile(r"(Stateless)?(Random(Uniform|(Standard)?Normal)|TruncatedNormal)(V2)?")


def exported_name(value: Any) -> str | None:
    """TensorFlow exports the names of Keras 2 as well."""
    if isinstance(value, tf.DType):
        return f"tensorflow.{value.name}"
    exports = getattr(value, "__dict__", {})
    for name in (*exports.get("_keras_api_names", ()), *exports.get("_tf_api_names", ())):
        if functools.reduce(lambda x, step: getattr(x, step, None), name.split("."), tf) is value:
            return f"tensorflow.{name}"
    return None


def constructor_of(value: Any) -> tuple[Any, ...] | None:
    if not isinstance(value, tf.Tensor):
        return None
    values = value.numpy() if value.dtype != tf.bfloat16 else value.numpy().astype("float32")
    holds_strings = getattr(values, "dtype", None) == "O"
    return tf.constant, np.array(values.tolist()) if holds_strings else values, value.dtype


def summing_ops(ops: frozenset[str], is_compiled: bool, differentiates: bool) -> list[str]:
    widened = accumulation.widened("tensorflow")
    seen = (ops & widened | _USUAL_SUMS) - _TYPED_BY_ATTRIBUTE
    # An eager op that is widened has its gradient in float32 too, but an op of a graph does not.
    found = {op for op in seen if not op.endswith(("Grad", "Filter", "FilterV2"))}
    if is_compiled and differentiates:
        found |= {op for op in widened if op.startswith(tuple(found))} - _TYPED_BY_ATTRIBUTE
    if "BiasAdd" in ops and differentiates:
        found.add("BiasAddGrad")
    return sorted(found)


def drawing_ops(ops: frozenset[str]) -> list[str]:
    return sorted(filter(_FLOAT_DRAW.fullmatch, ops))


@contextmanager
def script_state_restored() -> Iterator[None]:
    with ExitStack() as stack:
        stack.callback(tf.config.run_functions_eagerly, tf.config.functions_run_eagerly())
        tf.config.run_functions_eagerly(False)
        for module, name in _HOOKED.items():
            stack.enter_context(patched(private(module), name, getattr(private(module), name)))
        stack.enter_context(seeds_restored())
        stack.callback(private("eager.context").context()._clear_caches)
        yield
