"""Copy a subclassed layer whose constructor's arguments are lost, from its attributes."""

from __future__ import annotations

import inspect
from typing import Any, Callable

from conformance.backends import keras_adapter
from conformance.backends.tensors import dtype_of, shape_of
from conformance.core.trees import leaves
from conformance.models.layers import is_stock, sublayers

_PLAIN = (bool, int, float, str)


def is_possible(layer: Any) -> bool:
    """Only if it builds on plain `Layer` or `Model`, whose constructors need no arguments."""
    keras = keras_adapter().keras
    return _base(layer) in (keras.layers.Layer, keras.Model)


def copy_from_attributes(layer: Any, copied: Callable[[Any], Any]) -> Any:
    """A new layer with copies of what the constructor assigned. Its `build` makes the rest."""
    kind, base = type(layer), _base(layer)
    copy = base.__new__(kind)  # type: ignore[call-overload]
    base.__init__(copy, name=layer.name)  # type: ignore[misc]
    in_build = _names_in(layer, lambda method: method == "build")
    in_constructor = _names_in(layer, lambda method: method == "__init__")
    for name, value in own_attributes(layer).items():
        if name in vars(copy) or (name in in_build and name not in in_constructor):
            continue
        if not any(_is_variable(leaf) for _, leaf in leaves(value)):
            setattr(copy, name, copied(value))
        elif name not in in_build:
            details = {"shape": shape_of(value), "dtype": dtype_of(value)}
            setattr(copy, name, copy.add_weight(name=name, trainable=value.trainable, **details))
    return copy


def require_same_settings(layer: Any, copy: Any) -> None:
    """Keras's automatic config can leave out arguments, whose defaults then go unnoticed."""
    old = sublayers(layer)
    for path, part in sublayers(copy).items():
        if type(old.get(path)) is not type(part):
            raise TypeError(f"Its config gives it another {path}.")
        wanted = _settings(old[path])
        for name, value in _settings(part).items():
            if wanted.get(name, value) != value:
                raise TypeError(f"Its config gives it another {f'{path}.{name}'.lstrip('.')}.")


def _settings(layer: Any) -> dict[str, Any]:
    named = inspect.signature(type(layer).__init__).parameters
    found = {name: getattr(layer, name, None) for name in named}
    found.update(own_attributes(layer))
    return {
        name: value
        for name, value in found.items()
        if name not in ("name", "dtype", "trainable", "built")
        and (type(value) in _PLAIN or (inspect.isfunction(value) and "<" not in value.__qualname__))
    }


def _base(layer: Any) -> type:
    return next(kind for kind in type(layer).__mro__ if is_stock(kind))


def own_attributes(layer: Any) -> dict[str, Any]:
    """Those that the author's code names, as opposed to Keras's bookkeeping."""
    own = _names_in(layer, lambda method: True) - {"built", "optimizer", "loss", "compiled"}
    held = keras_adapter().attributes_of(layer)
    return {name: value for name, value in held.items() if name in own}


def _names_in(layer: Any, chosen: Callable[[str], bool]) -> set[str]:
    def names(code: Any) -> set[str]:
        inner = (names(constant) for constant in code.co_consts if inspect.iscode(constant))
        return set(code.co_names).union(*inner)

    methods = (
        inspect.unwrap(getattr(method, "fget", method))
        for kind in type(layer).__mro__
        if not is_stock(kind)
        for name, method in vars(kind).items()
        if chosen(name)
    )
    return set().union(*(names(m.__code__) for m in methods if inspect.isfunction(m)))


def _is_variable(value: Any) -> bool:
    return hasattr(value, "assign") and hasattr(value, "trainable")
