"""The Keras 3 side of `conformance.precision`, on any framework."""

from __future__ import annotations

import sys
from typing import Any, Sequence

import keras

from conformance.backends.keras3 import hooks, structure
from conformance.backends.keras3.casting import Float32Scope, Keras3Casts, is_tensor
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision.interception import Around, Proxy, intercept
from conformance.precision.wrappers import Wrappers

_FRAMEWORK = keras.backend.backend()
_TF_MODULE = (sys.modules["tensorflow"].Module,) if _FRAMEWORK == "tensorflow" else ()
_TORCH_MODULE = (sys.modules["torch"].nn.Module,) if _FRAMEWORK == "torch" else ()


class Keras3Wrappers(Wrappers):
    keras, structure, hooks, casts = keras, structure, hooks, Keras3Casts()

    def float32_scope(self) -> Float32Scope:
        return Float32Scope()

    def is_module(self, obj: Any) -> bool:
        return isinstance(obj, _TF_MODULE) or self.calls_of(obj) is not None

    def is_tensor(self, obj: Any) -> bool:
        return is_tensor(obj)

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
