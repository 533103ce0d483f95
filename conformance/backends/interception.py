"""Run code around the methods of one object, or of a proxy that stands for it."""

from __future__ import annotations

import functools
import inspect
import types
from typing import Any, Callable

from conformance.backends.hooks import DEFAULT_MARK

Function = Callable[..., Any]
# Runs in a method's place. It takes the owner, the original method, `args` and `kwargs`.
Around = Callable[[Any, Function, Any, Any], Any]


def intercept(owner: Any, name: str, around: Around) -> None:
    """Replace a method of this one object by `around`, which is handed the original."""
    original = getattr(owner, name)
    is_method = inspect.ismethod(original) and original.__self__ is owner
    function = original.__func__ if is_method else original

    # A bound method, unlike a closure over its owner, follows the owner through a deep copy.
    def method(self: Any, *args: Any, **kwargs: Any) -> Any:
        return around(self, types.MethodType(function, self), args, kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        return around(owner, function, args, kwargs)

    wrapper = _with_signature_of(function, method if is_method else plain)
    if hasattr(function, DEFAULT_MARK):
        setattr(wrapper, DEFAULT_MARK, True)
    setattr(owner, name, types.MethodType(wrapper, owner) if is_method else wrapper)


def _with_signature_of(function: Any, wrapper: Any) -> Any:
    """Keras 2 looks for `training` and `mask` without following `__wrapped__`."""
    functools.update_wrapper(wrapper, function, updated=())
    wrapper.__signature__ = inspect.signature(function)
    return wrapper


class Proxy:
    """Stands for a function or a module, and wraps its call and each of its methods."""

    def __init__(self, inner: Any, around: Around, **options: Any) -> None:
        super().__init__(**options)
        self.__wrapped__, self._around = inner, around

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._around(self, self.__wrapped__, args, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self.__wrapped__, name)
        if not inspect.ismethod(value) and not hasattr(value, "get_concrete_function"):
            return value

        def method(*args: Any, **kwargs: Any) -> Any:
            return self._around(self, value, args, kwargs)

        return _with_signature_of(value, method)
