"""Questions about a layer that exists already: its parts, its weights and its policy."""

from __future__ import annotations

import math
from contextlib import contextmanager
from typing import Any, ContextManager, Iterator

from conformance.backends import keras_adapter
from conformance.backends.tensors import is_tensor, shape_of, to_numpy
from conformance.core.policies import FLOAT32, MIXED_POLICIES, unquantized
from conformance.core.trees import leaves
from conformance.numerics.formats import SIXTEEN_BIT

NARROW = (*MIXED_POLICIES, *SIXTEEN_BIT)  # the policies that compute in 16 bits
FLOATS = (FLOAT32, *NARROW)
_STOCK = ("keras", "tf_keras", "tensorflow", "torch", "builtins", "abc", "typing")


def is_layer(obj: Any) -> bool:
    return keras_adapter().is_layer(obj)


def holds_state(value: Any) -> bool:
    return is_layer(value) or isinstance(value, keras_adapter().keras.metrics.Metric)


def is_stock(kind: type) -> bool:
    """Whether the class comes with Keras, a framework or Python, and not from the user."""
    return is_stock_module(kind.__module__)


def is_stock_module(name: str) -> bool:
    return name.partition(".")[0] in _STOCK


def is_graph(layer: Any) -> bool:
    """Whether it is a Sequential or a Functional model, which only joins other layers."""
    keras = keras_adapter().keras
    if not isinstance(layer, keras.Model) or not is_stock(defining_class(layer, "call")):
        return False
    return isinstance(layer, keras.Sequential) or keras_adapter().is_functional(layer)


def defining_class(layer: Any, method: str) -> type:
    return next(kind for kind in type(layer).__mro__ if method in vars(kind))


def sublayers(root: Any) -> dict[str, Any]:
    """Each layer from `root` down, by the path that diagnosis and `keep_float32` know it by."""
    adapter = keras_adapter()
    return {path: part for path, part in adapter.walk(root) if adapter.is_layer(part)}


def policy_of(layer: Any) -> str:
    return str(layer.dtype_policy.name)


def weights_of(layer: Any) -> list[Any]:
    try:
        return list(layer.weights)
    except ValueError:  # Keras 2 refuses for a model that has not been called
        return []


def size_of(layer: Any) -> int:
    """How many numbers its weights hold."""
    shapes = (shape_of(weight) or () for weight in weights_of(layer) if is_tensor(weight))
    return sum(math.prod(size or 1 for size in shape) for shape in shapes)


def is_narrow(model: Any) -> bool:
    """Whether any of its layers computes in 16 bits."""
    return any(policy_of(part) in NARROW for part in sublayers(model).values())


def refuse_quantized(model: Any) -> None:
    for path, part in sublayers(model).items():
        if getattr(part, "quantization_mode", None):
            unquantized(policy_of(part), of_layer=f"The layer {path or part.name}")


def global_policy(name: str) -> ContextManager[None]:
    return keras_adapter().global_policy(name)


@contextmanager
def state_restored(model: Any) -> Iterator[None]:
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
    is_stateful = isinstance(layer, keras_adapter().keras.layers.RNN) and layer.stateful
    return [state for _, state in leaves(layer.states)] if is_stateful else []
