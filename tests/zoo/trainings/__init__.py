"""Whole trainings: faulty ones with their sound twins, and ordinary sound ones.

The right answers are model-labelled from plain `fit()` runs on Keras 2 and on each backend of
Keras 3, and are never copied from the harness's output.
"""

from tests.zoo.trainings import known
from tests.zoo.trainings.record import Training

KNOWN = known.TRAININGS
FAULTY = [training for training in KNOWN if training.fault]
TWINS = [training.twin for training in FAULTY]
SOUND = [training for training in KNOWN if not training.fault]
BY_NAME = {training.name: training for training in (*FAULTY, *TWINS, *SOUND)}

__all__ = ["BY_NAME", "FAULTY", "KNOWN", "SOUND", "TWINS", "Training"]
