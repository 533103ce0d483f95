"""Build, call, differentiate and trace targets, whatever the framework.

A backend is a generation of Keras on top of a framework. `backend.Backend` is the way in,
and `adapter` and `interfaces` say what the two halves must supply. Code that needs only Keras,
such as `precision` and `models`, takes `keras_adapter()` alone.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from conformance.backends.selection import (
    FRAMEWORKS,
    import_hooks,
    keras_adapter,
    require_framework,
)
from conformance.core.errors import ConformanceError

if TYPE_CHECKING:
    from conformance.backends.backend import Backend
    from conformance.backends.interfaces import Framework
    from conformance.core.settings import Settings

__all__ = [
    "framework_class",
    "keras_adapter",
    "load_backend",
    "prepare_replicas",
    "require_framework",
]


def framework_class() -> type[Framework]:
    """That of the framework in use. Its static methods need no settings, and touch no device."""
    name = keras_adapter().framework_name
    if name not in FRAMEWORKS:
        raise ConformanceError(
            "unsupported-backend",
            f"Keras is set to its {name} backend, which cannot train.",
            f"Set KERAS_BACKEND to one of {', '.join(FRAMEWORKS)}.",
        )
    found: type[Framework] = import_hooks(f"{name}.framework").Framework
    return found


def load_backend(settings: Settings) -> Backend:
    from conformance.backends.backend import Backend
    from conformance.backends.gpu_steps import require_compiler

    if settings.compile_for is not None:
        require_compiler(settings.compile_for)
    return Backend(keras_adapter(), framework_class()(settings))


def prepare_replicas(count: int) -> None:
    """TensorFlow splits a CPU only before its first op, which importing a library may run."""
    if keras_adapter().framework_name == "tensorflow":
        import_module(f"{__name__}.tensorflow.placement").split_cpu(count)
