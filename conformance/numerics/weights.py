"""Move weights off their initial values, as training would. Reproducers carry these functions."""

from __future__ import annotations

from typing import Any

import numpy as np


def has_pattern(values: Any) -> bool:
    """Whether they are equal, evenly spaced or round numbers, which no training leaves behind."""
    sample = np.float64(np.ravel(values)[:: np.size(values) // 4096 | 1])
    if sample.size > 2 and np.allclose(np.diff(sample, 2), 0, atol=1e-6 * np.abs(sample).max()):
        return True
    return all(np.float32(f"{value:.3g}") == value for value in np.unique(sample))


def usual_size(values: Any) -> float:
    """How far training takes a weight from zero. A kernel's entries add up, so they are smaller."""
    return float(min(0.25, np.prod(np.shape(values)[:-1]) ** -0.5))


def is_tiny(values: Any) -> bool:
    return bool(np.abs(values).max() < usual_size(values) / 16)


def change_of(values: Any, rng: Any, cautious: bool) -> Any:
    """Zeros and tiny weights grow, constants shrink, and random ones vary by a fifth.

    No entry changes its sign, so a variance stays positive and a share stays below 1.
    A cautious change is smaller, and makes every zero positive.
    """
    shape = np.shape(values)
    signs = np.where(cautious or np.size(values) == 1, 1, rng.choice([-1, 1], shape))
    growth = np.where(values == 0, signs, np.sign(values)) * rng.uniform(0.5, 1.5, shape)
    if is_tiny(values):
        change = growth * usual_size(values)
    elif has_pattern(values):
        shrinking = -values * rng.uniform(0.1, 0.4, shape)
        change = np.where(values == 0, growth * usual_size(values) / 4, shrinking)
    else:
        change = values * rng.uniform(-0.2, 0.2, shape)
    return np.asarray(change / (4 if cautious else 1), values.dtype)


def moved(values: Any, rng: Any, cautious: bool, constrain: Any) -> Any:
    """An entry that its constraint puts back where it was moves the other way."""
    change = change_of(values, rng, cautious)
    is_stuck = constrain(values + change) == values
    return constrain(np.where(is_stuck, values - change, values + change))
