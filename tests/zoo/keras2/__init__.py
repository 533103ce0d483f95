"""Small layers that are wrong on purpose, each with a sound twin, and sound ones that look wrong.

The expected policies, causes and lines are model-labelled from the number formats and from plain
TensorFlow runs, and are never copied from the harness's output.
"""

from tests.support.pairs import Entry
from tests.zoo.keras2 import (
    arguments,
    backward,
    children,
    constants,
    discontinuous,
    false_alarms,
    false_passes,
    hard_coded,
    initial_weights,
    kernels,
    kinds,
    loss_scaling,
    overflows,
    resolution,
    saving,
    variables,
)

ENTRIES = [
    entry
    for module in (
        hard_coded,
        children,
        overflows,
        saving,
        loss_scaling,
        kernels,
        constants,
        variables,
        backward,
        arguments,
        resolution,
        false_passes,
        initial_weights,
        kinds,
    )
    for entry in module.ENTRIES
]
SOUND = [*false_alarms.TARGETS, *discontinuous.TARGETS, *initial_weights.TARGETS]

__all__ = ["ENTRIES", "SOUND", "Entry"]
