"""Targets that `conformance scan keras.optimizers` found.

They cover 16 of 16 losses, metrics and optimizers (100%).
Each is a guess that ran in float32. Give them the sizes and ranges of your real inputs, and check
them with `conformance run` or pytest.
"""

from functools import partial

import keras
from keras.optimizers import (
    Adadelta,
    Adafactor,
    Adagrad,
    Adam,
    AdamW,
    Adamax,
    Ftrl,
    Lamb,
    Lion,
    LossScaleOptimizer,
    MultiOptimizer,
    Muon,
    Nadam,
    RMSprop,
    SGD,
    ScheduleFreeAdamW,
)
from keras.src.optimizers.multi_optimizer import OptimizerMap

import keras_conformance as conformance
from keras_conformance import Target


TARGETS = [
    Target("Adadelta[keras.optimizers]", Adadelta),
    Target("Adadelta(use_ema)[keras.optimizers]", partial(Adadelta, use_ema=True)),
    Target("Adafactor[keras.optimizers]", Adafactor),
    Target("Adafactor(use_ema)[keras.optimizers]", partial(Adafactor, use_ema=True)),
    Target("Adagrad[keras.optimizers]", Adagrad),
    Target("Adagrad(use_ema)[keras.optimizers]", partial(Adagrad, use_ema=True)),
    Target("Adam[keras.optimizers]", Adam),
    Target("Adam(amsgrad)[keras.optimizers]", partial(Adam, amsgrad=True)),
    Target("Adam(use_ema)[keras.optimizers]", partial(Adam, use_ema=True)),
    Target("AdamW[keras.optimizers]", AdamW),
    Target("AdamW(amsgrad)[keras.optimizers]", partial(AdamW, amsgrad=True)),
    Target("AdamW(use_ema)[keras.optimizers]", partial(AdamW, use_ema=True)),
    Target("Adamax[keras.optimizers]", Adamax),
    Target("Adamax(use_ema)[keras.optimizers]", partial(Adamax, use_ema=True)),
    Target("Ftrl[keras.optimizers]", Ftrl),
    Target("Ftrl(use_ema)[keras.optimizers]", partial(Ftrl, use_ema=True)),
    Target("Lamb[keras.optimizers]", Lamb),
    Target("Lamb(use_ema)[keras.optimizers]", partial(Lamb, use_ema=True)),
    Target("Lion[keras.optimizers]", Lion),
    Target("Lion(use_ema)[keras.optimizers]", partial(Lion, use_ema=True)),
    Target(
        "LossScaleOptimizer[keras.optimizers]",
        lambda: LossScaleOptimizer(inner_optimizer=keras.optimizers.SGD()),
    ),
    Target(
        "MultiOptimizer[keras.optimizers]",
        lambda: MultiOptimizer(optimizer_map=OptimizerMap(default_optimizer=RMSprop())),
    ),
    Target("Muon[keras.optimizers]", Muon),
    Target("Muon(use_ema)[keras.optimizers]", partial(Muon, use_ema=True)),
    Target("Nadam[keras.optimizers]", Nadam),
    Target("Nadam(use_ema)[keras.optimizers]", partial(Nadam, use_ema=True)),
    Target("RMSprop[keras.optimizers]", RMSprop),
    Target("RMSprop(centered)[keras.optimizers]", partial(RMSprop, centered=True)),
    Target("RMSprop(use_ema)[keras.optimizers]", partial(RMSprop, use_ema=True)),
    Target("SGD[keras.optimizers]", SGD),
    Target("SGD(nesterov)[keras.optimizers]", partial(SGD, nesterov=True)),
    Target("SGD(use_ema)[keras.optimizers]", partial(SGD, use_ema=True)),
    Target("ScheduleFreeAdamW[keras.optimizers]", ScheduleFreeAdamW),
    Target("ScheduleFreeAdamW(use_ema)[keras.optimizers]", partial(ScheduleFreeAdamW, use_ema=True)),
]

# Abstract: Optimizer: It leaves `update_step` to its subclasses.

# Each public class, by the name that its targets start with. Badges count these.
PUBLIC = {
    "Adadelta": "keras.optimizers.Adadelta",
    "Adafactor": "keras.optimizers.Adafactor",
    "Adagrad": "keras.optimizers.Adagrad",
    "Adam": "keras.optimizers.Adam",
    "AdamW": "keras.optimizers.AdamW",
    "Adamax": "keras.optimizers.Adamax",
    "Ftrl": "keras.optimizers.Ftrl",
    "Lamb": "keras.optimizers.Lamb",
    "Lion": "keras.optimizers.Lion",
    "LossScaleOptimizer": "keras.optimizers.LossScaleOptimizer",
    "MultiOptimizer": "keras.optimizers.MultiOptimizer",
    "Muon": "keras.optimizers.Muon",
    "Nadam": "keras.optimizers.Nadam",
    "RMSprop": "keras.optimizers.RMSprop",
    "SGD": "keras.optimizers.SGD",
    "ScheduleFreeAdamW": "keras.optimizers.ScheduleFreeAdamW",
}


@conformance.parametrize(TARGETS, public=PUBLIC)
def test_mixed_precision(case):
    case.run()


# `conformance scan` replaces this file only while it matches this digest: a7808240a733d22c
