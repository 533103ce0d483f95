"""The losses, metrics and optimizers of the Keras in use, each on inputs that it is meant for."""

import re
from functools import partial

from conformance import Target, floats, labels
from conformance.backends import keras_adapter
from conformance.core.kinds import LAYER, accepts, kind_of_class

keras = keras_adapter().keras


def classes(form):
    return {"inputs": [labels(form), floats(32, 2000, std=6)], "activation": "softmax"}


def answers(*shape):
    return {"inputs": [labels("binary"), floats(*shape, std=4)], "activation": "sigmoid"}


POSITIVE = {"inputs": [labels("values"), floats(64, 8, low=2, high=5)]}
# The first pattern that a name matches gives its inputs.
INPUTS = {
    "Sparse.*|.*Generalized.*": classes("index"),
    ".*Categorical.*|KLDivergence|F.*Score": classes("one_hot"),
    "Binary.*": answers(1, 256, 256, 1),
    "Dice|Tversky": answers(4, 256, 256, 1),
    ".*(Hinge|AUC|Precision|Recall|Positives|Negatives)": answers(64, 16),
    "Poisson|.*Logarithmic.*": POSITIVE,
    ".*": {"inputs": [labels("values"), floats(64, 8)]},
}
# Base classes, and those that take something else than a last layer's output and its labels.
LEFT_OUT = "Loss|Metric|Mean|MeanTensor|Sum|Accuracy|CTC|Circle|Optimizer"


def each_in(module):
    for name, cls in sorted(vars(getattr(keras, module)).items()):
        is_usable = isinstance(cls, type) and kind_of_class(cls) != LAYER and accepts(cls, 0)
        if is_usable and not re.fullmatch(LEFT_OUT, name):
            inputs = next(v for pattern, v in INPUTS.items() if re.fullmatch(pattern, name))
            yield Target(f"{module}.{name}", cls, **({} if module == "optimizers" else inputs))


def scheduled():
    return keras.optimizers.SGD(keras.optimizers.schedules.ExponentialDecay(0.1, 2, 0.5))


_ALL = [
    *(target for module in ("losses", "metrics", "optimizers") for target in each_in(module)),
    Target("optimizers.SGD(schedule)", scheduled),
    Target("optimizers.SGD(clipnorm)", partial(keras.optimizers.SGD, momentum=0.9, clipnorm=0.1)),
]
# Keras 2 does not widen the last layer's output, and these break on it in a plain `fit()`.
_BROKEN = r"losses\.(Binary.*|CategoricalFocal.*|KLDivergence)|metrics\.\w+Score"
SUSPECTS = [t for t in _ALL if keras_adapter().generation == 2 and re.fullmatch(_BROKEN, t.name)]
TARGETS = [target for target in _ALL if target not in SUSPECTS]
