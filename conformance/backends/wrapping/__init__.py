"""What `conformance.precision` does alike on each generation of Keras."""

from __future__ import annotations

from typing import Any


def autocasts(instance: Any) -> bool:
    """Whether the built target is a layer that lets Keras 3 cast its arguments."""
    return bool(instance.is_layer and getattr(instance.obj, "autocast", False))
