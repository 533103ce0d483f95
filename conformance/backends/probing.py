"""Build and call a layer in plain float32, on Keras 2 or 3, to learn whether a guess runs."""

from __future__ import annotations

import os
import re
from numbers import Real
from typing import Any, Callable, Sequence

import numpy as np

from conformance.backends.selection import framework_name, generation, keras_module
from conformance.batches import Batch
from conformance.numerics import Array
from conformance.trees import leaves
from conformance.vocabulary import FLOAT32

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
        self.keras = keras_module()
        self.base: type = self.keras.layers.Layer
        self._tf: Any = None
        if framework_name() == "tensorflow":
            import tensorflow as tf

            self._tf = tf
            tf.config.run_functions_eagerly(True)  # as the checks do
        if generation() == 3:
            ops = self.keras.ops
            self.import_statement, self._keras_name = "import keras", "keras"
            self._tensor, self._array = ops.convert_to_tensor, ops.convert_to_numpy
            self._is_tensor = ops.is_tensor
        else:
            self.import_statement, self._keras_name = "import tensorflow as tf", "tf.keras"
            self._tensor, self._array, self._is_tensor = tf.constant, np.asarray, tf.is_tensor

    def spelled(self, source: str) -> str:
        """With `keras` as it is called after `import_statement`."""
        return re.sub(r'(?<![\w."])keras(?=\.)', self._keras_name, source)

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
        fed = batch.map(lambda x: self._tensor(x.values))
        arrays = map(self._array, self._tensors_in(layer(*fed.args, **fed.kwargs, **phase)))
        return [values for values in map(np.asarray, arrays) if values.dtype.kind in "biuf"]

    def can_train(self, layer: Any, batch: Batch, **phase: bool) -> bool:
        """Some of TensorFlow's gradient kernels take fewer shapes than the forward ones."""
        if self._tf is None:
            return True
        tensors = {x.name: self._tensor(x.values) for x in batch.inputs}
        sources = [tensors[x.name] for x in batch.inputs if x.continuous]
        fed = batch.map(lambda x: tensors[x.name])
        try:
            with self._tf.GradientTape() as tape:
                tape.watch(sources)
                outputs = self._tensors_in(layer(*fed.args, **fed.kwargs, **phase))
            outputs = [x for x in outputs if self._is_tensor(x) and x.dtype.is_floating]
            tape.gradient(outputs, [*sources, *tape.watched_variables()])
        except Exception as error:
            return not isinstance(error, self._tf.errors.OpError)
        return True

    def count_weights(self, layer: Any) -> int:
        try:
            return len(layer.weights)
        except Exception:  # Keras 2 refuses for a model that is not built
            return 0

    def expectation(self, layer: Any, width_names: Sequence[str]) -> dict[str, Any]:
        """What a layer that has not been called yet says of its inputs."""
        specs = [spec for _, spec in leaves(layer.input_spec) if spec is not None]
        found: dict[str, Any] = {"inputs": len(specs) or 1}
        for spec in specs[:1]:
            shape = dict(enumerate(spec.shape)) if spec.shape is not None else {}
            sizes = {**shape, **(spec.axes or {})}
            found["rank"] = spec.ndim or len(shape) or None
            found["least_rank"] = spec.min_ndim or 0
            found["sizes"] = tuple((int(axis), n) for axis, n in sizes.items() if type(n) is int)
        states = getattr(getattr(layer, "cell", layer), "state_size", None)
        if states is not None:
            found["states"] = len(list(leaves(states)))
        widths = (getattr(layer, name, None) for name in width_names)
        found["widths"] = tuple(dict.fromkeys(n for n in widths if type(n) is int and n > 0))[:2]
        bounds = [bound for _, bound in leaves(getattr(layer, "value_range", None))]
        if len(bounds) == 2 and all(isinstance(b, Real) for b in bounds) and bounds[0] < bounds[1]:
            found["value_range"] = tuple(bounds)
        return found

    def _tensors_in(self, result: Any) -> list[Any]:
        # A ragged or a sparse tensor keeps its numbers in an attribute.
        found = (getattr(leaf, "flat_values", leaf) for _, leaf in leaves(result))
        found = (leaf.values if hasattr(leaf, "dense_shape") else leaf for leaf in found)
        return [x for x in found if self._is_tensor(x) or isinstance(x, np.ndarray)]
