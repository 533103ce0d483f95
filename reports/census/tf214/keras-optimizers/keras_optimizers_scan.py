"""Targets that `conformance scan keras.optimizers` found.

They cover 19 of 20 losses, metrics and optimizers (95%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

from keras.optimizers import (
    Adafactor,
    AdamW,
    Lion,
    Adadelta as keras_optimizers_Adadelta,
    Adagrad as keras_optimizers_Adagrad,
    Adam as keras_optimizers_Adam,
    Adamax as keras_optimizers_Adamax,
    Ftrl as keras_optimizers_Ftrl,
    Nadam as keras_optimizers_Nadam,
    RMSprop as keras_optimizers_RMSprop,
    SGD as keras_optimizers_SGD,
)
from keras.optimizers.legacy import (
    Adadelta as legacy_Adadelta,
    Adagrad as legacy_Adagrad,
    Adam as legacy_Adam,
    Adamax as legacy_Adamax,
    Ftrl as legacy_Ftrl,
    Nadam as legacy_Nadam,
    RMSprop as legacy_RMSprop,
    SGD as legacy_SGD,
)

import keras_conformance as conformance
from keras_conformance import Target


TARGETS = [
    Target("Adafactor[keras.optimizers]", Adafactor),
    Target("Adafactor(use_ema)[keras.optimizers]", partial(Adafactor, use_ema=True)),
    Target("AdamW[keras.optimizers]", AdamW),
    Target("AdamW(amsgrad)[keras.optimizers]", partial(AdamW, amsgrad=True)),
    Target("AdamW(use_ema)[keras.optimizers]", partial(AdamW, use_ema=True)),
    Target("Lion[keras.optimizers]", Lion),
    Target("Lion(use_ema)[keras.optimizers]", partial(Lion, use_ema=True)),
    Target("keras_optimizers_Adadelta[keras.optimizers]", keras_optimizers_Adadelta),
    Target("keras_optimizers_Adadelta(use_ema)[keras.optimizers]", partial(keras_optimizers_Adadelta, use_ema=True)),
    Target("keras_optimizers_Adagrad[keras.optimizers]", keras_optimizers_Adagrad),
    Target("keras_optimizers_Adagrad(use_ema)[keras.optimizers]", partial(keras_optimizers_Adagrad, use_ema=True)),
    Target("keras_optimizers_Adam[keras.optimizers]", keras_optimizers_Adam),
    Target("keras_optimizers_Adam(amsgrad)[keras.optimizers]", partial(keras_optimizers_Adam, amsgrad=True)),
    Target("keras_optimizers_Adam(use_ema)[keras.optimizers]", partial(keras_optimizers_Adam, use_ema=True)),
    Target("keras_optimizers_Adamax[keras.optimizers]", keras_optimizers_Adamax),
    Target("keras_optimizers_Adamax(use_ema)[keras.optimizers]", partial(keras_optimizers_Adamax, use_ema=True)),
    Target("keras_optimizers_Ftrl[keras.optimizers]", keras_optimizers_Ftrl),
    Target("keras_optimizers_Ftrl(use_ema)[keras.optimizers]", partial(keras_optimizers_Ftrl, use_ema=True)),
    Target("keras_optimizers_Nadam[keras.optimizers]", keras_optimizers_Nadam),
    Target("keras_optimizers_Nadam(use_ema)[keras.optimizers]", partial(keras_optimizers_Nadam, use_ema=True)),
    Target("keras_optimizers_RMSprop[keras.optimizers]", keras_optimizers_RMSprop),
    Target("keras_optimizers_RMSprop(centered)[keras.optimizers]", partial(keras_optimizers_RMSprop, centered=True)),
    Target("keras_optimizers_RMSprop(use_ema)[keras.optimizers]", partial(keras_optimizers_RMSprop, use_ema=True)),
    Target("keras_optimizers_SGD[keras.optimizers]", keras_optimizers_SGD),
    Target("keras_optimizers_SGD(nesterov)[keras.optimizers]", partial(keras_optimizers_SGD, nesterov=True)),
    Target("keras_optimizers_SGD(use_ema)[keras.optimizers]", partial(keras_optimizers_SGD, use_ema=True)),
    Target("legacy_Adadelta[keras.optimizers]", legacy_Adadelta),
    Target("legacy_Adagrad[keras.optimizers]", legacy_Adagrad),
    Target("legacy_Adam[keras.optimizers]", legacy_Adam),
    Target("legacy_Adam(amsgrad)[keras.optimizers]", partial(legacy_Adam, amsgrad=True)),
    Target("legacy_Adamax[keras.optimizers]", legacy_Adamax),
    Target("legacy_Ftrl[keras.optimizers]", legacy_Ftrl),
    Target("legacy_Nadam[keras.optimizers]", legacy_Nadam),
    Target("legacy_RMSprop[keras.optimizers]", legacy_RMSprop),
    Target("legacy_RMSprop(centered)[keras.optimizers]", partial(legacy_RMSprop, centered=True)),
    Target("legacy_SGD[keras.optimizers]", legacy_SGD),
    Target("legacy_SGD(nesterov)[keras.optimizers]", partial(legacy_SGD, nesterov=True)),
]

# Not covered: keras_optimizers_Optimizer(name="a"): It raises AttributeError in the optimizer step:
#     'Optimizer' object has no attribute '_learning_rate'. None of 3 guesses suited it.
# Complete this target, and remove the comment signs:
# from functools import partial
# from keras.optimizers import Optimizer as keras_optimizers_Optimizer
# from keras_conformance import Target
# TARGETS += [Target("keras_optimizers_Optimizer", partial(keras_optimizers_Optimizer, name="a"))]

# Abstract: legacy_Optimizer: It leaves `_resource_apply_dense` to its subclasses.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "Adafactor": "keras.optimizers.Adafactor",
    "AdamW": "keras.optimizers.AdamW",
    "Lion": "keras.optimizers.Lion",
    "keras_optimizers_Adadelta": "keras.optimizers.Adadelta",
    "keras_optimizers_Adagrad": "keras.optimizers.Adagrad",
    "keras_optimizers_Adam": "keras.optimizers.Adam",
    "keras_optimizers_Adamax": "keras.optimizers.Adamax",
    "keras_optimizers_Ftrl": "keras.optimizers.Ftrl",
    "keras_optimizers_Nadam": "keras.optimizers.Nadam",
    "keras_optimizers_Optimizer": "keras.optimizers.Optimizer",
    "keras_optimizers_RMSprop": "keras.optimizers.RMSprop",
    "keras_optimizers_SGD": "keras.optimizers.SGD",
    "legacy_Adadelta": "keras.optimizers.legacy.Adadelta",
    "legacy_Adagrad": "keras.optimizers.legacy.Adagrad",
    "legacy_Adam": "keras.optimizers.legacy.Adam",
    "legacy_Adamax": "keras.optimizers.legacy.Adamax",
    "legacy_Ftrl": "keras.optimizers.legacy.Ftrl",
    "legacy_Nadam": "keras.optimizers.legacy.Nadam",
    "legacy_RMSprop": "keras.optimizers.legacy.RMSprop",
    "legacy_SGD": "keras.optimizers.legacy.SGD",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: 4dca6cf456b9671c
