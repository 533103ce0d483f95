"""What a model says about its inputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from conformance.backends.selection import generation, keras_module
from conformance.core.errors import ConformanceError
from conformance.core.trees import map_leaves
from conformance.models.anatomy import is_graph, sublayers
from conformance.models.graphs import declared_inputs
from conformance.models.tensors import dtype_of, is_dense, shape_of


@dataclass(frozen=True)
class Slot:
    name: str
    shape: tuple[int | None, ...]
    dtype: str


def declared_slots(model: Any) -> Any:
    """A nest of slots, which a batch must fit; None for a model without `Input`s."""
    inputs = declared_inputs(model) if is_graph(model) else []
    if not inputs:
        return None
    is_sequence = isinstance(model, keras_module().Sequential)
    return map_leaves(_slot, inputs[0] if is_sequence and len(inputs) == 1 else model.input)


def remembered_slots(model: Any) -> Any:
    """What a subclassed model was first called with, as far as Keras noted it; or None."""
    if generation() == 2:
        spec = getattr(model, "_saved_model_inputs_spec", None)
        return None if spec is None else map_leaves(_slot, spec)
    shapes = list((getattr(model, "_build_shapes_dict", None) or {}).values())
    return _slots_of_shapes(shapes[0]) if len(shapes) == 1 else None


def smallest_vocabulary(model: Any) -> int | None:
    embedding = keras_module().layers.Embedding
    sizes = (part.input_dim for part in sublayers(model).values() if isinstance(part, embedding))
    return min(sizes, default=None)


def _slot(path: str, tensor: Any) -> Slot:
    shape = shape_of(tensor)
    if shape is None or not is_dense(tensor):
        raise ConformanceError(
            "unsupported-input",
            "The model has an input that is sparse, ragged or of unknown rank.",
            "Declare a conformance.Target whose `call` makes that input from arrays.",
        )
    history = getattr(tensor, "_keras_history", None)
    name = history[0].name if history else getattr(tensor, "name", None) or path
    return Slot(str(name), shape, dtype_of(tensor))


def _slots_of_shapes(shapes: Any) -> Any:
    if isinstance(shapes, dict):
        return {key: _slots_of_shapes(shape) for key, shape in shapes.items()}
    if all(size is None or isinstance(size, int) for size in shapes):
        return Slot("", (None, *shapes[1:]), "float32")
    return [_slots_of_shapes(shape) for shape in shapes]
