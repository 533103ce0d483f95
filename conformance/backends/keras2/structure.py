"""Name a target's sublayers and variables by attribute path, which every build shares."""

from __future__ import annotations

from collections import deque
from typing import Any, Iterator, Mapping

import tensorflow as tf

from conformance.backends.keras2 import hooks

# Keras's own bookkeeping, which reaches the same objects, or other models, by worse names.
_BOOKKEEPING = (
    "_self_",
    "_inbound_nodes",
    "_outbound_nodes",
    "_trainable_weights",
    "_non_trainable_weights",
    "_obj_reference_counts",
    "_layers",
    "_metrics",
    "_thread_local",
    "_compiled_trainable_state",
    "_steps_per_execution",
    "_train_counter",
    "_test_counter",
    "_predict_counter",
    "optimizer",
    "compiled_",
)


def is_layer(obj: Any) -> bool:
    return isinstance(obj, tf.keras.layers.Layer) and not isinstance(
        obj, (tf.keras.metrics.Metric, tf.keras.layers.InputLayer)
    )


def children(obj: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(obj, tf.keras.Sequential) or getattr(obj, "_is_graph_network", False) is True:
        yield "layers", obj.layers
    elif isinstance(obj, tf.Module):
        for name, value in sorted(vars(obj).items(), key=lambda item: item[0].startswith("_")):
            if not name.startswith(_BOOKKEEPING):
                yield name, value
    elif isinstance(obj, Mapping):
        yield from ((str(key), value) for key, value in obj.items())
    elif isinstance(obj, (list, tuple)):
        yield from ((str(index), value) for index, value in enumerate(obj))


def walk(root: Any) -> Iterator[tuple[str, Any]]:
    """Each module and variable below `root`, once, by its shortest path."""
    queue, seen = deque([("", root)]), {id(root): root}
    while queue:
        path, obj = queue.popleft()
        if isinstance(obj, (tf.Module, tf.Variable)):
            yield path, obj
        for name, child in children(obj):
            if id(child) not in seen:
                seen[id(child)] = child
                queue.append((f"{path}.{name}" if path else name, child))


def recurrent_states(root: Any) -> set[int]:
    """The ids of stateful RNNs' variables, which Keras marks trainable and never trains."""
    layers = (obj for _, obj in walk(root) if isinstance(obj, tf.keras.layers.RNN))
    return {id(state) for layer in layers for state in tf.nest.flatten(layer.states)}


def named_variables(root: Any, created: list[Any]) -> list[tuple[str, Any]]:
    """The object's own variables, then any others made for it, as by a closure."""
    paths = {id(hooks.storage_of(v)): (p, v) for p, v in walk(root) if isinstance(v, tf.Variable)}
    own = list(root.weights) if isinstance(root, tf.keras.layers.Layer) else []
    others = [] if isinstance(root, tf.keras.Model) else created
    found: dict[int, tuple[str, Any]] = {}
    for variable in (*own, *(v for _, v in paths.values()), *others):
        key = id(hooks.storage_of(variable))
        found.setdefault(key, paths.get(key, (f"variables.{len(found)}", variable)))
    return list(found.values())
