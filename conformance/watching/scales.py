"""Follow a dynamic loss scale from a reading now and then."""

from __future__ import annotations

import math
from typing import Any

from conformance.backends import keras_adapter, optimizers

# It takes 30 skipped steps to get here from the usual start. A large loss settles far above it.
_COLLAPSED = 2.0**-15


class ScaleTracker:
    def __init__(self, optimizer: Any) -> None:
        self._optimizer, self._step = optimizer, 0
        self.scale = self.first = optimizers.loss_scale(optimizer) or 0.0
        self._streak = optimizers.steps_at_this_scale(optimizer) or 0
        # Keras 2 never lowers its scale below 1, and goes on skipping there.
        self._floor = 0.0 if keras_adapter().optimizers_unscale else 1.0
        self.skipped = 0  # at least
        self.has_collapsed = False

    @property
    def variables(self) -> list[Any]:
        """Those that `update` reads."""
        return optimizers.scaling_variables(self._optimizer)

    def update(self, step: int) -> None:
        optimizer, taken = self._optimizer, step - self._step
        scale = optimizers.loss_scale(optimizer) or 0.0
        streak = optimizers.steps_at_this_scale(optimizer)
        if streak is not None and streak < self._streak + taken and self.scale:
            has_doubled = self._streak + taken >= optimizer.dynamic_growth_steps
            halvings = round(math.log2(self.scale / scale)) + has_doubled if scale else taken
            is_stuck = self.scale <= self._floor and not has_doubled
            self.skipped += max(halvings, is_stuck * (1 if self._streak else taken - streak))
            self.has_collapsed |= is_stuck or scale <= _COLLAPSED
        self._step, self.scale, self._streak = step, scale, streak or 0
