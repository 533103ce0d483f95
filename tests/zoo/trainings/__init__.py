"""Whole trainings: faulty ones with their sound twins, and ordinary sound ones.

The right answers are model-labelled from plain `fit()` runs on Keras 2 and on each backend of
Keras 3, and are never copied from the harness's output.
"""

from tests.zoo.trainings import (
    in_data,
    in_layers,
    in_losses,
    in_optimizers,
    in_steps,
    known,
    ordinary,
)
from tests.zoo.trainings.record import Training

KNOWN = known.TRAININGS
_MODULES = (known, in_data, in_losses, in_layers, in_optimizers, in_steps, ordinary)
_ALL = [training for module in _MODULES for training in module.TRAININGS]
FAULTY = [training for training in _ALL if training.fault]
TWINS = [training.twin for training in FAULTY]
SOUND = [training for training in _ALL if not training.fault]
BY_NAME = {training.name: training for training in (*FAULTY, *TWINS, *SOUND)}

__all__ = ["BY_NAME", "FAULTY", "KNOWN", "SOUND", "TWINS", "Training"]
