"""Hear of each call of a layer, with its arguments and its outputs."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable, ContextManager

from conformance.backends.patching import patched, unconverted
from conformance.backends.selection import keras_adapter

# Takes the layer and its arguments. It may return a function, which is then given the outputs.
Listener = Callable[[Any, Any, Any], "Callable[[Any], None] | None"]


def watching_calls(listener: Listener) -> ContextManager[None]:
    base, is_layer = keras_adapter().keras.layers.Layer, keras_adapter().is_layer
    native, busy = base.__call__, threading.local()

    def notify(function: Any, *arguments: Any) -> Any:
        """A listener is not told of the calls that it makes itself."""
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
        then = notify(listener, layer, args, kwargs) if is_layer(layer) else None
        outputs = native(layer, *args, **kwargs)
        if then is not None:
            notify(then, outputs)
        return outputs

    return patched(base, "__call__", call)
