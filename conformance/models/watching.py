"""See the arguments that layers are made with, and those that they are called with."""

from __future__ import annotations

import functools
import sys
import threading
import weakref
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, ContextManager, Iterator, NamedTuple

from conformance.backends.patching import patched, unconverted
from conformance.backends.selection import keras_module
from conformance.models.anatomy import is_layer

# Takes the layer and its arguments. What it returns, if anything, is then given the outputs.
Listener = Callable[[Any, Any, Any], "Callable[[Any], None] | None"]


class Construction(NamedTuple):
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    from_config: bool  # so a `dtype=` in it is what Keras saved, and not the author's choice


class Constructions:
    """Holds no layer alive, so that a test which expects one to be freed still passes."""

    def __init__(self) -> None:
        self._seen: dict[int, tuple[weakref.ref[Any], Construction]] = {}

    def of(self, layer: Any) -> Construction | None:
        entry = self._seen.get(id(layer))
        return entry[1] if entry is not None and entry[0]() is layer else None

    @contextmanager
    def watching(self) -> Iterator[None]:
        keras = keras_module()
        with ExitStack() as stack:
            # A model's `__new__` need not pass its arguments on.
            for base in (keras.layers.Layer, keras.Model):
                stack.enter_context(patched(base, "__new__", self._noting(base.__new__)))
            yield

    def _noting(self, native: Any) -> Any:
        @unconverted
        @functools.wraps(native)
        def new(kind: type, /, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            layer = native(kind, *args, **kwargs)
            if is_layer(layer) and _is_constructor_call(sys._getframe(1)):
                key, seen = id(layer), self._seen
                made = Construction(_snapshot(args), _snapshot(kwargs), _in_from_config())
                seen[key] = (weakref.ref(layer, lambda _: seen.pop(key, None)), made)
            return layer

        return staticmethod(new)


def _is_constructor_call(caller: Any) -> bool:
    """Copying and unpickling call `__new__` too, without the constructor's arguments."""
    return caller.f_globals.get("__name__") not in ("copy", "copyreg", "pickle")


def _in_from_config() -> bool:
    frame: Any = sys._getframe(2)
    while frame is not None and frame.f_code.co_name not in ("__init__", "build", "call"):
        if frame.f_code.co_name == "from_config":
            return True
        frame = frame.f_back
    return False


def _snapshot(value: Any) -> Any:
    """The caller, or the layer, may go on to change a list that was passed."""
    if type(value) is dict:
        return {key: _snapshot(item) for key, item in value.items()}
    return type(value)(map(_snapshot, value)) if type(value) in (list, tuple) else value


def watching_calls(listener: Listener) -> ContextManager[None]:
    base = keras_module().layers.Layer
    native, busy = base.__call__, threading.local()

    def undisturbed_by_itself(function: Any, *arguments: Any) -> Any:
        if getattr(busy, "listening", False):
            return None
        busy.listening = True
        try:
            return function(*arguments)
        finally:
            busy.listening = False

    @unconverted
    @functools.wraps(native)
    def call(layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        then = undisturbed_by_itself(listener, layer, args, kwargs) if is_layer(layer) else None
        outputs = native(layer, *args, **kwargs)
        if then is not None:
            undisturbed_by_itself(then, outputs)
        return outputs

    return patched(base, "__call__", call)
