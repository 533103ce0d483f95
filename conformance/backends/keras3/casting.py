"""A float32 scope and mask-keeping casts, on any framework."""

from __future__ import annotations

import sys
import threading
from contextlib import ExitStack
from typing import Any

import keras
import numpy as np

from conformance.backends.keras3 import hooks
from conformance.core.policies import FLOAT32
from conformance.models.tensors import dtype_of
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision.casts import Casts

_ON_TENSORFLOW = keras.backend.backend() == "tensorflow"
_TF_VARIABLE = (sys.modules["tensorflow"].Variable,) if _ON_TENSORFLOW else ()


class Float32Scope:
    """Each thread has a global policy of its own in Keras 3."""

    _thread = threading.local()

    def __enter__(self) -> bool:
        policies, self._undo = keras.mixed_precision, ExitStack()
        self._undo.callback(policies.set_global_policy, policies.global_policy())
        policies.set_global_policy(FLOAT32)
        self._undo.enter_context(hooks.variables_uncast())
        self._was_inside = getattr(self._thread, "inside", False)
        self._thread.inside = True
        return not self._was_inside

    def __exit__(self, *error: object) -> None:
        self._thread.inside = self._was_inside
        self._undo.close()


class Keras3Casts(Casts):
    tree, hooks = keras.tree, hooks

    def float_dtype(self, leaf: Any) -> str | None:
        dtype = dtype_of(leaf) if isinstance(leaf, np.ndarray) or is_tensor(leaf) else None
        return dtype if dtype in (*SIXTEEN_BIT, FLOAT32, "float64") else None

    def is_computed(self, leaf: Any) -> bool:
        return not isinstance(leaf, (np.ndarray, keras.Variable, *_TF_VARIABLE))

    def cast_leaf(self, leaf: Any, dtype: str) -> Any:
        return keras.ops.cast(leaf, dtype)


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, (keras.KerasTensor, keras.Variable)) or keras.ops.is_tensor(obj)
