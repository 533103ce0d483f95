"""Put the harness's own code in a framework's place for a while."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Any, Callable, Iterator, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


@contextmanager
def patched(owner: Any, name: str, replacement: Any) -> Iterator[None]:
    inherited = name not in vars(owner)
    original = vars(owner).get(name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        if inherited:
            delattr(owner, name)
        else:
            setattr(owner, name, original)


def unconverted(function: Function) -> Function:
    """Marks it for TensorFlow's AutoGraph to pass over, with what it calls.

    A layer's own `call` is still converted, because Keras asks for that itself.
    """
    vars(function).update(autograph_info__=None)
    return function
