"""Every private interface of Keras 2 that the backend touches."""

from __future__ import annotations

import random
import sys
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

import tensorflow as tf

from conformance.backends.patching import patched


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
    """Put Keras's seeds back. Meanwhile it draws them from `random`."""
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
    """Reaches the layers that a plain function, or a custom `call`, calls."""
    return _keras_backend().deprecated_internal_learning_phase_scope(int(training))


def set_policy(layer: Any, policy: str) -> None:
    layer._set_dtype_policy(tf.keras.mixed_precision.Policy(policy))


INPUT_CAST = "_maybe_cast_inputs"  # the method in which a layer casts its first argument


def has_own_build(layer: Any) -> bool:
    return not hasattr(layer.build, "_is_default")


def variables_uncast() -> Any:
    """Undo the scope in which an enclosing mixed layer reads its variables as 16-bit."""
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
    return vars(variable).get("_variable", variable)
