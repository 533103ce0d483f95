"""Say how a captured layer was made and called, in a few words for its name."""

from __future__ import annotations

import inspect
from typing import Any, Iterable, Mapping

from conformance.backends.tensors import is_tensor
from conformance.discovery.capture_kinds import Use
from conformance.models.calls import Arguments, Placeholder
from conformance.models.constructors import Constructions, arguments_of, is_layer_config
from conformance.models.fingerprints import INCIDENTAL

_LONGEST_LIST, _LONGEST_WORD = 32, 20


def label_of(layer: Any, made: Constructions, outline: Arguments) -> str:
    """Such as `Dense(units=4)[8x16]`. It holds only what the layer's fingerprint does."""
    args, kwargs = arguments_of(layer, made) or ((), {})
    called_with = _listed(outline.args, _in_order(outline.kwargs, layer.call))
    return f"{_made(type(layer).__name__, type(layer).__init__, args, kwargs)}[{called_with}]"


def label_of_use(use: Use, outline: Arguments) -> str:
    """The same for a loss or a metric. An optimizer has no inputs."""
    made = _made(use.subject.__name__, use.subject, use.args, use.kwargs)
    return f"{made}[{_listed(outline.args, {})}]" if outline.args else made


def _made(name: str, constructor: Any, args: Iterable[Any], kwargs: Mapping[str, Any]) -> str:
    made_with = _listed(args, _in_order(kwargs, constructor))
    return f"{name}({made_with})" if made_with else name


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
