"""Name a target's sublayers and variables by attribute path, which every build shares."""

from __future__ import annotations

from typing import Any, Iterator

import tensorflow as tf

from conformance.backends import paths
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
        return iter([("layers", obj.layers)])
    return (
        paths.attributes_of(obj, _BOOKKEEPING)
        if isinstance(obj, tf.Module)
        else paths.items_of(obj)
    )


def walk(root: Any) -> Iterator[tuple[str, Any]]:
    return paths.walk(root, children, (tf.Module, tf.Variable))


def recurrent_states(root: Any) -> set[int]:
    """The ids of stateful RNNs' variables, which Keras marks trainable and never trains."""
    layers = (obj for _, obj in walk(root) if isinstance(obj, tf.keras.layers.RNN))
    return {id(state) for layer in layers for state in tf.nest.flatten(layer.states)}


def named_variables(root: Any, created: list[Any]) -> list[tuple[str, Any]]:
    """The object's own variables, then any others made for it, as by a closure."""
    found = [(path, v) for path, v in walk(root) if isinstance(v, tf.Variable)]
    weights = root.weights if isinstance(root, tf.keras.layers.Layer) else []
    own = [v for v in weights if isinstance(v, tf.Variable)]  # a lookup table poses as a weight
    others = [] if isinstance(root, tf.keras.Model) else created
    variables = (*own, *(v for _, v in found), *others)
    return paths.named(variables, found, lambda v: id(hooks.storage_of(v)))
