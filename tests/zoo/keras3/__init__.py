"""Layers in `keras.ops` alone: faulty ones with their sound twins, and sound ones that look wrong.

The expected policies, causes and lines are model-labelled from the number formats and from plain
Keras runs on each backend, and are never copied from the harness's output.
"""

from tests.zoo.keras3 import (
    backward,
    children,
    false_alarms,
    initial_weights,
    kinds,
    promotion,
    ranges,
    state,
)

ENTRIES = [
    entry
    for module in (promotion, children, ranges, state, backward, initial_weights, kinds)
    for entry in module.ENTRIES
]
SOUND = [*false_alarms.TARGETS, *initial_weights.TARGETS]

__all__ = ["ENTRIES", "SOUND"]
