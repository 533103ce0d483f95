"""A float32 scope and mask-keeping casts, which work eagerly and while tracing."""

from __future__ import annotations

import threading
from contextlib import ExitStack
from typing import Any

import numpy as np
import tensorflow as tf

from conformance.backends.keras2 import hooks
from conformance.core.policies import FLOAT32
from conformance.precision.casts import Casts


class Float32Scope:
    """Replicas are threads that take turns under one global policy: the last out restores it."""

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


class Keras2Casts(Casts):
    tree, hooks = tf.nest, hooks

    def float_dtype(self, leaf: Any) -> str | None:
        if isinstance(leaf, np.ndarray):
            return str(leaf.dtype.name) if leaf.dtype.kind == "f" else None
        is_tensor = tf.is_tensor(leaf) or isinstance(leaf, (tf.RaggedTensor, tf.SparseTensor))
        is_float = is_tensor and getattr(getattr(leaf, "dtype", None), "is_floating", False) is True
        return str(leaf.dtype.name) if is_float else None

    def is_computed(self, leaf: Any) -> bool:
        return not isinstance(leaf, (tf.Variable, np.ndarray))

    def cast_leaf(self, leaf: Any, dtype: str) -> Any:
        return tf.cast(leaf, dtype)
