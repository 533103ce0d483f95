"""Put the harness's code in a framework's place for a while, as to see every layer's calls."""

from __future__ import annotations

import inspect
import sys
from contextlib import contextmanager
from types import FrameType
from typing import Any, Callable, Iterator

from conformance.backends.faults import Function, acts_for_target, for_target
from conformance.backends.observer import Made, Observer
from conformance.backends.trace import Frame, current_frames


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


@contextmanager
def watching_layers(base: Any, current: Callable[[], Observer | None]) -> Iterator[None]:
    """Changing a class with many subclasses is slow, so this outlasts the observers."""
    native_init, native_call = base.__init__, base.__call__

    def init(layer: Any, /, *args: Any, **kwargs: Any) -> None:
        observer = current()
        if observer is not None:
            made = Made(layer, _where_policy_is_chosen(layer), _is_made_by_keras(layer, base))
            observer.made.setdefault(id(layer), made)
        for_target(native_init, layer, *args, **kwargs)

    @unconverted
    @acts_for_target
    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        observer = current()
        if observer is None:
            return native_call(layer, *args, **kwargs)
        with observer.inside(layer):
            return native_call(layer, *args, **kwargs)

    # Keras reads constructor signatures.
    vars(init).update(__wrapped__=native_init, __signature__=inspect.signature(native_init))
    vars(call).update(unwatched=native_call)
    with patched(base, "__init__", init), patched(base, "__call__", call):
        yield


def noting_foreign_calls(other: Any, observer: Observer) -> Any:
    native = other.__call__

    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        observer.foreign.append(layer)
        return native(layer, *args, **kwargs)

    return patched(other, "__call__", call)


def _is_made_by_keras(layer: Any, base: Any) -> bool:
    """Whether a method of one of Keras's layers makes it, with no other code in between."""
    frameworks = (base.__module__.partition(".")[0], "tensorflow")
    frame: FrameType | None = sys._getframe(2)
    while frame is not None:
        owner = frame.f_locals.get("self")
        if owner is not layer:
            if str(frame.f_globals.get("__name__")).partition(".")[0] not in frameworks:
                return False
            if isinstance(owner, base):
                return True
        frame = frame.f_back
    return False


def _where_policy_is_chosen(layer: Any) -> tuple[Frame, ...]:
    """The line that makes the layer, unless that passes a `dtype`, which the layer then loses."""
    frames = current_frames()
    depth, arguments = 2, {}
    while True:
        frame = sys._getframe(depth)
        if not _holds(frame, layer):
            break
        depth += 1
        if frame.f_code.co_name == "__init__":
            arguments = frame.f_locals
    given = (arguments, *(value for value in arguments.values() if isinstance(value, dict)))
    return frames if any(each.get("dtype") is not None for each in given) else frames[:-depth]


def _holds(frame: FrameType, layer: Any) -> bool:
    """Only its constructors and their decorators have a new layer, perhaps first in `*args`."""
    values = frame.f_locals.values()
    return any((one[0] if type(one) is tuple and one else one) is layer for one in values)
