"""Ways around a layer that breaks under mixed precision, for use in real training code."""

from __future__ import annotations

from importlib import import_module
from types import ModuleType
from typing import Any, Callable, TypeVar

from conformance.backends.selection import generation, keras_module
from conformance.errors import ConformanceError

Model = TypeVar("Model")


def in_float32(build: Callable[[], Any]) -> Any:
    """Build a layer, module or function that runs wholly in float32 under any global policy.

    Unlike `dtype="float32"`, this covers sublayers that it makes in its constructor, `build` or
    `call`, and casts every 16-bit argument. Outputs stay float32.
    """
    if not callable(build) or (not isinstance(build, type) and hasattr(build, "submodules")):
        raise ConformanceError(
            "bad-argument",
            f"in_float32() got a {type(build).__name__}, not a function that makes one.",
            "It must run the constructor itself: write in_float32(lambda: Layer(...)).",
        )
    return _wrappers().in_float32(build)


def keep_float32(model: Model, *paths: str) -> Model:
    """Switch the sublayers at these attribute paths, such as "encoder.layer.0", to float32.

    Their outputs, scalars aside, are cast back for the layers around them. A sublayer that a
    `build` method makes may be named before it exists. Returns the model, changed in place.
    """
    if not paths or not all(isinstance(path, str) and path for path in paths):
        raise ConformanceError(
            "bad-argument",
            f"keep_float32() got the paths {paths!r}.",
            'Name each sublayer in a string of its own: keep_float32(model, "norm", "blocks.0").',
        )
    _wrappers().keep_float32(model, paths)
    return model


def cast_inputs(layer: Any) -> Any:
    """Cast every float argument to the compute dtype, where Keras 2 casts only the first.

    A layer is changed in place and returned. A function or a module gets a wrapper, which casts
    to the compute dtype of the global policy now in force.
    """
    return _wrappers().cast_inputs(layer)


def _wrappers() -> ModuleType:
    keras_module()
    return import_module(f"conformance.backends.keras{generation()}.wrappers")
