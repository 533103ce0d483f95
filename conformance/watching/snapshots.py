"""A copy of all that a training step reads and writes in a live model."""

from __future__ import annotations

from typing import Any, Mapping

import numpy as np

from conformance.backends import hooks, keras_adapter, optimizers
from conformance.backends.tensors import to_numpy
from conformance.models.layers import weights_of
from conformance.numerics import Array

WEIGHT, OPTIMIZER, METRIC = "weight", "optimizer", "metric"
Snapshot = Mapping[str, Array]  # by names such as "weight:layers.0._kernel"


class LiveState:
    """The variables that a model has now. Seeds and statistics count as weights."""

    def __init__(self, model: Any) -> None:
        adapter = keras_adapter()
        self.optimizers = optimizers.optimizers_of(model)
        # What a variable held before the first step made it. Any other held zeros.
        self._initial: dict[int, float] = {}
        groups = {f"{METRIC}:{metric.name}": metric.variables for metric in model.metrics}
        for name, optimizer in self.optimizers.items():
            groups[f"{OPTIMIZER}:{name}"] = optimizers.variables_of(optimizer)
            if optimizers.scales_loss(optimizer):
                self._initial[id(hooks.loss_scale_variable(optimizer))] = optimizer.initial_scale
        found = [(f"{key}.{n}", v) for key, group in groups.items() for n, v in enumerate(group)]
        if weights_of(model):
            found += [(f"{WEIGHT}:{path}", v) for path, v in adapter.named_variables(model, [])]
        once = {id(v): (name, v) for name, v in reversed(found) if hasattr(v, "assign")}
        self.variables: dict[str, Any] = dict(reversed(once.values()))
        self.trainable = [
            name for name, v in self.variables.items() if name.startswith(WEIGHT) and v.trainable
        ]

    def read(self, kind: str = "") -> dict[str, Array]:
        chosen = (name for name in self.variables if name.startswith(kind))
        return {name: to_numpy(self.variables[name], widen=False) for name in chosen}

    def write(self, snapshot: Snapshot) -> None:
        for name, variable in self.variables.items():
            if name in snapshot:
                variable.assign(snapshot[name])
            elif not name.startswith(WEIGHT):
                initial = self._initial.get(id(variable), 0)
                variable.assign(np.full_like(to_numpy(variable, widen=False), initial))

    def moved(self, before: Snapshot, after: Snapshot) -> bool:
        """Whether any trainable weight differs in any bit."""
        return any(
            name not in before or before[name].tobytes() != after[name].tobytes()
            for name in self.trainable
        )


def broken_weight(before: Snapshot, after: Snapshot) -> str | None:
    """The path of one that has become inf or NaN. A mask may hold them from the start."""
    for name, values in after.items():
        is_new = name.startswith(WEIGHT) and not is_finite(values)
        if is_new and (name not in before or is_finite(before[name])):
            return name.partition(":")[2]
    return None


def is_finite(values: Array) -> bool:
    return values.dtype.kind in "biuOSU" or bool(np.isfinite(values).all())
