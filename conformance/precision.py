"""Ways around a layer that breaks under mixed precision, for use in real training code."""

from __future__ import annotations

from types import ModuleType
from typing import Any, Callable, TypeVar

from conformance.backends import require_keras2

Model = TypeVar("Model")


def in_float32(build: Callable[[], Any]) -> Any:
    """Build a layer, module or function that runs wholly in float32 under any global policy.

    Unlike `dtype="float32"`, this covers sublayers that it makes in its constructor, `build` or
    `call`, and casts every float argument. Outputs stay float32.
    """
    return _wrappers().in_float32(build)


def keep_float32(model: Model, *paths: str) -> Model:
    """Switch the sublayers at these attribute paths, such as "encoder.layer.0", to float32.

    Their outputs, scalars aside, are cast back for the layers around them. Call this before the
    model is traced or compiled. Returns the model, which is changed in place.
    """
    _wrappers().keep_float32(model, paths)
    return model


def cast_inputs(layer: Any) -> Any:
    """Cast every float argument to the compute dtype, where Keras 2 casts only the first."""
    return _wrappers().cast_inputs(layer)


def _wrappers() -> ModuleType:
    require_keras2()
    from conformance.backends.keras2 import wrappers

    return wrappers
