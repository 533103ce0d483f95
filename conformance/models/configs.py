"""Take the saved policies out of configs and constructor arguments."""

from __future__ import annotations

import copy
import inspect
from typing import Any, Collection, Mapping

from conformance.core.policies import FLOAT32, MIXED_POLICIES
from conformance.numerics.formats import SIXTEEN_BIT

NARROW = (*MIXED_POLICIES, *SIXTEEN_BIT)
FLOATS = (FLOAT32, *NARROW)


def policy_name(dtype: Any) -> str | None:
    """Of a `dtype=`: a name, a dtype, a policy, or a policy's config."""
    if isinstance(dtype, Mapping):
        return policy_name(dtype.get("config", dtype).get("name"))
    name = getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype)
    return None if name is None else str(name).rpartition(".")[2]


def without_policies(config: Mapping[str, Any], names: Collection[str]) -> dict[str, Any]:
    """A layer's config, in which it and the layers inside it name none of these policies."""
    return {
        key: _within(value, names)
        for key, value in config.items()
        if key != "dtype" or policy_name(value) not in names
    }


def _within(value: Any, names: Collection[str]) -> Any:
    if is_layer_config(value):
        return {**value, "config": without_policies(value["config"], names)}
    if isinstance(value, dict):
        return {key: _within(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_within(item, names) for item in value]
    if type(value) is tuple:
        return tuple(_within(item, names) for item in value)
    return copy.copy(value) if isinstance(value, set) else value


def is_layer_config(value: Any) -> bool:
    """Inputs, ops, metrics and initializers have a dtype too, but none of them is trainable."""
    config = value.get("config") if isinstance(value, dict) and "class_name" in value else None
    return isinstance(config, dict) and ("trainable" in config or "layers" in config)


def by_keyword(kind: type, args: Any, kwargs: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A constructor's arguments, named where they can be, so that equal calls look equal."""
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]  # type: ignore[misc]
    names = [p.name for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
    if len(args) > len(names) or any(p.kind is p.POSITIONAL_ONLY for p in parameters):
        return tuple(args), dict(kwargs)
    return (), {**dict(zip(names, args)), **kwargs}
