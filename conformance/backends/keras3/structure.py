"""Name a target's sublayers and variables by attribute path, which every build shares."""

from __future__ import annotations

import sys
from typing import Any, Iterator

import keras

from conformance.backends import paths
from conformance.backends.keras3 import hooks

# The bookkeeping of Keras and its frameworks, which reaches the same objects by worse names.
_BOOKKEEPING = (
    "_self_",
    "_inbound_nodes",
    "_outbound_nodes",
    "_trainable_variables",
    "_non_trainable_variables",
    "_seed_generators",
    "_layers",
    "_metrics",
    "_operations",
    "_nodes",
    "_functional",
    "_loss",
    "_compile_",
    "_jax_state",
    "_torch_params",
    "optimizer",
)
_HOLDERS = (keras.layers.Layer, keras.metrics.Metric, keras.random.SeedGenerator)


def is_layer(obj: Any) -> bool:
    return isinstance(obj, keras.layers.Layer) and not isinstance(obj, keras.layers.InputLayer)


def children(obj: Any) -> Iterator[tuple[str, Any]]:
    if not isinstance(obj, (*_HOLDERS, *_of_tensorflow("Module"))):
        yield from paths.items_of(obj)
        return
    for name, value in paths.attributes_of(obj, _BOOKKEEPING):
        if name == "_modules":  # where torch keeps the attributes that are layers
            yield from ((key, m) for key, m in value.items() if not key.startswith(_BOOKKEEPING))
        else:
            yield name, value
    if hooks.is_functional(obj):
        yield "layers", getattr(obj, "layers", ())


def walk(root: Any) -> Iterator[tuple[str, Any]]:
    kinds = (*_HOLDERS, keras.Variable, *_of_tensorflow("Module"), *_of_tensorflow("Variable"))
    return paths.walk(root, children, kinds)


def recurrent_states(root: Any) -> set[int]:
    """The ids of stateful RNNs' variables, which Keras may mark trainable and never trains."""
    layers = (obj for _, obj in walk(root) if isinstance(obj, keras.layers.RNN))
    return {id(state) for layer in layers for state in keras.tree.flatten(layer.states)}


def named_variables(root: Any, created: list[Any]) -> list[tuple[str, Any]]:
    """The object's own variables, then any others made for it, as by a closure."""
    kinds = (keras.Variable, *_of_tensorflow("Variable"))
    found = [(path, v) for path, v in walk(root) if isinstance(v, kinds)]
    is_keras = isinstance(root, keras.layers.Layer)
    own = list(root.variables) if is_keras else []
    others = [] if is_keras else created
    return paths.named((*own, *(v for _, v in found), *others), found, id)


def _of_tensorflow(name: str) -> tuple[type, ...]:
    is_used = keras.backend.backend() == "tensorflow"
    return (getattr(sys.modules["tensorflow"], name),) if is_used else ()
