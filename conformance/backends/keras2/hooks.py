"""Every private interface of Keras 2 that this package uses. `KerasAdapter` documents most."""

from __future__ import annotations

import random
import sys
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import Any, Iterator

import tensorflow as tf

from conformance.backends import paths
from conformance.backends.patching import patched
from conformance.core.policies import FLOAT32
from conformance.numerics.formats import SIXTEEN_BIT

INPUT_CAST_METHOD = "_maybe_cast_inputs"
DEFAULT_MARK = "_is_default"
_BUNDLED_KERAS = "tensorflow.python.keras"  # an old copy that TensorFlow still ships
LAYER_MODULES = ("keras.layers", "tf_keras.layers", f"{_BUNDLED_KERAS}.engine.base_layer")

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


def children(obj: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(obj, tf.keras.Sequential) or getattr(obj, "_is_graph_network", False) is True:
        return iter([("layers", obj.layers)])
    if isinstance(obj, tf.Module):
        return paths.attributes_of(obj, _BOOKKEEPING)
    return paths.items_of(obj)


def casts_inputs(layer: Any) -> bool:
    return bool(getattr(layer, "_autocast", True))


def has_own_build(layer: Any) -> bool:
    return not hasattr(layer.build, DEFAULT_MARK)


def build_shape_of(layer: Any) -> Any:
    return getattr(layer, "_build_input_shape", None)


def lambda_arguments(layer: Any) -> tuple[Any, ...]:
    return layer.function, layer._output_shape, layer.mask, layer.arguments


def consumers(layer: Any) -> list[Any]:
    return [node.layer for node in getattr(layer, "_outbound_nodes", ())]


def producer(tensor: Any) -> Any:
    history = getattr(tensor, "_keras_history", None)
    return history.layer if history else None


def is_functional(model: Any) -> bool:
    return hasattr(model, "_output_layers")


def has_inferred_inputs(model: Any) -> bool:
    return getattr(model, "_has_explicit_input_shape", True) is False


def first_inputs(model: Any) -> Any:
    return getattr(model, "_saved_model_inputs_spec", None)


def installation_of(layer_class: type) -> str:
    """The name of the package of Keras that a class belongs to."""
    module = layer_class.__module__
    return _BUNDLED_KERAS if module.startswith(_BUNDLED_KERAS) else module.partition(".")[0]


@contextmanager
def errors_as_raised() -> Iterator[None]:
    """Keras would put numbered layer names in an error's message."""
    utilities = getattr(sys.modules[tf.keras.layers.Layer.__module__], "traceback_utils", None)
    with ExitStack() as stack:
        if hasattr(utilities, "inject_argument_info_in_traceback"):
            stack.enter_context(
                patched(utilities, "inject_argument_info_in_traceback", lambda fn, **_: fn)
            )
        yield


@contextmanager
def seeds_restored() -> Iterator[None]:
    """Make Keras draw its seeds from Python's `random`, and put its own generator back after."""
    seeds = getattr(_keras_backend(), "_SEED_GENERATOR", None)
    with ExitStack() as stack:
        if seeds is not None:
            stack.callback(setattr, seeds, "generator", getattr(seeds, "generator", None))
            seeds.generator = random
        yield


def first_moments(optimizer: Any) -> list[Any]:
    adam = getattr(optimizer, "inner_optimizer", optimizer)
    if hasattr(adam, "_slots"):  # the optimizers that came before TensorFlow 2.11
        return [slots["m"] for slots in adam._slots.values()]
    return list(getattr(adam, "_momentums", ()))


def _keras_backend() -> Any:
    return sys.modules[tf.keras.backend.floatx.__module__.replace("backend_config", "backend")]


def learning_phase(training: bool) -> Any:
    """Set `training` for the layers that are called without it, as by a plain function."""
    return _keras_backend().deprecated_internal_learning_phase_scope(int(training))


def switch_to_float32(layer: Any) -> None:
    if layer.compute_dtype in SIXTEEN_BIT:
        layer._set_dtype_policy(tf.keras.mixed_precision.Policy(FLOAT32))


def variables_uncast() -> Any:
    package = tf.keras.mixed_precision.Policy.__module__.rpartition(".")[0]
    return sys.modules[f"{package}.autocast_variable"].enable_auto_cast_variables(None)


def mask_of(tensor: Any) -> Any:
    return getattr(tensor, "_keras_mask", None)


def attach_mask(tensor: Any, mask: Any) -> None:
    tensor._keras_mask = mask


def clear_losses(layer: Any) -> None:
    layer._clear_losses()


def storage_of(variable: Any) -> Any:
    """The real variable behind an autocasting wrapper."""
    return getattr(variable, "__dict__", {}).get("_variable", variable)


def saved_model_nodes(metadata: bytes) -> list[tuple[bool, str]]:
    home = installation_of(tf.keras.layers.Layer)
    parsed = import_module(f"{home}.protobuf.saved_metadata_pb2").SavedMetadata.FromString(metadata)
    return [(node.identifier == "_tf_keras_metric", node.metadata) for node in parsed.nodes]
