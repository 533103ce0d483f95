"""Build and call a layer in plain float32, on Keras 2 or 3, to learn whether a guess runs."""

from __future__ import annotations

import os
import re
from typing import Any, Callable

from conformance.backends.outputs import outputs_in
from conformance.backends.selection import keras_adapter
from conformance.backends.tensors import is_tensor, to_numpy
from conformance.core.policies import FLOAT32
from conformance.numerics import Array
from conformance.numerics.batches import Batch

# Workers would compete for an accelerator's memory. Each op runs only once or twice, so XLA's
# optimizer would cost more than it saves.
_ENVIRONMENT = {
    "CUDA_VISIBLE_DEVICES": "",
    "JAX_PLATFORMS": "cpu",
    "JAX_DISABLE_MOST_OPTIMIZATIONS": "1",
    "KERAS_TORCH_DEVICE": "cpu",
}


class Probe:
    """It takes over the process, so make it only in one of its own."""

    def __init__(self) -> None:
        os.environ.update(_ENVIRONMENT)
        self._adapter = keras_adapter()
        self.keras = self._adapter.keras
        self.base: type = self.keras.layers.Layer
        self.modules = {"keras": self.keras}  # by the names that a guess's source may use
        self._tf: Any = None
        if self._adapter.framework_name == "tensorflow":
            import tensorflow as tf

            self._tf = self.modules["tf"] = tf
            tf.config.run_functions_eagerly(True)  # as the checks do

    def spelled(self, source: str) -> str:
        """The source with `keras` renamed to `tf.keras`, where that is the Keras in use."""
        return re.sub(r'(?<![\w."])keras(?=\.)', self._adapter.keras_name, source)

    def call_method(self, cls: Any) -> Any:
        """The method that does the class's work, or None if it has only Keras's placeholder."""
        bases = (self.keras.layers.Layer, self.keras.Model)
        if cls.call not in [base.call for base in bases]:
            return cls.call
        return None if cls in bases else vars(cls).get("__call__")

    def build(self, build: Callable[[], Any]) -> Any:
        self.keras.mixed_precision.set_global_policy(FLOAT32)  # the library may have set another
        return build()

    def call(self, layer: Any, batch: Batch, **phase: bool) -> list[Array]:
        """The numbers that the layer returns."""
        fed = batch.map(lambda x: self._adapter.to_tensor(x.values))
        outputs = _tensors_in(layer(*fed.args, **fed.kwargs, **phase))
        arrays = (to_numpy(tensor, widen=False) for tensor in outputs)
        return [values for values in arrays if values.dtype.kind in "biufc"]

    def can_train(self, layer: Any, batch: Batch, **phase: bool) -> bool:
        """Some of TensorFlow's gradient kernels take fewer shapes than the forward ones."""
        if self._tf is None:
            return True
        tensors = {x.name: self._adapter.to_tensor(x.values) for x in batch.inputs}
        sources = [tensors[x.name] for x in batch.inputs if x.continuous]
        fed = batch.map(lambda x: tensors[x.name])
        try:
            with self._tf.GradientTape() as tape:
                tape.watch(sources)
                outputs = _tensors_in(layer(*fed.args, **fed.kwargs, **phase))
            outputs = [x for x in outputs if self._tf.is_tensor(x) and x.dtype.is_floating]
            tape.gradient(outputs, [*sources, *tape.watched_variables()])
        except Exception as error:
            return not isinstance(error, self._tf.errors.OpError)
        return True

    def count_weights(self, layer: Any) -> int:
        try:
            return len(layer.weights)
        except Exception:  # Keras 2 refuses for a model that is not built
            return 0


def _tensors_in(result: Any) -> list[Any]:
    # A ragged or a sparse tensor keeps its numbers in an attribute.
    found = (getattr(y.value, "flat_values", y.value) for y in outputs_in(result, strict=True))
    found = (leaf.values if hasattr(leaf, "dense_shape") else leaf for leaf in found)
    return list(filter(is_tensor, found))
