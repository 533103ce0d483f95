"""Every private interface of Keras 3 that the backend touches."""

from __future__ import annotations

import inspect
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, ContextManager, Iterator

import keras
from keras.src import api_export
from keras.src.backend.common import global_state, masking, variables
from keras.src.layers.layer import CallContext
from keras.src.ops.function import Function

from conformance.backends.patching import patched
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT


@contextmanager
def _global_attribute(name: str, value: Any) -> Iterator[None]:
    with ExitStack() as stack:
        before = global_state.get_global_attribute(name)
        stack.callback(global_state.set_global_attribute, name, before)
        global_state.set_global_attribute(name, value)
        yield


def global_seeds(generator: Any) -> ContextManager[None]:
    """Unseeded random functions draw from this generator."""
    return _global_attribute("global_seed_generator", generator)


def phase(training: bool) -> ContextManager[None]:
    """Reaches the layers that a plain function, or a custom `call`, calls."""
    context = CallContext(entry_layer=None)
    context.training = training
    return _global_attribute("current_call_ctx", context)


def watching_variables(on_variable: Callable[[Any], None]) -> ContextManager[None]:
    native = variables.Variable.__init__

    def init(variable: Any, /, *args: Any, **kwargs: Any) -> None:
        native(variable, *args, **kwargs)
        on_variable(variable)

    return patched(variables.Variable, "__init__", init)


def holds_seeds(variable: Any) -> bool:
    return bool(variable.name == "seed_generator_state")


def is_functional(obj: Any) -> bool:
    """A subclass, such as a backbone, has attributes that name its layers better."""
    return isinstance(obj, keras.Sequential) or (
        isinstance(obj, Function) and isinstance(obj, keras.Model)
    )


def clear_losses(layer: Any) -> None:
    layer._clear_losses()


def first_moments(optimizer: Any) -> list[Any]:
    adam = getattr(optimizer, "inner_optimizer", optimizer)
    return [moment.value for moment in getattr(adam, "_momentums", ()) if moment is not None]


def variables_uncast() -> ContextManager[None]:
    """Undo the scope in which an enclosing mixed layer reads its variables as 16-bit."""
    return _global_attribute("autocast_scope", None)


def has_own_build(layer: Any) -> bool:
    """Whether its `build` could make sublayers."""
    return not hasattr(layer.build, "_is_default") and not isinstance(layer, keras.Sequential)


def mask_of(tensor: Any) -> Any:
    return masking.get_keras_mask(tensor)


def attach_mask(tensor: Any, mask: Any) -> None:
    masking.set_keras_mask(tensor, mask)


def widen_placeholders(layer: Any) -> None:
    """A model casts its inputs to those of its graph, which Sequential makes 16-bit."""
    graph = layer._functional if isinstance(layer, keras.Sequential) else layer
    for tensor in graph.inputs if isinstance(graph, Function) else ():
        if tensor.dtype in SIXTEEN_BIT:
            tensor._dtype = tensor._keras_history.operation._dtype = FLOAT32


def exported_name(value: Any) -> str | None:
    """Such as "keras.layers.Dense", for one of Keras's public classes and functions."""
    is_definition = inspect.isclass(value) or inspect.isfunction(value)
    name: str | None = api_export.get_name_from_symbol(value) if is_definition else None
    return name


@contextmanager
def seeds_restored() -> Iterator[None]:
    """Undo `set_random_seed`, as far as it concerns Keras."""
    with global_seeds(None), _global_attribute("global_random_seed", None):
        yield
