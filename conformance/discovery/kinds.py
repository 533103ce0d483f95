"""Tell a library's losses, metrics and optimizers from its other classes and functions."""

from __future__ import annotations

import inspect
import re
from types import CodeType
from typing import Any, Sequence

from conformance.core.kinds import LAYER, LOSS, METRIC, kind_of_class

_LABELS = re.compile(
    r"(\w+_)?(true|trues|truth|labels?|targets?|gt|actual)(_\w+)?|y|yt|y_t|ytrue", re.IGNORECASE
)
_PREDICTIONS = re.compile(
    r"(\w+_)?(preds?|predict(ed|ions?)|logits|probs|probabilities|scores)(_\w+)?"
    r"|outputs?|pr|y_?(hat|p|pred)",
    re.IGNORECASE,
)
_A_LOSS = re.compile("loss|objective|cost|entropy", re.IGNORECASE)


def kind_of_export(value: Any) -> str | None:
    """Keras calls a function as `(y_true, y_pred)`, so that is how one is known."""
    is_class = issubclass(type(value), type)  # a lazy object stays unloaded
    if is_class and kind_of_class(value) != LAYER:
        return kind_of_class(value)
    # The stand-in for a class whose dependency is missing raises for any attribute.
    if is_class and any("call" in vars(cls) for cls in value.__mro__):
        return LAYER
    if not (is_scorer(parameters_of(value)) or made_scorer(value)):
        return None
    if "metric" in str(value.__module__).lower():
        return METRIC
    return LOSS if _A_LOSS.search(f"{value.__module__}.{value.__name__}") else METRIC


def is_scorer(names: Sequence[str]) -> bool:
    return len(names) > 1 and bool(_LABELS.fullmatch(names[0]) and _PREDICTIONS.fullmatch(names[1]))


def parameters_of(value: Any) -> tuple[str, ...]:
    """The positional ones of a function, or of the objects that a class makes."""
    is_class = issubclass(type(value), type)
    code = code_of(inspect.getattr_static(value, "__call__", None) if is_class else value)
    return () if code is None else code.co_varnames[is_class : code.co_argcount]


def made_scorer(function: Any) -> CodeType | None:
    """The inner function of one that takes settings, and returns a loss or a metric."""
    code = code_of(function)
    inner = (c for c in (code.co_consts if code else ()) if isinstance(c, CodeType))
    found = next((c for c in inner if is_scorer(c.co_varnames[: c.co_argcount])), None)
    return None if is_scorer(parameters_of(function)) else found


def code_of(value: Any) -> CodeType | None:
    """That of a function, beneath any decorators such as `tf.function`."""
    if not inspect.isfunction(value) and not hasattr(type(value), "python_function"):
        return None
    code: CodeType | None = getattr(inspect.unwrap(value), "__code__", None)
    return code
