"""Scores that NumPy computes from predictions. 1 is perfect, and a non-finite output gives NaN."""

import numpy as np

from tests.zoo.trainings.parts import to_numpy, wide


def as_array(tensor):
    return to_numpy(wide(tensor)).astype("float64")


def predictions(model, x):
    return as_array(model(x, training=False))


def share_right(y, predicted):
    """The accuracy of class scores, or of probabilities if the last axis has only one."""
    if not np.isfinite(predicted).all():
        return float("nan")
    chosen = predicted > 0.5 if predicted.shape[-1] == 1 else predicted.argmax(-1)
    return float(np.mean(chosen.ravel() == y.ravel()))


def share_explained(y, predicted):
    """R², which is 0 for a model that predicts the mean."""
    if not np.isfinite(predicted).all():
        return float("nan")
    y = y.astype("float64").reshape(predicted.shape)
    return float(1 - np.mean((y - predicted) ** 2) / np.mean(y.var(axis=0)))


def scored(measure, arrays):
    def score(model):
        x, y = arrays()[:2]
        return measure(y, predictions(model, x))

    return score


def accuracy(arrays):
    return scored(share_right, arrays)


def r_squared(arrays):
    return scored(share_explained, arrays)
