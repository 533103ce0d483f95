"""Check Keras layers under mixed precision.

The names load on first use: pytest imports this package in every run, with or without targets.
"""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conformance.cases import Case, parametrize
    from conformance.discovery.model.api import check, rebuild
    from conformance.errors import ConformanceError
    from conformance.precision import cast_inputs, in_float32, keep_float32
    from conformance.specs import floats, free, ints, mask
    from conformance.targets import Target, Task

_HOMES = {
    "Case": "cases",
    "ConformanceError": "errors",
    "Target": "targets",
    "Task": "targets",
    "cast_inputs": "precision",
    "check": "discovery.model.api",
    "floats": "specs",
    "free": "specs",
    "in_float32": "precision",
    "ints": "specs",
    "keep_float32": "precision",
    "mask": "specs",
    "parametrize": "cases",
    "rebuild": "discovery.model.api",
}

__all__ = [
    "Case",
    "ConformanceError",
    "Target",
    "Task",
    "cast_inputs",
    "check",
    "floats",
    "free",
    "in_float32",
    "ints",
    "keep_float32",
    "mask",
    "parametrize",
    "rebuild",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'conformance' has no attribute {name!r}")
    return getattr(import_module(f"conformance.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
