"""Find layers by the names that `model.summary()` shows, and keep them in float32."""

from __future__ import annotations

from collections import Counter
from typing import Any, Iterable, Sequence

from conformance.backends.adapter import KerasAdapter
from conformance.core.errors import ConformanceError
from conformance.precision import wrapping

INPUTS = "(inputs)"  # stands for the cast that a subclassed model makes of its inputs


def names_of(adapter: KerasAdapter, model: Any) -> dict[str, str]:
    """By path, the name of each sublayer that shares it with no other.

    Where a name is a path too, it is the path that counts. Such a name follows the model's, as in
    "classifier/head".
    """
    layers = _layers(adapter, model)
    counts = Counter(layer.name for layer in layers.values())
    return {
        path: f"{model.name}/{layer.name}" if layer.name in layers else layer.name
        for path, layer in layers.items()
        if counts[layer.name] == 1
    }


def paths_of(adapter: KerasAdapter, model: Any, entries: Sequence[str]) -> dict[str, str]:
    """The path for each of the entries that is a layer's name."""
    layers = _layers(adapter, model)
    found: dict[str, str] = {}
    for entry in (entry for entry in entries if entry not in layers):
        paths = [p for p, layer in layers.items() if layer.name in (entry, own_name(entry))]
        if len(paths) > 1:
            raise ConformanceError(
                "bad-argument",
                f"{len(paths)} layers are named {entry!r}.",
                f"Give the path of the one that you mean, such as {paths[0]!r}.",
            )
        found.update((entry, path) for path in ([""] if entry == INPUTS else paths))
    return found


def own_name(entry: str) -> str:
    return entry.rpartition("/")[2]


def keep(adapter: KerasAdapter, model: Any, paths: Iterable[str]) -> None:
    layers = _layers(adapter, model)
    for path in sorted(paths, key=len, reverse=True):
        if path:
            wrapping.pin(adapter, layers[path], None)
        else:
            adapter.stop_casting_inputs(model)
    # A Sequential model of Keras 3 would round the inputs before its first layer gets them.
    for layer in (model, *layers.values()):
        is_sequence = isinstance(layer, adapter.keras.Sequential) and layer.layers
        if is_sequence and wrapping.is_pinned(layer.layers[0]):
            adapter.stop_casting_inputs(layer)


def _layers(adapter: KerasAdapter, model: Any) -> dict[str, Any]:
    return {path: part for path, part in adapter.walk(model) if path and adapter.is_layer(part)}
