"""The kinds of target. A target's kind selects its checks, and how it is called."""

from __future__ import annotations

import inspect
from typing import Any, Callable

# A model, a module and a plain function are all checked as a layer is.
LAYER, LOSS, METRIC, OPTIMIZER = KINDS = ("layer", "loss", "metric", "optimizer")
SCORERS = (LOSS, METRIC)  # both take labels and predictions
ACTIVATIONS = ("softmax", "sigmoid")

_KERAS_PACKAGES = ("keras", "tf_keras", "tensorflow")
_BASES = {"Loss": LOSS, "Metric": METRIC, "Optimizer": OPTIMIZER, "OptimizerV2": OPTIMIZER}


def kind_of_class(cls: type) -> str:
    """It goes by the names of Keras's base classes, so that declaring imports no framework."""
    bases = (c for c in cls.__mro__ if c.__module__.partition(".")[0] in _KERAS_PACKAGES)
    return next((_BASES[base.__name__] for base in bases if base.__name__ in _BASES), LAYER)


def with_article(kind: str) -> str:
    return f"{'an' if kind == OPTIMIZER else 'a'} {kind}"


def accepts(function: Callable[..., Any], count: int) -> bool:
    """Whether it can be called with this many positional arguments."""
    try:
        inspect.signature(function).bind(*[None] * count)
    except TypeError:
        return False
    except ValueError:
        pass  # some built-in callables have no signature
    return True


class Given:
    """The build of a loss or a metric that has no state, and so was given as it is."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.__module__ = getattr(function, "func", function).__module__

    def __call__(self) -> Any:
        return self.function
