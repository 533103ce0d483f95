"""A stand-in for a function or a module, which runs code of ours around each of its calls."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

Function = Callable[..., Any]
# Runs in a method's place. It takes the owner, the original method, `args` and `kwargs`.
Around = Callable[[Any, Function, Any, Any], Any]


def with_signature_of(function: Any, wrapper: Any) -> Any:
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

        return with_signature_of(value, method)
