"""Prepare and reload a layer on either generation of Keras, which the script passes in."""

from __future__ import annotations

import tempfile
from typing import Any

import numpy as np

from conformance.numerics.weights import moved
from conformance.reproducers.runtime.judging import rounded


def share_weights(layer: Any, weights: list[Any], cast: Any, bits: int) -> None:
    """Give every run the first one's weights, so that runs differ only in their arithmetic."""
    variables = [v for v in layer.variables if "float" in str(v.dtype)]
    weights[:] = weights or [rounded(v.numpy(), bits) for v in variables]
    for variable, values in zip(variables, weights):
        variable.assign(cast(values, variable.dtype))


def move_weights(variables: Any, seed: int, cautious: bool, cast: Any, as_floats: Any) -> None:
    """Take them off their initial values, which hide the bug, and keep to their constraints."""
    rng = np.random.RandomState(seed)
    for variable in variables:

        def constrain(values: Any, constraint: Any = variable.constraint) -> Any:
            return as_floats(constraint(cast(values, "float32"))) if constraint else values

        variable.assign(cast(moved(as_floats(variable), rng, cautious, constrain), variable.dtype))


def shift_weight(variable: Any, low: float, high: float, cast: Any) -> None:
    """Add amounts that only float32 can hold."""
    amounts = np.random.RandomState(0).uniform(low, high, tuple(variable.shape))
    variable.assign_add(cast(amounts, variable.dtype))


def loading(keras: Any, layer: Any, policy: str) -> Any:
    """Set the policy, and return a scope in which Keras knows the layer's classes."""
    keras.mixed_precision.set_global_policy(policy)
    parts = layer.submodules if hasattr(layer, "submodules") else layer._flatten_layers()
    return keras.utils.custom_object_scope({type(x).__name__: type(x) for x in (layer, *parts)})


def through_config(keras: Any, layer: Any, policy: str) -> tuple[Any, Any]:
    """A copy that is made under the policy, and the weights to give it after its first call."""
    config, weights = layer.get_config(), layer.get_weights()
    with loading(keras, layer, policy):
        return type(layer).from_config(config), weights


def through_file(keras: Any, model: Any, layer: Any, policy: str) -> Any:
    """Save the model that is or holds the layer, and load that layer under the policy."""
    with tempfile.TemporaryDirectory() as directory:
        model.save(f"{directory}/model.keras")
        with loading(keras, layer, policy):
            loaded = keras.models.load_model(f"{directory}/model.keras", compile=False)
    return loaded if model is layer else loaded.get_layer(layer.name)
