"""The Keras 2 side of `conformance.precision`."""

from __future__ import annotations

from typing import Any, Sequence

import tensorflow as tf

from conformance.backends.keras2 import hooks, structure
from conformance.backends.keras2.casting import Float32Scope, Keras2Casts
from conformance.backends.tensorflow.proxy import ModuleProxy
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT
from conformance.precision.interception import Around, Function, intercept
from conformance.precision.wrappers import Wrappers


class Keras2Wrappers(Wrappers):
    keras, structure, hooks, casts = tf.keras, structure, hooks, Keras2Casts()

    def float32_scope(self) -> Float32Scope:
        return Float32Scope()

    def is_module(self, obj: Any) -> bool:
        return isinstance(obj, tf.Module)

    def is_tensor(self, obj: Any) -> bool:
        return bool(tf.is_tensor(obj))

    def calls_of(self, obj: Any) -> Sequence[str] | None:
        return ["call"] if isinstance(obj, tf.keras.layers.Layer) else None

    def proxy(self, obj: Any, around: Around) -> Any:
        return ModuleProxy(obj, around)

    def switch_to_float32(self, layer: Any) -> None:
        if layer.compute_dtype in SIXTEEN_BIT:
            hooks.set_policy(layer, FLOAT32)

    def pin_methods(self, layer: Any) -> None:
        intercept(layer, hooks.INPUT_CAST, self._keep_masks)
        intercept(layer, "build", self.run_in_float32)

    def _keep_masks(self, owner: Any, method: Function, args: Any, kwargs: Any) -> Any:
        """Keras's cast of the first argument drops the mask that sublayers would have read."""
        return self.casts.with_masks_of(args[0], method(*args, **kwargs))


WRAPPERS = Keras2Wrappers()
