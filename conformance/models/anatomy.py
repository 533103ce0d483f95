"""What a layer is made of, in words that both generations of Keras share."""

from __future__ import annotations

import math
from contextlib import contextmanager
from typing import Any, Iterator

from conformance.backends.selection import generation, generation_module, keras_module
from conformance.core.trees import leaves
from conformance.models.tensors import is_tensor, shape_of, to_numpy

_STOCK = ("keras", "tf_keras", "tensorflow", "torch", "builtins", "abc", "typing")


def is_layer(obj: Any) -> bool:
    return bool(generation_module("structure").is_layer(obj))


def is_stock(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _STOCK


def is_graph(layer: Any) -> bool:
    """Whether it is a Sequential or a Functional model, which only joins other layers."""
    keras = keras_module()
    if not isinstance(layer, keras.Model) or not is_stock(definer(layer, "call")):
        return False
    functional = "_output_layers" if generation() == 2 else "_operations_by_depth"
    return isinstance(layer, keras.Sequential) or hasattr(layer, functional)


def definer(layer: Any, method: str) -> type:
    return next(kind for kind in type(layer).__mro__ if method in vars(kind))


def sublayers(root: Any) -> dict[str, Any]:
    """Each layer from `root` down, by the path that diagnosis and `keep_float32` know it by."""
    structure = generation_module("structure")
    return {path: part for path, part in structure.walk(root) if structure.is_layer(part)}


def consumers(layer: Any) -> list[Any]:
    """What takes this layer's outputs, in the graphs that hold it."""
    nodes = getattr(layer, "_outbound_nodes", ())
    return [node.layer if generation() == 2 else node.operation for node in nodes]


def policy_of(layer: Any) -> str:
    return str(layer.dtype_policy.name)


def casts_inputs(layer: Any) -> bool:
    return bool(getattr(layer, "_autocast" if generation() == 2 else "autocast", True))


def weights_of(layer: Any) -> list[Any]:
    try:
        return list(layer.weights)
    except ValueError:  # Keras 2, of a model that has not been called
        return []


def size_of(layer: Any) -> int:
    """How many numbers its weights hold."""
    shapes = (shape_of(weight) or () for weight in weights_of(layer) if is_tensor(weight))
    return sum(math.prod(size or 1 for size in shape) for shape in shapes)


@contextmanager
def global_policy(name: str) -> Iterator[None]:
    policies = keras_module().mixed_precision
    before = policies.global_policy()
    policies.set_global_policy(name)
    try:
        yield
    finally:
        policies.set_global_policy(before)


@contextmanager
def undisturbed(model: Any) -> Iterator[None]:
    """Put back what a call can change: statistics, recurrent states and seeds."""
    states = [state for layer in sublayers(model).values() for state in _states(layer)]
    changing = [*(model.non_trainable_variables if model.built else ()), *states]
    before = [(v, to_numpy(v, widen=False)) for v in changing if hasattr(v, "assign")]
    try:
        yield
    finally:
        for variable, values in before:
            variable.assign(values)


def _states(layer: Any) -> list[Any]:
    is_stateful = isinstance(layer, keras_module().layers.RNN) and layer.stateful
    return [state for _, state in leaves(layer.states)] if is_stateful else []
