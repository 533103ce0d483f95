"""The optimizers that a model holds, and their loss scales, on every Keras."""

from __future__ import annotations

import math
from typing import Any

from conformance.backends import hooks
from conformance.backends.selection import keras_adapter
from conformance.backends.tensors import dtype_of, to_numpy
from conformance.core.trees import leaves

_COUNTERS = ("step_counter", "dynamic_counter")  # of a loss scale, on Keras 3 and on Keras 2


def is_optimizer(value: Any) -> bool:
    """Keras 2 has two families of them, with no common base class."""
    return not isinstance(value, type) and hasattr(type(value), "apply_gradients")


def optimizers_of(model: Any) -> dict[str, Any]:
    """By the attribute that holds each, such as "optimizer" or "critic.optimizer"."""
    adapter = keras_adapter()
    found: dict[int, tuple[str, Any]] = {}
    for path, layer in adapter.walk(model):
        attributes = adapter.attributes_of(layer) if adapter.is_layer(layer) else {}
        for attribute, held in attributes.items():
            if not attribute.startswith(hooks.TRACKED):
                for name, value in leaves(held, f"{path}.{attribute}".lstrip(".")):
                    if is_optimizer(value):
                        found.setdefault(id(value), (name, value))
    return dict(found.values())


def scales_loss(optimizer: Any) -> bool:
    return hasattr(optimizer, "inner_optimizer") and hasattr(optimizer, "initial_scale")


def has_fixed_scale(optimizer: Any) -> bool:
    """Such a scale skips no step, and never falls."""
    if scales_loss(optimizer):
        return not getattr(optimizer, "dynamic", True)
    return bool(getattr(optimizer, "loss_scale_factor", None))


def unwrapped(optimizer: Any) -> Any:
    return optimizer.inner_optimizer if scales_loss(optimizer) else optimizer


def with_loss_scaling(optimizer: Any) -> Any:
    wrapper = keras_adapter().keras.mixed_precision.LossScaleOptimizer
    return optimizer if scales_loss(optimizer) else wrapper(optimizer)


def loss_scale(optimizer: Any) -> float | None:
    """None for an optimizer that has none."""
    if not scales_loss(optimizer):
        return None
    variable = hooks.loss_scale_variable(optimizer)
    return float(optimizer.initial_scale if variable is None else to_numpy(variable))


def steps_at_this_scale(optimizer: Any) -> int | None:
    """Since the scale last changed, or a step was skipped. None if the scale is fixed."""
    counter = getattr(optimizer, _COUNTERS[0], getattr(optimizer, _COUNTERS[1], None))
    return None if counter is None else int(to_numpy(counter))


def variables_of(optimizer: Any) -> list[Any]:
    """With its learning rate and its loss scale. One that it lacks is None, to keep the order."""
    own = unwrapped(optimizer).variables
    others = (learning_rate_variable(optimizer), *scaling_variables(optimizer))
    return [*others, *(own() if callable(own) else own)]


def scaling_variables(optimizer: Any) -> list[Any]:
    """Its loss scale and counters, with None for one that it lacks."""
    counters = (getattr(optimizer, name, None) for name in _COUNTERS)
    return [hooks.loss_scale_variable(optimizer), *counters]


def learning_rate_variable(optimizer: Any) -> Any:
    """None where a schedule works the rate out."""
    rate = getattr(unwrapped(optimizer), "learning_rate", None)
    return rate if hasattr(rate, "assign") else None


def state_norm(optimizer: Any) -> float:
    """How much its moments vary. After one step, that follows the size of the gradients."""
    variables = unwrapped(optimizer).variables
    floats = (v for v in (variables() if callable(variables) else variables) if _is_moment(v))
    arrays = (to_numpy(variable).astype("float64") for variable in floats)
    return math.sqrt(sum(float(values.var() * values.size) for values in arrays))


def _is_moment(variable: Any) -> bool:
    return "float" in dtype_of(variable) and len(variable.shape) > 0
