"""What a model says about its inputs."""

from __future__ import annotations

from typing import Any

from conformance.backends import keras_adapter
from conformance.backends.tensors import TensorSpec, dtype_of, is_dense, shape_of
from conformance.core.errors import ConformanceError
from conformance.core.trees import map_leaves
from conformance.models.layers import is_graph, sublayers


def declared_signature(model: Any) -> Any:
    """A nest of `TensorSpec`s, which a batch must fit. None for a model without `Input`s."""
    inputs = declared_inputs(model) if is_graph(model) else []
    if not inputs:
        return None
    is_sequence = isinstance(model, keras_adapter().keras.Sequential)
    return map_leaves(_spec, inputs[0] if is_sequence and len(inputs) == 1 else model.input)


def remembered_signature(model: Any) -> Any:
    """What a subclassed model was first called with, as far as Keras noted it, or None."""
    inputs = keras_adapter().first_inputs(model)
    return None if inputs is None else map_leaves(_spec, inputs)


def declared_inputs(model: Any) -> list[Any]:
    """The symbolic inputs that the author wrote, as opposed to those that Keras inferred."""
    return [] if keras_adapter().has_inferred_inputs(model) else symbolic_inputs(model)


def symbolic_inputs(model: Any) -> list[Any]:
    try:
        return list(model.inputs or ())
    except (AttributeError, ValueError):
        return []


def smallest_vocabulary(model: Any) -> int | None:
    embedding = keras_adapter().keras.layers.Embedding
    sizes = (part.input_dim for part in sublayers(model).values() if isinstance(part, embedding))
    return min(sizes, default=None)


def _spec(path: str, tensor: Any) -> TensorSpec:
    if isinstance(tensor, TensorSpec):
        return tensor
    shape = shape_of(tensor)
    if shape is None or not is_dense(tensor):
        raise ConformanceError(
            "unsupported-input",
            "The model has an input that is sparse, ragged or of unknown rank.",
            "Declare a conformance.Target whose `call` makes that input from arrays.",
        )
    layer = keras_adapter().producer(tensor)
    name = (getattr(tensor, "name", None) or path) if layer is None else layer.name
    return TensorSpec(str(name), shape, dtype_of(tensor))
