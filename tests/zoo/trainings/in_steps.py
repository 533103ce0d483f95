"""Trainings with a fault in their own `train_step`."""

from functools import partial

from tests.support.pairs import FLOAT16
from tests.zoo.trainings import generative
from tests.zoo.trainings.feeds import endless, pipeline
from tests.zoo.trainings.known import plane, regressor
from tests.zoo.trainings.record import CAST, TRAIN_STEP, Fault, Training
from tests.zoo.trainings.scores import r_squared
from tests.zoo.trainings.steps import steps


def wrong_scaling(name, step, data, **options):
    fault = Fault(FLOAT16, TRAIN_STEP, (step,), partial(regressor, steps.Scaled))
    model = partial(regressor, step)
    return Training(name, model, data, r_squared(plane), epochs=8, fault=fault, **options)


TRAININGS = [
    wrong_scaling("unscaled_twice", steps.UnscaledTwice, partial(pipeline, plane), batch_size=None),
    wrong_scaling(
        "never_unscaled",
        steps.NeverUnscaled,
        partial(endless, plane),
        batch_size=None,
        steps_per_epoch=32,
    ),
    wrong_scaling("clipped_while_scaled", steps.ClippedWhileScaled, plane),
    Training(
        "half_scaled_gan",
        partial(generative.gan, generative.HalfScaledGan),
        generative.noise_and_samples,
        generative.centre_found,
        epochs=12,
        tolerance=0.1,
        fault=Fault(FLOAT16, TRAIN_STEP, (steps.HalfScaledPlayers,), generative.gan),
    ),
    Training(
        "overflowing_vae",
        partial(generative.vae, generative.OverflowingVae),
        generative.spectra,
        generative.spectra_rebuilt,
        epochs=15,
        fault=Fault(FLOAT16, CAST, (generative.Vae,), generative.vae),
    ),
]
