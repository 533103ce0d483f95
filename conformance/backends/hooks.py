"""The private interfaces that are the same on every Keras, and need no framework imported."""

from __future__ import annotations

from typing import Any

DEFAULT_MARK = "_is_default"  # the attribute of a method that no subclass has replaced


def build_shape_of(layer: Any) -> Any:
    """The input shape that a preprocessing layer was built for, or None."""
    return getattr(layer, "_build_input_shape", None)


def lambda_arguments(layer: Any) -> tuple[Any, ...]:
    """The positional arguments that a `Lambda` layer was made with."""
    return layer.function, layer._output_shape, layer.mask, layer.arguments


def clear_losses(layer: Any) -> None:
    layer._clear_losses()


def is_eager_tensor(value: Any) -> bool:
    """Whether it is a tensor of TensorFlow that has values."""
    return hasattr(type(value), "_numpy")
