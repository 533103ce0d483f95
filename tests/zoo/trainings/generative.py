"""A VAE and a GAN. Neither has `call`."""

import numpy as np

from tests.zoo.trainings.parts import (
    as_it_is,
    compiled,
    keras,
    layers,
    normal,
    ops,
    perceptron,
    wide,
    with_loss_scaling,
)
from tests.zoo.trainings.scores import predictions, share_explained
from tests.zoo.trainings.steps import steps


def spectra():
    """64 channels that two hidden factors explain."""
    return 8 * normal(512, 2) @ normal(2, 64, seed=1) + normal(512, 64, seed=2)


class Vae(steps.OwnLoss):
    """Its loss is the likelihood under the noise level that fits the batch best."""

    cast = staticmethod(wide)

    def __init__(self):
        super().__init__()
        self.encoder = keras.Sequential([keras.Input((64,)), layers.Rescaling(0.02)])
        self.encoder.add(layers.Dense(8))
        self.noise = layers.GaussianNoise(1.0)
        self.decoder = keras.Sequential([keras.Input((4,)), layers.Dense(64), layers.Rescaling(4)])
        self.built = True

    def loss_of(self, x):
        code = self.encoder(x)
        mean, log_variance = code[:, :4], code[:, 4:]
        drawn = mean + ops.exp(log_variance / 2) * self.noise(ops.zeros_like(mean), training=True)
        rebuilt = self.cast(self.decoder(drawn))
        error = ops.sum(ops.square(ops.cast(x, rebuilt.dtype) - rebuilt))  # fault
        divergence = ops.square(wide(mean)) + ops.exp(wide(log_variance)) - wide(log_variance) - 1
        return 32 * ops.log(wide(error)) + 2 * ops.mean(divergence)


class OverflowingVae(Vae):
    cast = staticmethod(as_it_is)


def vae(kind=Vae):
    return compiled(kind(), keras.optimizers.Adam(0.02))


def spectra_rebuilt(model):
    x = spectra()
    means = predictions(model.encoder, x)[:, :4].astype("float32")
    return share_explained(x, predictions(model.decoder, means))


CENTRE = np.array([3.0, -2.0], "float32")


def noise_and_samples():
    return normal(1024, 2), CENTRE + normal(1024, 2, seed=1)


class Adversaries:
    def __init__(self):
        super().__init__()
        generator = keras.Sequential([keras.Input((2,)), layers.Dense(2)])
        self.nets = [perceptron(2, 1), generator]
        self.built = True

    def loss_of(self, index, data):
        (noise, samples), (critic, generator) = data, self.nets
        on_fakes = wide(critic(generator(noise)))
        if index == 1:
            return ops.mean(ops.softplus(-on_fakes))
        return ops.mean(ops.softplus(on_fakes) + ops.softplus(-wide(critic(samples))))


class Gan(Adversaries, steps.Players):
    pass


class HalfScaledGan(Adversaries, steps.HalfScaledPlayers):
    pass


def gan(kind=Gan):
    return compiled(kind(), [with_loss_scaling(keras.optimizers.SGD(rate)) for rate in (0.1, 0.05)])


def centre_found(model):
    """1 if the fakes are centred on the samples, and 0 if they stay around the origin."""
    fakes = predictions(model.nets[1], noise_and_samples()[0])
    return float(1 - np.sum((fakes.mean(axis=0) - CENTRE) ** 2) / np.sum(CENTRE**2))
