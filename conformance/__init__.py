"""Check Keras layers under mixed precision.

The names load on first use: pytest imports this package in every run, with or without targets.
keras_conformance/__init__.py says why this file also runs under that name.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance.core.errors import ConformanceError
    from conformance.core.specs import floats, free, ints, labels, mask
    from conformance.core.targets import Case, Target, Task, parametrize
    from conformance.model_check.api import check, rebuild
    from conformance.precision import cast_inputs, in_float32, keep_float32
    from conformance.watching.callback import Watch

_EXPORTS = {
    "core.errors": ["ConformanceError"],
    "core.specs": ["floats", "free", "ints", "labels", "mask"],
    "core.targets": ["Case", "Target", "Task", "parametrize"],
    "model_check.api": ["check", "rebuild"],
    "precision": ["cast_inputs", "in_float32", "keep_float32"],
    "watching.callback": ["Watch"],
}

__all__ = [
    "Case",
    "ConformanceError",
    "Target",
    "Task",
    "Watch",
    "cast_inputs",
    "check",
    "floats",
    "free",
    "in_float32",
    "ints",
    "keep_float32",
    "labels",
    "mask",
    "parametrize",
    "rebuild",
]


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(import_module(f"keras_conformance.{module}"), name)
    raise AttributeError(f"module 'conformance' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)


if __name__ == "conformance":
    import_module("keras_conformance.core.shadowing").take_or_leave_name(sys.modules[__name__])
