"""Functions that reproducers carry a copy of, and that therefore need nothing of this package."""

from __future__ import annotations

import contextlib
from typing import Any


def trained(build: Any, weights: Any, convert: Any, args: Any, kwargs: Any, **options: Any) -> Any:
    """A layer with the weights that it has in the model."""

    def tensors(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: tensors(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return type(value)(tensors(item) for item in value)
        return convert(value) if hasattr(value, "shape") else value

    layer = build(**options)
    with contextlib.suppress(Exception):  # the call that follows shows a crash
        layer(*tensors(args), **tensors(kwargs))
    if len(layer.weights) == len(weights):
        layer.set_weights(weights)
        for part in layer._flatten_layers():
            if hasattr(part, "finalize_state"):
                part.finalize_state()
    return layer
