"""A text that is the same for layers that were made alike."""

from __future__ import annotations

import functools
import inspect
import zlib
from contextlib import suppress
from typing import Any, Mapping

from conformance.backends.tensors import has_values, is_tensor, shape_of, to_numpy
from conformance.models.constructors import PLAIN, Constructions, arguments_of, without_policies
from conformance.models.layers import FLOATS, is_graph, is_layer

INCIDENTAL = ("name", "seed")  # they do not change what a layer does
_DEEPEST = 12


def fingerprint(value: Any, made: Constructions, depth: int = 0) -> str:
    """Holds no address and no counter, so that it is the same in every process."""

    def inner(item: Any) -> str:
        return fingerprint(item, made, depth + 1)

    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    if isinstance(value, PLAIN):
        return repr(value)
    if depth > _DEEPEST:
        return kind
    if isinstance(value, Mapping):
        named = (f"{key}={inner(item)}" for key, item in value.items() if key not in INCIDENTAL)
        return f"{{{', '.join(sorted(named))}}}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(inner, value))}]"
    if isinstance(value, functools.partial):
        return inner([value.func, value.args, value.keywords])
    if inspect.isclass(value) or inspect.isroutine(value):
        line = getattr(getattr(value, "__code__", None), "co_firstlineno", "")
        name = f"{getattr(value, '__module__', '')}.{getattr(value, '__qualname__', kind)}"
        return f"{name}{line}{_shallow(_closure(value))}"
    if is_tensor(value):
        values = to_numpy(value).tobytes() if has_values(value) else b""
        return f"tensor{shape_of(value)}{zlib.crc32(values)}"
    if is_layer(value):
        arguments = arguments_of(value, made)
        if arguments is not None or is_graph(value):
            return kind + inner(value.layers if is_graph(value) else arguments)
    try:
        return kind + inner(without_policies(value.get_config(), FLOATS))
    except Exception:
        return kind + _shallow(getattr(value, "__dict__", {}))


def _closure(function: Any) -> dict[int, Any]:
    held = {}
    for index, cell in enumerate(getattr(function, "__closure__", None) or ()):
        with suppress(ValueError):  # never filled
            held[index] = cell.cell_contents
    return held


def _shallow(attributes: Mapping[Any, Any]) -> str:
    plain = {
        str(name): value
        for name, value in attributes.items()
        if type(value) in PLAIN and not str(name).startswith("_") and name not in INCIDENTAL
    }
    return repr(sorted(plain.items()))
