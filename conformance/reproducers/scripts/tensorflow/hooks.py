"""The private interfaces of TensorFlow that writing and rehearsing a script touch."""

from __future__ import annotations

import functools
from contextlib import ExitStack, contextmanager
from typing import Any, Iterator

import tensorflow as tf

from conformance.backends.patching import patched
from conformance.backends.tensorflow.eager_hooks import private, seeds_restored

_HOOKED = {"pywrap_tfe": "TFE_Py_FastPathExecute", "framework.op_def_library": "_apply_op_helper"}


def exported_name(value: Any) -> str | None:
    """The name under `tf.` of one of TensorFlow's or Keras 2's public classes and functions."""
    exports = getattr(value, "__dict__", {})
    for name in (*exports.get("_keras_api_names", ()), *exports.get("_tf_api_names", ())):
        if (
            functools.reduce(lambda owner, step: getattr(owner, step, None), name.split("."), tf)
            is value
        ):
            return str(name)
    return None


@contextmanager
def script_state_restored() -> Iterator[None]:
    """Undo what a reproducer does to seeds, and its stand-ins."""
    with ExitStack() as stack:
        for module, name in _HOOKED.items():
            stack.enter_context(patched(private(module), name, getattr(private(module), name)))
        stack.enter_context(seeds_restored())
        stack.callback(private("eager.context").context()._clear_caches)
        yield
