"""A float32 scope and mask-keeping casts, which work eagerly and while tracing."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import Any, Callable

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import hooks
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.vocabulary import FLOAT32


class Float32Scope:
    """Layers made in here are float32, and so are variables read. Yields whether it is outermost.

    Replicas are threads that take turns, and the policy is global: the last one out restores it.
    """

    _lock = threading.Lock()
    _thread = threading.local()
    _open = 0
    _outer_policy: Any = None

    def __enter__(self) -> bool:
        policies = tf.keras.mixed_precision
        with self._lock:
            if not Float32Scope._open:
                Float32Scope._outer_policy = policies.global_policy()
            Float32Scope._open += 1
            policies.set_global_policy(FLOAT32)
        self._was_inside = getattr(self._thread, "inside", False)
        self._thread.inside = True
        self._variables = ExitStack()
        self._variables.enter_context(hooks.variables_uncast())
        return not self._was_inside

    def __exit__(self, *error: object) -> None:
        self._variables.close()
        self._thread.inside = self._was_inside
        with self._lock:
            Float32Scope._open -= 1
            if not Float32Scope._open:
                tf.keras.mixed_precision.set_global_policy(self._outer_policy)


def cast(nest: Any, dtype: str) -> Any:
    return _cast(nest, dtype, lambda leaf: True)


def widen(nest: Any) -> Any:
    return _cast(nest, FLOAT32, lambda leaf: leaf.dtype.name in SIXTEEN_BIT)


def narrow(nest: Any, dtype: str) -> Any:
    """A scalar is a loss or another total, which is safer in float32."""

    def wanted(leaf: Any) -> bool:
        is_result = not isinstance(leaf, (tf.Variable, np.ndarray))
        return is_result and leaf.dtype.name == FLOAT32 and leaf.shape.rank != 0

    return _cast(nest, dtype, wanted)


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def with_masks_of(before: Any, after: Any) -> Any:
    for old, new in zip(tf.nest.flatten(before), tf.nest.flatten(after)):
        if new is not old and getattr(old, "_keras_mask", None) is not None:
            new._keras_mask = old._keras_mask
    return after


@tf.autograph.experimental.do_not_convert  # type: ignore[untyped-decorator]
def _cast(nest: Any, dtype: str, wanted: Callable[[Any], bool]) -> Any:
    old = tf.nest.flatten(nest)
    chosen = [_is_float(leaf) and leaf.dtype.name != dtype and wanted(leaf) for leaf in old]
    if not any(chosen):
        return nest
    new = [tf.cast(leaf, dtype) if change else leaf for leaf, change in zip(old, chosen)]
    return tf.nest.pack_sequence_as(nest, with_masks_of(old, new))


def _is_float(leaf: Any) -> bool:
    if isinstance(leaf, np.ndarray):
        return bool(leaf.dtype.kind == "f")
    is_tensor = tf.is_tensor(leaf) or isinstance(leaf, (tf.RaggedTensor, tf.SparseTensor))
    return is_tensor and getattr(getattr(leaf, "dtype", None), "is_floating", False) is True
