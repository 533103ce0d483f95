"""Ways around a layer that breaks under mixed precision, for use in real training code."""

from __future__ import annotations

from typing import Any, Callable, TypeVar

from conformance.core.errors import ConformanceError
from conformance.precision.wrappers import load_wrappers

Model = TypeVar("Model")


def in_float32(build: Callable[[], Any]) -> Any:
    """Build a layer, module or function that runs wholly in float32 under any global policy.

    Unlike `dtype="float32"`, this covers sublayers that it makes in its constructor, `build` or
    `call`, and casts every 16-bit argument. Outputs stay float32.
    """
    return load_wrappers().in_float32(build)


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
    load_wrappers().keep_float32(model, paths)
    return model


def cast_inputs(layer: Any) -> Any:
    """Cast every float argument to the compute dtype, where Keras leaves some as they are.

    Keras 2 casts only a layer's first, and Keras 3 none under `autocast=False`. A layer is changed
    in place and returned. A function or a module casts to the compute dtype of the global policy
    now in force.
    """
    return load_wrappers().cast_inputs(layer)
