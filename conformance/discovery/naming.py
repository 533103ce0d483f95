"""Say how a captured layer was made and called, in a few words for its name."""

from __future__ import annotations

import inspect
from typing import Any, Iterable, Mapping

from conformance.backends.tensors import is_tensor
from conformance.models.calls import Arguments, Placeholder
from conformance.models.constructors import Constructions, arguments_of, is_layer_config
from conformance.models.fingerprints import INCIDENTAL

_LONGEST_LIST, _LONGEST_WORD = 32, 20


def label_of(layer: Any, made: Constructions, outline: Arguments) -> str:
    """Such as `Dense(units=4)[8x16]`. It holds only what the layer's fingerprint does."""
    args, kwargs = arguments_of(layer, made) or ((), {})
    made_with = _listed(args, _in_order(kwargs, type(layer).__init__))
    called_with = _listed(outline.args, _in_order(outline.kwargs, layer.call))
    return type(layer).__name__ + (f"({made_with})" if made_with else "") + f"[{called_with}]"


def _in_order(kwargs: Mapping[str, Any], function: Any) -> dict[str, Any]:
    names = [*inspect.signature(function).parameters, *sorted(kwargs)]
    return {name: kwargs[name] for name in names if name in kwargs and name not in INCIDENTAL}


def _listed(args: Iterable[Any], kwargs: Mapping[str, Any]) -> str:
    words = [*map(_word, args), *(f"{name}={_word(value)}" for name, value in kwargs.items())]
    count = len(words)
    while count > 1 and len(",".join(words[:count])) > _LONGEST_LIST:
        count -= 1
    return ",".join(words[:count] + ["..."] * (count < len(words)))


def _word(value: Any) -> str:
    if isinstance(value, Placeholder):
        return "x".join("?" if size is None else str(size) for size in value.shape) or "scalar"
    if isinstance(value, (list, tuple)):
        return f"[{_listed(value, {})}]"
    if isinstance(value, Mapping):
        return _word(value["class_name"]) if is_layer_config(value) else "{...}"
    if isinstance(value, str):  # any other text could be a path, or long
        return value if value.isidentifier() and len(value) <= _LONGEST_WORD else "..."
    if value is None or isinstance(value, (int, float)):
        return f"{value:g}" if isinstance(value, float) else str(value)
    if is_tensor(value):
        return "tensor"
    is_code = inspect.isclass(value) or inspect.isroutine(value)
    return str(getattr(value, "__name__", "...")).strip("<>") if is_code else type(value).__name__
