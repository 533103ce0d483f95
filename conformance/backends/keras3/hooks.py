"""The private interfaces of Keras 3 that this package uses. `KerasAdapter` documents most."""

from __future__ import annotations

import inspect
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from typing import Any, Callable, ContextManager, Iterator

import keras
from keras.src import api_export
from keras.src.backend.common import global_state, masking, symbolic_scope, variables
from keras.src.layers.layer import CallContext
from keras.src.ops.function import Function

from conformance.backends import paths
from conformance.backends.adapter import KerasAdapter
from conformance.backends.hooks import DEFAULT_MARK
from conformance.backends.patching import patched
from conformance.backends.tensors import TensorSpec
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT

_TORCH_SUBLAYERS = "_modules"  # where torch keeps the attributes that are layers

# The bookkeeping of Keras and its frameworks, which reaches the same objects by worse names.
_BOOKKEEPING = (
    "_self_",
    "_inbound_nodes",
    "_outbound_nodes",
    "_trainable_variables",
    "_non_trainable_variables",
    "_seed_generators",
    "_layers",
    "_metrics",
    "_operations",
    "_nodes",
    "_functional",
    "_loss",
    "_compile_",
    "_jax_state",
    "_torch_params",
    "optimizer",
)


class Keras3Hooks(KerasAdapter):
    layer_modules = ("tf_keras.layers", "tensorflow.python.keras.engine.base_layer")

    def children(self, obj: Any) -> Iterator[tuple[str, Any]]:
        if not isinstance(obj, self.holder_types):
            yield from paths.items_of(obj)
            return
        for name, value in paths.attributes_of(obj, _BOOKKEEPING):
            if name == _TORCH_SUBLAYERS:
                yield from ((k, m) for k, m in value.items() if not k.startswith(_BOOKKEEPING))
            else:
                yield name, value
        # These come last, because a subclass's attributes, such as a backbone, are better names.
        if isinstance(obj, keras.Sequential) or self.is_functional(obj):
            yield "layers", getattr(obj, "layers", ())

    def attributes_of(self, layer: Any) -> dict[str, Any]:
        return {**vars(layer), **vars(layer).get(_TORCH_SUBLAYERS, {})}

    def has_own_build(self, layer: Any) -> bool:
        return not hasattr(layer.build, DEFAULT_MARK) and not isinstance(layer, keras.Sequential)

    def fresh_names(self) -> ContextManager[None]:
        return _global_attribute("object_name_uids", defaultdict(int))

    def is_functional(self, model: Any) -> bool:
        return isinstance(model, Function) and isinstance(model, keras.Model)

    def consumers(self, layer: Any) -> list[Any]:
        return [node.operation for node in getattr(layer, "_outbound_nodes", ())]

    def producer(self, tensor: Any) -> Any:
        history = getattr(tensor, "_keras_history", None)
        return history.operation if history else None

    def first_inputs(self, model: Any) -> Any:
        """Keras 3 notes only the shapes, so the inputs are taken to be float32."""

        def specs(shapes: Any) -> Any:
            if isinstance(shapes, dict):
                return {key: specs(shape) for key, shape in shapes.items()}
            if all(size is None or isinstance(size, int) for size in shapes):
                return TensorSpec("", (None, *shapes[1:]), FLOAT32)
            return [specs(shape) for shape in shapes]

        arguments = list((getattr(model, "_build_shapes_dict", None) or {}).values())
        return specs(arguments[0]) if len(arguments) == 1 else None

    def is_inferring_shapes(self) -> bool:
        return bool(symbolic_scope.in_symbolic_scope())

    def mask_of(self, tensor: Any) -> Any:
        return masking.get_keras_mask(tensor)

    def attach_mask(self, tensor: Any, mask: Any) -> None:
        masking.set_keras_mask(tensor, mask)

    def variables_uncast(self) -> ContextManager[None]:
        return _global_attribute("autocast_scope", None)

    def phase(self, training: bool) -> ContextManager[None]:
        context = CallContext(entry_layer=None)
        context.training = training
        return _global_attribute("current_call_ctx", context)

    def first_moments(self, optimizer: Any) -> list[Any]:
        adam = getattr(optimizer, "inner_optimizer", optimizer)
        return [moment.value for moment in getattr(adam, "_momentums", ()) if moment is not None]

    def exported_name(self, value: Any) -> str | None:
        is_definition = inspect.isclass(value) or inspect.isfunction(value)
        name: str | None = api_export.get_name_from_symbol(value) if is_definition else None
        return name

    @contextmanager
    def seeds_and_phase_restored(self) -> Iterator[None]:
        """Undo `set_random_seed`, as far as it concerns Keras."""
        with global_seeds(None), _global_attribute("global_random_seed", None):
            yield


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


def watching_variables(on_variable: Callable[[Any], None]) -> ContextManager[None]:
    native = variables.Variable.__init__

    def init(variable: Any, /, *args: Any, **kwargs: Any) -> None:
        native(variable, *args, **kwargs)
        on_variable(variable)

    return patched(variables.Variable, "__init__", init)


def holds_seeds(variable: Any) -> bool:
    return bool(variable.name == "seed_generator_state")


def widen_placeholders(layer: Any) -> None:
    """A model casts its inputs to those of its graph, which Sequential makes 16-bit."""
    graph = layer._functional if isinstance(layer, keras.Sequential) else layer
    for tensor in graph.inputs if isinstance(graph, Function) else ():
        if tensor.dtype in SIXTEEN_BIT:
            tensor._dtype = tensor._keras_history.operation._dtype = FLOAT32
