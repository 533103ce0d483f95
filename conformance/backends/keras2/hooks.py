"""The private interfaces of Keras 2 that this package uses. `KerasAdapter` documents most."""

from __future__ import annotations

import random
import sys
from contextlib import ExitStack, contextmanager, nullcontext
from importlib import import_module
from typing import Any, ContextManager, Iterator, Sequence
from weakref import WeakKeyDictionary

import tensorflow as tf

from conformance.backends import paths
from conformance.backends.adapter import KerasAdapter
from conformance.backends.hooks import DEFAULT_MARK
from conformance.backends.patching import patched
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT

_BUNDLED_KERAS = "tensorflow.python.keras"  # an old copy that TensorFlow still ships

# Keras's own bookkeeping, which reaches the same objects, or other models, by worse names.
_BOOKKEEPING = (
    "_self_",
    "_inbound_nodes",
    "_outbound_nodes",
    "_trainable_weights",
    "_non_trainable_weights",
    "_obj_reference_counts",
    "_layers",
    "_metrics",
    "_thread_local",
    "_compiled_trainable_state",
    "_steps_per_execution",
    "_train_counter",
    "_test_counter",
    "_predict_counter",
    "optimizer",
    "compiled_",
)


class Keras2Hooks(KerasAdapter):
    layer_modules = ("keras.layers", "tf_keras.layers", f"{_BUNDLED_KERAS}.engine.base_layer")
    input_cast_method = "_maybe_cast_inputs"

    def children(self, obj: Any) -> Iterator[tuple[str, Any]]:
        if isinstance(obj, tf.keras.Sequential) or getattr(obj, "_is_graph_network", False) is True:
            return iter([("layers", obj.layers)])
        if isinstance(obj, tf.Module):
            return paths.attributes_of(obj, _BOOKKEEPING)
        return paths.items_of(obj)

    def casts_inputs(self, layer: Any) -> bool:
        return bool(getattr(layer, "_autocast", True))

    def stop_casting_inputs(self, layer: Any) -> None:
        layer._autocast = False

    def has_own_build(self, layer: Any) -> bool:
        return not hasattr(layer.build, DEFAULT_MARK)

    def fresh_names(self) -> ContextManager[None]:
        return patched(_keras_backend(), "PER_GRAPH_OBJECT_NAME_UIDS", WeakKeyDictionary())

    def is_functional(self, model: Any) -> bool:
        return hasattr(model, "_output_layers")

    def consumers(self, layer: Any) -> list[Any]:
        return [node.layer for node in getattr(layer, "_outbound_nodes", ())]

    def producer(self, tensor: Any) -> Any:
        history = getattr(tensor, "_keras_history", None)
        return history.layer if history else None

    def has_inferred_inputs(self, model: Any) -> bool:
        return getattr(model, "_has_explicit_input_shape", True) is False

    def first_inputs(self, model: Any) -> Any:
        return getattr(model, "_saved_model_inputs_spec", None)

    def saved_model_nodes(self, metadata: bytes) -> list[tuple[bool, str]]:
        home = installation_of(tf.keras.layers.Layer)
        messages = import_module(f"{home}.protobuf.saved_metadata_pb2")
        parsed = messages.SavedMetadata.FromString(metadata)
        return [(node.identifier == "_tf_keras_metric", node.metadata) for node in parsed.nodes]

    def value_of(self, variable: Any) -> Any:
        """The real variable behind an autocasting wrapper."""
        return getattr(variable, "__dict__", {}).get("_variable", variable)

    def mask_of(self, tensor: Any) -> Any:
        return getattr(tensor, "_keras_mask", None)

    def attach_mask(self, tensor: Any, mask: Any) -> None:
        tensor._keras_mask = mask

    def variables_uncast(self) -> Any:
        package = tf.keras.mixed_precision.Policy.__module__.rpartition(".")[0]
        return sys.modules[f"{package}.autocast_variable"].enable_auto_cast_variables(None)

    def switch_to_float32(self, layer: Any) -> None:
        if layer.compute_dtype in SIXTEEN_BIT:
            layer._set_dtype_policy(tf.keras.mixed_precision.Policy(FLOAT32))

    def phase(self, training: bool) -> Any:
        return _keras_backend().deprecated_internal_learning_phase_scope(int(training))

    def seed_holders(self, layers: Sequence[Any]) -> Sequence[Any]:
        return [layer._random_generator for layer in layers if hasattr(layer, "_random_generator")]

    def first_moments(self, optimizer: Any) -> list[Any]:
        adam = getattr(optimizer, "inner_optimizer", optimizer)
        if hasattr(adam, "_slots"):  # the optimizers that came before TensorFlow 2.11
            return [slots["m"] for slots in adam._slots.values()]
        return list(getattr(adam, "_momentums", ()))


def installation_of(layer_class: type) -> str:
    """The name of the package of Keras that a class belongs to."""
    module = layer_class.__module__
    return _BUNDLED_KERAS if module.startswith(_BUNDLED_KERAS) else module.partition(".")[0]


def match_dtype_and_rank(y_true: Any, y_pred: Any, weights: Any) -> tuple[Any, Any, Any]:
    utilities = sys.modules[tf.keras.Model.__module__].compile_utils
    matched: tuple[Any, Any, Any] = utilities.match_dtype_and_rank(y_true, y_pred, weights)
    return matched


def errors_as_raised() -> ContextManager[None]:
    """Keras would put numbered layer names in an error's message."""
    utilities = getattr(sys.modules[tf.keras.layers.Layer.__module__], "traceback_utils", None)
    if not hasattr(utilities, "inject_argument_info_in_traceback"):
        return nullcontext()
    return patched(utilities, "inject_argument_info_in_traceback", lambda fn, **_: fn)


@contextmanager
def seeds_restored() -> Iterator[None]:
    """Make Keras draw its seeds from Python's `random`, and put its own generator back after."""
    seeds = getattr(_keras_backend(), "_SEED_GENERATOR", None)
    with ExitStack() as stack:
        if seeds is not None:
            stack.callback(setattr, seeds, "generator", getattr(seeds, "generator", None))
            seeds.generator = random
        yield


def _keras_backend() -> Any:
    return sys.modules[tf.keras.backend.floatx.__module__.replace("backend_config", "backend")]
