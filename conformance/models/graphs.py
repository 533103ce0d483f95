"""Join copies of a Sequential or Functional model's layers as the originals are joined."""

from __future__ import annotations

from typing import Any, Callable

from conformance.backends.selection import generation, keras_module
from conformance.core.policies import FLOAT32
from conformance.models.tensors import dtype_of, shape_of
from conformance.numerics.formats import SIXTEEN_BIT


def clone(model: Any, twin_of: Callable[[Any], Any], *, is_member: bool) -> Any:
    keras = keras_module()
    if isinstance(model, keras.Sequential):
        # Keras 2 numbers a member's nodes by whether it has an input, and loops if that changes.
        return _sequence(model, twin_of, _inputs(model) if is_member else declared_inputs(model))
    if generation() == 3 and model.compiled:
        # Keras would compile the clone from a config, which a custom loss does not survive.
        view = object.__new__(type(model))
        vars(view).update(vars(model), compiled=False)
        model = view
    return keras.models.clone_model(model, clone_function=twin_of)


def _sequence(model: Any, twin_of: Callable[[Any], Any], inputs: list[Any]) -> Any:
    keras = keras_module()
    starts = [
        keras.Input(batch_shape=shape_of(x), dtype=_input_dtype(x), name=x.name.partition(":")[0])
        for x in inputs
    ]
    layers = [layer for layer in model.layers if not isinstance(layer, keras.layers.InputLayer)]
    is_plain = type(model).__init__ is keras.Sequential.__init__
    kind = type(model) if is_plain else keras.Sequential
    return kind([*(starts if len(starts) == 1 else ()), *map(twin_of, layers)], name=model.name)


def _input_dtype(tensor: Any) -> str:
    """Keras 3 gives the input that it infers the first layer's compute dtype."""
    return FLOAT32 if dtype_of(tensor) in SIXTEEN_BIT else dtype_of(tensor)


def declared_inputs(model: Any) -> list[Any]:
    if getattr(model, "_has_explicit_input_shape", True) is False:
        return []  # Keras 2 inferred them from the calls so far, and may have lost sizes
    return _inputs(model)


def _inputs(model: Any) -> list[Any]:
    try:
        return list(model.inputs or ())
    except (AttributeError, ValueError):
        return []
