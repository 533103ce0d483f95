"""Models with their own `train_step`. Each module has the same classes, for one platform.

Scaled             a sound step for a model with `call` and a compiled loss
OnlyUnscaled       unscales gradients that were never scaled
UnscaledTwice      unscales them once too often
ClippedWhileScaled clips them to a norm of 1 before they are unscaled
NeverUnscaled      applies them while they are still scaled
OwnLoss            a sound step for a model without `call`, which has `loss_of(data)`
Players            a sound step for `nets`, each with an optimizer and `loss_of(index, data)`
UnscaledPlayers    scales no loss
HalfScaledPlayers  scales the first of two losses, and unscales the gradients of both
"""

from importlib import import_module

from tests.zoo.trainings.parts import PLATFORM

steps = import_module(f"{__name__}.on_{PLATFORM}")
