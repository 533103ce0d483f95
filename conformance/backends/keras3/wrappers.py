"""The Keras 3 side of `conformance.precision`, on any framework."""

from __future__ import annotations

import sys
import threading
from contextlib import ExitStack
from typing import Any, Sequence

import keras
import numpy as np

from conformance.backends.keras3 import hooks, structure
from conformance.backends.wrapping.casts import Casts
from conformance.backends.wrapping.interception import Around, Proxy, intercept
from conformance.backends.wrapping.wrappers import Wrappers
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.vocabulary import FLOAT32

_FRAMEWORK = keras.backend.backend()
_TF_MODULE = (sys.modules["tensorflow"].Module,) if _FRAMEWORK == "tensorflow" else ()
_TF_VARIABLE = (sys.modules["tensorflow"].Variable,) if _FRAMEWORK == "tensorflow" else ()
_TORCH_MODULE = (sys.modules["torch"].nn.Module,) if _FRAMEWORK == "torch" else ()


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
    tree = keras.tree

    def float_dtype(self, leaf: Any) -> str | None:
        if isinstance(leaf, np.ndarray):
            dtype = str(leaf.dtype.name)
        elif _is_tensor(leaf):
            dtype = str(getattr(leaf.dtype, "name", leaf.dtype)).rpartition(".")[2]
        else:
            return None
        return dtype if dtype in (*SIXTEEN_BIT, FLOAT32, "float64") else None

    def is_computed(self, leaf: Any) -> bool:
        return not isinstance(leaf, (np.ndarray, keras.Variable, *_TF_VARIABLE))

    def cast_leaf(self, leaf: Any, dtype: str) -> Any:
        return keras.ops.cast(leaf, dtype)

    def copy_mask(self, old: Any, new: Any) -> None:
        hooks.copy_mask(old, new)


def _is_tensor(obj: Any) -> bool:
    return isinstance(obj, (keras.KerasTensor, keras.Variable)) or keras.ops.is_tensor(obj)


class Keras3Wrappers(Wrappers):
    keras, structure, casts = keras, structure, Keras3Casts()

    def float32_scope(self) -> Float32Scope:
        return Float32Scope()

    def is_module(self, obj: Any) -> bool:
        return isinstance(obj, _TF_MODULE) or self.calls_of(obj) is not None

    def is_tensor(self, obj: Any) -> bool:
        return _is_tensor(obj)

    def calls_of(self, obj: Any) -> Sequence[str] | None:
        """A layer finds the variables of an attribute by its class, which a proxy would hide."""
        if isinstance(obj, keras.layers.Layer):
            return ["call", "quantized_call"]
        if isinstance(obj, keras.metrics.Metric):
            return ["update_state"]
        return ["forward"] if isinstance(obj, _TORCH_MODULE) else None

    def proxy(self, obj: Any, around: Around) -> Any:
        if not isinstance(obj, _TF_MODULE):
            return Proxy(obj, around)
        from conformance.backends.tensorflow.proxy import ModuleProxy

        return ModuleProxy(obj, around)

    def has_own_build(self, layer: Any) -> bool:
        return hooks.has_own_build(layer)

    def switch_to_float32(self, layer: Any) -> None:
        hooks.widen_placeholders(layer)
        if layer.compute_dtype not in SIXTEEN_BIT:
            return
        policy = layer.dtype_policy
        if isinstance(policy, keras.dtype_policies.DTypePolicyMap) and layer.path:
            policy = policy[layer.path]
        quantization, joint, _ = policy.name.rpartition("_from_")
        layer.dtype_policy = f"{quantization}{joint}{FLOAT32}"

    def pin_methods(self, layer: Any) -> None:
        for name in ("build", "compute_output_spec"):
            intercept(layer, name, self.run_in_float32)


WRAPPERS = Keras3Wrappers()
